"""Finishing an MCAP whose recorder was killed. rosbags reads none that lacks its index."""

import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

_MAGIC = b"\x89MCAP0\r\n"
_RECORD = struct.Struct("<BQ")  # its opcode, and the length of what follows
_CHUNK_HEAD = struct.Struct("<QQQII")  # two times, its full size, a CRC, its codec's name's length
_FOOTER, _CHUNK, _MESSAGE_INDEX, _CHUNK_INDEX, _STATISTICS, _DATA_END = 2, 6, 7, 8, 11, 15
_EMPTY_STATISTICS = bytes(46)  # with these and no schemas, a reader counts for itself


@dataclass
class _Chunk:
    start: int
    body: bytes  # just its beginning
    end: int
    index_end: int
    index_starts: list[bytes] = field(default_factory=list)  # each a channel and an offset

    def index(self) -> bytes:
        first, last, full_size, _, length = _CHUNK_HEAD.unpack_from(self.body)
        codec_and_size = self.body[_CHUNK_HEAD.size - 4 : _CHUNK_HEAD.size + length + 8]
        starts = b"".join(self.index_starts)
        return _record(
            _CHUNK_INDEX,
            struct.pack("<QQQQI", first, last, self.start, self.end - self.start, len(starts))
            + starts
            + struct.pack("<Q", self.index_end - self.end)
            + codec_and_size
            + struct.pack("<Q", full_size),
        )


def is_unfinished(path: Path) -> bool:
    with path.open("rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            return False
        file.seek(-len(_MAGIC), os.SEEK_END)
        return file.read() != _MAGIC


def finish(path: Path) -> None:
    """Cut the file after its last whole record, and index its chunks."""
    chunks: list[_Chunk] = []
    end = len(_MAGIC)
    with path.open("r+b") as file:
        for opcode, start, body, end in _whole_records(file, path.stat().st_size):
            if opcode == _CHUNK:
                chunks.append(_Chunk(start, body, end, end))
            elif opcode == _MESSAGE_INDEX and chunks:
                chunks[-1].index_starts.append(body[:2] + struct.pack("<Q", start))
                chunks[-1].index_end = end
        file.truncate(end)
        file.seek(end)
        file.write(_record(_DATA_END, bytes(4)))
        footer = _record(_FOOTER, struct.pack("<QQI", file.tell(), 0, 0))
        file.writelines(chunk.index() for chunk in chunks)
        file.write(_record(_STATISTICS, _EMPTY_STATISTICS) + footer + _MAGIC)


def _whole_records(file: BinaryIO, size: int) -> Iterator[tuple[int, int, bytes, int]]:
    """The opcode, start, first bytes and end of each record of the data section."""
    start = file.seek(len(_MAGIC))
    while start + _RECORD.size <= size:
        opcode, length = _RECORD.unpack(file.read(_RECORD.size))
        if not 0 < opcode < _DATA_END or (end := start + _RECORD.size + length) > size:
            return
        yield opcode, start, file.read(min(length, 64)), end
        start = file.seek(end)


def _record(opcode: int, body: bytes) -> bytes:
    return _RECORD.pack(opcode, len(body)) + body
