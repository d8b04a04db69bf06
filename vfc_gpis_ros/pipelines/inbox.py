"""The queues between receiving a message and using it."""

import itertools
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.messages.problems import NotYet, Unusable
from vfc_gpis_ros.messages.wire import Message
from vfc_gpis_ros.pipelines.ports import Host, Input, Received, Work
from vfc_gpis_ros.pipelines.tally import Tally

MAX_MESSAGE_BYTES = 2**29
# What one topic's live queue holds: ten seconds of contacts at 1 kHz, or a second of dense clouds.
MAX_QUEUED, MAX_QUEUED_BYTES = 10_000, 2**28
_MAX_READY = 32  # jobs for a topic whose messages cannot be replaced; the rest wait behind them
_CATCH_UP = 5.0  # the frames that pile up in a pause have this many times its length to be used
_LONGEST_PAUSE = 2.0  # seconds that are made up for, which bounds the lag and the frames held
_REPEAT_WARNING = 10.0  # seconds
_OVERLOAD = Unusable(
    "overload",
    "Messages come faster than they can be used, so the newest are kept. To use them all, lower "
    "the sensor's rate or size, or choose a coarser resolution.",
)


class _Job(NamedTuple):
    work: Work
    arrival: float


@dataclass
class Stream:
    """One topic of one input."""

    input: Input
    topic: str
    place: int
    tally: Tally = field(default_factory=Tally)
    waiting: deque[Received] = field(default_factory=deque)
    waiting_bytes: int = 0
    obstacle: NotYet | None = None  # what the oldest message is waiting for
    excused_until: float = -float("inf")  # when it should have caught up after waiting
    ready: deque[_Job] = field(default_factory=deque)
    turns: deque[int] = field(default_factory=deque)  # one for each ready job; the lowest goes next
    warned_at: dict[str, float] = field(default_factory=dict)


