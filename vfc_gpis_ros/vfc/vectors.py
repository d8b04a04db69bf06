"""Vectors as tuples, which compiled code keeps in registers."""

from typing import TypeAlias

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.compiled import inline

Vector: TypeAlias = tuple[float, float, float]
Matrix: TypeAlias = tuple[Vector, Vector, Vector]  # by rows


@inline
def column(points: Array, n: int) -> Vector:
    return points[0, n], points[1, n], points[2, n]


@inline
def inner(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def square_distance(a: Vector, b: Vector) -> float:
    between = (a[0] - b[0], a[1] - b[1], a[2] - b[2])
    return inner(between, between)


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def apply(matrix: Matrix, a: Vector) -> Vector:
    return inner(matrix[0], a), inner(matrix[1], a), inner(matrix[2], a)
