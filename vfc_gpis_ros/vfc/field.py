"""The result of a fit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.geometry.neighbours import kd_tree
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.vfc.pairs import finite
from vfc_gpis_ros.vfc.posteriors import fit_posteriors
from vfc_gpis_ros.vfc.refit import Motion

MAX_KNOTS = 16_384  # for each layer, and for the outliers


class Knots(NamedTuple):
    """A copy of the matches that the motion is drawn through, with outliers among them."""

    source: Array
    target: Array
    layer: Array


@dataclass(frozen=True, eq=False)
class Field:
    """The matches, labelled, and the motion that the inliers agree on."""

    source: Array  # (N, D)
    target: Array  # (N, D)
    probability: Array  # (N,), that a match is an inlier
    layer: Array  # (N,): 0 for the largest layer, and so on; -1 for an outlier
    layer_count: int  # 0 where there is no consensus
    knots: Knots = field(init=False, repr=False)

    def __post_init__(self) -> None:
        # The motion is fitted at the first `predict`, when the caller may have reused its arrays.
        whole = self.source, self.target, self.layer
        if len(self.layer) <= MAX_KNOTS:
            knots = Knots(*(part.copy() for part in whole))
        else:
            layers = (np.flatnonzero(self.layer == index) for index in range(-1, self.layer_count))
            rows = np.concatenate([some_of(rows, MAX_KNOTS) for rows in layers])
            knots = Knots(*(part.take(rows, axis=0) for part in whole))
        object.__setattr__(self, "knots", knots)

    @cached_property
    def inliers(self) -> Array:
        """(N,) bool."""
        return self.layer >= 0

    def predict(self, points: ArrayLike, layer: int | None = None) -> Array:
        """The (M, D) displacement at (M, D) points, by one layer or by the one that holds each.

        NaN at a point that is not finite, and everywhere if there is no consensus.
        """
        return self.posterior(points, layer)[0]

    def variance(self, points: ArrayLike, layer: int | None = None) -> Array:
        """(M,): the variance of each component of `predict`, without a match's own noise."""
        return self.posterior(points, layer)[1]

    def posterior(self, points: ArrayLike, layer: int | None = None) -> tuple[Array, Array]:
        """`predict` and `variance`, for the price of one."""
        places = self._checked(points)
        if layer is not None and not 0 <= layer < self.layer_count:
            raise InputError(f"There is no layer {layer}: the fit found {self.layer_count}.")
        holder = self.layer_at(places) if layer is None else np.where(finite(places), layer, -1)
        mean, variance = np.full(places.shape, np.nan), np.full(len(places), np.nan)
        for index, motion in enumerate(self._motions):
            if (held := holder == index).any():
                mean[held], variance[held] = motion(places[held])
        return mean, variance

    def layer_at(self, points: ArrayLike) -> Array:
        """(M,): the layer of the inlier nearest each of (M, D) points; -1 where there is none."""
        places = self._checked(points)
        known = finite(places)
        holder = np.where(known, self.layer_count - 1, -1)
        if self.layer_count > 1:
            layer = self.knots.layer
            holder[known] = layer[layer >= 0][self._tree.query(places[known])[1]]
        return holder

    def alone(self, layer: int) -> "Field":
        """One layer's inliers with no other match, whose field is quicker to fit."""
        source, target, _ = (part[self.knots.layer == layer] for part in self.knots)
        return Field(source, target, np.ones(len(source)), np.zeros(len(source), int), 1)

    def _checked(self, points: ArrayLike) -> Array:
        places, dimensions = np.asarray(points, float), self.source.shape[1]
        if places.ndim != 2 or places.shape[1] != dimensions:
            raise InputError(f"points has shape {places.shape}; expected (M, {dimensions}).")
        return places

    @cached_property
    def _motions(self) -> Sequence[Motion]:
        return fit_posteriors(*self.knots, self.layer_count)

    @cached_property
    def _tree(self) -> Any:
        return kd_tree(self.knots.source[self.knots.layer >= 0])
