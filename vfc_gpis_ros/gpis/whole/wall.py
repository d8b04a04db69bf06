"""The object as a thin wall, such as a bowl: a GP for its middle sheet, a thickness and a rim.

No smooth f is negative in a 2 mm wall and positive on both sides of it between touches that lie
30 mm apart. But turn one side's normals round, and both sides describe the same smooth sheet.
"""

import numpy as np
from scipy.linalg import eigh
from scipy.spatial.distance import cdist

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.gpis.contour import contour
from vfc_gpis_ros.gpis.neighbours import dot, nearest, thinned, unit
from vfc_gpis_ros.gpis.whole.evidence import OUTER, Evidence, Nodes
from vfc_gpis_ros.gpis.whole.lattice import THINNEST, Lattice
from vfc_gpis_ros.gpis.whole.slope_gp import SlopeGP

_SLOPE_SIGMA = 0.1
_THICKEST, _USUAL_THICKNESS = 0.16, 0.035
_REACH = 0.6  # how far the sheet is trusted beyond the data
_ALONG_SHEET = 0.55  # the least cosine between a node's normal and the sheet's; the rest are edges
_LEAST_ON_SHEET = 0.75  # share of the nodes
_LEAST_FLAT = 0.4
_SMOOTHER, _MISFIT_MARGIN = 1.3, 20.0  # by this much a wall must explain the nodes better
_HOLLOW_SHARE, _HOLLOW_CURVATURE, _FEWEST_INWARD = 0.85, 0.3, 3
_BEND = 0.15  # the farthest that free space pushes the sheet in; beyond it, the sheet ends
_SHARPEST_BEND = 0.25  # of the distance from the data
_FLAT_WITHIN, _FLATNESS = 0.1, 0.85


class Thickness:
    """Measured between opposite samples, and spread from there by inverse distance."""

    def __init__(self, evidence: Evidence) -> None:
        points, normals = evidence.nodes.points, evidence.nodes.normals
        some = thinned(len(evidence.surface.points), 2500)
        others = np.vstack([evidence.surface.points[some], points])
        facing = np.vstack([evidence.surface.normals[some], normals])
        apart = cdist(points, others, "sqeuclidean")
        node, other = np.nonzero((apart < _THICKEST**2) & (normals @ facing.T < -0.7))
        depth = dot(points[node] - others[other], unit(normals[node] - facing[other]))
        aside = apart[node, other] - depth**2
        behind = (depth > -evidence.cell / 2) & (aside < (2 * evidence.cell) ** 2)
        pairs = np.bincount(node[behind], minlength=len(points))
        sums = np.bincount(node[behind], np.maximum(depth[behind], 0), len(points))
        self.places, self._values = points[pairs > 0], sums[pairs > 0] / pairs[pairs > 0]

    def at(self, points: Points) -> Array:
        if not len(self.places):
            return np.full(len(points), _USUAL_THICKNESS)
        weights = (cdist(points, self.places, "sqeuclidean") + 0.01) ** -2
        return weights @ self._values / weights.sum(1)


