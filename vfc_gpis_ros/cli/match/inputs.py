"""Matches from the files that `vfc-gpis match` is given."""

import argparse
import math
from dataclasses import dataclass
from mimetypes import guess_type
from pathlib import Path

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.cli import clouds
from vfc_gpis_ros.cli.images import check_size, read_grey
from vfc_gpis_ros.cli.tables import read_table
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.matching import fpfh
from vfc_gpis_ros.matching.features import match_features
from vfc_gpis_ros.matching.sift import sift_features

PIXEL_SPAN = (16, 10_000)  # a CSV's sources that reach less or further are not taken for pixels


@dataclass(frozen=True)
class Pair:
    source: Array
    target: Array
    shape: tuple[int, ...] | None = None  # of the first image, where there is or was one
    images: tuple[Array, Array] | None = None
    cloud: Points | None = None  # the first
    voxel: float | None = None


def read_pair(options: argparse.Namespace) -> Pair:
    paths = [path for path in (options.first, options.second) if path]
    are_clouds = [path.suffix.lower() in clouds.SUFFIXES for path in paths]
    is_lone_image = len(paths) == 1 and (guess_type(paths[0])[0] or "").startswith("image/")
    if is_lone_image or are_clouds not in ([False], [False, False], [True, True]):
        raise InputError("Give two images, two clouds, or one CSV file of matches.")
    if options.voxel is not None and not (all(are_clouds) and 0 < options.voxel < math.inf):
        raise InputError("--voxel must be a positive length, and is for two clouds only.")
    if options.size and (len(paths) > 1 or min(options.size) < 1):
        raise InputError("--size must be two positive numbers, and is for a CSV file only.")
    if len(paths) == 1:
        return _from_table(options.first, options.size)
    if all(are_clouds):
        first, second = (clouds.read_cloud(path).points for path in paths)
        voxel = options.voxel or max(fpfh.choose_voxel(first), fpfh.choose_voxel(second))
        found = match_features(fpfh.fpfh_features(first, voxel), fpfh.fpfh_features(second, voxel))
        return Pair(*found, cloud=first, voxel=voxel)
    first, second = (read_grey(path) for path in paths)
    found = match_features(sift_features(first), sift_features(second))
    return Pair(*found, shape=first.shape, images=(first, second))


def _from_table(path: Path, size: list[int] | None) -> Pair:
    table = read_table(path, ("x", "y", "target_x", "target_y"), ("z", "target_z"), gaps=True)
    if ("z" in table) != ("target_z" in table):
        raise InputError(f"{path} has one of the columns z and target_z. Give both or neither.")
    for name in "x", "y", "target_x", "target_y":
        if np.isnan(table[name]).all():
            raise InputError(f'{path} has no matches: there is no number in the column "{name}".')
    # A cloud's columns hold 2D matches with z = 0.
    is_solid = "z" in table and np.nan_to_num([table["z"], table["target_z"]]).any()
    axes = "xyz" if is_solid else "xy"
    source, target = (np.column_stack([table[end + a] for a in axes]) for end in ("", "target_"))
    if is_solid:
        return Pair(source, target, cloud=source)
    if size:
        check_size(size[0], size[1], "--size")
        return Pair(source, target, shape=(size[1], size[0]))
    finite = source[np.isfinite(source).all(axis=1)]
    low, high = finite.min(initial=0), finite.max(axis=0, initial=0)
    if low >= -1 and PIXEL_SPAN[0] <= high.max() < PIXEL_SPAN[1]:
        return Pair(source, target, shape=(round(high[1]) + 1, round(high[0]) + 1))
    return Pair(source, target)
