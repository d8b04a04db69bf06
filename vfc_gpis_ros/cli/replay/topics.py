"""What each topic of a bag holds, judged by its type, its first message and its name."""

import posixpath
import re

from vfc_gpis_ros.cli.bags import Bag
from vfc_gpis_ros.messages.clouds import field_names
from vfc_gpis_ros.messages.images import encoding_of
from vfc_gpis_ros.messages.wire import (
    CAMERA_INFO,
    CLOUD,
    COMPRESSED_IMAGE,
    IMAGE,
    POSES,
    TF,
    frame_of,
)

_BY_TYPE = {
    "geometry_msgs/msg/WrenchStamped": "wrench",
    "geometry_msgs/msg/PointStamped": "contact_point",
    **dict.fromkeys((TF, *POSES), "pose"),
}
_DEPTH_ENCODINGS = ("16uc1", "32fc1", "64fc1")
_DEPTH_WORDS = {"range", "distance", "tof"}
_GEL_WORDS = {"gel", "gelsight", "digit", "tactile"}
TRANSPORT = re.compile(r"/(compressed|compressedDepth|zstd|zlib)$")


def role_of(bag: Bag, topic: str) -> str | None:
    """The input that the topic suits, such as "depth" or "contacts"."""
    kind, words = bag.types[topic], set(re.split(r"[^a-z]+", topic.lower()))
    if kind not in (CLOUD, IMAGE, COMPRESSED_IMAGE):
        return "click" if topic.endswith("/clicked_point") else _BY_TYPE.get(kind)
    if not (first := bag.first(topic)):
        return None
    if kind == CLOUD:
        if "target_x" in field_names(first.content):
            return "matches"
        if words & {"contact", "contacts", "touch", "tactile"}:
            return "contacts"
        return next(
            (role for role in ("query", "clear", "free_space") if topic.endswith(f"/{role}")),
            "points",
        )
    if "mask" in words:
        return "mask"
    encoding = encoding_of(first.content)
    is_depth = {
        "png": "depth" in words,
        # A thermal or industrial camera's picture, unless a name says otherwise.
        "mono16": "depth" in f"{topic} {frame_in(bag, topic)}".lower()
        or bool(words & (_DEPTH_WORDS | _GEL_WORDS)),
    }.get(encoding, encoding in _DEPTH_ENCODINGS)
    if not is_depth or words & {"ir", "infra", "infrared", "thermal", "mono", "confidence"}:
        return "image"
    return "gel" if words & _GEL_WORDS else "depth"


def frame_in(bag: Bag, topic: str) -> str:
    first = bag.first(topic)
    return frame_of(first.content) if first else ""


def camera_info_for(bag: Bag, image: str) -> str | None:
    """The nearest CameraInfo by name that is not plainly another camera's."""
    folder = TRANSPORT.sub("", image).rpartition("/")[0]
    frame, best = frame_in(bag, image), (-1, False, "")
    for topic in (topic for topic, kind in bag.types.items() if kind == CAMERA_INFO):
        shared = posixpath.commonpath([topic, image]).rstrip("/").count("/")
        own_frame = frame_in(bag, topic)
        if topic == f"{folder}/camera_info":
            return topic
        same_frame = bool(frame) and own_frame == frame
        if same_frame or (shared >= 2 and not (own_frame and frame)):
            best = max(best, (shared, same_frame, topic))
    return best[2] or None


def listing(bag: Bag, limit: int = 30) -> str:
    """The topics, with their types and counts, as a sentence."""
    rows = [f"{t} ({bag.counts[t]} {kind.rpartition('/')[2]})" for t, kind in bag.types.items()]
    more = f" and {len(rows) - limit} more" if len(rows) > limit else ""
    return f"It has {', '.join(rows[:limit])}{more}." if rows else "It has no messages."
