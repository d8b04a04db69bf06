"""What a pipeline asks of its node."""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from vfc_gpis_ros.messages.wire import Stamp
from vfc_gpis_ros.nodes.interfaces import interface
from vfc_gpis_ros.pipelines.ports import Level, Output

_DEPTH = 200  # what a reliable reader may fall behind


class NodeHost:
    """A `ports.Host` on rclpy."""

    live = True

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publishers: dict[str, Any] = {}
        self._volatile_readers: dict[str, set[bytes]] = {}

    def advertise(self, outputs: Iterable[Output]) -> None:
        """Outputs whose message package is not installed, such as MoveIt's, have no readers."""
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        for output in outputs:
            try:
                kind = interface(output.type)
            except ImportError as error:
                self.log("info", f"{self.resolve(output.topic)} is off: it needs {error.name}.")
                continue
            qos = latched if output.latched else _DEPTH
            self._publishers[output.topic] = self._node.create_publisher(kind, output.topic, qos)

    def has_new_volatile_reader(self, topic: str) -> bool:
        """Whether a reader that gets no latched message has come since the last call."""
        if topic not in self._publishers:
            return False
        readers = self._node.get_subscriptions_info_by_topic(self.resolve(topic))
        known = self._volatile_readers.get(topic, set())
        self._volatile_readers[topic] = {
            bytes(each.endpoint_gid)
            for each in readers
            if each.qos_profile.durability != DurabilityPolicy.TRANSIENT_LOCAL
        }
        return not self._volatile_readers[topic] <= known

    def now(self) -> float:
        return time.monotonic()

    def ros_time(self) -> Stamp:
        return int(self._node.get_clock().now().nanoseconds)

    def is_read(self, topic: str) -> bool:
        return topic in self._publishers and self._publishers[topic].get_subscription_count() > 0

    def publish(self, topic: str, data: bytes) -> None:
        self._publishers[topic].publish(data)

    def log(self, level: Level, text: str) -> None:
        # rclpy allows each line of code one severity.
        logger = self._node.get_logger()
        if level == "info":
            logger.info(text)
        elif level == "warning":
            logger.warning(text)
        else:
            logger.error(text)

    def resolve(self, topic: str) -> str:
        return str(self._node.resolve_topic_name(topic))

    def published_topics(self) -> Mapping[str, Sequence[str]]:
        names = [name for name, _ in self._node.get_topic_names_and_types()]
        publishers = {name: self._node.get_publishers_info_by_topic(name) for name in names}
        return {
            name: sorted({each.topic_type for each in found})
            for name, found in publishers.items()
            if found
        }
