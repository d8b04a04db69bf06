"""Taking a few of many, evenly, and never in step with an image's rows."""

from typing import Any

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.jit.kernels import inline

GOLDEN = (5**0.5 - 1) / 2


def _scattered(turn: Any, irrational: float) -> Any:
    """A share from 0 to 1. Those of successive turns lie evenly, and have no period."""
    return turn * irrational - np.floor(turn * irrational)


scattered = inline(_scattered)


def subsample(count: int, most: int) -> Array:
    """At most `most` indices below `count`: one from each of so many equal runs."""
    if count <= most:
        return np.arange(count)
    runs = np.arange(most)
    return ((runs + _scattered(runs, GOLDEN)) * (count / most)).astype(np.int64)


def some_of(rows: Array, most: int) -> Array:
    return rows[subsample(len(rows), most)]
