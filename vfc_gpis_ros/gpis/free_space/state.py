"""The tree as a plain array, and back.

Nodes are listed level by level, with DIVIDED for each entry that has one. So any array of the right
length is a sound tree.
"""

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.gpis.free_space.tree import TOP, Tree

DIVIDED = 1


def packed(tree: Tree) -> Array:
    levels = [tree.nodes[:1].copy()]
    for _ in range(TOP // 2 - 1):
        divided = levels[-1] > 0
        levels.append(tree.nodes[levels[-1][divided]])
        levels[-2][divided] = DIVIDED
    return np.concatenate(levels)


def unpacked(saved: Array) -> Array:
    """The tree's nodes."""
    if saved.dtype != np.int64 or saved.shape[1:] != (64,):
        raise InputError("its free space has the wrong layout")
    nodes, start, end = np.array(saved, order="C"), 0, 1
    for _ in range(TOP // 2 - 1):
        level = nodes[start:end]
        np.maximum(level, -1, out=level)
        start, end = end, end + int(np.count_nonzero(level > 0))
        level[level > 0] = np.arange(start, end)
    if end != len(nodes):
        raise InputError("its free space is cut short")
    return nodes
