"""Keypoints with descriptors, and the matches between two views of them."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array

BLOCK = 512  # rows of the table of distances that are in memory at once


class Features(NamedTuple):
    points: Array  # (N, 2) pixels or (N, 3) metres
    descriptors: Array  # (N, K) float32, of unit length


def root_normalised(histograms: Array) -> Array:
    """Unit vectors whose Euclidean distance is the histograms' Hellinger distance."""
    totals = np.maximum(histograms.sum(axis=1, keepdims=True), 1e-12)
    return np.sqrt(histograms / totals).astype(np.float32)


def match_features(first: Features, second: Features) -> tuple[Array, Array]:
    """(source, target): the keypoints that are each other's nearest in descriptor.

    There is no ratio test. It discards right matches on repeated texture, and VFC does not need it.
    """
    if not len(first.points) or not len(second.points):
        return first.points[:0], second.points[:0]
    nearest, correlation, best_offer = [], [], np.zeros(len(second.points), np.float32)
    for start in range(0, len(first.points), BLOCK):
        table = first.descriptors[start : start + BLOCK] @ second.descriptors.T
        nearest.append(table.argmax(axis=1))
        correlation.append(table[np.arange(len(table)), nearest[-1]])
        np.maximum(best_offer, table.max(axis=0), out=best_offer)
    partner = np.concatenate(nearest)
    mutual = np.concatenate(correlation) >= best_offer[partner]
    return first.points[mutual], second.points[partner[mutual]]
