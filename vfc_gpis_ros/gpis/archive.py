"""The saved file: a zip of .npy arrays, with a JSON header among them. It holds no pickle."""

import json
import os
import secrets
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.errors import InputError

Loaded = TypeVar("Loaded")

FORMAT, VERSION = "vfc_gpis_ros surface", 2


def write(path: Path, header: Mapping[str, Any], arrays: Iterable[tuple[str, Array]]) -> None:
    """Replace the file in one step, so that it is always either the old one or the new."""
    try:
        text = json.dumps({**header, "format": FORMAT, "version": VERSION})
    except TypeError as error:
        raise InputError(f"The surface's notes are not fit for JSON: {error}.") from error
    members = chain([("header", np.frombuffer(text.encode(), np.uint8))], arrays)
    path = path.resolve()  # a link stays a link
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            with zipfile.ZipFile(file, "w") as archive:
                for name, array in members:
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.lib.format.write_array(member, array, allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:  # it would name the draft
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def read(
    path: Path, most_bytes: float, restore: Callable[[dict[str, Any], Mapping[str, Array]], Loaded]
) -> Loaded:
    """What `restore` makes of the header and the arrays. Whatever it raises names the file."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if (
                    size := sum(each.file_size for each in archive.infolist())
                ) > most_bytes + path.stat().st_size:
                    raise InputError(f"it unpacks to {size} bytes, far more than max_bytes")
                header = json.loads(_array(archive, "header.npy").tobytes())
                if header["format"] != FORMAT:
                    raise InputError(f"its format is {header['format']!r}")
                if header["version"] <= VERSION:
                    return restore(header, _Members(archive))
        except Exception as error:  # damage raises a dozen kinds, in zipfile, numpy and json
            cause = str(error).rstrip(".")
            raise InputError(
                f'"{path}" is damaged, too large or not a saved surface: {cause}.'
            ) from error
    raise InputError(
        f'"{path}" is from a newer release: its version is {header["version"]}, and this one reads '
        f"up to {VERSION}. Update vfc_gpis_ros."
    )


class _Members(Mapping[str, Array]):
    """Each is read when it is asked for."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive, self._names = archive, [name[:-4] for name in archive.namelist()]

    def __getitem__(self, name: str) -> Array:
        return _array(self._archive, f"{name}.npy")

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _array(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # zipfile compares the checksum only on reaching the end
            raise InputError(f"{name} is longer than its array")
    return array
