"""What a pipeline declares, and what it asks of whoever runs it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol, TypeAlias

from vfc_gpis_ros.messages.wire import Message, Stamp

Level: TypeAlias = Literal["info", "warning", "error"]
Work: TypeAlias = Callable[[], None]
TRIGGER, SET_BOOL = "std_srvs/srv/Trigger", "std_srvs/srv/SetBool"


class Received(NamedTuple):
    message: Message
    topic: str  # as declared
    place: int  # of that topic among its input's, which pairs an image with its CameraInfo
    arrival: float  # Host.now() when it came
    ros_time: Stamp  # Host.ros_time() when it came
    turn: int  # its place among all that the pipeline has received
    overdue: bool = False  # whether it has waited all it may


class Input(NamedTuple):
    """One kind of message that a pipeline takes, on any number of topics.

    `handle` gets each topic's messages in order. It raises NotYet to be tried again for up to
    `max_wait`, or InputError to drop the message. It either finishes the job, or returns the slow
    part, which runs in its turn and may also raise InputError.
    """

    role: str
    topics: tuple[str, ...]
    types: tuple[str, ...]  # a topic's publisher decides which; the first is the usual one
    handle: Callable[[Received], Work | None]
    frames: bool = False  # large and replaceable: a live pipeline that lags keeps the newest
    sensor: bool = False  # enough to give output, so advice names it when nothing comes
    latched: bool = False  # its publishers are transient-local


class Output(NamedTuple):
    topic: str
    type: str
    latched: bool = True  # transient-local, so that an RViz opened later shows it
    resent: bool = False  # sent again for each new reader that is not transient-local


class Service(NamedTuple):
    """`handle` takes a SetBool's flag or nothing, and returns the reply or raises InputError."""

    name: str
    handle: Callable[..., str]
    type: str = TRIGGER


class Host(Protocol):
    """A node, or a replay. Topics are named as the pipeline declared them."""

    live: bool  # only a live pipeline drops data to keep up, or survives a fault in its own code

    def now(self) -> float:
        """Seconds on a clock that never goes back: the steady clock, or the bag's."""

    def ros_time(self) -> Stamp:
        """The time to put in a header: the node's ROS time, or the bag's."""

    def is_read(self, topic: str) -> bool:
        """Whether anyone reads this output."""

    def publish(self, topic: str, data: bytes) -> None:
        """Send a serialised message."""

    def log(self, level: Level, text: str) -> None: ...

    def resolve(self, topic: str) -> str:
        """A topic's full name, after remapping."""

    def published_topics(self) -> Mapping[str, Sequence[str]]:
        """The full names and the types of the topics that have a publisher."""
