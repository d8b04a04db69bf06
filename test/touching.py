"""Surfaces that have seen and felt simulated solids, and how far they are from the truth."""

from functools import cache

import numpy as np

from vfc_gpis_ros import gpis, sim

RESOLUTION = 0.003
BOUNDS = np.array([[-0.16] * 3, [0.16] * 3])
BALL, RADIUS = sim.sphere(0.05), 0.05
POSE = sim.look_from(0.0, 0.45, 0.5)
EYE = POSE[:3, 3] / np.linalg.norm(POSE[:3, 3])


def view_of(solid, pose=POSE, seed=0):
    """Before a far floor and walls, which show the space round it to be free."""
    return sim.Camera(320, 240, 0.5, seed).render(
        solid, pose, sim.room((2, 2, 2), False).at(0, 0, -1)
    )


@cache
def ball_view():
    return view_of(BALL)


@cache
def empty_view():
    return view_of(BALL.at(0, 0, 10))


def see(surface, view, times=1):
    for _ in range(times):
        surface.add_depth(view.depth, view.camera_matrix, view.world_from_camera)
    return surface


def seen(view, bounds=BOUNDS):
    return see(gpis.Surface(RESOLUTION, bounds), view)


def explore(surface, solid, touches, finger=None):
    finger = finger or sim.Finger()
    for _ in range(touches):
        points, normals = surface.next_touches(1, finger.radius)
        touch = finger.touch(solid, points[0] + finger.radius * normals[0], normals[0])
        surface.add_free_space(touch.path, finger.radius)
        if touch.point is not None:
            surface.add_contacts([touch.point], [touch.normal])
    return surface


def error(surface, solid):
    """The mean of the distances from the closed shape to the truth, and back."""
    there = solid.distance(surface.mesh(closed=True).vertices)
    back = surface.query(solid.surface_points(2000, 0), closed=True).distance
    return (np.abs(there).mean() + np.abs(back).mean()) / 2


def volume(vertices, triangles):
    return np.linalg.det((vertices - vertices[0])[triangles]).sum() / 6


def is_watertight(triangles):
    """Each edge is used once in each direction."""
    start, end = (
        triangles.ravel().astype(np.int64),
        triangles[:, [1, 2, 0]].ravel().astype(np.int64),
    )
    forward, backward = np.sort(start << 32 | end), np.sort(end << 32 | start)
    return len(forward) > 0 and np.diff(forward).all() and np.array_equal(forward, backward)


def directions(count):
    """Spread evenly over the sphere."""
    z, angle = 1 - (2 * np.arange(count) + 1) / count, 2.4 * np.arange(count)
    return np.column_stack(
        [np.sqrt(1 - z**2) * np.cos(angle), np.sqrt(1 - z**2) * np.sin(angle), z]
    )
