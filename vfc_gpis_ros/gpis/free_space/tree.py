"""Free space as a tree with 4 x 4 x 4 children to a node. Lengths are in cells.

An entry is UNKNOWN or FREE where that holds for all its cube, and otherwise its node's number. At
the lowest level an entry is a brick of 64 voxels, with a bit set for each that is free.
"""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import (
    Vector,
    row,
    unsigned,
)

UNKNOWN, FREE = 0, -1
TOP = 18  # an entry of the root is 2^TOP cells wide, and one of the lowest level 2^2
# The map's origin lies a third of the way along every node, so that the space round it shares them.
LOW = -0x55554


class Tree(NamedTuple):
    nodes: Array  # (N, 64) int64. Node 0 is the root
    used: Array  # (2,): how many nodes have been handed out, and the first that was given back


def empty_tree() -> Tree:
    return Tree(np.zeros((64, 64), np.int64), np.array([1, 0]))


@inline
def is_free(tree: Tree, point: Vector) -> bool:
    if not max(abs(point[0]), abs(point[1]), abs(point[2])) < -LOW:
        return False
    x, y, z = int(point[0] - LOW), int(point[1] - LOW), int(point[2] - LOW)
    entry = 0
    for shift in range(TOP, 0, -2):
        entry = tree.nodes[unsigned(entry), unsigned(_child(x >> shift, y >> shift, z >> shift))]
        if entry <= UNKNOWN:
            break
    return bool(entry >> _child(x, y, z) & 1)


@kernel
def are_free(tree: Tree, points: Points) -> Array:
    free = np.empty(len(points), np.bool_)
    for index in range(len(points)):
        free[index] = is_free(tree, row(points, index))
    return free


@inline
def _child(x: int, y: int, z: int) -> int:
    return (x & 3) << 4 | (y & 3) << 2 | z & 3


@inline
def offset_of(child: int) -> Vector:
    return child >> 4, child >> 2 & 3, child & 3


@inline
def split(tree: Tree, node: int, child: int) -> bool:
    """Give the entry a node, unless it has one. False if there is no room."""
    entry = tree.nodes[node, child]
    if entry > 0:
        return True
    new = tree.used[1] if tree.used[1] else tree.used[0]
    if new == len(tree.nodes):
        return False
    if tree.used[1]:
        tree.used[1] = tree.nodes[new, 0]
    else:
        tree.used[0] += 1
    for each in range(64):
        tree.nodes[new, each] = entry
    tree.nodes[node, child] = new
    return True


@inline
def prune(tree: Tree, node: int, child: int) -> None:
    """Give the entry's node back, if it is all of one kind."""
    own, some, every = tree.nodes[node, child], UNKNOWN, FREE
    for each in range(64):
        some, every = some | tree.nodes[own, each], every & tree.nodes[own, each]
    if some == UNKNOWN or every == FREE:
        tree.nodes[node, child] = some
        tree.nodes[own, 0], tree.used[1] = tree.used[1], own