class Inbox:
    """Messages wait here for what they need, then for their turn. Any thread may `put` one."""

    def __init__(self, inputs: Iterable[Input], host: Host) -> None:
        self.streams: dict[tuple[str, str], Stream] = {}
        self.add(inputs)
        self.last_problem = (-float("inf"), "")  # when, and what
        self.lag = 0.0  # seconds from the arrival of the last job's message to its end
        self._host = host
        self._excused_until = -float("inf")  # as a stream's, after a pause that held them all up
        self._turns = itertools.count()
        self.lock = threading.RLock()

    def add(self, inputs: Iterable[Input]) -> None:
        self.streams = self.streams | {
            (each.role, topic): Stream(each, topic, place)
            for each in inputs
            for place, topic in enumerate(each.topics)
        }

    def put(self, role: str, topic: str, message: Message) -> None:
        stream, host, size = self.streams[role, topic], self._host, _size(message)
        if size > MAX_MESSAGE_BYTES:
            text = f"The message has {size} bytes; the limit is {MAX_MESSAGE_BYTES}."
            return self.refuse(role, topic, Unusable("too large", text))
        with self.lock:
            stream.tally.received += 1
            came = host.now(), host.ros_time(), next(self._turns)
            stream.waiting.append(Received(message, topic, stream.place, *came))
            stream.waiting_bytes += size
            while host.live and _is_full(stream):
                # The oldest are nearest to getting their TF, and the newest matter most.
                self._remove(stream, len(stream.waiting) // 2)
                self.drop(stream, stream.obstacle or _OVERLOAD)

    def refuse(self, role: str, topic: str, problem: Unusable) -> None:
        """Count a message that cannot even be queued."""
        with self.lock:
            self.streams[role, topic].tally.received += 1
            self.drop(self.streams[role, topic], problem)

    def admit(self, max_wait: float) -> None:
        """Hand each waiting message to its input, until one has to wait on."""
        for stream in self.streams.values():
            for _ in range(len(stream.waiting)):
                backed_up = len(stream.ready) >= _MAX_READY and not stream.input.frames
                if backed_up or not stream.waiting or not self._admit_oldest(stream, max_wait):
                    break

    def work(self, max_lag: float) -> bool:
        """Do the job whose turn it is. False if there is none."""
        streams = [stream for stream in self.streams.values() if stream.ready]
        for stream in (each for each in streams if self._host.live and each.input.frames):
            now = self._host.now()
            excused = max(stream.excused_until, self._excused_until, now) - now
            oldest = now - max_lag - excused / _CATCH_UP
            while len(stream.ready) > 1 and stream.ready[0].arrival < oldest:
                # The next frame takes over the turn, or a busy pipeline would never use one.
                del stream.ready[0], stream.turns[-1]
                self.drop(stream, _OVERLOAD)
        if not streams:
            return False
        stream = min(streams, key=lambda each: each.turns[0])
        job, _ = stream.ready.popleft(), stream.turns.popleft()
        if problem := self.attempt(job.work):
            self.drop(stream, problem)
        else:
            stream.tally.used += 1
            self.lag = self._host.now() - job.arrival
        return True

    def excuse(self, pause: float) -> None:
        """Other work, such as meshing, has just taken this long. It is no sign of overload."""
        until = self._host.now() + _CATCH_UP * min(pause, _LONGEST_PAUSE)
        self._excused_until = max(self._excused_until, until)

    @property
    def is_catching_up(self) -> bool:
        """Whether jobs that a pause may have held up are still to do."""
        queued = any(stream.ready for stream in self.streams.values())
        return queued and self._host.now() < self._excused_until

    def attempt(self, work: Callable[[], object]) -> Unusable | None:
        """Do the work, and return what went wrong."""
        try:
            work()
        except Unusable as problem:
            # A copy, since its traceback and its cause would keep whole frames of data alive.
            return type(problem)(problem.reason, str(problem))
        except InputError as error:
            return Unusable("refused", str(error))
        except MemoryError:
            return Unusable("out of memory", "Memory ran out. Choose a coarser resolution.")
        except Exception:
            if not self._host.live:
                raise
            return Unusable("internal error", f"Please report this: {traceback.format_exc()}")
        return None

    def drop(self, stream: Stream, problem: Unusable) -> None:
        now, reason = self._host.now(), problem.reason
        with self.lock:
            stream.tally.dropped[reason] += 1
            stream.tally.explanations[reason] = str(problem)
        text = f"Dropped a message on {self._host.resolve(stream.topic)} ({reason}). {problem}"
        self.last_problem = now, text
        if reason not in stream.warned_at or (
            self._host.live and now - stream.warned_at[reason] >= _REPEAT_WARNING
        ):
            stream.warned_at[reason] = now
            self._host.log("warning", text)

    def _admit_oldest(self, stream: Stream, max_wait: float) -> bool:
        received, now, works = stream.waiting[0], self._host.now(), []
        if (waited := now - received.arrival) >= max_wait:
            received = received._replace(overdue=True)
        problem = self.attempt(lambda: works.append(stream.input.handle(received)))
        if stream.obstacle:
            stream.excused_until = max(stream.excused_until, now + _CATCH_UP * waited)
        stream.obstacle = problem if isinstance(problem, NotYet) else None
        if stream.obstacle and not received.overdue:
            return False
        self._remove(stream, 0)
        if problem:
            self.drop(stream, problem)
        elif works[0] is None:
            stream.tally.used += 1
        else:
            stream.ready.append(_Job(works[0], received.arrival))
            stream.turns.append(received.turn)
        return True

    def _remove(self, stream: Stream, place: int) -> None:
        with self.lock:
            stream.waiting_bytes -= _size(stream.waiting[place].message)
            del stream.waiting[place]


def _size(message: Message) -> int:
    return len(getattr(message, "data", ()))


def _is_full(stream: Stream) -> bool:
    count = len(stream.waiting)
    return count > MAX_QUEUED or (count > 2 and stream.waiting_bytes > MAX_QUEUED_BYTES)
