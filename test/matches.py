"""Simulated matches whose motion is known."""

import numpy as np
from scipy.spatial.transform import Rotation

SIZE, NOISE = 500.0, 0.4


def turn(dimensions, angle):
    """A rotation matrix; in 3D, about a slanted axis."""
    axis = np.array([0, 0, 1] if dimensions == 2 else [2, -1, 2]) / (1 if dimensions == 2 else 3)
    return Rotation.from_rotvec(angle * axis).as_matrix()[:dimensions, :dimensions]


def rigid(points, angle=0.7, shift=30.0):
    return (points - SIZE / 2) @ turn(points.shape[1], angle).T + SIZE / 2 + shift


def wavy(points):
    return points + 10 + 15 * np.cos(3.5 * points[:, ::-1] / SIZE)


def simulate(seed, motion=rigid, count=600, right=200, dimensions=2):
    """source, target and truth. A wrong match lands where some other place has moved to."""
    rng = np.random.default_rng(seed)
    source, elsewhere = rng.uniform(0, SIZE, (2, count, dimensions))
    truth = rng.permutation(count) < right
    target = motion(np.where(truth[:, None], source, elsewhere))
    return source, target + rng.normal(0, NOISE, source.shape), truth


def f1(found, truth):
    return 2 * np.sum(found & truth) / (found.sum() + truth.sum())
