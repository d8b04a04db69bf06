"""Whether the data is a thin wall, such as a bowl, and if so its middle sheet and its thickness.

No smooth f is negative in a 2 mm wall and positive on both sides of it between touches that lie
30 mm apart. But turn one side's normals round, and both sides describe the same smooth sheet.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.spatial.distance import cdist

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.normals import dot, unit
from vfc_gpis_ros.geometry.sampling import subsample
from vfc_gpis_ros.gpis.completion.gradient_gp import GradientGP
from vfc_gpis_ros.gpis.completion.observations import Nodes, Observations

THICKEST, _USUAL_THICKNESS, _MEASURE_REACH = 0.16, 0.035, 0.12
_SLOPE_SIGMA = 0.1
_ALONG_SHEET = 0.55  # the least cosine between a node's normal and the sheet's; the rest are edges
_OFF_SIGMAS = 1.7  # a node that the others place so badly is on a handle or a spout
_FLAT_WITHIN, _FLATNESS, _LEAST_FLAT = 0.15, 0.85, 0.4
# A vessel curves, and faces inward at some nodes.
_VESSEL_CURVATURE, _VESSEL_SHARE, _FEWEST_INWARD = 0.3, 0.65, 3
# Few solids face inward nearly everywhere, so a rougher sheet will do. A bent rod's is far rougher.
_MOSTLY_INWARD, _LENIENCE = 0.85, 2.0
# A solid does well for a flat thing too, unless it is broad and far smoother as a sheet.
_PLATE_SHARE, _SMOOTHER, _MISFIT_MARGIN = 0.75, 1.3, 20.0
_FEWEST_NODES = 12
_USUAL_WEIGHT = 0.05  # of one measurement; far from them all, the usual thickness takes over
_MIDDLE_DOUBT = 0.15  # of the thickness, in where the middle of the wall lies
_OPPOSITE = -0.7  # the largest cosine between normals on the two sides of a wall
_WIDTH_SAMPLES, _FLATNESS_SAMPLES = 2500, 2000


class Thickness(NamedTuple):
    """Measured between opposite samples at some places, and `usual` away from them."""

    places: Points
    values: Array
    usual: float

    def at(self, points: Points) -> Array:
        weights = np.exp(-cdist(points, self.places, "sqeuclidean") / (2 * _MEASURE_REACH**2))
        return self.usual + weights @ (self.values - self.usual) / (weights.sum(1) + _USUAL_WEIGHT)


class MidSurface(NamedTuple):
    gp: GradientGP  # zero on the middle of the wall, and positive on its convex side
    thickness: Thickness
    curvature: float


def mid_surface_if_likelier(data: Observations) -> MidSurface | None:
    """Fit the same nodes as they are and as one sheet, and see which is the smoother."""
    points, normals, _, _ = data.nodes
    if len(points) < _FEWEST_NODES:
        return None
    cosine, curvature = _against_best_vessel(points, normals)
    along = np.abs(cosine) > _ALONG_SHEET
    on = along & (_flatness(data) > _FLATNESS)
    inward = cosine[on] < 0
    is_curved = curvature > _VESSEL_CURVATURE and inward.sum() >= _FEWEST_INWARD
    least_along = _VESSEL_SHARE if is_curved else _PLATE_SHARE
    if along.mean() < least_along or on.mean() < _LEAST_FLAT or not inward.any():
        return None

    nodes, gp, thickness = _as_sheet(data, np.sign(cosine), on)
    solid = nodes.fit(_SLOPE_SIGMA)
    if is_curved:
        is_wall = gp.misfit < solid.misfit * (_LENIENCE if inward.mean() > _MOSTLY_INWARD else 1)
    else:
        is_wall = _SMOOTHER * gp.misfit + _MISFIT_MARGIN < solid.misfit
    return MidSurface(gp, thickness, curvature) if is_wall else None


def _as_sheet(data: Observations, signs: Array, on: Array) -> tuple[Nodes, GradientGP, Thickness]:
    """Fit the nodes that are `on` the wall, but for those that prove to stand off it."""
    points, normals, sigma, tilt = data.nodes
    widths, kept = _measured_widths(data), np.flatnonzero(on)
    known = ~np.isnan(widths)
    for is_last in False, True:
        measured, sides = widths[kept[known[kept]]], signs[kept]
        usual = float(np.median(measured)) if len(measured) else _USUAL_THICKNESS
        thickness = Thickness(points[known], widths[known], usual)
        blurred = sigma[kept] + _MIDDLE_DOUBT * thickness.at(points[kept])
        nodes = Nodes(points[kept], normals[kept], blurred, tilt[kept])
        gp = _middle(nodes, sides, thickness)
        if is_last or (fitting := _fit_the_rest(gp)).all() or not fitting.any():
            break
        kept = kept[fitting]
    if not len(measured):  # the two sides need not overlap for the step between them to show
        usual += gp.offset(sides / 2, prior_sigma=_USUAL_THICKNESS)
        thickness = thickness._replace(usual=float(np.clip(usual, 0, THICKEST)))
        gp = _middle(nodes, sides, thickness)
    return nodes, gp, thickness


def _fit_the_rest(gp: GradientGP) -> Array:
    errors, sigmas = gp.left_out_errors()
    return np.abs(errors) <= np.maximum(_OFF_SIGMAS * sigmas, THICKEST)


def _middle(nodes: Nodes, sides: Array, thickness: Thickness) -> GradientGP:
    points = nodes.points - thickness.at(nodes.points)[:, None] / 2 * nodes.normals
    return nodes._replace(points=points, normals=sides[:, None] * nodes.normals).fit(_SLOPE_SIGMA)


def _measured_widths(data: Observations) -> Array:
    """How far behind each node a sample faces the other way. NaN where none does."""
    points, normals = data.nodes.points, data.nodes.normals
    some = subsample(len(data.surface.points), _WIDTH_SAMPLES)
    others = np.vstack([data.surface.points[some], points])
    facing = np.vstack([data.surface.normals[some], normals])
    apart = cdist(points, others, "sqeuclidean")
    node, other = np.nonzero((apart < THICKEST**2) & (normals @ facing.T < _OPPOSITE))
    depth = dot(points[node] - others[other], unit(normals[node] - facing[other]))
    aside = apart[node, other] - depth**2
    behind = (depth > -data.cell / 2) & (aside < (2 * data.cell) ** 2)
    pairs = np.bincount(node[behind], minlength=len(points))
    sums = np.bincount(node[behind], np.maximum(depth[behind], 0), len(points))
    return sums / np.where(pairs, pairs, np.nan)


def _flatness(data: Observations) -> Array:
    """The mean |cosine| between each node's normal and those round it. It is low on a handle."""
    points, normals, _ = data.surface
    some = subsample(len(points), _FLATNESS_SAMPLES)
    near = cdist(data.nodes.points, points[some], "sqeuclidean") < _FLAT_WITHIN**2
    cosines = np.abs(data.nodes.normals @ normals[some].T)
    return (1 + (near * cosines).sum(1)) / (1 + near.sum(1))


