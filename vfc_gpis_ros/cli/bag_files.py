"""The storage files of a ROS 2 bag. They describe themselves, and its metadata is often wrong."""

import re
import shutil
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from ruamel.yaml import YAML, YAMLError

from vfc_gpis_ros.cli import mcap_recovery
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.messages.compressed import zstd

URI_MARKS = set("#?%")  # rosbags hands SQLite a path as a URI, unescaped
_STORAGE = re.compile(r"(?P<recording>[^.].*?)(_\d+)?\.(mcap|db3)(\.zstd)?")


def storage_files(path: Path) -> list[Path]:
    """A file by itself, or a folder's. A recorder that was killed leaves no metadata.yaml."""
    if not path.is_dir():
        return [path]
    if listed := _listed(path):
        for file in (file for file in listed if not file.exists()):
            raise InputError(
                f'"{file}" is missing from its bag. Copy it there, or remove metadata.yaml to '
                "read the rest."
            )
        return listed
    found = {file: match for file in path.iterdir() if (match := _STORAGE.fullmatch(file.name))}
    recordings = sorted({match["recording"] for match in found.values()})
    if len(recordings) != 1:
        held = f"several recordings: {', '.join(recordings)}" if found else "no .mcap or .db3"
        raise InputError(f'"{path}" holds {held}. Give one bag\'s file or folder.')
    # A file lies beside its .zstd after `ros2 bag play`, or if the recorder died compressing it.
    files = [file for file in found if file.with_suffix("") not in found]
    return sorted(file for file in files if file.stat().st_size) or files


def was_interrupted(bag: Path, file: Path) -> bool:
    """Whether its recorder was killed while writing the file. A bad copy's bag has its metadata."""
    return bag.is_dir() and not _listed(bag) and mcap_recovery.is_unfinished(file)


def readable(file: Path, interrupted: bool, stack: ExitStack) -> Path:
    """The file in a form of which rosbags reads every message. It lasts as long as `stack`."""
    log = Path(f"{file}-wal")  # a killed recorder's last messages, which rosbags would ignore
    if not (interrupted or file.suffix == ".zstd" or log.exists() or URI_MARKS & set(str(file))):
        return file
    name = "bag" + Path(file.name.removesuffix(".zstd")).suffix
    copy = Path(stack.enter_context(TemporaryDirectory()), name)
    if file.suffix == ".zstd":
        with zstd().open(file) as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target)
    elif interrupted:
        mcap_recovery.finish(shutil.copyfile(file, copy))
    elif log.exists():
        shutil.copyfile(file, copy)
        shutil.copyfile(log, f"{copy}-wal")
        with closing(sqlite3.connect(copy)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    else:
        copy.symlink_to(file.resolve())
    return copy


def _listed(folder: Path) -> list[Path]:
    try:
        metadata = YAML(typ="safe").load(folder / "metadata.yaml")["rosbag2_bagfile_information"]
        return [folder / Path(name).name for name in metadata["relative_file_paths"]]
    except (FileNotFoundError, YAMLError, LookupError, TypeError):
        return []
