"""What a view is aligned to: the samples of a few keyframes, in the tracked frame."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.poses import inverse, transform
from vfc_gpis_ros.tracking.alignment.samples import Sample
from vfc_gpis_ros.tracking.keyframes import Keyframe
from vfc_gpis_ros.tracking.timing import sweep

TEXTURES = 2  # each is matched on its own, since each has its own exposure


class Placed(NamedTuple):
    points: Points
    vectors: Points
    sweeps: Points  # see timing.py
    shades: Array


class Model(NamedTuple):
    surfels: Placed
    outline: Placed
    textures: list[Placed]
    is_scene: bool


def model_of(keyframes: Sequence[Keyframe]) -> Model:
    """The first is the most like the view, and gives the outline."""
    surfels = [_placed(each, each.surfels) for each in keyframes]
    return Model(
        Placed(*map(np.concatenate, zip(*surfels, strict=True))),
        _placed(keyframes[0], keyframes[0].outline),
        [_placed(each, each.texture) for each in keyframes[:TEXTURES] if len(each.texture.points)],
        keyframes[0].labelled is None,
    )


def _placed(keyframe: Keyframe, sample: Sample) -> Placed:
    turn, sweeps = keyframe.pose[:3, :3], sweep(sample.points, keyframe.velocity)
    points = transform(inverse(keyframe.pose), sample.points)
    return Placed(points, sample.vectors @ turn, sweeps @ turn, sample.shades)
