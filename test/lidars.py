"""Rays cast into a room with a partition, by geometry alone."""

import numpy as np
from drivers import cloud

from vfc_gpis_ros.messages.wire import build

HALL = np.array([[-6, -4, 0], [6, 4, 2.5]])
THINGS = np.array([[[-0.1, 0, 0], [0.1, 4, 2.5]], [[2, -3, 0], [3, -2, 1]]])


def beams(rings=32, columns=360, degrees=22):
    """(rings, columns, 3) directions of a spinning lidar."""
    rise = np.radians(np.linspace(-degrees, degrees, rings))[:, None]
    turn = np.linspace(0, 2 * np.pi, columns, endpoint=False)
    flat = np.cos(rise)
    return np.dstack([flat * np.cos(turn), flat * np.sin(turn), np.sin(rise) + 0 * turn])


def pixel_rays(matrix, shape):
    rows, columns = np.indices(shape)
    return np.dstack([columns, rows, np.ones(shape)]) @ np.linalg.inv(matrix).T


def cast(poses, rays, things=THINGS, hall=HALL, noise=0.0):
    """The returns in the sensor's frame. `poses` is one, or one for each column."""
    turned, start = (poses[..., :3, :3] @ rays[..., None])[..., 0], poses[..., :3, 3]
    turned = np.where(turned == 0, 1e-12, turned)
    reach = np.maximum(*((side - start) / turned for side in hall)).min(-1)
    for low, high in things:
        ends = (low - start) / turned, (high - start) / turned
        enters, leaves = np.minimum(*ends).max(-1), np.maximum(*ends).min(-1)
        reach = np.where((enters > 0) & (enters < np.minimum(leaves, reach)), enters, reach)
    return rays * (reach + np.random.default_rng(0).normal(0, noise, reach.shape))[..., None]


def distance(points, things=THINGS, hall=HALL):
    """To the nearest face."""
    outside = [np.maximum(low - points, points - high) for low, high in (hall, *things)]
    return np.min([np.abs(each.max(-1)) for each in outside], axis=0)


def timed_cloud(points, stamp, frame, name, times):
    """`times` is one for each column, in the type that the field is to have."""
    sent = cloud(points, stamp, frame, step=12 + times.itemsize)
    column = np.ndarray(
        points.shape[:2], times.dtype, sent.data, 12, (sent.row_step, sent.point_step)
    )
    column[...] = times
    datatype = {"i4": 5, "u4": 6, "f4": 7, "f8": 8, "u8": 10}[times.dtype.str[1:]]
    sent.fields.append(
        build("sensor_msgs/msg/PointField", name=name, offset=12, datatype=datatype, count=1)
    )
    return sent
