"""Simulate a camera and a finger, record a bag, and replay it."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="the folder for the results")
    add("--touches", type=int, default=30, metavar="N", help="how many to plan (default: 30)")
    add("--seed", type=int, default=0, metavar="N", help="for the camera's noise (default: 0)")


def run(options: argparse.Namespace) -> None:
    from vfc_gpis_ros.cli.demo.session import demonstrate

    demonstrate(options.out, options.touches, options.seed)
