"""Where a cloud was seen from, by how densely it covers its surface.

A sensor spreads its rays evenly, so every patch of K points fills the same solid angle there.
With A the square root of the adjugate of a patch's scatter, that angle from range r along u is
|A u| / r^2, whatever noise lies along the rays. The viewpoint is where these vary least.
"""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.neighbours import kd_tree
from vfc_gpis_ros.geometry.normals import principal_axes, unit
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.geometry.scale import diagonal, sample_by_area

_MOST_SURVEYED, _PATCH = 60_000, 48  # points
_FIRST_TRIES, _ROUNDS, _TRIES = 1200, 14, 16
_STARTS, _SAME_SIDES = 5, 0.6
_REACH = 0.05, 8.0  # of the first tries, in diagonals from the cloud's middle


class Fit(NamedTuple):
    viewpoint: Array
    misfit: float  # the mean deviation of the solid angles' logarithms


class Density:
    def __init__(self, points: Points) -> None:
        some = some_of(points, _MOST_SURVEYED)
        self._middle, self._size = np.median(some, axis=0), diagonal(some)
        patches = some[kd_tree(some).query(sample_by_area(some), min(_PATCH, len(some)))[1]]
        extents, axes = principal_axes(patches)
        self._centres, self._normals = patches.mean(1), axes[..., 0]
        self._areas = axes * (extents[:, [1, 0, 0]] * extents[:, [2, 2, 1]])[:, None]
        # The misfit with no sensor at all. It is small where a cloud was thinned evenly.
        self.unevenness = float(_deviation(np.log(extents[:, 1:2] * extents[:, 2:]))[0])

    def fits(self) -> list[Fit]:
        """The best viewpoint on each side of the surface, the better first."""
        rng = np.random.default_rng(0)
        ranges = self._size * np.geomspace(*_REACH, _FIRST_TRIES)[:, None]
        tries = self._middle + ranges * unit(rng.normal(size=(_FIRST_TRIES, 3)))
        tries = tries[np.argsort(self._misfits(tries))]
        sides = self._sides(tries)
        # Each flat face fits its viewpoint's mirror image too, so one start is not enough.
        found: list[Fit] = []
        is_new = np.ones(_FIRST_TRIES, bool)
        while is_new.any() and len(found) < _STARTS:
            found.append(self._refined(tries[is_new.argmax()], rng))
            is_new &= sides @ sides[is_new.argmax()] < _SAME_SIDES * len(self._centres)
        best, *others = sorted(found, key=lambda fit: fit.misfit)
        side = self._sides(best.viewpoint[None])[0]
        opposed = [fit for fit in others if self._sides(fit.viewpoint[None])[0] @ side < 0]
        return [best, *opposed[:1]]

    def _sides(self, viewpoints: Points) -> Array:
        return np.sign(np.einsum("tij,ij->ti", viewpoints[:, None] - self._centres, self._normals))

    def _refined(self, best: Array, rng: np.random.Generator) -> Fit:
        """A random search that narrows, since the misfit is too rough for gradients."""
        for step in np.geomspace(0.25, 0.01, _ROUNDS):
            reach = step * max(float(np.linalg.norm(best - self._middle)), 0.3 * self._size)
            tries = np.vstack([best, best + reach * rng.normal(size=(_TRIES, 3))])
            misfits = self._misfits(tries)
            best = tries[misfits.argmin()]
        return Fit(best, float(misfits.min()))

    def _misfits(self, viewpoints: Points) -> Array:
        """The least for even rays, a pinhole's, and those of a lidar that spins about z."""
        rays = self._centres[:, None] - viewpoints
        ranges = np.linalg.norm(rays, axis=2) + 1e-30
        rays /= ranges[..., None]
        angles = np.log(np.linalg.norm(rays @ self._areas, axis=2) / ranges**2 + 1e-300)
        pinhole = 3 * np.log(np.einsum("ijk,jk->ij", rays, unit(rays.mean(0))).clip(0.2))
        spinning = 0.5 * np.log((1 - rays[..., 2] ** 2).clip(0.01))
        return np.min([_deviation(angles - each) for each in (0, pinhole, spinning)], axis=0)


def _deviation(logs: Array) -> Array:
    """Of each column from its median. A patch at an edge or a stray point counts for at most 1."""
    return np.abs(logs - np.median(logs, axis=0)).clip(max=1).mean(0)
