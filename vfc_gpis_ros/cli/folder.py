"""The output folder, in which a run replaces an earlier run's files and nobody else's."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from vfc_gpis_ros.errors import InputError

MESH, MOTION, TRAJECTORY = "mesh.ply", "motion.npz", "trajectory.txt"
LABELLED, FLOW, FLOW_PICTURE = "labelled.csv", "flow.npy", "flow.png"
OVERLAYS = tuple(f"overlay_{number}.jpg" for number in range(6))
OCCUPANCY_IMAGE, OCCUPANCY_YAML = OCCUPANCY = "occupancy.pgm", "occupancy.yaml"
REPORT, SUMMARY = "report.html", "summary.json"
FAILED = "failed"  # the folder for a failed run's files, where an earlier run's results stand
ERROR = "error"  # in a summary, why its run failed
_NAMES = (
    MESH,
    MOTION,
    TRAJECTORY,
    LABELLED,
    FLOW,
    FLOW_PICTURE,
    *OVERLAYS,
    *OCCUPANCY,
    REPORT,
    SUMMARY,
)
_OURS = "vfc_gpis_files"  # the summary's list of what its run wrote
_DRAFT = ".vfc-gpis-draft"


def check_folder(folder: Path, inputs: Iterable[Path | None] = ()) -> None:
    """Before the work, so that none is wasted."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not nearest.is_dir():
        raise InputError(f'"{nearest}" is a file. Give a folder as --out.')
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f'"{nearest}" is read-only. Choose another --out.')
    read, earlier = {path.resolve() for path in inputs if path}, _summary(folder).get(_OURS, ())
    for path in (folder / name for name in _NAMES):
        if path.resolve() in read or (path.exists() and path.name not in earlier):
            raise InputError(
                f'The results would overwrite "{path}", which is an input or no earlier run\'s. '
                "Choose another --out, or move it away."
            )


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """An empty folder to write in. Only `publish` touches the earlier results, once all is done."""
    draft = folder / _DRAFT
    shutil.rmtree(draft, ignore_errors=True)  # a killed run's
    draft.mkdir(parents=True)
    try:
        yield draft
    finally:
        shutil.rmtree(draft)


def publish(draft: Path) -> Path:
    """Move a draft's files into their checked folder, and return where they are."""
    folder, earlier = draft.parent, _summary(draft.parent)
    if ERROR in _summary(draft) and earlier and ERROR not in earlier:
        folder /= FAILED
        check_folder(folder)
        folder.mkdir(exist_ok=True)
    elif ERROR in (outdated := _summary(folder / FAILED)):
        for name in set(_NAMES) & set(outdated[_OURS]):
            (folder / FAILED / name).unlink(missing_ok=True)
        with suppress(OSError):  # the user has put something there
            (folder / FAILED).rmdir()
    _write(folder, {"unfinished": True, _OURS: _NAMES})
    for name in _NAMES:
        if (draft / name).exists():
            (draft / name).replace(folder / name)
        else:  # an earlier run's would pass for ours
            (folder / name).unlink(missing_ok=True)
    return folder


def write_summary(folder: Path, summary: Mapping[str, Any]) -> None:
    """Last, since it lists the other files."""
    written = [name for name in _NAMES if name == SUMMARY or (folder / name).exists()]
    _write(folder, {**summary, _OURS: written})


def _write(folder: Path, summary: Mapping[str, Any]) -> None:
    (folder / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")


def _summary(folder: Path) -> dict[str, Any]:
    """That of the run whose files the folder holds. Empty if there is none."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        return {**summary, _OURS: list(summary[_OURS])}
    except (OSError, ValueError, LookupError, TypeError):
        return {}
