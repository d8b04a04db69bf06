"""Run VFC on two images, two clouds, or a CSV file of matches."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "first",
        type=Path,
        metavar="A",
        help="an image; a PLY, PCD or XYZ cloud; or a CSV of x y [z] target_x target_y [target_z]",
    )
    add("second", type=Path, nargs="?", metavar="B", help="the second image or cloud")
    add("--out", type=Path, required=True, metavar="DIR", help="the folder for the results")
    add("--threshold", type=float, metavar="T", help="an inlier's largest residual, if known")
    add("--method", choices=("layered", "classic"), default="layered", help="(default: layered)")
    add(
        "--voxel", type=float, metavar="M", help="clouds' keypoint spacing (default: from the data)"
    )
    add(
        "--size",
        type=int,
        nargs=2,
        metavar=("W", "H"),
        help="the first image's size, for a 2D CSV's dense flow (default: what its matches span)",
    )


def run(options: argparse.Namespace) -> None:
    from vfc_gpis_ros.cli.match.session import match

    match(options)
