"""Reading ROS 1 and ROS 2 bags, and writing ROS 2 ones."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from rosbags import interfaces, rosbag2

from vfc_gpis_ros.cli.bag_files import URI_MARKS, readable, storage_files, was_interrupted
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.messages.compressed import ZSTD_MAGIC, zstd
from vfc_gpis_ros.messages.problems import Unusable
from vfc_gpis_ros.messages.wire import TF, Message, Stamp, parse, typestore

_OLD_TF = "tf/msg/tfMessage"  # the same layout, from before tf2
_REPAIRS = {".bag": "rosbag reindex", ".mcap": "mcap recover", ".db3": "sqlite3 .recover"}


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
        self.notes: list[str] = []  # what the user should know of its state
        self.types: dict[str, str] = {}
        self.counts: dict[str, int] = {}
        with ExitStack() as stack:
            files = [(file, self._open(file, stack)) for file in storage_files(self.path)]
            self._stack = stack.pop_all()
        self._files = sorted(files, key=lambda each: each[1].start_time)
        self.start = self._files[0][1].start_time
        self.end = max(reader.end_time for _, reader in files)
        connections = [each for _, reader in self._files for each in reader.connections]
        for each in sorted(connections, key=lambda each: each.topic):
            topic, kind = full_name(each.topic), _kind(each)
            if each.msgcount and self.types.setdefault(topic, kind) == kind:
                self.counts[topic] = self.counts.get(topic, 0) + each.msgcount
        self._first: dict[str, Record | None] = {}

    def close(self) -> None:
        self._stack.close()

    def records(
        self, topics: Collection[str], start: Stamp | None = None, stop: Stamp | None = None
    ) -> Iterator[Record]:
        """The messages on those of `topics` that the bag has, in order, read one at a time."""
        wanted = {(topic, self.types.get(topic)) for topic in topics}
        for file, reader in self._files:
            connections = [
                e for e in reader.connections if (full_name(e.topic), _kind(e)) in wanted
            ]
            if not connections:
                continue
            with _reading(file):
                for connection, time, data in reader.messages(connections, start, stop):
                    topic = full_name(connection.topic)
                    yield Record(time, topic, self._parse(data, topic))

    def first(self, topic: str) -> Record | None:
        """The topic's first message that parses."""
        if topic not in self._first:
            sound = (
                each for each in self.records([topic]) if not isinstance(each.content, Unusable)
            )
            self._first[topic] = next(sound, None)
        return self._first[topic]

    def _open(self, file: Path, stack: ExitStack) -> Any:
        if self._ros1:
            from rosbags import rosbag1
        with _reading(file):
            if cut := was_interrupted(self.path, file):
                self.notes.append(f"{file.name} was cut short, and is read as far as it is whole.")
            source = file if self._ros1 else readable(file, cut, stack)
            reader = (rosbag1 if self._ros1 else rosbag2).Reader(source)
            reader.open()
        stack.callback(reader.close)
        return reader

    def _parse(self, data: bytes, topic: str) -> Message | Unusable:
        """A bag may compress each message by itself. No CDR begins as zstd does."""
        if not self._ros1 and data[:4] == ZSTD_MAGIC:
            data = zstd().decompress(data)
        try:
            return parse(data, self.types[topic], self._ros1)
        except Unusable as problem:
            return problem


class BagWriter:
    """A new ROS 2 bag, in SQLite, which is all that a stock Humble can play."""

    def __init__(self, path: Path) -> None:
        if path.exists():
            raise InputError(
                f'"{path}" already exists. Remove it, or name a new folder for the bag.'
            )
        if URI_MARKS & set(str(path)):
            raise InputError(f'SQLite would misread the name "{path}". Leave out any # ? and %.')
        self._writer = rosbag2.Writer(path, version=8)  # Humble cannot parse version 9's QoS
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


def _kind(connection: Any) -> str:
    return TF if connection.msgtype == _OLD_TF else str(connection.msgtype)


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # each storage and codec has errors of its own
        repair = _REPAIRS.get(file.suffix)
        fix = f" If it was cut short, repair it with `{repair}`." if repair else ""
        raise InputError(
            f'Cannot read "{file}" as a bag: {str(error).rstrip(".")}.{fix}'
        ) from error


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
