"""Layered VFC: grow one smooth motion after another, then let them compete for every match."""

import math

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.compiled import kernel, step
from vfc_gpis_ros.vfc.basis import Basis, expand
from vfc_gpis_ros.vfc.frames import centre_and_radius, scaled
from vfc_gpis_ros.vfc.growth import Growth, Layer, grow, inlier_odds
from vfc_gpis_ros.vfc.matches import (
    Matches,
    Scene,
    clutter_at,
    keypoint_numbers,
    outlier_density,
    without,
)
from vfc_gpis_ros.vfc.regression import leverages, residuals
from vfc_gpis_ros.vfc.seeds import neighbours, plant, rigid_partners, votes
from vfc_gpis_ros.vfc.triangles import column, square_distance

MAX_SAMPLE = 4096
MAX_LAYERS = 12
MIN_SUPPORT = 6
TILE = 256


@kernel
def label_matches(
    source: Array,
    target: Array,
    threshold: float,
    parent: Array,
    axis: Array,
    precision: Array,
    T: Array,
    log: Array,
) -> tuple[Array, Array, int]:
    basis = Basis(parent, axis, precision)
    probability, label = np.zeros(len(source)), np.full(len(source), -1)
    usable = finite_rows(source, target)
    if len(usable) < MIN_SUPPORT:
        return probability, label, 0
    sample = spread_sample(usable)
    source_centre, unit = centre_and_radius(source, sample)
    target_centre, target_radius = centre_and_radius(target, sample)
    if not (unit > 0 and target_radius > 0):
        return probability, label, 0
    scene = Scene(source.shape[1], target_radius / unit, threshold / unit, precision, T)
    start, end = (
        scaled(source, sample, source_centre, unit),
        scaled(target, sample, target_centre, unit),
    )
    density = outlier_density(end, scene)
    keypoint = keypoint_numbers(end, scene.target_radius)
    matches = Matches(start, end, expand(basis, start), clutter_at(end, density, scene), keypoint)
    layers = find_layers(matches, scene, log)
    for first in range(0, len(usable), TILE):
        rows = usable[first : first + TILE]
        start, end = (
            scaled(source, rows, source_centre, unit),
            scaled(target, rows, target_centre, unit),
        )
        tile = Matches(start, end, expand(basis, start), clutter_at(end, density, scene), keypoint)
        total, best, winner = (
            np.zeros(len(rows)),
            np.zeros(len(rows)),
            np.zeros(len(rows), np.int64),
        )
        for k in range(len(layers)):
            motion = layers[k].motion
            odds, _ = inlier_odds(
                layers[k],
                residuals(motion, tile),
                leverages(motion, tile.features),
                tile.clutter,
                scene,
            )
            for n in range(len(rows)):
                total[n] += odds[n]
                winner[n] = k if odds[n] > best[n] else winner[n]
                best[n] = max(best[n], odds[n])
        for n in range(len(rows)):
            probability[rows[n]] = total[n] / (1 + total[n])
            label[rows[n]] = winner[n] if total[n] > T[15] else -1
    return probability, label, number_by_size(label, len(layers))


@step
def number_by_size(label: Array, count: int) -> int:
    sizes, rank = np.zeros(count + 1, np.int64), np.full(count + 1, -1)
    for n in range(len(label)):
        sizes[label[n] + 1] += 1
    kept = 0
    for k in range(1, count + 1):
        rank[k] = 0
        kept += sizes[k] > 0
        for j in range(1, count + 1):
            rank[k] += sizes[j] > sizes[k] or (sizes[j] == sizes[k] and j < k)
    for n in range(len(label)):
        label[n] = rank[label[n] + 1]
    return kept


@step
def finite_rows(source: Array, target: Array) -> Array:
    rows, count = np.zeros(len(source), np.uint32), 0
    for n in range(len(source)):
        size = 0.0
        for axis in range(source.shape[1]):
            size += abs(source[n, axis]) + abs(target[n, axis])
        rows[count] = n
        count += size < 1e100
    return rows[:count]


@step
def spread_sample(rows: Array) -> Array:
    if len(rows) <= MAX_SAMPLE:
        return rows
    sample = np.zeros(MAX_SAMPLE, np.uint32)
    for n in range(MAX_SAMPLE):
        first, last = n * len(rows) // MAX_SAMPLE, (n + 1) * len(rows) // MAX_SAMPLE
        sample[n] = rows[first + int((n * n * 0.6180339887 % 1) * (last - first))]
    return sample


