"""The frames that made the map, for as long as a bounded set of them can make it again."""

import shutil
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.geometry.poses import inverse
from vfc_gpis_ros.pipelines.surface.boxes import Box
from vfc_gpis_ros.pipelines.surface.frames import Frame
from vfc_gpis_ros.tracking.calibration.coverage import is_redundant
from vfc_gpis_ros.tracking.calibration.keyframes import separation

MAX_FRAMES = 64
MAX_TRACKED_FRAMES, _WIDEST_TRACKED_GAP = (
    256,
    0.4,
)  # a loop is long, and it is all needed at its end
_MAX_AT_REST, _MAX_BOXES = 8, 16
_WIDEST_GAP = 0.12  # that a dropped frame may leave, in radians or shares of the range


class History:
    """Frames that add nothing to their neighbours give way. Once none can, it closes for good."""

    def __init__(self) -> None:
        self.frames: list[Frame] = []
        self.boxes: list[Box] = []  # all that have been cleared
        self.loaded: IO[bytes] | None = None  # a copy of the file that the map began as
        self.is_open, self.is_thinned = True, False
        self.is_overfull = False  # it may serve once more, and must then be closed
        self.other_edits = 0  # of the surface, which are not recorded here

    @property
    def can_rebuild(self) -> bool:
        """Touch stays in a surface that forgets its views, but not in one that is loaded anew."""
        return self.is_open and not (self.loaded and self.other_edits)

    def begin_with(self, path: Path) -> None:
        """A save may overwrite the file."""
        try:
            self.loaded = NamedTemporaryFile(suffix=".gpis")  # noqa: SIM115
            shutil.copyfile(path, self.loaded.name)
        except OSError:
            self.close()

    def add(self, frame: Frame, max_bytes: float) -> None:
        self.other_edits -= 1
        if not self.is_open:
            return
        self.frames.append(frame)
        run = self._of(frame.sensor)[-_MAX_AT_REST - 1 :]
        if len(run) > _MAX_AT_REST and _gaps(run[::_MAX_AT_REST])[0] == 0:
            self._drop_if_redundant(*run[:3])
        while (
            len(self.frames) > (MAX_TRACKED_FRAMES if frame.tracked else MAX_FRAMES)
            or self._bytes() > max_bytes
        ):
            if not any(self._drop_if_redundant(*each) for each in self._closest_triples()):
                self.is_overfull = True
                return

    def clear(self, box: Box) -> None:
        self.other_edits -= 1
        self.boxes.append(box)
        for frame in self.frames:
            frame.cleared.append((box, frame.placed.map_from_sensor))
        if len(self.boxes) > _MAX_BOXES:
            self.close()

    def close(self) -> None:
        if self.loaded:
            self.loaded.close()
        self.frames, self.boxes, self.loaded, self.is_open = [], [], None, False
        self.is_overfull = False

    def _of(self, sensor: int) -> list[Frame]:
        return [frame for frame in self.frames if frame.sensor == sensor]

    def _bytes(self) -> int:
        return sum(each.scan.data.nbytes + 2 * each.scan.mask.nbytes for each in self.frames)

    def _closest_triples(self) -> list[list[Frame]]:
        """Each frame that might go, between its neighbours. The smallest gap comes first."""
        found = []
        for run in map(self._of, {frame.sensor for frame in self.frames}):
            gaps = _gaps(run, 2).tolist()
            widest = _WIDEST_TRACKED_GAP if run[0].tracked else _WIDEST_GAP
            found += [(gap, run[n : n + 3]) for n, gap in enumerate(gaps) if gap < widest]
        return [triple for _, triple in sorted(found, key=lambda each: each[0])]

    def _drop_if_redundant(self, before: Frame, frame: Frame, after: Frame) -> bool:
        if frame.is_needed:
            return False
        to_before, to_after = (
            inverse(each.scan.map_from_sensor) @ frame.scan.map_from_sensor
            for each in (before, after)
        )
        frame.is_needed = len(before.cleared) != len(frame.cleared) or not is_redundant(
            frame.extent, before.extent, to_before, after.extent, to_after
        )
        if not frame.is_needed:
            self.frames.remove(frame)
            self.is_thinned = True
        return not frame.is_needed


def _gaps(run: list[Frame], step: int = 1) -> Array:
    """Between each frame and the one so many steps on."""
    poses = np.array([frame.scan.map_from_sensor for frame in run])
    return separation(poses[step:], poses[:-step], run[0].extent.range)
