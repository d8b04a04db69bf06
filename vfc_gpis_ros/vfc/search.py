"""The search for one more layer among the matches that are still free."""

import math
from typing import NamedTuple

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.jit.kernels import inline, step
from vfc_gpis_ros.vfc.domain import Domain
from vfc_gpis_ros.vfc.evidence import gain, independent_share
from vfc_gpis_ros.vfc.growth import MIN_SUPPORT, Layer, Membership, grow
from vfc_gpis_ros.vfc.matches import Matches, raise_clutter_in_clumps
from vfc_gpis_ros.vfc.repeats import keypoint_numbers
from vfc_gpis_ros.vfc.rows import LIKELY
from vfc_gpis_ros.vfc.seeds import MIN_SEED, Seed, neighbours, plant, rigid_partners, votes

CONVINCING = 18.0  # nats of independent evidence
PLAUSIBLE = 5.0  # enough for the first layer, where none is convincing
CHANCE_MARGIN = 6.0  # nats beyond ln N^3, which the luckiest of all triangles may gain
MAX_3D_ANCHORS = 200  # a rigid seed draws on all the matches, so fewer are needed
UNSTATED_STRAIN = 0.03  # in RMS radii: stands in for the threshold when seeking a rigid seed
RIVALS = 4  # more anchors, since a rigid motion can be a compromise between two objects
BENT_WORTH = 1 / 3  # a bent layer must gain three times as much as a rigid one to be preferred
CLOSE, DAMPING = 4, 0.6  # an anchor's closest neighbours would find much the same seed


class Effort(NamedTuple):
    anchors: int  # to try
    anchors_per_match: float  # and this many more
    min_seed: float  # the smallest worth growing
    min_evidence: float


# The first layer is sought hardest, since without it there is no answer at all.
FIRST_EFFORT = Effort(16, 0.2, MIN_SEED, PLAUSIBLE)
LATER_EFFORT = Effort(6, 0.003, MIN_SEED + 1, CONVINCING)


@step
def candidates(matches: Matches, taken: Array, domain: Domain) -> list[tuple[Layer, Membership]]:
    """Ever better layers from the likeliest anchors, until one is convincing.

    `taken` holds the (3, K) sources of the earlier layers.
    """
    keypoint = keypoint_numbers(matches.target, domain.target_radius)
    raise_clutter_in_clumps(matches, domain)
    promise, solid = votes(matches, keypoint, taken, domain), domain.dimensions == 3
    effort = LATER_EFFORT if taken.shape[1] else FIRST_EFFORT
    anchors = int(effort.anchors + effort.anchors_per_match * len(keypoint))
    last = min(anchors, MAX_3D_ANCHORS) if solid else anchors
    found: list[tuple[Layer, Membership]] = []
    chance, best = 3 * math.log(len(keypoint)) + CHANCE_MARGIN, 0.0
    for attempt in range(last):
        anchor = _take_largest(promise)
        if anchor < 0 or attempt > last:
            break
        near = neighbours(matches, keypoint, anchor, domain)
        for k in range(min(len(near), CLOSE)):
            promise[near[k]] *= DAMPING
        seed = _seed_at(anchor, near, attempt, matches, domain)
        if not seed.support >= effort.min_seed:
            continue
        layer, members = grow(seed, matches, keypoint, domain)
        suspect = solid and not layer.rigid  # it may be rigid objects, joined by bending
        _retire(promise, seed.weight)
        if not suspect:
            _retire(promise, members.probability)
        nats = gain(layer, members) if members.support >= MIN_SUPPORT else 0.0
        worth = nats * (BENT_WORTH if suspect else 1.0)
        if nats > chance and worth > best:
            evidence = nats * independent_share(layer, members, matches, taken, domain)
            if evidence > effort.min_evidence:
                found.append((layer, members))
                best = worth
            if evidence > CONVINCING:
                is_clear = not suspect and 2 * members.support > len(keypoint)
                last = min(last, attempt + (RIVALS if solid and not is_clear else 0))
    return found


@step
def _seed_at(anchor: int, near: Array, attempt: int, matches: Matches, domain: Domain) -> Seed:
    """In 3D, a rigid seed if there is one.

    Without a threshold that is tried every other time, since the scale may have changed too.
    """
    stated = domain.threshold < math.inf
    if domain.dimensions == 3 and (stated or attempt % 2 == 0):
        strain = domain.threshold if stated else UNSTATED_STRAIN
        seed = plant(matches, anchor, rigid_partners(matches, anchor, strain), strain)
        if seed.support >= MIN_SEED:
            return seed
    return plant(matches, anchor, near, math.inf)


@inline
def _retire(promise: Array, probability: Array) -> None:
    """An anchor among these matches would only find the same again."""
    for n in range(len(promise)):
        promise[n] *= probability[n] <= LIKELY


@inline
def _take_largest(promise: Array) -> int:
    """The place of the largest positive value, which becomes 0; or -1."""
    place, largest = -1, 0.0
    for n in range(len(promise)):
        if promise[n] > largest:
            place, largest = n, promise[n]
    promise[place] = 0.0
    return place
