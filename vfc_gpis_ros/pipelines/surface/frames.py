"""A scan with all that it takes to place, cut and fuse it, now or again later."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from vfc_gpis_ros import gpis
from vfc_gpis_ros.arrays import Pose
from vfc_gpis_ros.messages.wire import Stamp
from vfc_gpis_ros.pipelines.surface.boxes import Box
from vfc_gpis_ros.pipelines.surface.mounts import Mount
from vfc_gpis_ros.pipelines.surface.scans import Cut, Scan
from vfc_gpis_ros.tracking.calibration.coverage import Extent, extent_of
from vfc_gpis_ros.tracking.calibration.estimate import Estimate
from vfc_gpis_ros.tracking.calibration.keyframes import Reading
from vfc_gpis_ros.tracking.calibration.returns import Returns
from vfc_gpis_ros.tracking.twists import motion_of


@dataclass(eq=False)
class Frame:
    sensor: int
    scan: Scan  # where TF puts it, and uncut
    cuts: list[Cut]
    noise: float | None
    stated_sigma: float
    calibration: tuple[Mount, Reading] | None
    tracked: tuple[Stamp, Pose] | None = None  # and the scan's pose in the tracked camera's frame
    cleared: list[tuple[Box, Pose]] = field(default_factory=list)  # since; with its pose then
    is_needed: bool = False  # it shows what its neighbours do not

    def __post_init__(self) -> None:
        # How it was last fused.
        self.placed, self.sigma = self.scan, self.stated_sigma
        self._estimate: Estimate | None = None
        self._jitter = 0.0

    @property
    def returns(self) -> Returns:
        return Returns(self.placed.data, self.placed.camera, self.placed.mask)

    @cached_property
    def extent(self) -> Extent:
        return extent_of(self.returns)

    def cut(self) -> None:
        """At a pose with the steady errors corrected. Its jitter is found from what is left."""
        scan = self.scan
        if self.calibration:
            mount, reading = self.calibration
            if (correction := mount.calibrator.estimate.correction).any():
                scan = scan._replace(
                    map_from_sensor=reading.corrected(correction),
                    map_from_stamped=reading.pose @ motion_of(correction[:6]),
                )
        for cut in self.cuts:
            scan = scan._replace(mask=scan.mask & cut(scan))
        self.placed = self.placed._replace(mask=scan.mask)

    def place(self) -> None:
        if not self.calibration:
            return
        mount, reading = self.calibration
        calibrator, self.sigma = mount.calibrator, mount.pose_sigma(self.stated_sigma)
        if self._estimate is not calibrator.estimate:
            self._estimate, self._jitter = calibrator.estimate, calibrator.jitter
            self.placed = self.placed._replace(
                map_from_sensor=calibrator.place(reading, self.returns)
            )

    def revised(self, camera_at: Callable[[Stamp], Pose | None]) -> Pose:
        """Where a tracker now says that it was. Cuts stay at TF's pose, with the robot's parts."""
        if self.tracked and (camera := camera_at(self.tracked[0])) is not None:
            return camera @ self.tracked[1]
        return self.placed.map_from_sensor

    def revise(self, camera_at: Callable[[Stamp], Pose | None]) -> None:
        self.placed = self.placed._replace(map_from_sensor=self.revised(camera_at))

    def fuse(self, surface: gpis.Surface) -> None:
        scan, pose = self.placed, self.placed.map_from_sensor
        if self.cleared:
            scan = scan._replace(mask=scan.mask.copy())
        for box, pose_then in self.cleared:
            box.unmask(scan, pose_then)
            box.unmask(scan, pose)
        if scan.camera is not None:
            surface.add_depth(scan.data, scan.camera, pose, scan.mask, self.noise, self.sigma)
        else:
            points, mask = scan.returns_in_map()
            surface.add_cloud(points, pose[:3, 3], mask, self.noise, self.sigma)

    def staleness(self) -> tuple[float, float]:
        """How far placing it again would move it, and by what factor its sigma would change."""
        if not (self.calibration and self._estimate):
            return 0.0, 1.0
        mount, reading = self.calibration
        calibrator, sigma = mount.calibrator, mount.pose_sigma(self.stated_sigma)
        steady = calibrator.change_since(self._estimate, [reading])
        shift = np.hypot(steady, calibrator.jitter * (not self._jitter))
        return float(shift), max(sigma / self.sigma, self.sigma / sigma)
