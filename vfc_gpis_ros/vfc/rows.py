"""Choosing among the matches, by their row numbers."""

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.geometry.sampling import GOLDEN, scattered
from vfc_gpis_ros.jit.kernels import step
from vfc_gpis_ros.vfc.pairs import LARGEST

MAX_SAMPLE = 4096  # layers are found among this many matches, and then label all
LIKELY = 0.5  # a match of higher probability counts as a layer's own during the search


@step
def finite_rows(source: Array, target: Array) -> Array:
    """One sum over everything, which vectorises, settles the usual case."""
    rows, count, everything = np.zeros(len(source), np.uint32), 0, 0.0
    for n in range(len(rows)):
        rows[n] = n
    for k in range(source.size):
        everything += abs(source.flat[k]) + abs(target.flat[k])
    if everything < LARGEST:
        return rows
    for n in range(len(rows)):
        size = 0.0
        for axis in range(source.shape[1]):
            size += abs(source[n, axis]) + abs(target[n, axis])
        rows[count] = n
        count += size < LARGEST
    return rows[:count]


@step
def sample_of(rows: Array) -> Array:
    """One row from each of MAX_SAMPLE equal runs, at a place that follows no period."""
    if len(rows) <= MAX_SAMPLE:
        return rows
    sample = np.zeros(MAX_SAMPLE, np.uint32)
    for n in range(MAX_SAMPLE):
        first, last = n * len(rows) // MAX_SAMPLE, (n + 1) * len(rows) // MAX_SAMPLE
        sample[n] = rows[first + int(scattered(n * n, GOLDEN) * (last - first))]
    return sample


@step
def likely_first(rows: Array, probability: Array) -> int:
    """Move the likely rows to the front, each part in its order, and count them."""
    others, count = np.zeros(len(rows), np.uint32), 0
    for n in range(len(rows)):
        rows[count] = others[n - count] = rows[n]
        count += probability[n] > LIKELY
    for n in range(count, len(rows)):
        rows[n] = others[n - count]
    return count
