"""Columns of numbers from a CSV file, by the names in its header."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from vfc_gpis_ros.arrays import Array

MAX_BYTES = 2**30
DELIMITERS = ",;\t| "
TITLE_LINES = 100  # how far down the header may be
_THOUSANDS = re.compile(r"\s*-?[1-9]\d{0,2},\d{3}\s*")


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), gaps: bool = False
) -> dict[str, Array]:
    """Each named column that the file has, as (N,) floats. Other columns are ignored.

    Names match in any case, with spaces or hyphens for underscores. A cell may be `nan`, but only
    in an optional column, or with `gaps`, may it be empty, which gives NaN too.
    """
    lines = read_lines(path)
    first, delimiter, header = _find_header(path, lines, required)
    names = [name for name in (*required, *optional) if name in header]
    for name in names:
        if header.count(name) > 1:
            raise ValueError(f'{path}: the header has two columns "{name}". Rename or remove one.')
    places, numbers, cells = [header.index(name) for name in names], [], []
    for number, row in _rows(path, lines, first + 1, delimiter):
        if len(row) < len(header) and delimiter != " ":
            row += [""] * (len(header) - len(row))
        if len(row) < len(header) or "".join(row[len(header) :]).strip():
            raise ValueError(
                f"{path}, line {number}: {len(row)} cells under a header of {len(header)}. "
                "Give each row one cell for each column."
            )
        cell = row[places[0]]
        if cell[-1:].isdigit() or _name(cell) != names[0]:  # joined files repeat the header
            numbers.append(number)
            cells.extend([row[place] for place in places])
    values = _as_numbers(path, cells, numbers, names, names if gaps else optional)
    return dict(zip(names, values.reshape(-1, len(names)).T, strict=True))


def read_lines(path: Path) -> list[str]:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is larger than the limit of 1 GiB for text. Thin it out.")
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return list(file)


def _name(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.strip("# \t\xa0").lower())


def _find_header(
    path: Path, lines: list[str], required: Sequence[str]
) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines[:TITLE_LINES]):
        for delimiter in DELIMITERS:
            text = line[:100_000].lstrip("# ").replace("\0", "?")
            for _, row in _rows(path, [text], 0, delimiter):
                header = [_name(cell) for cell in row]
                if set(required) <= set(header):
                    return index, delimiter, header
    start = next((line.strip() for line in lines if line.strip()), "")
    raise ValueError(
        f"{path} has no header with the columns {', '.join(required)}; it starts {start[:80]!r}. "
        "Name the columns so, and save the file as UTF-8 CSV."
    )


def _rows(
    path: Path, lines: list[str], first: int, delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    """Each row that is neither empty nor a comment, with its line number."""
    texts = (line.strip(" \n") + "\n" for line in islice(lines, first, None))
    reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if "".join(row).strip() and not f"{row[0]} ".startswith("# "):
                yield first + reader.line_num, row
    except csv.Error as error:
        raise ValueError(f"{path}, line {first + reader.line_num}: {error}.") from error


def _as_numbers(
    path: Path, cells: list[str], lines: list[int], names: list[str], may_be_empty: Sequence[str]
) -> Array:
    """A comma is the decimal mark if no cell has a point, and some comma cannot mark thousands."""
    commas = [cell for cell in cells if "," in cell]
    decimal_comma = not all(map(_THOUSANDS.fullmatch, commas)) and not any("." in c for c in cells)
    values = np.empty(len(cells))
    for index, cell in enumerate(cells):
        try:
            values[index] = float(cell.replace(",", ".") if decimal_comma else cell)
        except ValueError:
            row, column = divmod(index, len(names))
            if cell.strip() or names[column] not in may_be_empty:
                raise ValueError(
                    f'{path}, line {lines[row]}: "{names[column]}" is {cell[:40]!r}. Expected a '
                    "plain number such as -1234.5, or nan."
                ) from None
            values[index] = np.nan
    return values
