"""The output folder, in which a run replaces an earlier run's files and nobody else's."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from vfc_gpis_ros.errors import InputError

MESH, MOTION, TRAJECTORY = "mesh.ply", "motion.npz", "trajectory.txt"
LABELLED, FLOW, FLOW_PICTURE = "labelled.csv", "flow.npy", "flow.png"
OVERLAYS = tuple(f"overlay_{number}.jpg" for number in range(6))
REPORT, SUMMARY = "report.html", "summary.json"
_NAMES = MESH, MOTION, TRAJECTORY, LABELLED, FLOW, FLOW_PICTURE, *OVERLAYS, REPORT, SUMMARY
_OURS = "vfc_gpis_files"  # the summary's list of what its run wrote


def check_folder(folder: Path, inputs: Iterable[Path | None] = ()) -> None:
    """Before the work, so that none is wasted."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not nearest.is_dir():
        raise InputError(f'"{nearest}" is a file. Give a folder as --out.')
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f'"{nearest}" is read-only. Choose another --out.')
    read, earlier = {path.resolve() for path in inputs if path}, _earlier_files(folder)
    for path in (folder / name for name in _NAMES):
        if path.resolve() in read or (path.exists() and path.name not in earlier):
            raise InputError(
                f'The results would overwrite "{path}", which is an input or no earlier run\'s. '
                "Choose another --out, or move it away."
            )


def clear_folder(folder: Path) -> None:
    """Make a checked folder, or take out an earlier run's files, which would pass for ours."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in _NAMES:
        (folder / name).unlink(missing_ok=True)
    _write(folder, {"unfinished": True, _OURS: _NAMES})


def write_summary(folder: Path, summary: Mapping[str, Any]) -> None:
    """Last, since it lists the other files."""
    written = [name for name in _NAMES if name == SUMMARY or (folder / name).exists()]
    _write(folder, {**summary, _OURS: written})


def _write(folder: Path, summary: Mapping[str, Any]) -> None:
    (folder / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")


def _earlier_files(folder: Path) -> list[str]:
    try:
        return list(json.loads((folder / SUMMARY).read_bytes())[_OURS])
    except (OSError, ValueError, LookupError, TypeError):
        return []