@step
def find_layers(matches: Matches, scene: Scene, log: Array) -> list[Layer]:
    layers: list[Layer] = []
    T = scene.T
    rigid = scene.dimensions == 3 and scene.threshold < np.inf
    held, held_count = np.zeros((6, len(matches.keypoint))), 0
    logged = 0
    while len(layers) < MAX_LAYERS and len(matches.keypoint) >= MIN_SUPPORT:
        count = len(matches.keypoint)
        promise = votes(matches, scene)
        found = False
        patience = T[16] + count * T[17] if len(layers) else T[18] + count * T[19]
        for _ in range(int(patience)):
            anchor = int(np.argmax(promise))
            if promise[anchor] == -np.inf:
                break
            promise[anchor] = -np.inf
            near = neighbours(matches, anchor, scene)
            for k in range(min(len(near), int(T[20]))):
                promise[near[k]] -= T[21] * abs(promise[near[k]])
            pool = rigid_partners(matches, anchor, scene) if rigid else near
            seed, strength, variance = plant(matches, anchor, pool, rigid, scene)
            T[29] += 1
            if strength < T[22]:
                continue
            growth = grow(matches, seed, variance, rigid, scene)
            T[28] += 1
            for n in range(count):
                if seed[n] > 0.5 or growth.probability[n] > 0.5:
                    promise[n] = -np.inf
            if growth.support < T[23]:
                continue
            evidence, blur = gain(growth, count), blurriness(growth, matches)
            contest, alone = contested(growth, matches, held, held_count, scene)
            found = (
                evidence * alone * (1 - contest) > (T[26] if len(layers) else T[24])
                and blur < T[25]
            )
            if logged < len(log):
                log[logged, 0], log[logged, 1], log[logged, 2], log[logged, 3] = (
                    growth.support,
                    evidence,
                    blur,
                    contest,
                )
                log[logged, 4], log[logged, 5], log[logged, 6], log[logged, 7] = (
                    math.sqrt(growth.layer.variance),
                    found,
                    alone,
                    evidence * alone * (1 - contest),
                )
                logged += 1
            if found:
                layers.append(growth.layer)
                for n in range(count):
                    if growth.probability[n] > 0.5:
                        for axis in range(3):
                            held[axis, held_count] = matches.source[axis, n]
                        held_count += 1
                matches = without(matches, growth.probability)
                break
        if not found:
            if not rigid or len(layers):
                break
            rigid = False
    return layers


@step
def gain(growth: Growth, count: int) -> float:
    total = count * -math.log1p(growth.layer.prior_odds)
    for n in range(count):
        if growth.odds[n] > 0.05:
            total += math.log1p(growth.odds[n]) * growth.share[n] / growth.probability[n]
        else:
            total += growth.odds[n]
    return total


@step
def blurriness(growth: Growth, matches: Matches) -> float:
    squares = 0.0
    for axis in range(3):
        mean = square = 0.0
        for n in range(len(growth.share)):
            mean += growth.share[n] * matches.target[axis, n]
            square += growth.share[n] * matches.target[axis, n] ** 2
        squares += square / growth.support - (mean / growth.support) ** 2
    return math.sqrt(growth.layer.variance / max(squares, 1e-30))


@step
def contested(
    growth: Growth, matches: Matches, held: Array, held_count: int, scene: Scene
) -> tuple[float, float]:
    members = np.zeros(len(growth.share), np.uint32)
    size = 0
    for n in range(len(members)):
        members[size] = n
        size += growth.probability[n] > 0.5
    own, share = np.zeros((3, size)), np.zeros(size)
    for i in range(size):
        share[i] = growth.share[members[i]]
        for axis in range(3):
            own[axis, i] = matches.source[axis, members[i]]
    floor = scene.T[4] if scene.threshold == np.inf else scene.T[5] * scene.threshold
    patch = max(scene.T[32] ** 2 * (growth.layer.variance - floor**2), scene.T[33] ** 2)
    total = probes = alone = 0.0
    for i in range(0, size, 1 + size // 32):
        place = column(own, i)
        first = second = np.inf
        crowd = 0.0
        for j in range(size):
            crowd += share[j] * (square_distance(column(own, j), place) < patch)
        alone += share[i] / max(crowd, 1.0)
        probes += share[i]
        if held_count:
            for j in range(size):
                apart = square_distance(column(own, j), place)
                if apart > scene.T[33] ** 2:
                    first, second = min(first, apart), min(second, max(first, apart))
            rivals = 0
            for j in range(held_count):
                rivals += square_distance(column(held, j), place) < second
            total += share[i] * rivals / (rivals + 2)
    return total / probes, alone / probes
