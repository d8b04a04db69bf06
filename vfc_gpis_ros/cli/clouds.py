"""Point clouds from PLY, PCD and XYZ files."""

import io
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.cli.tables import open_text, read_table
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.matching.fpfh import import_open3d

SUFFIXES = (".ply", ".pcd", ".xyz")
MAX_POINTS = 50_000_000
NORMAL_NAMES = "normal_x", "normal_y", "normal_z", "nx", "ny", "nz"
_HEADER_BYTES = 65536
_COUNT = re.compile(rb"^(?:element vertex|POINTS)\s+(\d+)", re.MULTILINE)
_HEADER_LINE = re.compile(rb"#|[A-Z]{4,}\s|\s*$")
_UNPADDED_DOUBLES = re.compile(rb"^FIELDS(?!.* _\s).*\nSIZE 8", re.MULTILINE)
_VIEWPOINT = re.compile(rb"^VIEWPOINT\s+(\S+)\s+(\S+)\s+(\S+)", re.MULTILINE)


class Cloud(NamedTuple):
    points: Points  # in the file's order; rows that are not finite are kept
    normals: Array | None
    origin: Array | None  # the sensor's position, where a PCD file states one but 0 0 0


def read_cloud(path: Path) -> Cloud:
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{path} is not named as a cloud. Expected {', '.join(SUFFIXES)}.")
    cloud = _read_xyz(path) if suffix == ".xyz" else _read_with_open3d(path)
    if not np.isfinite(cloud.points).all(axis=1).any():
        raise InputError(f"{path} holds no points.")
    return cloud


def _read_xyz(path: Path) -> Cloud:
    """By a header's names. Otherwise x y z come first, and a unit vector at the end is a normal."""
    with open_text(path) as file:
        lines = [line for line in file if line.strip() and line[0] not in "#/"]
    lines = lines[1:] if lines and lines[0].strip().isdigit() else lines  # a count of the points
    if not lines:
        return Cloud(np.zeros((0, 3)), None, None)
    if not re.match(r"\s*([-+.\d]|nan)", lines[0], re.IGNORECASE):
        table = read_table(path, "xyz", NORMAL_NAMES)
        return Cloud(np.column_stack([table[a] for a in "xyz"]), normals_in(table, path), None)
    delimiter = ";" if ";" in lines[0] else "," if re.match(r"\s*\S+?,\s*\S+?,", lines[0]) else None
    start = np.genfromtxt(lines[:1], delimiter=delimiter).ravel()
    has_normals = len(start) >= 6 and abs(np.linalg.norm(start[-3:]) - 1) < 0.01
    columns = (0, 1, 2, -3, -2, -1)[: 6 if has_normals else 3]
    try:
        rows = np.loadtxt(lines, delimiter=delimiter, usecols=columns, ndmin=2)
    except (ValueError, IndexError) as error:
        raise InputError(f"{path}: {error} Expected x y z on each line, as in 0.5 -1 2.") from error
    return Cloud(rows[:, :3], rows[:, 3:] if has_normals else None, None)


def normals_in(table: Mapping[str, Array], path: Path) -> Array | None:
    for names in (names for names in (NORMAL_NAMES[:3], NORMAL_NAMES[3:]) if table.keys() & names):
        if missing := set(names) - table.keys():
            raise InputError(f"{path} has part of a normal. Add {' and '.join(sorted(missing))}.")
        return np.column_stack([table[name] for name in names])
    return None


def _lacks_rows(path: Path, header: bytes, count: int) -> bool:
    """Whether a PCD file in text is cut short. Open3D leaves the missing points uninitialised."""
    if b"\nDATA ascii" not in header:
        return False
    with path.open("rb") as file:
        widths = Counter(len(line.split()) for line in file if not _HEADER_LINE.match(line))
    return max(widths.values(), default=0) < count


def _read_with_open3d(path: Path) -> Cloud:
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    stated = _COUNT.search(header)
    if not stated:
        raise InputError(f"{path} has no {path.suffix[1:].upper()} header that counts its points.")
    if int(stated[1]) > MAX_POINTS:
        raise InputError(f"{path} has {int(stated[1]):,} points; the limit is {MAX_POINTS:,}.")
    # Open3D does not raise on a damaged file. It prints a warning, and returns what it has.
    o3d = import_open3d()
    level = o3d.utility.VerbosityContextManager(o3d.utility.VerbosityLevel.Warning)
    with level, redirect_stdout(io.StringIO()) as said:
        # Its usual reader takes a PCD's doubles for zeros, and the other crashes on PCL's padding.
        if _UNPADDED_DOUBLES.search(header):
            read = o3d.t.io.read_point_cloud(str(path)).point
            columns = [read[k].numpy() if k in read else () for k in ("positions", "normals")]
        else:
            read = o3d.io.read_point_cloud(str(path))
            columns = [read.points, read.normals]
    points, normals = (np.array(np.asarray(each), float) for each in columns)
    failed = re.search("failed|unable", said.getvalue(), re.IGNORECASE)
    if failed or not len(points) or _lacks_rows(path, header, int(stated[1])):
        raise InputError(f"{path} is empty, cut short or damaged. Export it again.")
    viewpoint = _VIEWPOINT.search(header)
    origin = np.array(viewpoint.groups() if viewpoint else (), float)
    return Cloud(points, normals if len(normals) else None, origin if origin.any() else None)
