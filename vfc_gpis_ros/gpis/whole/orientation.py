"""Normals, and the size of the noise, for contacts that come with neither."""

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.gpis.mesh import Surfels
from vfc_gpis_ros.gpis.neighbours import dot, nearest, thinned, unit
from vfc_gpis_ros.gpis.seen import SeenSurface
from vfc_gpis_ros.gpis.whole.evidence import OUTER, Evidence
from vfc_gpis_ros.gpis.whole.slope_gp import SlopeGP

_SLOPE_SIGMA = 0.3
_AROUND = unit(np.delete(np.indices((3, 3, 3)).reshape(3, -1).T - 1.0, 13, axis=0))
_NOISES = 0.01, 0.02, 0.04, 0.08  # to try, in radii of the object
_CLEARLY_LIKELIER = 10.0  # in twice the log likelihood


def oriented(felt: Surfels, stated: Array, balls: Array, seen: SeenSurface) -> Surfels:
    """Each missing normal is the gradient of a GP through all the data, with labels round it.

    If such contacts scatter about that GP by more than their unstated noise allows, they are moved
    onto it, and take the scatter as their variance.
    """
    evidence = Evidence(seen.resolution, seen.surfels(), felt, balls, seen.is_free)
    bare = ~felt.normals.any(1)
    gp, noise = _likeliest(evidence, np.flatnonzero((bare & ~stated)[evidence.felt_nodes]))
    points, normals, variance = (column.copy() for column in felt)
    local = evidence.local(points[bare])
    gradient = gp.gradient(local)
    if noise:
        loose = ~stated[bare]
        shift = np.clip(
            gp.mean(local) / np.maximum(dot(gradient, unit(gradient)), 0.3), -3 * noise, 3 * noise
        )
        points[bare & ~stated] -= (evidence.radius * shift[:, None] * unit(gradient))[loose]
        variance[bare & ~stated] = (evidence.radius * noise) ** 2
    gradient[~gradient.any(1)] = 0, 0, 1
    normals[bare] = _facing_the_finger(local, unit(gradient), evidence)
    return Surfels(points, normals, variance)


def _likeliest(evidence: Evidence, loose: Array) -> tuple[SlopeGP, float]:
    """The GP, and the noise of the `loose` nodes: 0 if they have no more than was assumed."""
    nodes, places = evidence.nodes, OUTER * _AROUND
    values = 0.7 * nearest(places, evidence.outline)[0]
    if not nodes.normals.any():  # nothing else says that there is an inside
        middle = nodes.points.mean(0, keepdims=True)
        places, values = (
            np.vstack([places, middle]),
            np.r_[values, -0.7 * nearest(middle, nodes.points)[0]],
        )
    labels = places, values, 0.3 * np.abs(values) + evidence.cell
    fits = []
    for noise in (0.0, *(_NOISES if len(loose) else ())):
        sigma = nodes.sigma.copy()
        sigma[loose] = np.maximum(sigma[loose], noise)
        gp = nodes._replace(sigma=sigma).fit(_SLOPE_SIGMA, labels)
        fits.append((gp.misfit + gp.log_determinant + _CLEARLY_LIKELIER * bool(noise), gp, noise))
    return min(fits, key=lambda fit: fit[0])[1:]


def _facing_the_finger(points: Points, normals: Array, evidence: Evidence) -> Array:
    """A smooth GP cannot tell the sides of a thin wall apart, but a path that ends there can."""
    some = thinned(len(evidence.swept.radii), 4000)
    if not len(some):
        return normals
    distance, ball = nearest(points, evidence.swept.centres[some])
    back = dot(evidence.swept.centres[some[ball]] - points, normals)
    came_from_behind = (distance < evidence.swept.radii[some[ball]] + 4 * evidence.cell) & (
        back < -evidence.cell
    )
    return np.where(came_from_behind[:, None], -normals, normals)
