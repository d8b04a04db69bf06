"""What is derived from a chunk, kept while it is in use and there is room."""

from typing import Generic, TypeVar

Value = TypeVar("Value")


class ChunkCache(Generic[Value]):
    def __init__(self, most_bytes: float) -> None:
        self._entries: dict[int, tuple[Value, int]] = {}  # the least recently used first
        self._spare = most_bytes

    def get(self, chunk: int) -> Value | None:
        if entry := self._entries.pop(chunk, None):
            self._entries[chunk] = entry
        return entry[0] if entry else None

    def put(self, chunk: int, value: Value, size: int) -> None:
        self.drop(chunk)
        self._entries[chunk], self._spare = (value, size), self._spare - size
        while self._spare < 0 and self._entries:
            self.drop(next(iter(self._entries)))

    def drop(self, chunk: int) -> None:
        self._spare += self._entries.pop(chunk, (None, 0))[1]
