"""Checks of what enters a surface. Each returns the array in the one form that kernels take."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage, Points, Pose
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.geometry.sampling import some_of

MAX_POINTS = 50_000_000  # in one cloud or image
MAX_COORDINATE = 1e9
ROTATION_TOLERANCE = 0.01  # recorded poses are often orthonormal to only 1e-3
# A whole view beyond both of these is in millimetres: none is under 100 from the camera.
_FAR_METRES, _FAR_CELLS = 100, 5000
_MOST_MILLIMETRES = 2**16 - 1  # from here on, a driver means no return


def number(
    value: float, name: str, least: float = 0.0, most: float = 1e6, unit: str = "metres"
) -> float:
    try:
        if least <= (single := float(value)) <= most:
            return single
    except (TypeError, ValueError):
        pass
    raise InputError(f"{name} is {value!r}; expected one number of {unit}, {least:g} to {most:g}.")


def lengths(given: ArrayLike, count: int, name: str) -> Array:
    """One for all, or one each."""
    array = np.asarray(given, np.float64)
    if array.shape not in ((), (count,)) or not ((array >= 0) & (array <= 1e6)).all():
        raise InputError(f"{name} is {array}; expected one number or shape ({count},), 0 to 1e6.")
    return array + np.zeros(count)


def count(value: int, name: str, least: int, most: int) -> None:
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        raise InputError(f"{name} is {value}; expected a whole number from {least} to {most}.")


def planes(given: ArrayLike, name: str) -> Array:
    rows = np.array(given, np.float64, ndmin=2)
    if not rows.size:
        return np.empty((0, 4))
    if rows.shape[1:] == (4,) and (np.abs(rows) < 2 * MAX_COORDINATE).all():
        sizes = np.linalg.norm(rows[:, :3], axis=1, keepdims=True)
        if (sizes > 1e-6).all():
            return rows / sizes
    raise InputError(f"{name} is {rows.tolist()}; expected finite rows a b c d, with a normal.")


def depth(image: ArrayLike) -> DepthImage:
    array = np.asarray(image)
    if array.dtype.kind != "f":
        raise InputError(
            f"depth is {array.dtype}; expected float metres. Divide millimetres by 1000."
        )
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim != 2 or not 0 < array.size <= MAX_POINTS:
        raise InputError(
            f"depth has shape {array.shape}; expected (H, W), 1 to {MAX_POINTS} pixels."
        )
    return _plain(array, np.float32, image)


def in_metres(image: DepthImage, resolution: float) -> None:
    """Refuse millimetres that were cast to float. A few pixels clear nearly every image."""
    _check_ranges((image[::16, ::16], image), resolution, "depth")


def cloud_in_metres(cloud: Points, sensor: Array, resolution: float) -> None:
    """As `in_metres`."""
    with np.errstate(all="ignore"):
        parts = some_of(cloud, 64), cloud
        _check_ranges(
            (np.linalg.norm(part - sensor, axis=1) for part in parts), resolution, "points"
        )


def _check_ranges(ranges: Iterable[Array], resolution: float, name: str) -> None:
    far = max(_FAR_METRES, _FAR_CELLS * resolution)
    for some in ranges:
        if (nearest := some[some > 0].min(initial=np.inf)) <= far:
            return
    if nearest < _MOST_MILLIMETRES:
        raise InputError(
            f"The nearest return in {name} is {nearest:g} m away. Divide millimetres by 1000."
        )


def points(given: ArrayLike, name: str, finite: bool = True) -> Points:
    array = np.asarray(given)
    if array.shape == (0,):
        array = array.reshape(0, 3)
    if array.ndim != 2 or array.shape[1] != 3 or len(array) > MAX_POINTS:
        raise InputError(f"{name} has shape {array.shape}; expected (N, 3), N <= {MAX_POINTS}.")
    array = _plain(array, np.float64, given)
    if finite and array.size and not -MAX_COORDINATE < array.min() <= array.max() < MAX_COORDINATE:
        row = (np.abs(array) < MAX_COORDINATE).all(axis=1).argmin()
        raise InputError(
            f"{name}[{row}] is {array[row].tolist()}; expected no NaN, and no coordinate beyond "
            f"{MAX_COORDINATE:g} m."
        )
    return array


def normals(given: ArrayLike, count: int) -> Array:
    if len(array := points(given, "normals")) != count:
        raise InputError(f"There are {len(array)} normals for {count} points.")
    return array


def position(given: ArrayLike, name: str) -> Array:
    return _small(given, (3,), name)


def box(given: ArrayLike, name: str) -> Array:
    corners = np.array(given, np.float64, order="C")
    if corners.shape != (2, 3) or not (corners[0] <= corners[1]).all():
        raise InputError(
            f"{name} is {corners.tolist()}; expected the low and the high corner, (2, 3)."
        )
    return corners


def camera_matrix(given: ArrayLike) -> CameraMatrix:
    matrix = _small(given, (3, 3), "camera_matrix")
    (fx, _, cx), (zero, fy, cy), last = matrix.tolist()
    if min(fx, fy) <= 1 or max(abs(cx) / fx, abs(cy) / fy) > 1e3 or zero or last != [0, 0, 1]:
        raise InputError(
            f"camera_matrix is {matrix.tolist()}; expected [[fx, 0, cx], [0, fy, cy], [0, 0, 1]] "
            "in pixels."
        )
    return matrix


def pose(given: ArrayLike, name: str) -> Pose:
    matrix = _small(given, (4, 4), name)
    (a, b, c, _), (d, e, f, _), (g, h, i, _), last = matrix.tolist()
    # Rows of unit length span a unit volume only if they are at right angles.
    volume = a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)
    sizes = volume, math.hypot(a, b, c), math.hypot(d, e, f), math.hypot(g, h, i), last[3]
    if max(abs(size - 1) for size in sizes) > ROTATION_TOLERANCE or max(map(abs, last[:3])) > 1e-6:
        raise InputError(f"{name} is {matrix.tolist()}; expected a rotation and a translation.")
    return matrix


def mask(given: ArrayLike | None, shape: tuple[int, ...]) -> Array | None:
    if given is None:
        return None
    array = np.asarray(given)
    if array.shape not in (shape, (*shape, 1)):
        raise InputError(f"mask has shape {array.shape}; expected {shape}, as the data has.")
    if array.dtype.kind == "f" and (array != np.floor(array)).any():
        raise InputError("mask holds fractions or NaN; expected booleans. Apply a threshold.")
    return array.astype(bool, copy=False).reshape(shape)


def _small(given: ArrayLike, shape: tuple[int, ...], name: str) -> Array:
    array = np.array(given, np.float64, order="C")
    if array.shape != shape:
        if shape == (4, 4) and array.shape == (3, 4):
            array = np.vstack([array, [0, 0, 0, 1]])
        elif shape != (4, 4) and array.squeeze().shape == (math.prod(shape),):
            array = array.reshape(shape)  # CameraInfo's k, or a column
        else:
            raise InputError(f"{name} has shape {array.shape}; expected {shape}.")
    if not sum(map(abs, array.ravel().tolist())) < MAX_COORDINATE:
        raise InputError(f"{name} holds NaN, infinity or a number beyond {MAX_COORDINATE:g}.")
    return array


def _plain(array: Array, dtype: DTypeLike, given: Any) -> Array:
    """numba would compile a kernel again for a read-only, unaligned or strided array."""
    if hasattr(given, "fill_value"):  # a masked array, whose mask `asarray` has dropped
        array = np.where(np.ma.getmaskarray(given).reshape(array.shape), np.nan, array)
    if array.dtype == dtype and array.flags.carray:
        return array
    with np.errstate(over="ignore", invalid="ignore"):
        return np.array(array, dtype, order="C")
