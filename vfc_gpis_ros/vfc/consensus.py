"""The way in: checks the arguments and picks the method."""

import math

import numpy as np
from numpy.typing import ArrayLike

from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.vfc.basis import EM_DEGREE, taylor_basis
from vfc_gpis_ros.vfc.classic import fit_classic
from vfc_gpis_ros.vfc.field import Field
from vfc_gpis_ros.vfc.layers import label_matches
from vfc_gpis_ros.vfc.pairs import checked_pair


def fit(
    source: ArrayLike, target: ArrayLike, threshold: float | None = None, method: str = "layered"
) -> Field:
    """Find the matches that move together, and their motion.

    `source` and `target` are both (N, 2) or both (N, 3), in any unit. A row that is not finite is
    an outlier. `threshold` is the largest residual of an inlier, where the caller knows it.
    `method="classic"` is the published algorithm, with one layer and no threshold.
    """
    start, end = checked_pair(source, target)
    if method not in ("layered", "classic"):
        raise InputError(f'method is {method!r}; expected "layered" or "classic".')
    if threshold is not None and not 0 < threshold < math.inf:
        raise InputError(f"threshold is {threshold}; expected a positive distance, or None.")
    if method == "classic":
        if threshold is not None:
            raise InputError('method="classic" takes no threshold. Leave one of the two out.')
        return fit_classic(start, end)
    basis = taylor_basis(start.shape[1], EM_DEGREE[start.shape[1]])
    return Field(start, end, *label_matches(start, end, float(threshold or math.inf), *basis))


def warm_up() -> None:
    """Compile or load the kernels, so that the first real fit is as quick as the rest."""
    grid = np.argwhere(np.ones((4, 4)))
    fit(grid, grid).predict(grid)
