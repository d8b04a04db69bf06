"""How much the poses jitter and wander, and what is then left to say about the steady errors.

A keyframe's error is the sum of the steady ones (mount, latency, drift), its own jitter, and a
random walk. The variances of the last two maximise the marginal likelihood, by Newton steps
on the average information (Gilmour's REML).
"""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.tracking.calibration.pose_graph import PoseGraph
from vfc_gpis_ros.tracking.calibration.steady_errors import (
    BROAD_PRIOR,
    DRIFT,
    LATENCY,
    Evidence,
    covariance,
)

# In radians, and shares of the range: jitter's shift and turn, then those of a step of the walk.
_FIRST_SIGMAS = np.full(4, 1e-3)
_LEAST_SIGMAS = np.array([2e-4, 2e-4, 1e-6, 1e-6])  # each view is warped a little, as if by jitter
_STEPS, _SETTLED = 8, 0.5  # the second is a gain in log likelihood
_LEAST_FACTOR = 0.03  # by which a step may scale a variance
_VAGUE = np.full(len(BROAD_PRIOR), 10.0)  # sigmas that only keep a regression well posed
_DAMPING = 1e-3


class RandomErrors(NamedTuple):
    graph: PoseGraph
    jitter_variance: Array  # (6,)
    walk_covariance: Array  # (6K, 6K)
    information: Array  # as the graph's, once jitter and the walk are marginalised out
    pull: Array

    def evidence(self) -> Evidence:
        """By two-stage least squares, with the travel between keyframes as the instrument.

        A velocity from TF holds the pose's own jitter, which would otherwise pass for latency.
        """
        effects = _steady_effects(self.graph)
        instruments = effects.copy()
        instruments[:, LATENCY] = self.graph.travel
        weighted = instruments.T @ self.information
        fitted = covariance(weighted @ instruments, _VAGUE) @ weighted @ effects[:, LATENCY]
        effects[:, LATENCY] = instruments @ fitted
        return Evidence(effects.T @ self.information @ effects, effects.T @ self.pull)

    def given(self, steady: Array) -> tuple[Array, Array]:
        """(6K,) each, with these steady errors: the likeliest jitter, and walk plus drift."""
        left = self.pull - self.information @ (_steady_effects(self.graph) @ steady)
        jitter = (left.reshape(-1, 6) * self.jitter_variance).ravel()
        return jitter, self.walk_covariance @ left + self.graph.by_drift @ steady[DRIFT]

    def as_jitter(self, wander: Array) -> "RandomErrors":
        """With no walk, and with jitter that is larger by these (6K,) errors."""
        squares = (wander.reshape(-1, 2, 3) ** 2).mean(axis=(0, 2))
        variance = self.jitter_variance + np.repeat(squares, 3)
        white = np.diag(np.resize(variance, len(wander)))
        return RandomErrors(self.graph, variance, 0 * white, *_marginal(self.graph, white))


def random_errors(graph: PoseGraph) -> RandomErrors:
    size, effects = len(graph.pull), _steady_effects(graph)
    is_shift = np.arange(size) % 6 < 3
    steps = [graph.by_steps[..., part].reshape(size, -1) for part in (slice(3), slice(3, 6))]
    shapes = np.array([np.diag(is_shift), np.diag(~is_shift), *(each @ each.T for each in steps)])
    steady = effects * BROAD_PRIOR @ effects.T
    units = np.tile([graph.distance, 1.0], 2)
    variances, least = (units * _FIRST_SIGMAS) ** 2, (units * _LEAST_SIGMAS) ** 2
    for _ in range(_STEPS):
        information, pull = _marginal(graph, steady + np.tensordot(variances, shapes, 1))
        parts = variances[:, None] * (shapes @ pull)
        score = (parts @ pull - variances * (shapes.reshape(4, -1) @ information.ravel())) / 2
        lowest = np.maximum(least / variances, _LEAST_FACTOR) - 1
        step = _newton_step(parts @ information @ parts.T / 2, score, lowest)
        variances = variances * (1 + step)
        if abs(score @ step) < _SETTLED:
            break
    return RandomErrors(
        graph,
        np.repeat(variances[:2], 3),
        np.tensordot(variances[2:], shapes[2:], 1),
        *_marginal(graph, np.tensordot(variances, shapes, 1)),
    )


def _newton_step(curvature: Array, score: Array, lowest: Array) -> Array:
    """A part that would go below its bound is held there."""
    step, free = lowest.copy(), np.ones(len(score), bool)
    curvature = curvature + _DAMPING * np.eye(len(score))
    while True:
        held = curvature[np.ix_(free, ~free)] @ lowest[~free]
        step[free] = np.linalg.solve(curvature[np.ix_(free, free)], score[free] - held)
        if not (below := step < lowest).any():
            return step
        step[below], free[below] = lowest[below], False


def _steady_effects(graph: PoseGraph) -> Array:
    return np.hstack([graph.by_correction, graph.by_drift])


def _marginal(graph: PoseGraph, errors: Array) -> tuple[Array, Array]:
    """The graph's information and pull, with errors of this covariance integrated out."""
    system = np.eye(len(errors)) + graph.information @ errors
    solved = np.linalg.solve(system, np.column_stack([graph.information, graph.pull]))
    return solved[:, :-1], solved[:, -1]
