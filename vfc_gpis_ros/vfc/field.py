"""The result of a fit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.vfc.pairs import finite
from vfc_gpis_ros.vfc.polynomial import fit_polynomial


@dataclass(frozen=True, eq=False)
class Field:
    """The matches, labelled, and the motion that the inliers agree on."""

    source: Array  # (N, D)
    target: Array  # (N, D)
    probability: Array  # (N,), that a match is an inlier
    layer: Array  # (N,): 0 for the largest layer, and so on; -1 for an outlier
    layer_count: int  # 0 where there is no consensus

    @cached_property
    def inliers(self) -> Array:
        """(N,) bool."""
        return self.layer >= 0

    def predict(self, points: ArrayLike, layer: int | None = None) -> Array:
        """The (M, D) displacement at (M, D) points, by one layer or by the one that holds each.

        NaN at a point that is not finite, and everywhere if there is no consensus.
        """
        places = self._checked(points)
        if layer is not None and not 0 <= layer < self.layer_count:
            raise ValueError(f"There is no layer {layer}: the fit found {self.layer_count}.")
        holder = self.layer_at(places) if layer is None else np.where(finite(places), layer, -1)
        displacement = np.full(places.shape, np.nan)
        for index, motion in enumerate(self._motions):
            displacement[holder == index] = motion(places[holder == index])
        return displacement

    def layer_at(self, points: ArrayLike) -> Array:
        """(M,): the layer of the inlier nearest each of (M, D) points; -1 where there is none."""
        places = self._checked(points)
        known = finite(places)
        holder = np.where(known, self.layer_count - 1, -1)
        if self.layer_count > 1:
            holder[known] = self.layer[self.inliers][self._tree.query(places[known])[1]]
        return holder

    def _checked(self, points: ArrayLike) -> Array:
        places, dimensions = np.asarray(points, float), self.source.shape[1]
        if places.ndim != 2 or places.shape[1] != dimensions:
            raise ValueError(f"points has shape {places.shape}; expected (M, {dimensions}).")
        return places

    @cached_property
    def _motions(self) -> list[Callable[[Array], Array]]:
        layers = (self.layer == index for index in range(self.layer_count))
        return [fit_polynomial(self.source[m], self.target[m] - self.source[m]) for m in layers]

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import cKDTree

        return cKDTree(self.source[self.inliers], balanced_tree=False)
