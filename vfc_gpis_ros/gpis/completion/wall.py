"""The object as a thin wall: its middle sheet, made thick and cut off at a rim."""

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.marching_cubes import contour
from vfc_gpis_ros.geometry.neighbours import nearest
from vfc_gpis_ros.geometry.normals import unit
from vfc_gpis_ros.geometry.planes import heights
from vfc_gpis_ros.geometry.sampling import subsample
from vfc_gpis_ros.gpis.completion.lattice import THINNEST, Lattice
from vfc_gpis_ros.gpis.completion.mid_surface import THICKEST, MidSurface
from vfc_gpis_ros.gpis.completion.observations import OUTER, Observations

_REACH = 0.6  # how far the sheet is trusted beyond the data
_BEND = 0.15  # the farthest that free space pushes the sheet in; beyond it, the sheet ends
_SHARPEST_BEND = 0.25  # of the distance from the data
_AROUND = np.vstack([np.eye(3), -np.eye(3)])
_RIM_DOUBT = 0.1  # of that distance, too
_CLOSED_ROUND = 0.8  # a sheet of this curvature encloses a floor
_RIM_BAND = 0.1  # the distance past the rim is clipped to this, so that it interpolates well
_THICKNESS_DOUBT = 0.7  # of the thickness, far from where that was measured
_SHEET_STEP, _SHEET_NODES = 0.05, 25_000
_HANDLE_SAMPLES = 2000


class Wall:
    """Has the same methods as Solid."""

    def __init__(self, data: Observations, fitted: MidSurface) -> None:
        self._data, (self.gp, self._thickness, self._curvature) = data, fitted
        self._bend_round_silhouettes()
        sheet = self._sheet()
        across = data.cell * unit(self.gp.gradient(sheet))
        seen_through = data.is_free(sheet + across) & data.is_free(sheet - across)
        seen_through &= data.is_free(sheet - 3 * across)  # or the sheet is just a little off
        centres = data.swept.some().centres
        crossings = centres[np.abs(self.gp.mean(centres)) < data.cell]
        crossings = crossings[nearest(crossings, data.outline)[0] > 2 * data.cell]
        self._gaps = np.vstack([sheet[seen_through], crossings])
        self._kept = sheet[self._past_rim(sheet) < 0]

    def box(self) -> Array:
        points = np.vstack([self._kept, self._data.outline])
        return np.array([points.min(0) - THICKEST, points.max(0) + THICKEST])

    def field(self, coarse: Lattice, fine: Lattice) -> Array:
        nodes = coarse.nodes()
        height = self.gp.mean(nodes)
        near = np.abs(height) < 3 * coarse.step + THICKEST / 2
        width, past_rim = np.zeros(len(nodes)), np.full(len(nodes), _RIM_BAND)
        width[near] = np.maximum(self._thickness.at(nodes[near]), THINNEST * fine.step)
        past_rim[near] = np.clip(self._past_rim(nodes[near]), -_RIM_BAND, _RIM_BAND)
        field = np.abs(coarse.resampled(height, fine)) - coarse.resampled(width / 2, fine)
        field = np.maximum(field, coarse.resampled(past_rim, fine))
        field = np.minimum(field, coarse.resampled(self._handles(nodes), fine))
        if self._curvature > _CLOSED_ROUND and len(self._data.barriers):
            # A vessel that stands on a table has a floor, which a camera seldom sees.
            depth = max(np.median(width[near]), (THINNEST + 1) * fine.step)
            floor = np.maximum(height, heights(nodes, self._data.barriers[0]) - depth)
            field = np.minimum(field, coarse.resampled(floor, fine))
        return field

    def covariance(self, points: Points) -> Array:
        """The sheet's own, and the doubt about how thick it is and whether it is there at all."""
        unmeasured = np.minimum(nearest(points, self._thickness.places)[0] / _REACH, 1)
        to_data = nearest(points, self._data.outline)[0]
        thickness_doubt = _THICKNESS_DOUBT * self._thickness.at(points) * unmeasured
        more = np.hypot(_RIM_DOUBT * to_data, thickness_doubt)
        own = self.gp.covariance(points)
        # Touching a handle teaches the sheet nothing, so the sheet's doubt must not count there.
        share = np.minimum(to_data / 2 / np.sqrt(own.diagonal()), 1)
        return own * np.outer(share, share) + self._data.doubt(points, more)

    def _sheet(self) -> Points:
        """Points on the middle sheet, as far as it is trusted."""
        outline = self._data.outline
        box = np.clip([outline.min(0) - _REACH, outline.max(0) + _REACH], -OUTER, OUTER)
        grid = Lattice.over(box, _SHEET_STEP, _SHEET_NODES)
        values = self.gp.mean(grid.nodes()).reshape(grid.shape)
        points = grid.origin + grid.step * contour(values)[0]
        return points[nearest(points, outline)[0] < _REACH + grid.step]

    def _bend_round_silhouettes(self) -> None:
        """Where the sheet strays just outside what the camera could not see, push it back in."""
        data, sheet = self._data, self._sheet()
        sheet = sheet[data.is_free(sheet)]
        sheet = sheet[nearest(sheet, data.outline)[0] > 2 * data.cell]
        outward, depths = unit(self.gp.gradient(sheet)), np.linspace(0, _BEND, 7)[1:]
        beneath = sheet[:, None] - depths[:, None] * outward[:, None]
        hidden = ~data.is_free(beneath.reshape(-1, 3)).reshape(-1, len(depths))
        strays = hidden[:, -1] & data.is_free(sheet + _BEND * outward)
        needed = depths[hidden.argmax(1)]
        strays &= needed < _SHARPEST_BEND * nearest(sheet, data.outline)[0]
        floors = needed[strays] + self._thickness.at(sheet[strays]) / 2
        self.gp.keep_above(sheet[strays], floors, np.full(len(floors), _BEND))

    def _handles(self, points: Points) -> Array:
        """Distance to what stands off the sheet, as the largest unseen ball behind each sample."""
        data = self._data
        some = subsample(len(data.surface.points), _HANDLE_SAMPLES)
        places, normals = data.surface.points[some], data.surface.normals[some]
        off = np.abs(self.gp.mean(places)) > self._thickness.at(places) / 2 + 1.5 * data.cell
        if not off.any():
            return np.ones(len(points))
        places, normals, radii = places[off], normals[off], np.linspace(0, THICKEST / 2, 6)
        probes = _AROUND - normals[:, None]
        free = [data.is_free((places[:, None] + r * probes).reshape(-1, 3)) for r in radii[1:]]
        fits = ~np.reshape(free, (len(free), len(places), -1)).any(2)
        radii = radii[fits.cumprod(0).sum(0)]
        distance, ball = nearest(points, places - radii[:, None] * normals)
        return distance - radii[ball]

    def _past_rim(self, points: Points) -> Array:
        """Positive beyond the sheet's reach, and nearer a gap than the data."""
        to_data = nearest(points, self._data.outline)[0]
        return np.maximum(to_data - _REACH, (to_data - nearest(points, self._gaps)[0]) / 2)
