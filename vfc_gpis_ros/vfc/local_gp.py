"""The field as an affine motion plus a nearest-neighbour GP, which can follow every match."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.geometry.neighbours import kd_tree
from vfc_gpis_ros.geometry.sampling import some_of, subsample
from vfc_gpis_ros.vfc.kriging import ORDERS, krige
from vfc_gpis_ros.vfc.polynomial import fit_affine
from vfc_gpis_ros.vfc.validation import TINY, Errors, calibrated

NEIGHBOURS = 24  # that predict a match while the field is fitted
FINAL_NEIGHBOURS = 32  # that predict any other place
SUPPORT = 8.0  # RMS radii: so wide that only the kernel's smoothness matters, as in a spline
PROBES = 64  # matches on which the kernels and the noises are tried
NOISES = np.logspace(-9, -1, 5)  # the noise's variance over the prior's, as first tried
REFINEMENTS = np.logspace(-1, 1, 5)  # and then about the best of those
SHARED = 1 / 3  # of the prior's variance, that is the whole layer's and not the neighbourhood's
AVERAGED = 6.0  # a prediction that averages more matches than this needs a wider neighbourhood
POOL, LEAST_SAVING = 0.45, 0.8  # a pool's width over a neighbourhood's radius; and pools per match


@dataclass(frozen=True)
class LocalGP:
    affine: Array  # (D + 1, D)
    tree: Any  # of the (N, 3) matches, in units of the support
    values: Array  # (N, 3): what the affine motion leaves
    doubt: Array  # (N,): each match's noise, as a multiple of the usual one
    order: int = 0
    noise: float = 1.0  # the usual noise's variance over the prior's
    scale: float = 1.0  # the prior's variance
    misfit: float = 1.0  # a usual neighbourhood's v^T K^-1 v, for each match in it

    def __call__(self, points: Array) -> tuple[Array, Array]:
        """The (M, D) mean and the (M,) variance."""
        return self.predict(points, 0.0)

    def predict(self, points: Array, noise: float) -> tuple[Array, Array]:
        """With `self.noise`, the variance is that of a new match."""
        places = _padded(points / SUPPORT)
        posterior = self._krige(
            places, _nearest(self.tree, places, FINAL_NEIGHBOURS), self.order, self.noise
        )
        mean = self.affine[0] + points @ self.affine[1:] + posterior[: points.shape[1]].T
        remote = np.sum(places**2, axis=1).clip(1)  # where the affine motion is only a guess
        return mean, self.scale * (posterior[3] * remote + noise) * self._roughness(posterior)

    def validated(self, near: Array) -> tuple["LocalGP", Errors]:
        """Itself, scaled to its leave-one-out errors, and those."""
        posterior = self._krige(self.tree.data, near, self.order, self.noise)
        model = replace(self, misfit=float(np.median(posterior[4])) + TINY)
        shape = (posterior[3] + self.noise) * model._roughness(posterior)
        errors, scale = calibrated(self._squares(posterior, slice(None)), shape)
        return replace(model, scale=float(scale)), errors

    def tuned(self, near: Array, orders: Iterable[int], noises: Array) -> "LocalGP":
        """Itself, with the smoothness and the noise of greatest leave-one-out likelihood."""
        probes = subsample(len(near), PROBES)
        rows, noise = np.tile(probes, len(noises)), np.repeat(noises, len(probes))
        places, trials = self.tree.data[rows], []
        for order in orders:
            posterior = self._krige(places, near[rows], order, noise)
            parts = self._squares(posterior, rows), posterior[3] + noise
            errors, _ = calibrated(*(part.reshape(len(noises), -1) for part in parts))
            likelihood = errors.log_density(self.affine.shape[1]).sum(axis=1)
            trials.append((likelihood.max(), order, noises[likelihood.argmax()]))
        _, order, best = max(trials)
        return replace(self, order=order, noise=best)

    def pooled(self) -> "LocalGP":
        """Itself, with nearby matches averaged for as long as the noise makes it average many.

        Its few neighbours then reach as far as the whole GP's weights would.
        """
        places, weight = self.tree.data, 1 / self.doubt
        probes = some_of(places, PROBES)
        near = _nearest(self.tree, probes, NEIGHBOURS)
        variance = self._krige(probes, near, self.order, self.noise)[3]
        side = POOL * np.median(np.linalg.norm(places[near[:, -1]] - probes, axis=1))
        if np.median(variance * weight[near].mean(axis=1)) > self.noise / AVERAGED or not side:
            return self
        cells = np.floor(places / side).clip(-6e4, 6e4) @ [1, 2.0**17, 2.0**34]
        cell = np.unique(cells, return_inverse=True)[1]
        total = np.bincount(cell, weight)
        if not FINAL_NEIGHBOURS <= len(total) < LEAST_SAVING * len(cell):
            return self
        sums = [np.bincount(cell, weight * part) for part in (*places.T, *self.values.T)]
        places, values = (np.column_stack(part) / total[:, None] for part in (sums[:3], sums[3:]))
        return replace(self, tree=kd_tree(places), values=values, doubt=1 / total).pooled()

    def _krige(self, places: Array, near: Array, order: int, noise: Any) -> Array:
        scale = np.full(len(places), noise, float)
        return krige(self.tree.data, self.values, self.doubt, places, near, order, scale)

    def _squares(self, posterior: Array, rows: Array | slice) -> Array:
        """The affine motion has seen the match that is left out, which is allowed for."""
        count, dimensions = self.tree.n, self.affine.shape[1]
        optimism = (count / max(count - dimensions - 1, 1)) ** 2
        return optimism * np.sum((posterior[:3] - self.values[rows].T) ** 2, axis=0) / dimensions

    def _roughness(self, posterior: Array) -> Array:
        """As in a Student-t process, the variance is larger where the neighbours bend more."""
        return SHARED + (1 - SHARED) * posterior[4] / self.misfit


def fit_local_gp(places: Array, values: Array, like: LocalGP | None) -> tuple[LocalGP, Errors]:
    """Also gives its leave-one-out errors. `places` are centred, and in RMS radii.

    `like` is a fit to much the same matches, if there is one, and spares most of the search.
    """
    affine = fit_affine(places, values)
    rest = _padded(values - affine[0] - places @ affine[1:])
    model = LocalGP(affine, kd_tree(_padded(places / SUPPORT)), rest, np.ones(len(places)))
    near = _nearest(model.tree, model.tree.data, NEIGHBOURS + 1)
    # Each match is its own nearest, unless another starts from the same keypoint.
    near = np.where(near[:, 1:] == np.arange(len(near))[:, None], near[:, :1], near[:, 1:])
    like = like or model.tuned(near, range(ORDERS), NOISES)
    noises = (like.noise * REFINEMENTS).clip(NOISES[0])
    model, errors = model.tuned(near, [like.order], noises).validated(near)
    excess = errors.variance / model.scale * (1 / errors.weight(places.shape[1]) - 1)
    return replace(model, doubt=1 + excess / model.noise).validated(near)


def _nearest(tree: Any, places: Array, count: int) -> Array:
    return tree.query(places, np.arange(min(count, tree.n)) + 1)[1]


def _padded(rows: Array) -> Array:
    padded = np.zeros((len(rows), 3))
    padded[:, : rows.shape[1]] = rows
    return padded
