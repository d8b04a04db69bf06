"""The smooth flow that best meets a linear constraint in each cell, by conjugate gradients.

It lowers  sum u^T H u - 2 b^T u  +  sum_k w_k (difference_k u)^2  over the five differences
u_x, u_y, u_xx, u_yy and u_xy. Each array is a stack of flattened grids with a border of empty
cells, so that one long loop, which vectorises, covers every row.
"""

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.jit.kernels import inline, kernel

Unsigned = np.uint64  # such an index needs no test for wrapping round
ONE = Unsigned(1)


def solve(flow: Array, hessian: Array, pull: Array, stiffness: Array, steps: int) -> Array:
    """(2, H, W), from `flow`. `hessian` is (3, H, W) as xx, xy, yy, and `pull`, b, is (2, H, W).

    `stiffness` is (5, H, W), and 0 where a difference would leave the grid. The first and mixed
    differences look ahead of their cell, and the second ones to both sides.
    """
    height, width = flow.shape[1:]
    parts = np.zeros((12, height + 2, width), np.float32)
    np.concatenate([flow, hessian, pull, stiffness], out=parts[:, 1:-1])
    flat = np.pad(parts.reshape(12, -1), ((0, 0), (1, 1)))
    _conjugate_gradients(
        flat[:2], flat[2:5], flat[5:7], flat[7:], width, steps, np.zeros_like(flat)
    )
    return flat[:2, 1:-1].reshape(2, -1, width)[:, 1:-1]


@kernel
def _conjugate_gradients(
    flow: Array, hessian: Array, rest: Array, stiffness: Array, width: int, steps: int, room: Array
) -> None:
    """`rest` starts as b. The preconditioner is the inverse of each cell's own 2 x 2 block."""
    row, size = np.uint64(width), flow.shape[1]
    inverse, direction, image, stress, eased = room[:3], room[3:5], room[5:7], room[7:10], room[10:]
    _invert_blocks(hessian, stiffness, row, inverse)
    _apply(hessian, stiffness, row, flow, stress, image)
    for axis in range(2):
        _add(rest, np.float32(-1), image, axis)
    before = np.float32(np.inf)
    for _ in range(steps):
        _times_blocks(inverse, rest, eased)
        now = _dot(rest, eased)
        for axis in range(2):
            for n in range(size):
                direction[axis, n] = eased[axis, n] + now / before * direction[axis, n]
        _apply(hessian, stiffness, row, direction, stress, image)
        curvature, before = _dot(direction, image), now
        if not (now > 0 and curvature > 0):
            return
        for axis in range(2):
            _add(flow, now / curvature, direction, axis)
            _add(rest, -now / curvature, image, axis)


@inline
def _apply(hessian: Array, w: Array, row: Unsigned, u: Array, stress: Array, image: Array) -> None:
    """image = (H + sum_k D_k^T w_k D_k) u"""
    _times_blocks(hessian, u, image)
    first, count = row + ONE, u.shape[1] - 2 * np.int64(row) - 2
    for a in range(2):
        for k in range(count):
            n = first + np.uint64(k)
            stress[0, n] = w[2, n] * (u[a, n - ONE] - u[a, n] - u[a, n] + u[a, n + ONE])
        for k in range(count):
            n = first + np.uint64(k)
            stress[1, n] = w[3, n] * (u[a, n - row] - u[a, n] - u[a, n] + u[a, n + row])
        for k in range(count):
            n = first + np.uint64(k)
            stress[2, n] = w[4, n] * (u[a, n] - u[a, n + ONE] - u[a, n + row] + u[a, n + row + ONE])
        for k in range(count):
            n = first + np.uint64(k)
            image[a, n] += (
                stress[0, n - ONE] - stress[0, n] - stress[0, n] + stress[0, n + ONE]
                + stress[1, n - row] - stress[1, n] - stress[1, n] + stress[1, n + row]
                + stress[2, n] - stress[2, n - ONE] - stress[2, n - row] + stress[2, n - row - ONE]
            )  # fmt: skip
        for k in range(count):
            n = first + np.uint64(k)
            image[a, n] += (
                w[0, n] * (u[a, n] - u[a, n + ONE]) + w[0, n - ONE] * (u[a, n] - u[a, n - ONE])
                + w[1, n] * (u[a, n] - u[a, n + row]) + w[1, n - row] * (u[a, n] - u[a, n - row])
            )  # fmt: skip


@inline
def _invert_blocks(hessian: Array, w: Array, row: Unsigned, inverse: Array) -> None:
    for k in range(w.shape[1] - 2 * np.int64(row) - 2):
        n = row + ONE + np.uint64(k)
        own = w[0, n] + w[0, n - ONE] + w[1, n] + w[1, n - row] + 4 * (w[2, n] + w[3, n])
        own += w[2, n - ONE] + w[2, n + ONE] + w[3, n - row] + w[3, n + row]
        own += w[4, n] + w[4, n - ONE] + w[4, n - row] + w[4, n - row - ONE]
        own += 1e-5 * (hessian[0, n] + hessian[2, n]) + 1e-12
        xx, xy, yy = hessian[0, n] + own, hessian[1, n], hessian[2, n] + own
        scale = 1 / (xx * yy - xy * xy)
        inverse[0, n], inverse[1, n], inverse[2, n] = yy * scale, -xy * scale, xx * scale


@inline
def _times_blocks(blocks: Array, u: Array, product: Array) -> None:
    for a in range(2):
        for n in range(u.shape[1]):
            product[a, n] = blocks[a, n] * u[0, n] + blocks[a + 1, n] * u[1, n]


@inline
def _add(total: Array, factor: np.float32, part: Array, axis: int) -> None:
    for n in range(total.shape[1]):
        total[axis, n] += factor * part[axis, n]


@inline
def _dot(first: Array, second: Array) -> np.float32:
    total = np.float32(0)
    for n in range(first.shape[1]):
        total += first[0, n] * second[0, n] + first[1, n] * second[1, n]
    return total
