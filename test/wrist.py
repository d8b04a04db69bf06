"""A stereo camera on a simulated wrist, over a few things on a table."""

from functools import cache

import numpy as np

from vfc_gpis_ros import sim

THINGS = (
    sim.box((0.08, 0.12, 0.07)).at(0.07, -0.07, 0.035)
    | sim.sphere(0.045).at(-0.08, -0.04, 0.045)
    | sim.cylinder(0.035, 0.1).at(0.0, 0.09, 0.05)
)
SCENE = THINGS | sim.table()
MOUNT_ERROR = sim.pose((0.003, -0.002, 0.0035), (0.006, -0.007, 0.005))  # 5 mm and 0.6 degrees
COUNT, PERIOD = 24, 0.1  # frames, and seconds between them


def path(seconds):
    """Once round the table, while the camera nears, tilts, rolls and changes its speed."""
    phase = 2 * np.pi * seconds / (COUNT * PERIOD)
    azimuth, distance = phase + 0.25 * np.sin(2 * phase), 0.45 + 0.05 * np.sin(2 * phase + 2)
    roll = sim.pose(rotation=(0, 0, 0.6 * np.sin(2 * phase + 1)))
    return sim.look_from(azimuth, distance, 0.8 + 0.25 * np.sin(3 * phase)) @ roll


@cache
def views(scene=SCENE, path=path):
    camera = sim.StereoCamera(320, 240, noise=0.5)
    return [camera.render(scene, path(n * PERIOD)) for n in range(COUNT)]


def shake(rng, size=0.0006):
    return sim.pose(rng.normal(0, size, 3), rng.normal(0, 2 * size, 3))
