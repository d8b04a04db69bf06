"""Make a surface from cloud files and contacts."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("clouds", type=Path, nargs="*", metavar="CLOUD", help="a PLY, PCD or XYZ file, in metres")
    add("--contacts", type=Path, metavar="CSV", help="x y z [normal_x normal_y normal_z] [sigma]")
    add("--out", type=Path, required=True, metavar="DIR", help="the folder for the results")
    add("--resolution", type=float, metavar="M", help="the cell size (default: from the data)")
    add("--poses", type=Path, metavar="TXT", help="a line for each cloud: its pose, row by row")
    add(
        "--kind",
        choices=("scan", "object", "room"),
        help="seen from the sensor's origin, from all round, or from within (default: judged)",
    )
    add("--closed", action="store_true", help="infer the unseen side (as for contacts alone)")


def run(options: argparse.Namespace) -> None:
    from vfc_gpis_ros.cli.reconstruct.session import reconstruct

    reconstruct(options)
