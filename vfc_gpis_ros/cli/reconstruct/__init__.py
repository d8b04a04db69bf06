"""Make a surface from cloud files and contacts."""

import argparse
from pathlib import Path

UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("clouds", type=Path, nargs="*", metavar="CLOUD", help="a PLY, PCD or XYZ file")
    add("--contacts", type=Path, metavar="CSV", help="x y z [normal_x normal_y normal_z] [sigma]")
    add("--out", type=Path, required=True, metavar="DIR", help="the folder for the results")
    add("--resolution", type=float, metavar="M", help="the cell size (default: from the data)")
    add("--poses", type=Path, metavar="TXT", help="a line for each cloud: its pose, row by row")
    add("--unit", choices=UNITS, help="of all lengths in the files and --viewpoint (default: m)")
    seen = parser.add_mutually_exclusive_group()
    seen.add_argument(
        "--kind",
        choices=("object", "room", "scene"),
        help="a merged cloud was seen from without, from within or from above (default: judged)",
    )
    seen.add_argument(
        "--viewpoint",
        type=float,
        nargs=3,
        metavar=("X", "Y", "Z"),
        help="where the sensor was, in each cloud's own frame (default: from the data)",
    )
    add("--closed", action="store_true", help="infer the unseen side (as for contacts alone)")


def run(options: argparse.Namespace) -> None:
    from vfc_gpis_ros.cli.reconstruct.session import reconstruct

    reconstruct(options)
