"""A scene with its camera and finger, played out in time as ROS messages."""

from collections import deque
from collections.abc import Iterable

from vfc_gpis_ros.arrays import Array, Pose
from vfc_gpis_ros.messages.wire import SECOND, Stamp
from vfc_gpis_ros.sim.arm import SAMPLE_RATE, Arm
from vfc_gpis_ros.sim.camera import Camera
from vfc_gpis_ros.sim.scenes import Scene
from vfc_gpis_ros.sim.solids import Solid
from vfc_gpis_ros.sim.stream import RGBD, Sent, camera_messages, finger_messages


class Robot:
    """The camera takes `rate` frames a second from `start`. With an arm, the finger reports too."""

    def __init__(
        self,
        scene: Scene,
        camera: Camera,
        start: Stamp,
        rate: float = 10.0,
        topics: Iterable[str] = RGBD,
        arm: Arm | None = None,
    ) -> None:
        self.scene, self.camera, self.topics, self.arm = scene, camera, tuple(topics), arm
        self.now = self._start = self._next_frame = self._next_sample = start
        self._frame_period = round(SECOND / rate)
        self._route: deque[Array] = deque()

    @property
    def is_reaching(self) -> bool:
        return bool(self._route)

    def reach(self, world_from_touch: Pose) -> None:
        """Start a stroke toward a pose whose x axis is the approach."""
        assert self.arm, "This robot has no arm."
        point, approach = world_from_touch[:3, 3], world_from_touch[:3, 0]
        self._route.extend(self.arm.stroke(self._everything(self.now), point, approach))

    def run_until(self, stamp: Stamp, skip_late_frames: bool = False) -> list[Sent]:
        """The messages since the last call, in order. A live caller that lags can skip frames."""
        self.now, sent = stamp, []
        if skip_late_frames:
            self._next_frame += (
                max(stamp - self._next_frame, 0) // self._frame_period * self._frame_period
            )
        while self.topics and self._next_frame <= stamp:
            view = self.scene.view(self.camera, self._seconds(self._next_frame))
            sent += camera_messages(view, self._next_frame, self.topics)
            self._next_frame += self._frame_period
        while self.arm and self._next_sample <= stamp:
            centre = self._route.popleft() if self._route else self.arm.tip
            everything = self._everything(self._next_sample)
            sent += finger_messages(self.arm.finger, everything, centre, self._next_sample)
            self._next_sample += SECOND // SAMPLE_RATE
        return sorted(sent, key=lambda each: each.stamp)

    def _seconds(self, stamp: Stamp) -> float:
        return (stamp - self._start) / SECOND

    def _everything(self, stamp: Stamp) -> Solid:
        solid = self.scene.solid_at(self._seconds(stamp))
        return solid | self.scene.background if self.scene.background else solid
