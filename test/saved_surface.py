"""A small surface with every part filled in. Run this file to write the newest fixture.

Every later release must open every fixture, so a new version of the format gets a new file.
"""

from functools import cache
from pathlib import Path

import numpy as np

from vfc_gpis_ros import gpis, sim

FIXTURES = {n: Path(__file__).parent / "data" / f"surface_version_{n}.gpis" for n in (1, 2)}
RADIUS = 0.04


@cache
def frame(azimuth):
    pose, floor = sim.look_from(azimuth, 0.25), sim.table(-0.2)
    view = sim.Camera(80, 60, 0.2).render(sim.sphere(RADIUS), pose, floor)
    return view.depth, view.camera_matrix, pose


def small_surface():
    surface = gpis.Surface(0.008, [[-0.1] * 3, [0.1] * 3])
    surface.notes["frame"] = "world"
    surface.confine(supports=[0, 0, 1, 0.09])
    surface.add_depth(*frame(0.0))
    normals = np.array([[-1, 0, 0], [0, -1, 0], [0, 1, 0], [0, 0, -1], [-0.6, 0, 0.8]])
    surface.add_contacts(RADIUS * normals, normals)
    surface.add_contacts(RADIUS * np.array([[-0.6, 0, -0.8], [-0.6, 0.8, 0]]))
    surface.add_free_space(np.linspace([-0.09, 0, 0], [-0.045, 0, 0], 10), 0.005)
    return surface


if __name__ == "__main__":
    if (newest := FIXTURES[max(FIXTURES)]).exists():
        raise SystemExit(f"{newest} exists, and a released version's fixture never changes.")
    small_surface().save(newest)