class Wall:
    """Has the same methods as Solid."""

    def __init__(self, evidence: Evidence, gp: SlopeGP, thickness: Thickness) -> None:
        self._evidence, self.gp, self._thickness = evidence, gp, thickness
        self._bend_round_silhouettes()
        sheet = self._sheet()
        across = evidence.cell * unit(gp.gradient(sheet))
        seen_through = evidence.is_free(sheet + across) & evidence.is_free(sheet - across)
        centres = evidence.swept.centres[thinned(len(evidence.swept.radii), 4000)]
        crossings = centres[np.abs(gp.mean(centres)) < evidence.cell]
        crossings = crossings[nearest(crossings, evidence.outline)[0] > 2 * evidence.cell]
        self._gaps = np.vstack([sheet[seen_through], crossings])
        self._kept = sheet[self._past_rim(sheet) < 0]

    @classmethod
    def if_likelier(cls, evidence: Evidence) -> "Wall | None":
        """A wall, if the surface is the inside of a hollow or is far smoother as one sheet."""
        points, normals, sigma, tilt = evidence.nodes
        if len(points) < 12:
            return None
        cosine, curvature = _against_best_sphere(points, normals)
        on = np.abs(cosine) > _ALONG_SHEET
        if on.mean() < _LEAST_ON_SHEET:
            return None
        on &= _flatness(evidence) > _FLATNESS
        inward = cosine[on] < 0
        if on.mean() < _LEAST_FLAT or not inward.any():
            return None
        thickness = Thickness(evidence)
        points, normals, width = points[on], normals[on], thickness.at(points[on])
        noise = sigma[on] + 0.15 * width, tilt[on]
        middle, outward = points - width[:, None] / 2 * normals, np.sign(cosine[on, None]) * normals
        sheet = Nodes(middle, outward, *noise).fit(_SLOPE_SIGMA)
        solid = Nodes(points, normals, *noise).fit(_SLOPE_SIGMA)
        if curvature > _HOLLOW_CURVATURE and inward.sum() >= _FEWEST_INWARD:
            is_wall = inward.mean() > _HOLLOW_SHARE or sheet.misfit < solid.misfit
        else:  # a solid does well enough for a flat thing, unless it is broad and very thin
            is_wall = _SMOOTHER * sheet.misfit + _MISFIT_MARGIN < solid.misfit
        return cls(evidence, sheet, thickness) if is_wall else None

    def box(self) -> Array:
        points = np.vstack([self._kept, self._evidence.outline])
        return np.array([points.min(0) - _THICKEST, points.max(0) + _THICKEST])

    def field(self, coarse: Lattice, fine: Lattice) -> Array:
        nodes = coarse.nodes()
        height = self.gp.mean(nodes)
        near = np.abs(height) < 3 * coarse.step + _THICKEST / 2
        width, past_rim = np.zeros(len(nodes)), np.full(len(nodes), 0.1)
        width[near] = np.maximum(self._thickness.at(nodes[near]), THINNEST * fine.step)
        past_rim[near] = np.clip(self._past_rim(nodes[near]), -0.1, 0.1)
        field = np.abs(coarse.resampled(height, fine)) - coarse.resampled(width / 2, fine)
        return np.maximum(field, coarse.resampled(past_rim, fine))

    def covariance(self, points: Points) -> Array:
        """The sheet's own, and the doubt about how thick it is and whether it is there at all."""
        unmeasured = np.minimum(nearest(points, self._thickness.places)[0] / _REACH, 1)
        doubt = self._evidence.doubt(points, 0.5 * self._thickness.at(points) * unmeasured)
        return self.gp.roughness * self.gp.covariance(points) + doubt

    def _sheet(self) -> Points:
        """Points on the middle sheet, as far as it is trusted."""
        outline = self._evidence.outline
        box = np.clip([outline.min(0) - _REACH, outline.max(0) + _REACH], -OUTER, OUTER)
        grid = Lattice.over(box, 0.05, 25_000)
        heights = self.gp.mean(grid.nodes()).reshape(grid.shape)
        points = grid.origin + grid.step * contour(heights)[0]
        return points[nearest(points, outline)[0] < _REACH + grid.step]

    def _bend_round_silhouettes(self) -> None:
        """Where the sheet strays just outside what the camera could not see, push it back in."""
        evidence, sheet = self._evidence, self._sheet()
        sheet = sheet[evidence.is_free(sheet)]
        sheet = sheet[nearest(sheet, evidence.outline)[0] > 2 * evidence.cell]
        outward, depths = unit(self.gp.gradient(sheet)), np.linspace(0, _BEND, 7)[1:]
        beneath = sheet[:, None] - depths[:, None] * outward[:, None]
        hidden = ~evidence.is_free(beneath.reshape(-1, 3)).reshape(-1, len(depths))
        strays = hidden[:, -1] & evidence.is_free(sheet + _BEND * outward)
        needed = depths[hidden.argmax(1)]
        strays &= needed < _SHARPEST_BEND * nearest(sheet, evidence.outline)[0]
        floors = needed[strays] + self._thickness.at(sheet[strays]) / 2
        self.gp.keep_above(sheet[strays], floors, np.full(len(floors), _BEND))

    def _past_rim(self, points: Points) -> Array:
        """Positive beyond the sheet's reach, and nearer a gap than the data."""
        to_data = nearest(points, self._evidence.outline)[0]
        return np.maximum(to_data - _REACH, (to_data - nearest(points, self._gaps)[0]) / 2)


def _flatness(evidence: Evidence) -> Array:
    """The mean |cosine| between each node's normal and those round it. It is low on a handle."""
    points, normals, _ = evidence.surface
    some = thinned(len(points), 2000)
    near = cdist(evidence.nodes.points, points[some], "sqeuclidean") < _FLAT_WITHIN**2
    cosines = np.abs(evidence.nodes.normals @ normals[some].T)
    return (1 + (near * cosines).sum(1)) / (1 + near.sum(1))


def _against_best_sphere(points: Points, normals: Array) -> tuple[Array, float]:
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
