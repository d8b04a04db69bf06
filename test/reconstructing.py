"""Running `reconstruct` on simulated clouds, and judging the mesh that it writes."""

import numpy as np
from recordings import read_ply, read_summary

from vfc_gpis_ros import sim
from vfc_gpis_ros.cli.main import main

BOX, MUG, ROOM = sim.box(), sim.mug(), sim.room()
EMPTY_ROOM, CRATE = sim.room(furnished=False), sim.box((4, 3, 2.5)).at(0, 0, 1.25)


def reconstruct(out, *arguments):
    return main([str(each) for each in ("reconstruct", *arguments, "--out", out)])


def sampled(solid, count=15_000, noise=0.0003):
    points = solid.surface_points(count)
    return points + np.random.default_rng(0).normal(0, noise, points.shape), solid.normals(points)


def scan(solid, pose):
    """In the camera's frame, with NaN where there is no return."""
    return sim.Camera(noise=0.3).render(solid, pose).camera_points().reshape(-1, 3)[::3]


def voxel_filtered(points, size):
    return points[np.unique(np.floor(points / size), axis=0, return_index=True)[1]]


def triangles_in(out):
    vertices, data = read_ply(out / "mesh.ply")[0], (out / "mesh.ply").read_bytes()
    count = read_summary(out)["mesh"]["triangles"]
    faces = np.frombuffer(data[-13 * count :], [("count", "u1"), ("corners", "<i4", 3)])
    return vertices[faces["corners"]]


def areas_of(corners):
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2


def assert_is(out, solid, taken_as, error=0.0005, outward=0.97):
    """The mesh lies on the solid, and nearly all of its area faces out of it."""
    corners = triangles_in(out)
    areas, middles = areas_of(corners), corners.mean(1)
    is_outward = (areas * solid.normals(middles)).sum(1) > 0
    assert taken_as in (None, read_summary(out)["files"][0]["taken_as"])
    assert np.average(is_outward, weights=np.linalg.norm(areas, axis=1)) > outward
    assert np.abs(solid.distance(middles)).mean() < error
