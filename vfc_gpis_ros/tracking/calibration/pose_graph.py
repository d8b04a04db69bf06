"""What the links between keyframes say about the error of each one's pose, as a linear model."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.tracking.calibration.keyframes import Keyframe
from vfc_gpis_ros.tracking.twists import twist_in

_OUTLIER_CHI2 = 20.0  # where a link that its loops contradict counts half
_REWEIGHTINGS = 2
_SHORTEST = 1e-3  # seconds
_LOOSE = 1.0  # per square metre and radian: enough information to fix the graph in the world


class PoseGraph(NamedTuple):
    """The log likelihood of the K errors e, twists in the sensor's frame, is e'pull - e'He / 2."""

    information: Array  # (6K, 6K): H. It is blind to a motion of all the keyframes together
    pull: Array  # (6K,)
    by_correction: Array  # (6K, 7): the errors that a wrong mount and a latency cause
    by_drift: Array  # (6K, 6): those of a steady motion of the world over the window
    by_steps: Array  # (6K, K, 6): those of a slip at one keyframe, which all later ones keep
    travel: Array  # (6K,): each one's velocity as its neighbours' poses give it
    distance: float  # the typical range


def pose_graph(window: list[Keyframe], correction: Array) -> PoseGraph:
    """Linearised about the poses that `correction` gives. Needs at least one link."""
    count, distance = len(window), float(np.median([each.patches.range for each in window]))
    poses = np.array([each.reading.corrected(correction) for each in window])
    between = np.linalg.inv(poses)[:, None] @ poses
    velocities = np.array([each.reading.velocity for each in window])
    by_correction = np.column_stack([np.tile(np.eye(6), (count, 1)), -velocities.ravel()])
    information, pull = _sum_links(window, between)

    times = np.array([each.reading.time for each in window])
    shares = (times - times.mean()) / (np.ptp(times) or 1.0)
    carried = twist_in(between)
    kept = carried * np.tri(count)[:, :, None, None]
    return PoseGraph(
        information,
        pull + information @ (by_correction @ correction),
        by_correction,
        (shares[:, None, None] * carried[:, count // 2]).reshape(-1, 6),
        (kept - carried / 2).transpose(0, 2, 1, 3).reshape(-1, count, 6),
        _travel(between, times).ravel(),
        distance,
    )


def _travel(between: Array, times: Array) -> Array:
    here = np.arange(len(times))
    before, after = np.maximum(here - 1, 0), np.minimum(here + 1, len(times) - 1)
    twists = _small_twists(between[here, after]) - _small_twists(between[here, before])
    return twists / np.maximum(times[after] - times[before], _SHORTEST)[:, None]


def _small_twists(motions: Array) -> Array:
    turns = (motions[:, [2, 0, 1], [1, 2, 0]] - motions[:, [1, 2, 0], [2, 0, 1]]) / 2
    return np.hstack([motions[:, :3, 3], turns])


def _sum_links(window: list[Keyframe], between: Array) -> tuple[Array, Array]:
    """The normal equations, with Cauchy's weights on the links."""
    place = {each: n for n, each in enumerate(window)}
    pairs = [(place[other], place[each]) for each in window for other in each.links]
    targets, sources = np.array(pairs).T
    links = [link for each in window for link in each.links.values()]
    stated = np.array([link.information for link in links])
    misfits = np.array([link.target_from_source for link in links]) @ between[sources, targets]
    residuals = _small_twists(misfits)
    blocks = np.stack(
        [-np.broadcast_to(np.eye(6), stated.shape), twist_in(between[targets, sources])]
    )
    jacobians = np.concatenate(blocks, axis=2)  # (L, 6, 12), by the target's and source's errors
    columns = (6 * np.array(pairs)[:, :, None] + np.arange(6)).reshape(-1, 12)

    size = 6 * len(window)
    cells = (size * columns[:, :, None] + columns[:, None, :]).ravel()
    weighted = jacobians.transpose(0, 2, 1) @ stated
    squares, pulls = weighted @ jacobians, (weighted @ residuals[..., None])[..., 0]

    def summed(weights: Array) -> tuple[Array, Array]:
        information = np.bincount(cells, (weights[:, None, None] * squares).ravel(), size * size)
        pull = np.bincount(columns.ravel(), (weights[:, None] * pulls).ravel(), size)
        return information.reshape(size, size), pull

    information, pull = summed(np.ones(len(links)))
    for _ in range(_REWEIGHTINGS):
        errors = np.linalg.solve(information + _LOOSE * np.eye(size), pull)
        left = residuals - (jacobians @ errors[columns][..., None])[..., 0]
        chi2 = np.einsum("li,lij,lj->l", left, stated, left)
        information, pull = summed(1 / (1 + chi2 / _OUTLIER_CHI2))
    return information, pull
