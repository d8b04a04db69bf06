"""The fields' basis: the Gaussian kernel's Taylor expansion.

Up to a factor that depends on each point alone,

    exp(-beta |x - x'|^2) = sum_a (2 beta)^|a| / a! * x^a x'^a

over the multi-indices a. So a field in that kernel's space is a polynomial whose coefficient of
x^a has a prior variance proportional to (2 beta)^|a| / a!.
"""

from functools import cache
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.jit.kernels import step

# With a linear term of order one, this expects the bending that perspective gives.
BETA = 0.01
# Cubic in 2D and quadratic in 3D: enough to tell inliers from outliers.
EM_DEGREE, TERMS = {2: 3, 3: 2}, 10


class Basis(NamedTuple):
    """Monomials by rising degree. Each is an earlier one, `parent`, times a coordinate, `axis`."""

    parent: Array
    axis: Array
    precision: Array  # of the prior on each coefficient


@cache
def exponents(dimensions: int, degree: int) -> Array:
    """(M, D): the multi-indices up to a degree, lowest first, then x before y before z."""
    terms = (
        term
        for order in range(degree + 1)
        for term in combinations_with_replacement(range(dimensions), order)
    )
    return np.array([[term.count(axis) for axis in range(dimensions)] for term in terms])


def prior_variances(indices: Array, beta: float) -> Array:
    """Of each coefficient, relative to a linear one."""
    factorials = np.cumprod([1, *range(1, indices.max() + 1)])
    return (2 * beta) ** (indices.sum(axis=1) - 1.0) / factorials[indices].prod(axis=1)


@cache
def taylor_basis(dimensions: int, degree: int) -> Basis:
    indices = exponents(dimensions, degree)
    axis = indices.argmax(axis=1)
    parents = (indices - np.eye(dimensions, dtype=int)[axis]).clip(0)
    parent = np.array([indices.tolist().index(each) for each in parents.tolist()])
    return Basis(parent, axis, 1 / prior_variances(indices, BETA))


@step
def expand(basis: Basis, points: Array) -> Array:
    """The (M, N) monomials of (3, N) points."""
    features = np.empty((len(basis.parent), points.shape[1]))
    for n in range(points.shape[1]):
        features[0, n] = 1.0
    for m in range(1, len(features)):
        parent, axis = basis.parent[m], basis.axis[m]
        for n in range(points.shape[1]):
            features[m, n] = features[parent, n] * points[axis, n]
    return features
