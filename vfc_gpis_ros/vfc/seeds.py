"""Where a layer starts: a promising match, and those around it that move as it does."""

import math

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.compiled import step
from vfc_gpis_ros.vfc.frames import cells_across, grid_cells
from vfc_gpis_ros.vfc.matches import Matches, Scene, columns
from vfc_gpis_ros.vfc.triangles import (
    agreement,
    column,
    distortion,
    square_distance,
    triangle_map,
)


@step
def votes(matches: Matches, scene: Scene) -> Array:
    """How far each match's pair of source and target cells is fuller than chance would make it."""
    count, cells = len(matches.keypoint), cells_across(scene.dimensions) ** scene.dimensions
    sharers, ballot, score = np.zeros(count), np.zeros(count), np.zeros(count)
    for n in range(count):
        sharers[matches.keypoint[n]] += 1
    total = 0.0
    for n in range(count):
        ballot[n] = 1 / sharers[matches.keypoint[n]]
        total += ballot[n]
    for shift in (-1 / 3, 0.0, 1 / 3):
        start = grid_cells(matches.source, 1.0, scene.dimensions, shift)
        end = grid_cells(matches.target, scene.target_radius, scene.dimensions, shift)
        starts, ends, pairs = np.zeros(cells), np.zeros(cells), np.zeros((cells, cells), np.float32)
        for n in range(count):
            starts[start[n]] += ballot[n]
            ends[end[n]] += ballot[n]
            pairs[start[n], end[n]] += ballot[n]
        for n in range(count):
            chance = starts[start[n]] * ends[end[n]] / total
            score[n] += (pairs[start[n], end[n]] - 1 - chance) / math.sqrt(chance + 1)
    for n in range(count):
        score[n] = (score[n] + 3) * math.sqrt(ballot[n])
    return score


@step
def neighbours(matches: Matches, anchor: int, scene: Scene) -> Array:
    """The matches nearest the anchor at both ends, nearest first, one for each keypoint."""
    source, target, keypoint = matches.source, matches.target, matches.keypoint
    start, end = column(source, anchor), column(target, anchor)
    apart = np.empty(len(keypoint))
    for n in range(len(apart)):
        apart[n] = square_distance(column(source, n), start)
        apart[n] += square_distance(column(target, n), end) / scene.target_radius**2
    size = int(scene.T[11])
    nearest, found, furthest = np.zeros(size + 1, np.uint32), 0, np.inf
    for n in range(len(apart)):
        if apart[n] >= furthest or keypoint[n] == keypoint[anchor]:
            continue
        place = found
        for k in range(found):
            place = k if keypoint[nearest[k]] == keypoint[n] else place
        if place < found and apart[nearest[place]] <= apart[n]:
            continue
        found = min(found + (place == found), size)
        while place and apart[nearest[place - 1]] > apart[n]:
            nearest[place] = nearest[place - 1]
            place -= 1
        nearest[place] = n
        furthest = apart[nearest[size - 1]] if found == size else np.inf
    return nearest[:found]


@step
def rigid_partners(matches: Matches, anchor: int, scene: Scene) -> Array:
    """The matches that keep their distance from the anchor."""
    source, target = matches.source, matches.target
    start, end = column(source, anchor), column(target, anchor)
    partners, found = np.zeros(source.shape[1], np.uint32), 0
    for n in range(len(partners)):
        before = math.sqrt(square_distance(column(source, n), start))
        after = math.sqrt(square_distance(column(target, n), end))
        partners[found] = n
        found += (abs(before - after) < scene.threshold) & (after > scene.threshold)
    return partners[:found]


@step
def offsets(points: Array, pool: Array, anchor: int) -> Array:
    out = columns(points, pool)
    for axis in range(3):
        for n in range(len(pool)):
            out[axis, n] -= points[axis, anchor]
    return out


@step
def plant(
    matches: Matches, anchor: int, pool: Array, rigid: bool, scene: Scene
) -> tuple[Array, float, float]:
    """Weights for the anchor and those of the pool that agree with its best triangle."""
    source, target = offsets(matches.source, pool, anchor), offsets(matches.target, pool, anchor)
    size, extent = len(pool), 0.0
    for n in range(size):
        extent += square_distance(column(target, n), (0.0, 0.0, 0.0)) / size
    tolerance = 1.5 * scene.threshold if rigid else scene.T[12] * math.sqrt(extent)
    best, best_map, tried = 0.0, ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)), 0
    for i in range(1, size):
        for j in range(i):
            u, v = column(source, i), column(source, j)
            to_u, to_v = column(target, i), column(target, j)
            if rigid:
                before, after = square_distance(u, v), square_distance(to_u, to_v)
                if abs(math.sqrt(before) - math.sqrt(after)) > scene.threshold:
                    continue
            if not distortion(u, v, to_u, to_v) < (2.05 if rigid else scene.T[13]):
                continue
            matrix, score = triangle_map(u, v, to_u, to_v), 0.0
            for n in range(size):
                score += agreement(matrix, source, target, n, tolerance)
            if score > best:
                best, best_map = score, matrix
            tried += 1
        if best > 0.7 * size or tried > scene.T[14]:
            break
    seed = np.zeros(len(matches.keypoint))
    seed[anchor] = 1.0
    for n in range(size):
        seed[pool[n]] = agreement(best_map, source, target, n, tolerance)
    return seed, best + 1, (tolerance / 4) ** 2
