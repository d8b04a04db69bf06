"""Telling a spreadsheet's totals and averages from its data."""

import re
from collections.abc import Sequence

import numpy as np

from vfc_gpis_ros.arrays import Array

_TOTAL = r"(?:grand |sub-? ?)?totals?|sum|summe|gesamt"
_STATISTIC = r"mean|average|avg|median|std|stdev|sd|min|max|minimum|maximum|count"
_LABEL = re.compile(rf"^ *(?:({_TOTAL})|{_STATISTIC})[ :.]*$", re.IGNORECASE | re.MULTILINE)
_MIN_ROWS = 5  # among fewer, such as a square's corners, one is often the others' sum
_ROUNDING = 1e-3


def has_label(column: Sequence[str]) -> bool:
    return _LABEL.search("\n".join(set(column))) is not None


def is_summary(row: Sequence[str], first_row: Sequence[str]) -> bool:
    """Whether a cell calls the row a total or a statistic.

    A column that has a word such as "mean" in the first row holds such words as its data.
    """
    return any(
        (label := _LABEL.match(cell)) and (label[1] or not _LABEL.match(first))
        for cell, first in zip(row, first_row, strict=False)
    )


def ends_with_sum(columns: Array) -> bool:
    """Whether the last of (columns, N) rows is the sum of the others, whatever its label."""
    if columns.shape[1] < _MIN_ROWS:
        return False
    last = columns[:, -1]
    filled = np.isfinite(last)
    with np.errstate(all="ignore"):
        error = np.abs(np.nansum(columns[filled, :-1], axis=1) - last[filled])
    return int(np.count_nonzero(last[filled])) >= 2 and bool(
        error.max() < _ROUNDING * np.abs(last[filled]).max()
    )
