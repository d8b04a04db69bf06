"""Run both pipelines over a ROS 1 or ROS 2 bag."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("bag", type=Path, metavar="BAG", help="a .bag, .mcap or .db3 file, or a ROS 2 bag's folder")
    add("--out", type=Path, required=True, metavar="DIR", help="the folder for the results")
    add("--resolution", type=float, metavar="M", help="the cell size (default: from the data)")
    add("--frame", metavar="F", help="the frame to fuse in (default: the root of TF)")
    add("--params", type=Path, metavar="YAML", help="a ROS parameter file for gpis and vfc")
    add(
        "--set",
        action="append",
        default=[],
        metavar="[NODE.]NAME=VALUE",
        help="any setting, such as max_range=3; may be repeated",
    )
    add(
        "--topic",
        action="append",
        default=[],
        metavar="[ROLE=]TOPIC",
        help="a topic to use where there are several; may be repeated",
    )
    add("--only", choices=("surface", "motion"), help="run just one of the pipelines")
    add("--start", type=float, default=0.0, metavar="S", help="seconds from the start of the bag")
    add("--end", type=float, default=float("inf"), metavar="S", help="where to stop, likewise")
    add("--track", action="store_true", help="follow the scene or an object, and fuse in its frame")
    add("--mask", type=Path, metavar="PNG", help="marks the object to track in the first image")
    add("--write-bag", type=Path, metavar="BAG", help="record the outputs as a ROS 2 bag, for RViz")


def run(options: argparse.Namespace) -> None:
    from vfc_gpis_ros.cli.replay.session import replay

    replay(options)
