"""Pairing images with their CameraInfo."""

import re
from dataclasses import dataclass

from vfc_gpis_ros.messages.cameras import Camera, read_camera
from vfc_gpis_ros.messages.problems import NotYet
from vfc_gpis_ros.messages.wire import CAMERA_INFO, Message, frame_of
from vfc_gpis_ros.pipelines.ports import Host, Input, Received
from vfc_gpis_ros.pipelines.settings import Settings, setting

_RECTIFIED = re.compile(r"(?<![a-z])rect")  # "image_rect" is, and "unrectified" is not


@dataclass(frozen=True)
class CameraSettings(Settings):
    depth_unit: float = setting(
        0.0,
        "The length of one count of depth. 0: millimetres in integer images, metres in float ones.",
        "m",
        (0, 1),
        live=True,
    )
    rectified: str = setting(
        "by_name",
        "Whether images are already free of lens distortion. by_name: if a word of their topic "
        "starts with `rect`.",
        choices=("by_name", "always", "never"),
        live=True,
    )
    optical_frame: bool = setting(
        True, "Whether an image's frame has z ahead. False for x ahead, as Gazebo's often have."
    )


class Calibrations:
    """The latest CameraInfo of each camera. The nth topic describes the nth image topic."""

    def __init__(self, role: str, topics: tuple[str, ...], host: Host) -> None:
        self.input = Input(role, topics, (CAMERA_INFO,), self._keep)
        self._host = host
        self._latest: dict[int, Message] = {}

    def info(self, image: Received) -> Message:
        """Raises NotYet until the image's CameraInfo has come."""
        if image.place in self._latest:
            return self._latest[image.place]
        host, topics = self._host, self.input.topics
        wanted = host.resolve(topics[image.place]) if image.place < len(topics) else "its topic"
        found = sorted(t for t, types in host.published_topics().items() if CAMERA_INFO in types)
        others = [topic for topic in found if topic != wanted]
        fix = f"Is it one of {', '.join(others)}?" if others else "Publish or record it."
        raise NotYet(
            "no CameraInfo",
            f"{host.resolve(image.topic)} needs a CameraInfo, and none has come on {wanted}. {fix}",
        )

    def camera(self, image: Received, shape: tuple[int, ...], settings: CameraSettings) -> Camera:
        """The camera that took an image of this shape."""
        by_name = bool(_RECTIFIED.search(self._host.resolve(image.topic)))
        rectified = by_name if settings.rectified == "by_name" else settings.rectified == "always"
        info = self.info(image)
        camera = read_camera(info, shape, rectified)
        # P's offset is from the CameraInfo's frame. An image that names another is already there.
        return (
            camera if frame_of(info) in ("", self.frame(image)) else camera._replace(offset=(0, 0))
        )

    def frame(self, image: Received) -> str:
        """The image's frame, or its CameraInfo's where it names none."""
        return frame_of(image.message) or frame_of(self.info(image))

    def _keep(self, received: Received) -> None:
        self._latest[received.place] = received.message
