"""The local motion that three matches define, and how many others agree with it."""

import math
from typing import TypeAlias

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.compiled import inline

Vector: TypeAlias = tuple[float, float, float]
Linear: TypeAlias = tuple[Vector, Vector, Vector]  # a 3x3 matrix, by rows


@inline
def column(points: Array, n: int) -> Vector:
    return points[0, n], points[1, n], points[2, n]


@inline
def inner(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def square_distance(a: Vector, b: Vector) -> float:
    return (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def apply(matrix: Linear, a: Vector) -> Vector:
    return inner(matrix[0], a), inner(matrix[1], a), inner(matrix[2], a)


@inline
def triangle_map(u: Vector, v: Vector, to_u: Vector, to_v: Vector) -> Linear:
    """The linear map that takes edges u and v to their targets, and the normal to the normal."""
    normal, to_normal = cross(u, v), cross(to_u, to_v)
    k = 1 / inner(normal, normal)
    along_u, along_v = cross(v, normal), cross(normal, u)
    dual = (
        (along_u[0], along_v[0], normal[0]),
        (along_u[1], along_v[1], normal[1]),
        (along_u[2], along_v[2], normal[2]),
    )
    j = k / math.sqrt(math.sqrt(k * inner(to_normal, to_normal)))
    return (
        apply(dual, (k * to_u[0], k * to_v[0], j * to_normal[0])),
        apply(dual, (k * to_u[1], k * to_v[1], j * to_normal[1])),
        apply(dual, (k * to_u[2], k * to_v[2], j * to_normal[2])),
    )


@inline
def distortion(u: Vector, v: Vector, to_u: Vector, to_v: Vector) -> float:
    """s + 1 / s, where the triangle is stretched s times more one way than the other."""
    normal, to_normal = cross(u, v), cross(to_u, to_v)
    stretch = inner(to_u, to_u) * inner(v, v) + inner(to_v, to_v) * inner(u, u)
    stretch -= 2 * inner(to_u, to_v) * inner(u, v)
    return stretch / math.sqrt(inner(normal, normal) * inner(to_normal, to_normal))


@inline
def agreement(matrix: Linear, source: Array, target: Array, n: int, tolerance: float) -> float:
    """1 for a match that the map takes to its target, falling to 0 at `tolerance`."""
    off = square_distance(apply(matrix, column(source, n)), column(target, n))
    return max(1 - off / tolerance**2, 0.0)
