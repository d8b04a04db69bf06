"""A layer's field, fitted as finely as its matches allow.

The filter's cubic is quick but stiff, and drops right matches where the motion bends sharply. So
the finer field judges the outliers again, and grows through those that it predicts.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.vfc.growth import MIN_SUPPORT
from vfc_gpis_ros.vfc.labels import INLIER_PROBABILITY
from vfc_gpis_ros.vfc.local_gp import SUPPORT, fit_local_gp
from vfc_gpis_ros.vfc.polynomial import fit_polynomial
from vfc_gpis_ros.vfc.validation import Errors

MAX_ROUNDS = 12
SETTLED = 0.01  # growth stops when no more than this share of the members come or go
ALIKE = 0.2  # after a smaller change the kernel's order is kept
LEAD = 1.0  # standard errors, by which the polynomial must win
TAILS = 4 / 3  # widens the variance, since the errors on real tracks have heavy tails
CHUNK = 8192  # points predicted at once

Motion = Callable[[Array], tuple[Array, Array]]  # the mean and the variance at points


class Candidates(NamedTuple):
    """Finite matches, none a copy of another."""

    source: Array
    target: Array
    layer: Array
    log_clutter: Array  # the density of wrong matches at each target


@dataclass(frozen=True, eq=False)
class Posterior:
    """A field in the caller's units, from one in RMS radii about its matches' centre."""

    centre: Array
    unit: float
    model: Motion
    noise: float  # the variance of a usual member's leave-one-out error
    gain: Array  # for each candidate, ln(1 + odds) of being this field's and not wrong

    def __call__(self, points: Array) -> tuple[Array, Array]:
        """The (M, D) mean and the (M,) variance of each of its components."""
        chunks = np.array_split((points - self.centre) / self.unit, len(points) // CHUNK + 1)
        means, variances = zip(*map(self.model, chunks), strict=True)
        return self.unit * np.concatenate(means), TAILS * self.unit**2 * np.concatenate(variances)


def refit(candidates: Candidates, inlier: Array) -> Posterior:
    """The field of the candidates marked `inlier`, and of the outliers that agree with it."""
    own, dimensions = candidates.source[inlier], candidates.source.shape[1]
    centre, unit = own.mean(axis=0), float(np.sqrt(own.var(axis=0).sum())) or 1.0
    in_reach = np.linalg.norm(candidates.source - centre, axis=1) < SUPPORT * unit
    rows = inlier | (candidates.layer < 0) & in_reach
    source, target, _, log_clutter = (part[rows] for part in candidates)
    held = inlier[rows]
    places, values = (source - centre) / unit, (target - source) / unit
    log_clutter += dimensions * np.log(unit)

    density, like, tried = np.empty(len(places)), None, set()
    for _ in range(MAX_ROUNDS):
        members = held
        local, errors = fit_local_gp(places[members], values[members], like)
        mean, variance = local.predict(places[~members], local.noise)
        others = Errors(np.mean((values[~members] - mean) ** 2, axis=1), variance)
        density[members], density[~members] = (e.log_density(dimensions) for e in (errors, others))
        held = density - log_clutter > np.log(INLIER_PROBABILITY / (1 - INLIER_PROBABILITY))
        change = np.sum(held != members) / members.sum()
        tried.add(members.tobytes())
        if change <= SETTLED or held.sum() < MIN_SUPPORT or held.tobytes() in tried:
            break
        # A wrong member may have forced a rough kernel on the rest.
        like = local if change < ALIKE and held[members].all() else None

    held_matches = places[members], values[members], errors.weight(dimensions)
    smooth, rival = fit_polynomial(*held_matches)
    lead = rival.log_density(dimensions) - density[members]
    model: Motion
    if lead.sum() > LEAD * np.sqrt(len(lead)) * lead.std():
        model, errors = smooth.with_bias(*held_matches), rival
        density[members] += lead
    else:
        model = local.pooled()
    gain = np.zeros(len(rows))
    gain[rows] = np.logaddexp(0, density - log_clutter)
    noise = unit**2 * float(np.median(errors.variance))
    return Posterior(centre, unit, model, noise, gain)
