"""Arrays that grow with the map: in memory while it is small, and then in temporary files.

A file is mapped into memory, so kernels read and write it like any array. Once its pages are
released, the system brings back only those that are used again: the part round the robot.
"""

import mmap
import os
import shutil
import tempfile
from typing import IO, Any

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.errors import InputError

_SPARE_DISK = 2**29  # bytes that are left to others
_LONGEST_STEP = 2**25  # bytes
_SMALL = 2**20  # bytes; an array under this grows fast, to be copied less often


class MapFull(InputError):
    """There is no room for the data, in memory or on disk."""


class Pages:
    """Arrays take up to `most_bytes` of memory, and the files' pages about half as much again."""

    def __init__(self, most_bytes: float) -> None:
        self._most_bytes, self._in_memory = most_bytes, dict[str, int]()
        self._files: dict[str, tuple[IO[bytes], mmap.mmap]] = {}
        self._moved: set[str] = set()  # the arrays whose content is in their files
        self._in_use: dict[int, int] = {}

    def __del__(self) -> None:
        for file, _ in self._files.values():
            file.close()

    def longer(self, arrays: dict[str, Array], length: int) -> dict[str, Array]:
        """The arrays, with zeros added up to `length` rows. On failure they are as they were."""
        sizes = {name: length * array.strides[0] for name, array in arrays.items()}
        fits = sum((self._in_memory | sizes).values()) <= self._most_bytes
        if fits and not sizes.keys() & self._files.keys():
            buffers: dict[str, Any] = {
                name: np.zeros(size, np.uint8) for name, size in sizes.items()
            }
            self._in_memory |= sizes
        else:
            buffers = {name: self._mapped(name, size) for name, size in sizes.items()}
        longer = {}
        for name, array in arrays.items():
            raw = np.frombuffer(buffers[name], np.uint8, sizes[name])
            if name not in self._moved:
                raw[: array.nbytes] = array.reshape(-1).view(np.uint8)
            if name in self._files:
                self._moved.add(name)
                self._in_memory.pop(name, None)
            longer[name] = raw.view(array.dtype).reshape(length, *array.shape[1:])
        return longer

    def next_length(self, array: Array) -> int:
        """Growing a file copies nothing, so it goes in steps that do not grow with the map."""
        if array.nbytes < _SMALL:
            return 8 * len(array)
        step = min(len(array) // 4, _LONGEST_STEP // array.strides[0])
        return len(array) + (step if self._files else len(array))

    def use(self, parts: Array, sizes: Array) -> None:
        """Note that these parts of the map, of so many bytes, are about to be used."""
        if self._files:
            self._in_use.update(zip(parts.tolist(), sizes.tolist(), strict=True))
            if sum(self._in_use.values()) > max(self._most_bytes / 2, 2 * sizes.sum()):
                self.release()

    def release(self) -> None:
        """Give the files' pages back to the system, which keeps their content."""
        self._in_use.clear()
        for _, pages in self._files.values():
            pages.madvise(mmap.MADV_DONTNEED)

    def _mapped(self, name: str, size: int) -> mmap.mmap:
        folder = os.environ.get("TMPDIR") or "/var/tmp"  # /tmp is often memory itself
        try:
            file, old = self._files.get(name) or (_unnamed_file(folder), b"")
            if shutil.disk_usage(folder).free < size - len(old) + _SPARE_DISK:
                raise OSError("it is nearly full")
            # Unreserved, a page that finds the disk full would kill the process.
            os.posix_fallocate(file.fileno(), 0, size)
            self._files[name] = file, mmap.mmap(file.fileno(), size)
        except OSError as error:
            raise MapFull(
                f'The map has outgrown its memory, and cannot go on in "{folder}": {error}. Make '
                "room there, set TMPDIR to another folder, or use a coarser resolution."
            ) from error
        return self._files[name][1]


def _unnamed_file(folder: str) -> IO[bytes]:
    return tempfile.TemporaryFile(dir=folder, buffering=0)
