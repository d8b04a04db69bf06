"""Normals, and the size of the noise, for contacts that come with neither."""

import numpy as np
from scipy.spatial.distance import cdist

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.neighbours import nearest
from vfc_gpis_ros.geometry.normals import Surfels, dot, unit
from vfc_gpis_ros.gpis.completion.gradient_gp import GradientGP
from vfc_gpis_ros.gpis.completion.observations import OUTER, Nodes, Observations
from vfc_gpis_ros.gpis.map.surfel_map import SurfelMap

_AROUND = OUTER * unit(np.delete(np.indices((3, 3, 3)).reshape(3, -1).T - 1.0, 13, axis=0))
_AROUND_SLOPE, _AROUND_DOUBT = 0.7, 0.2  # f there, per distance from the data; its relative sigma
_SLOPE_SIGMA, _GUESSED_TILT = 0.2, 0.4
_BLURS = 0.2, 0.06  # the contacts' noise in each round of guessing, in radii of the object
_NOISES = 0.015, 0.03, 0.06, 0.12
_UP = np.array([1e-7, 0, 1e-6])  # where the data cannot tell; tilted, for an upright stroke
_STROKE_POINTS, _STRAIGHT = 5, 0.1
_CLEARLY_BETTER, _FEWEST_FOR_NOISE = 0.9, 20
_PATH_END = 4  # cells; a path this near a contact led to it


def oriented(contacts: Surfels, stated: Array, balls: Array, seen: SurfelMap) -> Surfels:
    """Each missing normal is the gradient of a GP through all the data.

    If such contacts have no stated noise and prove noisy, they are moved onto that GP's surface,
    and take their scatter as their variance.
    """
    data = Observations(seen.resolution, seen.surfels(), contacts, balls, seen.is_free)
    bare = dot(contacts.normals, contacts.normals) == 0
    nodes = _with_guessed_normals(data, np.flatnonzero(bare[data.contact_nodes]))
    loose = bare & ~stated
    gp, noise = _best_predictor(nodes, np.flatnonzero(loose[data.contact_nodes]))
    points, normals, variance = (column.copy() for column in contacts)
    local = data.local(points)
    normals[bare] = _facing_the_finger(local[bare], _direction(gp, local[bare]), data)
    if noise:
        shift = np.clip(gp.mean(local[loose]), -3 * noise, 3 * noise)
        points[loose] -= data.radius * shift[:, None] * _direction(gp, local[loose])
        variance[loose] = (data.radius * noise) ** 2
    return Surfels(points, normals, variance)


def _with_guessed_normals(data: Observations, bare: Array) -> Nodes:
    """Zeros alone would flatten f. So begin with a blurred blob, and sharpen it on its normals."""
    nodes = Nodes(*(column.copy() for column in data.nodes))
    values = _AROUND_SLOPE * nearest(_AROUND, data.outline)[0]
    outside = _AROUND, values, _AROUND_DOUBT * values + 0.01
    nodes.tilt[bare], strokes = _GUESSED_TILT, _strokes(nodes.points[bare])
    for blur in _BLURS:
        sigma = nodes.sigma.copy()
        sigma[bare] = np.maximum(sigma[bare], blur)
        gp = nodes._replace(sigma=sigma).fit(_SLOPE_SIGMA, outside)
        guess = gp.gradient(nodes.points[bare]) + _UP
        nodes.normals[bare] = unit(guess - dot(guess, strokes)[:, None] * strokes)
    return nodes


def _strokes(points: Points) -> Array:
    """The direction of the straight line that each point lies on with its neighbours, or zero.

    A normal is at right angles to it. A blob round such a line would have its gradient along it.
    """
    if len(points) < _STROKE_POINTS:
        return np.zeros_like(points)
    near = points[cdist(points, points).argsort(1)[:, :_STROKE_POINTS]]
    _, spreads, axes = np.linalg.svd(near - near.mean(1, keepdims=True), full_matrices=False)
    return axes[:, 0] * (spreads[:, 1:2] < _STRAIGHT * spreads[:, :1])


def _best_predictor(nodes: Nodes, loose: Array) -> tuple[GradientGP, float]:
    """The GP that best predicts each `loose` node from the rest, and their noise, or 0."""
    best = exact = nodes.fit(_SLOPE_SIGMA)
    if len(loose) < _FEWEST_FOR_NOISE:
        return exact, 0.0
    least = _CLEARLY_BETTER * np.abs(exact.left_out_errors()[0][loose]).mean()
    for noise in _NOISES:
        sigma = nodes.sigma.copy()
        sigma[loose] = noise
        gp = nodes._replace(sigma=sigma).fit(_SLOPE_SIGMA)
        if (miss := np.abs(gp.left_out_errors()[0][loose]).mean()) < least:
            best, least = gp, miss
    # The noise lies between a contact's error when it is left out and when it is not.
    scatter = np.sqrt(np.pi / 2 * least * np.abs(best.mean(nodes.points[loose])).mean())
    return best, 0.0 if best is exact else float(scatter)


def _direction(gp: GradientGP, points: Points) -> Array:
    return unit(gp.gradient(points) + _UP)


def _facing_the_finger(points: Points, normals: Array, data: Observations) -> Array:
    """A smooth GP cannot tell the sides of a thin wall apart, but a path that ends there can."""
    centres, radii = data.swept.some()
    if not len(radii):
        return normals
    distance, ball = nearest(points, centres)
    is_behind = dot(centres[ball] - points, normals) < -data.cell
    is_close = distance < radii[ball] + _PATH_END * data.cell
    return np.where((is_behind & is_close)[:, None], -normals, normals)
