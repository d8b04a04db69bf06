"""Reading a saved column, which may be damaged."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import DTypeLike

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.errors import InputError

_LARGEST = 1e18


def read_column(
    state: Mapping[str, Array], name: str, kind: DTypeLike, length: int | None = None
) -> Array:
    require(name in state, name)
    array, row_kind = np.array(state[name], order="C"), np.dtype(kind)
    require(
        array.dtype == row_kind.base and array.ndim > 0 and array.shape[1:] == row_kind.shape, name
    )
    require(length in (None, len(array)), name)
    require(abs(array) < _LARGEST, name)
    return array


def require(holds: Array | np.bool_ | bool, part: str) -> None:
    if not np.all(holds):
        raise InputError(f'its "{part}" is missing or out of range')
