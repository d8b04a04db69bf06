"""The fields of all the layers. Layers that only tile one bending surface share a field."""

import math

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.geometry.neighbours import kd_tree
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.vfc.pairs import finite
from vfc_gpis_ros.vfc.refit import Candidates, Posterior, refit
from vfc_gpis_ros.vfc.search import CONVINCING

CROWD = 8  # targets round each one, that give the density of wrong matches there
PROBES = 32  # of a layer's matches, at which another's field is tried
AGREEING_SIGMAS = 3.0


def fit_posteriors(source: Array, target: Array, layer: Array, count: int) -> list[Posterior]:
    """One for each of `count` layers. Two share one unless their own are convincingly better."""
    if not count:
        return []
    candidates = _candidates(source, target, layer)
    fields: list[Posterior] = []
    for index in range(count):
        own = candidates.layer == index
        fields.append(refit(candidates, own))
        for earlier in dict.fromkeys(fields[:-1]):
            if not _agrees(earlier, fields[-1], candidates, own):
                continue
            parts = [k for k, field in enumerate(fields) if field in (earlier, fields[-1])]
            joint = refit(candidates, np.isin(candidates.layer, parts))
            if joint.gain.sum() + CONVINCING > np.maximum(earlier.gain, fields[-1].gain).sum():
                fields = [joint if k in parts else field for k, field in enumerate(fields)]
    return fields


def _agrees(field: Posterior, other: Posterior, candidates: Candidates, own: Array) -> bool:
    """Whether a field, continued to the other's `own` matches, allows for a quarter of them."""
    probes = some_of(np.flatnonzero(own), PROBES)
    source, target = candidates.source[probes], candidates.target[probes]
    mean, variance = field(source)
    squares = np.mean((target - source - mean) ** 2, axis=1)
    return bool(np.quantile(squares / (variance + other.noise), 0.25) < AGREEING_SIGMAS**2)


def _candidates(source: Array, target: Array, layer: Array) -> Candidates:
    """A match that is listed twice would predict itself, so copies are left out."""
    table = np.c_[source, target, layer][finite(source, target)]
    table = table[np.lexsort(table.T)]
    table = table[np.r_[True, (table[1:] != table[:-1]).any(axis=1)]]
    source, target = np.hsplit(table[:, :-1], 2)
    return Candidates(source, target, table[:, -1].astype(int), _log_clutter(target))


def _log_clutter(targets: Array) -> Array:
    """A wrong match lands on any keypoint, so this is the targets' own density."""
    count, dimensions = targets.shape
    crowd = min(CROWD, count)
    radius = kd_tree(targets).query(targets, [crowd])[0][:, 0] + 1e-300
    ball = math.pi ** (dimensions / 2) / math.gamma(dimensions / 2 + 1)
    return math.log(crowd / (count * ball)) - dimensions * np.log(radius)
