"""The saved file: a zip of .npy arrays, with a JSON header among them. It holds no pickle."""

import json
import os
import secrets
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.errors import InputError

Loaded = TypeVar("Loaded")

FORMAT, VERSION = "vfc_gpis_ros surface", 1


def write(path: Path, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    """Replace the file in one step, so that it is always either the old one or the new."""
    try:
        text = json.dumps({**header, "format": FORMAT, "version": VERSION})
    except TypeError as error:
        raise InputError(f"The surface's notes are not fit for JSON: {error}.") from error
    members: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8), **arrays}
    path = path.resolve()  # a link stays a link
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            np.savez(file, **members)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:  # it would name the draft
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def read(
    path: Path, most_bytes: float, restore: Callable[[dict[str, Any], dict[str, Array]], Loaded]
) -> Loaded:
    """What `restore` makes of the header and the arrays. Whatever it raises names the file."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if (size := sum(each.file_size for each in archive.infolist())) > most_bytes:
                    raise InputError(f"it holds {size} bytes, far more than max_bytes")
                header = json.loads(_array(archive, "header.npy").tobytes())
                if header["format"] != FORMAT:
                    raise InputError(f"its format is {header['format']!r}")
                if header["version"] <= VERSION:
                    return restore(
                        header, {name[:-4]: _array(archive, name) for name in archive.namelist()}
                    )
        except Exception as error:  # damage raises a dozen kinds, in zipfile, numpy and json
            cause = str(error).rstrip(".")
            raise InputError(
                f'"{path}" is damaged, too large or not a saved surface: {cause}.'
            ) from error
    raise InputError(
        f'"{path}" is from a newer release: its version is {header["version"]}, and this one reads '
        f"up to {VERSION}. Update vfc_gpis_ros."
    )


def _array(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # zipfile compares the checksum only on reaching the end
            raise InputError(f"{name} is longer than its array")
    return array
