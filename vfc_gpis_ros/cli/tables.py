"""Columns of numbers from a CSV file, by the names in its header."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO, TypeAlias

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.cli.totals import ends_with_sum, has_label, is_summary
from vfc_gpis_ros.errors import InputError

Rows: TypeAlias = list[list[str]]
MAX_BYTES = 2**30
DELIMITERS = ",;\t| "
TITLE_LINES = 100  # how far down the header may be
_BATCH = 2000  # rows, which then stay in the CPU's cache
_THOUSANDS = re.compile(r"\s*-?[1-9]\d{0,2},\d{3}\s*")
_DECIMAL_COMMA = str.maketrans(",.", ".,")


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), gaps: bool = False
) -> dict[str, Array]:
    """Each named column that the file has, as (N,) floats. Other columns are ignored.

    Names match in any case, with spaces or hyphens for underscores. A cell may be `nan`, but only
    in an optional column, or with `gaps`, may it be empty, which gives NaN too. Rows of totals
    are left out.
    """
    with open_text(path) as file:
        line, delimiter, header = _find_header(path, file, required)
        names = [name for name in (*required, *optional) if name in header]
        columns = _Columns(path, header, delimiter, names, names if gaps else optional)
        batches = [columns.read(*each) for each in _batches(path, file, line, delimiter)]
    table = np.hstack([np.empty((len(names), 0)), *batches])
    table = table[:, :-1] if ends_with_sum(table[: len(required)]) else table
    return dict(zip(names, table, strict=True))


def open_text(path: Path) -> TextIO:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of 1 GiB for text. Thin it out.")
    return path.open(encoding="utf-8-sig", errors="replace")


class _Columns:
    def __init__(
        self,
        path: Path,
        header: list[str],
        delimiter: str,
        names: list[str],
        may_be_empty: Sequence[str],
    ) -> None:
        for name in (name for name in names if header.count(name) > 1):
            raise InputError(f'{path}: the header has two columns "{name}". Rename or remove one.')
        self._path, self._width, self._may_be_empty = path, len(header), may_be_empty
        self._places = {name: header.index(name) for name in names}
        self._may_end_early = delimiter != " "
        self._has_decimal_comma: bool | None = None
        self._first_row: list[str] = []

    def read(self, line: int, rows: Rows) -> Array:
        """(columns, N), from the rows that follow `line`. Most batches need no tidying."""
        try:
            columns = list(zip(*rows, strict=True))
            others = (each for k, each in enumerate(columns) if k not in self._places.values())
            is_plain = len(columns) == self._width and self._has_decimal_comma is False
            if is_plain and not any(map(has_label, others)):
                return np.array([list(map(float, columns[k])) for k in self._places.values()])
        except ValueError:
            pass
        tidy = list(self._tidied(line, rows))
        if tidy and self._has_decimal_comma is None:
            self._has_decimal_comma = _has_decimal_comma([c for _, row in tidy for c in row])
        numbers = [
            self._number(cell, name, number)
            for number, row in tidy
            for name, cell in zip(self._places, row, strict=True)
        ]
        return np.reshape(numbers, (-1, len(self._places))).T

    def _tidied(self, line: int, rows: Rows) -> Iterator[tuple[int, list[str]]]:
        """The line and the wanted cells of each row but empty ones, totals and repeated headers."""
        for row in rows:
            line += 1 + (text := "".join(row)).count("\n")
            if not text.strip():
                continue
            row += [""] * (self._width - len(row)) * self._may_end_early
            if is_summary(row, self._first_row or row):
                continue
            self._first_row = self._first_row or row
            if len(row) < self._width or "".join(row[self._width :]).strip():
                raise InputError(
                    f"{self._path}, line {line}: {len(row)} cells under a header of "
                    f"{self._width}. Give each row one cell for each column."
                )
            cells = [row[place] for place in self._places.values()]
            if cells[0][-1:].isdigit() or _name(cells[0]) != next(iter(self._places)):
                yield line, cells

    def _number(self, cell: str, name: str, line: int) -> float:
        try:
            return float(cell.translate(_DECIMAL_COMMA) if self._has_decimal_comma else cell)
        except ValueError:
            if not cell.strip() and name in self._may_be_empty:
                return np.nan
            raise InputError(
                f'{self._path}, line {line}: "{name}" is {cell[:40]!r}. Expected a plain number '
                "such as -1234.5, or nan."
            ) from None


def _has_decimal_comma(cells: list[str]) -> bool:
    """If no cell has a point, and some comma cannot mark thousands."""
    commas = [cell for cell in cells if "," in cell]
    return not all(map(_THOUSANDS.fullmatch, commas)) and not any("." in cell for cell in cells)


def _name(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.strip("# \t\xa0").lower())


def _find_header(path: Path, file: TextIO, required: Sequence[str]) -> tuple[int, str, list[str]]:
    """Its line, its delimiter and its names. The file is left just after it."""
    start = ""
    for number, line in enumerate(islice(file, TITLE_LINES), 1):
        start, text = start or line.strip(), line[:100_000].lstrip("# ").replace("\0", "?")
        for delimiter in DELIMITERS:
            header = list(map(_name, chain(*_reader([text], delimiter))))
            if set(required) <= set(header):
                return number, delimiter, header
    raise InputError(
        f"{path} has no header with the columns {', '.join(required)}; it starts {start[:80]!r}. "
        "Name the columns so, and save the file as UTF-8 CSV."
    )


def _batches(path: Path, file: TextIO, header: int, delimiter: str) -> Iterator[tuple[int, Rows]]:
    """Rows, with the number of the line before them."""
    reader, line = _reader(file, delimiter), header
    try:
        while rows := list(islice(reader, _BATCH)):
            yield line, rows
            line = header + reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, line {header + reader.line_num}: {error}.") from error


def _reader(lines: Iterable[str], delimiter: str) -> Any:
    """A comment reads as an empty row."""
    texts = (
        "" if (text := line.strip(" \n"))[:2] in ("# ", "#") else text + "\n" for line in lines
    )
    return csv.reader(texts, delimiter=delimiter, skipinitialspace=True)
