"""What the inliers say of the flow: where it starts, what else it may be, and where it is held."""

import cv2
import numpy as np

from vfc_gpis_ros import vfc
from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.matching.variational.level import Constraints, Level
from vfc_gpis_ros.matching.variational.pictures import Pictures
from vfc_gpis_ros.matching.variational.proposals import Proposal

NODE_SPACING = 12.0  # between the places where a layer's field is computed
NEAR = 40.0  # inliers within this distance are as good as at the place
REMOTENESS = 0.2  # of mismatch, for a layer whose inliers are e times as far as the nearest
WEIGHT = 2.0  # of an inlier, as an inverse variance
CELL_ERROR = 0.1  # of a cell's width: how far the flow at an inlier may be from its cell's


class Anchors:
    """Distances are measured on a grid of the given spacing, and edges lengthen them."""

    def __init__(self, field: vfc.Field, pictures: Pictures, spacing: float) -> None:
        self._field, self._pictures, self._size = field, pictures, pictures.size(spacing)
        self._source, target, self._layer = (part[field.knots.layer >= 0] for part in field.knots)
        self._rest = pictures.rest(self._source, target - self._source)
        self._geodesics = pictures.geodesics(spacing)
        self._cells = pictures.cells_of(self._source, self._size)
        self._distance, self._nearest = self._geodesics.nearest(self._cells)

    def nearest(self) -> Array:
        """Each place moves as its nearest inlier does."""
        return self._rest[self._nearest]

    def fields(self) -> tuple[Array, list[Proposal]]:
        """The field of the nearest inlier's layer; and each layer's, which counts less far away."""
        nodes = self._pictures.centres(self._pictures.size(NODE_SPACING))
        pixels, start, proposals = nodes.reshape(-1, 2), self.nearest(), []
        for layer in range(self._field.layer_count):
            rest = self._pictures.rest(pixels, self._field.predict(pixels, layer))
            rest = cv2.resize(rest.reshape(nodes.shape), self._size)
            distance, _ = self._geodesics.nearest(self._cells[self._layer == layer])
            penalty = REMOTENESS * np.log((distance + NEAR) / (self._distance + NEAR))
            proposals.append(Proposal(rest, penalty))
            np.copyto(start, rest, where=(self._layer[self._nearest] == layer)[..., None])
        return start, proposals

    def hold(self, level: Level, rest: Array, constraints: Constraints) -> None:
        """Add a spring from each inlier to its cell, which gives way if the two disagree."""
        cells = self._pictures.cells_of(self._source, level.cells)
        miss = self._rest - rest.reshape(-1, 2)[cells]
        weight = WEIGHT / (1 + np.sum(miss**2, axis=1) + (CELL_ERROR * level.spacing) ** 2)
        for axis in range(2):
            np.add.at(constraints.hessian[2 * axis].reshape(-1), cells, weight)
            np.add.at(constraints.pull[axis].reshape(-1), cells, weight * miss[:, axis])
