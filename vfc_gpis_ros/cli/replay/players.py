"""A pipeline driven by a bag's clock, in the place of a node."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from vfc_gpis_ros.cli.bags import Record, full_name
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.messages.problems import Unusable
from vfc_gpis_ros.messages.wire import SECOND, Stamp
from vfc_gpis_ros.pipelines.pipeline import Pipeline
from vfc_gpis_ros.pipelines.ports import Level, Output, Received
from vfc_gpis_ros.pipelines.settings import Settings


class Published(NamedTuple):
    time: Stamp
    topic: str  # the full name
    output: Output
    data: bytes


class Response(NamedTuple):
    """What a pipeline did about some records."""

    published: list[Published]
    logged: list[tuple[Level, str]]


class Player:
    """A Host that finishes all work before it takes the next message, and so drops none."""

    live = False

    def __init__(
        self, kind: Any, settings: Settings, types: Mapping[str, str], start: Stamp
    ) -> None:
        """`types` are those of the bag's topics."""
        self.wanted: set[str] = set()  # the outputs to compute, as declared
        self._types, self._start, self._time = types, start, start
        self._response = Response([], [])
        self._name = kind.name
        self.pipeline: Pipeline[Any] = kind(settings, self)
        self._outputs = {output.topic: output for output in self.pipeline.outputs}
        self._routes: dict[str, list[tuple[str, str]]] = {}
        self.pipeline.start()
        for each in self.pipeline.inputs:
            for topic in each.topics:
                kind_in_bag = types.get(self.resolve(topic), each.types[0])
                if kind_in_bag not in each.types:
                    raise InputError(
                        f"{topic} carries {kind_in_bag}, not {' or '.join(each.types)}."
                    )
                self._routes.setdefault(self.resolve(topic), []).append((each.role, topic))

    @property
    def topics(self) -> set[str]:
        return set(self._routes)

    @property
    def static_topics(self) -> list[str]:
        return [
            self.resolve(t)
            for each in self.pipeline.inputs
            if each.role == "tf_static"
            for t in each.topics
        ]

    def preload(self, record: Record) -> None:
        """Take in a static transform ahead of its time, without counting it."""
        for role, topic in self._routes.get(record.topic, ()):
            received = Received(record.content, topic, 0, self.now(), self._time, 0)
            with suppress(Unusable):
                self.pipeline.inbox.streams[role, topic].input.handle(received)

    def play(self, records: Sequence[Record]) -> Response:
        for time, full_topic, content in records:
            self._time = max(self._time, time)
            for role, topic in self._routes.get(full_topic, ()):
                if isinstance(content, Unusable):
                    self.pipeline.inbox.refuse(role, topic, content)
                else:
                    self.pipeline.receive(role, topic, content)
                while self.pipeline.step():
                    pass
        return self._take_response()

    def finish(self) -> Response:
        self.pipeline.finish()
        return self._take_response()

    def _take_response(self) -> Response:
        response, self._response = self._response, Response([], [])
        return response

    # The Host.

    def now(self) -> float:
        return (self._time - self._start) / SECOND

    def ros_time(self) -> Stamp:
        return self._time

    def is_read(self, topic: str) -> bool:
        return topic in self.wanted

    def publish(self, topic: str, data: bytes) -> None:
        sent = Published(self._time, self.resolve(topic), self._outputs[topic], data)
        self._response.published.append(sent)

    def log(self, level: Level, text: str) -> None:
        self._response.logged.append((level, f"{self._name}: {text}"))

    def resolve(self, topic: str) -> str:
        return full_name(topic.replace("~", self._name))

    def published_topics(self) -> Mapping[str, Sequence[str]]:
        return {topic: [kind] for topic, kind in self._types.items()}
