"""Vectors as tuples of three numbers, or of three lanes, which compiled code keeps in registers."""

from typing import Any, TypeAlias

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.jit.kernels import inline
from vfc_gpis_ros.jit.simd import load, store

Vector: TypeAlias = tuple[Any, Any, Any]
Matrix: TypeAlias = tuple[Vector, Vector, Vector]  # its rows
single: Any = np.float32  # a bare Python number would widen float32 arithmetic to float64
unsigned: Any = np.uint32  # numba checks a signed index for a negative one at each use


@inline
def plus(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inline
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def times(a: Vector, factor: Any) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inline
def along(start: Vector, direction: Vector, length: Any) -> Vector:
    return plus(start, times(direction, length))


@inline
def dot(a: Vector, b: Vector) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def square_distance(a: Vector, b: Vector) -> Any:
    return dot(minus(a, b), minus(a, b))


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def unit(a: Vector) -> Vector:
    """`a` at length one. Zero stays zero."""
    return times(a, single(1) / np.sqrt(dot(a, a) + single(1e-30)))


@inline
def singles(a: Any) -> Vector:
    return single(a[0]), single(a[1]), single(a[2])


@inline
def tangents(normal: Vector) -> tuple[Vector, Vector]:
    """Two unit vectors that make a right-handed frame with a unit normal."""
    one = unit(cross(singles((0, 0, 1) if abs(normal[2]) < 0.9 else (1, 0, 0)), normal))
    return one, cross(normal, one)


@inline
def matrix_of(array: Array) -> Matrix:
    return singles(array[0]), singles(array[1]), singles(array[2])


@inline
def product(matrix: Matrix, a: Vector) -> Vector:
    return dot(matrix[0], a), dot(matrix[1], a), dot(matrix[2], a)


@inline
def transposed_product(matrix: Matrix, a: Vector) -> Vector:
    return along(along(times(matrix[0], a[0]), matrix[1], a[1]), matrix[2], a[2])


@inline
def row(array: Array, index: int) -> Vector:
    return array[index, 0], array[index, 1], array[index, 2]


@inline
def set_row(array: Array, index: int, a: Vector) -> None:
    array[index, 0], array[index, 1], array[index, 2] = a


@inline
def column(array: Array, index: int) -> Vector:
    return array[0, index], array[1, index], array[2, index]


@inline
def set_column(array: Array, index: int, a: Vector) -> None:
    array[0, index], array[1, index], array[2, index] = a


@inline
def columns(array: Array, start: int) -> Vector:
    """The vectors in sixteen columns of a (3, N) array, as three lanes."""
    return load(array, (0, start)), load(array, (1, start)), load(array, (2, start))


@inline
def store_columns(array: Array, start: int, a: Vector) -> None:
    store(array, (0, start), a[0])
    store(array, (1, start), a[1])
    store(array, (2, start), a[2])


@inline
def vector(field: Any) -> Vector:
    return field[0], field[1], field[2]


@inline
def set_vector(field: Any, value: Vector) -> None:
    field[0], field[1], field[2] = value
