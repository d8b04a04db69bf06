"""Telling a misspelt setting from a parameter that is meant for another of the robot's nodes."""

import re
from collections.abc import Iterable, Sequence

from vfc_gpis_ros.pipelines.motion.settings import MotionSettings
from vfc_gpis_ros.pipelines.settings import no_such_setting
from vfc_gpis_ros.pipelines.surface.settings import SurfaceSettings


def foreign_names(given: Iterable[str], own: Sequence[str]) -> list[str]:
    """Those of `given` that no node of this package has. A near miss of `own` raises InputError."""
    ours = {each.name for kind in (SurfaceSettings, MotionSettings) for each in kind.describe()}
    foreign = [name for name in given if name not in ours and name not in own]
    for name in foreign:
        if meant := [each for each in own if _is_near_miss(str(name), each)]:
            raise no_such_setting(name, meant)
    return foreign


def _is_near_miss(name: str, meant: str) -> bool:
    """The same words, or one slip apart. Two are too many: max_angle is no slip for max_range."""
    words, meant_words = (re.findall(r"[a-z0-9]+", each.lower()) for each in (name, meant))
    a, b = "".join(words), "".join(meant_words)
    for _end in "front", "back":
        unequal = (k for k, pair in enumerate(zip(a, b, strict=False)) if pair[0] != pair[1])
        shared = next(unequal, min(len(a), len(b)))
        a, b = a[shared:][::-1], b[shared:][::-1]
    is_slip = max(len(a), len(b)) <= 1 or (len(a) == 2 and a == b[::-1])
    return is_slip or sorted(words) == sorted(meant_words)
