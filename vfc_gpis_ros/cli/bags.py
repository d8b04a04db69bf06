"""Reading ROS 1 and ROS 2 bags, and writing ROS 2 ones."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from rosbags import interfaces, rosbag2

from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.messages.problems import Unusable
from vfc_gpis_ros.messages.wire import TF, Message, Stamp, parse, typestore

_OLD_TF = "tf/msg/tfMessage"  # the same layout, from before tf2


class Record(NamedTuple):
    time: Stamp  # when it was recorded
    topic: str
    content: Message | Unusable  # the latter where its bytes do not parse


class Bag:
    """An open bag. Only standard types are parsed, so its own types cannot get in the way."""

    def __init__(self, path: Path) -> None:
        self.path = path.parent if path.name == "metadata.yaml" else path
        self._ros1 = path.suffix == ".bag" and not path.is_dir()
        if not path.exists():
            raise InputError(
                f'There is no "{path}". Give a .bag, .mcap or .db3, or a bag\'s folder.'
            )
        with self._reading():
            if self._ros1:
                from rosbags import rosbag1
            self._reader: Any = (rosbag1 if self._ros1 else rosbag2).Reader(self.path)
            self._reader.open()
        self.start, self.end = self._reader.start_time, self._reader.end_time
        self.types: dict[str, str] = {}
        self.counts: dict[str, int] = {}
        self._connections: dict[str, list[Any]] = {}
        for each in sorted(self._reader.connections, key=lambda each: each.topic):
            topic, kind = full_name(each.topic), TF if each.msgtype == _OLD_TF else each.msgtype
            if each.msgcount and self.types.setdefault(topic, kind) == kind:
                self.counts[topic] = self.counts.get(topic, 0) + each.msgcount
                self._connections.setdefault(topic, []).append(each)
        self._first: dict[str, Record | None] = {}

    def close(self) -> None:
        self._reader.close()

    def records(
        self, topics: Collection[str], start: Stamp | None = None, stop: Stamp | None = None
    ) -> Iterator[Record]:
        """The messages on those of `topics` that the bag has, in order, read one at a time."""
        connections = [each for topic in topics for each in self._connections.get(topic, ())]
        if not connections:
            return
        with self._reading():
            for connection, time, data in self._reader.messages(connections, start, stop):
                topic = full_name(connection.topic)
                try:
                    content = parse(data, self.types[topic], self._ros1)
                except Unusable as problem:
                    content = problem
                yield Record(time, topic, content)

    def first(self, topic: str) -> Record | None:
        """The topic's first message that parses."""
        if topic not in self._first:
            sound = (
                each for each in self.records([topic]) if not isinstance(each.content, Unusable)
            )
            self._first[topic] = next(sound, None)
        return self._first[topic]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:  # each storage and codec has errors of its own
            repair = "`rosbag reindex`" if self._ros1 else "`ros2 bag reindex` or `mcap recover`"
            raise InputError(
                f'Cannot read "{self.path}" as a bag: {str(error).rstrip(".")}. If it was '
                f"cut short, repair it with {repair}."
            ) from error


class BagWriter:
    """A new ROS 2 bag, in MCAP."""

    def __init__(self, path: Path) -> None:
        if path.exists():
            raise InputError(
                f'"{path}" already exists. Remove it, or name a new folder for the bag.'
            )
        self._writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin.MCAP)
        self._writer.open()
        self._connections: dict[str, Any] = {}

    def write(self, time: Stamp, topic: str, kind: str, data: bytes, latched: bool = False) -> None:
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic, kind, typestore=typestore(), offered_qos_profiles=[_qos(latched)]
            )
        self._writer.write(self._connections[topic], time, data)

    def close(self) -> None:
        self._writer.close()


def full_name(topic: str) -> str:
    return "/" + topic.lstrip("/")


def _qos(latched: bool) -> interfaces.Qos:
    durability, unlimited = interfaces.QosDurability, interfaces.QosTime(0, 0)
    return interfaces.Qos(
        history=interfaces.QosHistory.KEEP_LAST,
        depth=10,
        reliability=interfaces.QosReliability.RELIABLE,
        durability=durability.TRANSIENT_LOCAL if latched else durability.VOLATILE,
        deadline=unlimited,
        lifespan=unlimited,
        liveliness=interfaces.QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=unlimited,
        avoid_ros_namespace_conventions=False,
    )