def _against_best_vessel(points: Points, normals: Array) -> tuple[Array, float]:
    """Each normal's cosine with the sphere or plane that suits them best, whatever their signs.

    That surface's gradient is g = u x + b, which maximises sum (n . g)^2 / sum |g|^2.
    Also gives its curvature.
    """
    basis = np.concatenate([points[:, :, None], np.tile(np.eye(3), (len(points), 1, 1))], axis=2)
    along, weights = np.einsum("ni,nij->nj", normals, basis), np.ones(len(points))
    for _ in range(3):
        lengths = np.einsum("n,nij,nik->jk", weights, basis, basis) + 1e-9 * np.eye(4)
        best = eigh(along.T * weights @ along, lengths)[1][:, -1]
        gradient = basis @ best * np.copysign(1, best[0])
        cosine = dot(unit(gradient), normals)
        weights = cosine**4 + 1e-3
    curvature = float(abs(best[0]) / np.linalg.norm(gradient, axis=1).mean())
    # A tall or flat vessel is far from round, but with the signs known any linear field will do.
    affine = np.column_stack([points, np.ones(len(points))])
    for _ in range(2):
        weights = np.abs(cosine[:, None]) + 0.01
        outward = np.sign(cosine[:, None]) * normals
        terms = np.linalg.lstsq(weights * affine, weights * outward, rcond=0.02)[0]
        cosine = dot(unit(affine @ terms), normals)
    return cosine, curvature
