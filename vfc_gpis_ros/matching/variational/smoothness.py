"""The prior on the flow: a thin plate, which may crease and tear, most easily along an edge."""

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.matching.variational.level import Level

BENDING = 200.0  # the weight of the flow's curvature, squared
STRETCHING = 0.02  # and of its slope, which only keeps it from running away
CREASE = 0.025  # a greater curvature, per pixel, costs in proportion and not as its square
TEAR = 1.0  # neighbours with a steeper slope between them hardly hold each other
EDGE, WEAKEST = 20.0, 0.05  # a step of so many grey levels weakens a link by e, down to this share


def stiffness(level: Level, rest: Array) -> Array:
    """The solver's (5, h, w) weights, for a (2, h, w) flow: a step of reweighted least squares."""
    spacing = np.float32(level.spacing)
    across, down = np.diff(rest, axis=2) / spacing, np.diff(rest, axis=1) / spacing
    x, y = (
        np.maximum(np.exp(edge / -EDGE), WEAKEST) / (1 + _squares(slope) / TEAR**2) ** 3
        for edge, slope in zip(level.geodesics.edges, (across, down), strict=True)
    )

    def bending(change: Array) -> Array:
        return BENDING / spacing**2 / np.sqrt(1 + _squares(change) / (CREASE * spacing) ** 2)

    weights = np.zeros((5, *rest.shape[1:]), np.float32)
    weights[0, :, :-1], weights[1, :-1] = STRETCHING * x, STRETCHING * y
    weights[2, :, 1:-1] = np.minimum(x[:, 1:], x[:, :-1]) * bending(np.diff(across, axis=2))
    weights[3, 1:-1] = np.minimum(y[1:], y[:-1]) * bending(np.diff(down, axis=1))
    square = np.minimum(np.minimum(x[1:], x[:-1]), np.minimum(y[:, 1:], y[:, :-1]))
    weights[4, :-1, :-1] = 2 * square * bending(np.diff(across, axis=1))
    return weights


def _squares(vectors: Array) -> Array:
    return vectors[0] ** 2 + vectors[1] ** 2
