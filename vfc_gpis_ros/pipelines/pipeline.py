"""What both pipelines share, and the whole of what a node or a replay calls.

pipeline = SurfacePipeline(settings, host)
pipeline.start()                            # before subscribing
pipeline.receive(role, topic, message)      # from any thread; it only queues
while running:                              # on one thread, which does all the work
    pipeline.step() or pipeline.wait()
pipeline.finish()
"""

import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar

from vfc_gpis_ros.arrays import Pose
from vfc_gpis_ros.jit.precompile import precompiling
from vfc_gpis_ros.messages.problems import NotYet, Unusable
from vfc_gpis_ros.messages.tf import TIME_JUMP, TransformBuffer, lagging
from vfc_gpis_ros.messages.wire import DIAGNOSTICS, SECOND, TF, Message, Stamp, parse, stamp_of
from vfc_gpis_ros.pipelines.advice import why_nothing_appears
from vfc_gpis_ros.pipelines.inbox import Inbox
from vfc_gpis_ros.pipelines.ports import Host, Input, Output, Received, Service
from vfc_gpis_ros.pipelines.pose_sources import PoseSources
from vfc_gpis_ros.pipelines.settings import Settings
from vfc_gpis_ros.pipelines.tally import write_diagnostics

S = TypeVar("S", bound=Settings)
Reply = tuple[bool, str]

_IDLE_PERIOD = 0.02  # seconds, as are the next four
_DIAGNOSTICS_PERIOD = 1.0
_FIRST_ADVICE, _REPEAT_ADVICE = 4.0, 30.0
_RECENT = 5.0
_OTHER_CLOCK = 86_400 * SECOND  # no delay explains stamps this far apart


class Pipeline(Generic[S]):
    """A subclass sets up its own state, then passes its inputs, outputs and services here."""

    name: ClassVar[str]  # the node's
    settings_type: ClassVar[type[Settings]]

    def __init__(
        self,
        settings: S,
        host: Host,
        inputs: list[Input],
        outputs: list[Output],
        services: list[Service],
    ) -> None:
        self.settings, self.host, self.services = settings, host, services
        self.tf = TransformBuffer()
        self.tf.max_gap = round(settings.max_tf_gap * SECOND)
        self._last_stamps: dict[str, Stamp] = {}
        self._lagging: set[str] = set()  # topics whose first data was far older than all TF
        self.poses = PoseSources(self.tf, settings, host)
        self._inputs = [
            Input("tf_static", ("/tf_static",), (TF,), partial(self._add_tf, True), latched=True),
            Input("tf", ("/tf",), (TF,), partial(self._add_tf, False)),
            *inputs,
        ]
        self.outputs = [*outputs, Output("/diagnostics", DIAGNOSTICS, latched=False)]
        self.inbox = Inbox(self._inputs, host)
        self._calls: deque[tuple[Callable[[], str], Future[Reply]]] = deque()
        self._woken = threading.Event()
        self._next_diagnostics, self._next_advice = -float("inf"), float("inf")
        self._advising, self._last_fault = False, ""

    # What a host calls.

    @property
    def inputs(self) -> list[Input]:
        """What to subscribe to now. Sources of poses come and go. Any thread may ask."""
        found = [
            each for each in self.poses.inputs if (each.role, *each.topics) in self.inbox.streams
        ]
        return self._inputs + found

    def start(self) -> None:
        """Get ready for data. Raises InputError if the settings cannot be met."""
        self.inbox.add(self.poses.discover())
        if self.host.live:
            self.host.log("info", "Loading kernels. The first run compiles them, and takes longer.")
            warm_ups = self.warm_ups()
            with precompiling(*warm_ups):
                for warm_up in warm_ups:
                    warm_up()
            self.host.log("info", "Ready.")
            self._next_advice = self.host.now() + _FIRST_ADVICE

    def receive(self, role: str, topic: str, message: Message) -> None:
        self.inbox.put(role, topic, message)
        self._woken.set()

    def receive_bytes(self, role: str, topic: str, data: bytes, kind: str) -> None:
        """As `receive`, for a message in CDR."""
        try:
            message = parse(data, kind)
        except Unusable as problem:
            self.inbox.refuse(role, topic, problem)
        else:
            self.receive(role, topic, message)

    def call(self, service: str, *flag: bool) -> Future[Reply]:
        """Ask for a service, from any thread. The next step answers: success, and a message."""
        handle = next(each.handle for each in self.services if each.name == service)
        reply: Future[Reply] = Future()
        self._calls.append((partial(handle, *flag), reply))
        self._woken.set()
        return reply

    def change(self, values: Mapping[str, Any]) -> None:
        """Change settings, from any thread, or raise InputError and change none."""
        self.settings = self.settings.changed(values)

    def step(self) -> bool:
        """Do what is due, and at most one slow job. False if there was no such job."""
        self._woken.clear()
        if found := self.poses.discover():
            self.inbox.add(found)
        self.tf.max_wait = round(self.settings.max_wait * SECOND)
        self.inbox.admit(self.settings.max_wait)
        worked = self.inbox.work(self.settings.max_lag)
        paused_at = self.host.now()
        while self._calls:
            self._answer(*self._calls.popleft())
        fault = self.inbox.attempt(self.tick)
        self.inbox.excuse(self.host.now() - paused_at)
        if fault:
            self.inbox.last_problem = self.host.now(), str(fault)
        if fault and str(fault) != self._last_fault:
            self._last_fault = str(fault)
            self.host.log("error", str(fault))
        self._report()
        return worked

    def wait(self) -> None:
        """Sleep until something arrives, or something may be due."""
        self._woken.wait(_IDLE_PERIOD)

    def finish(self) -> None:
        """No more is coming. A replay first uses all that can still be used."""
        while not self.host.live and any(each.waiting for each in self.inbox.streams.values()):
            self.inbox.admit(max_wait=-1)
            while self.step():
                pass

    def summary(self) -> dict[str, Any]:
        """The counts for each topic that has had a message, and the status. Fit for JSON."""
        with self.inbox.lock:
            streams = [each for each in self.inbox.streams.values() if each.tally.received]
            inputs = {self.host.resolve(each.topic): each.tally.summary() for each in streams}
        return {"inputs": inputs, "status": self.status()}

    def advice(self) -> list[str]:
        """Why there is no output, and what to do. Empty if there is output."""
        return [] if self.has_output() else why_nothing_appears(self.inbox, self.host)

    # What a subclass calls.

    def publish(self, topic: str, write: Callable[[], bytes]) -> None:
        """Build and send a message, only if someone reads it."""
        if self.host.is_read(topic):
            self.host.publish(topic, write())

    def stamp(self, received: Received) -> Stamp:
        """When the data was taken, on TF's clock. Stamped zero or by uptime, it is when it came."""
        stamp, came, newest = stamp_of(received.message), received.ros_time, self.tf.newest
        other_clock = newest and abs(came - newest) < _OTHER_CLOCK < abs(stamp - newest)
        return came if self.settings.restamp or stamp == 0 or other_clock else stamp

    def lookup(self, target: str, source: str, received: Received) -> Pose:
        """`target_from_source` when the data was taken. In a handler, this waits for TF."""
        stamp = self.stamp(received)
        if stamp < self._last_stamps.get(received.topic, 0) - TIME_JUMP:
            self.tf.restart_at(stamp)
        self._last_stamps[received.topic] = stamp
        self.poses.join_own(received)
        try:
            pose = self.tf.lookup(target, source, stamp)
        except NotYet as problem:
            if problem.reason == "clocks differ" and received.overdue:
                self._lagging.add(received.topic)
            if problem.reason != "no TF":
                raise
            self.poses.search()
            self.poses.join_above(source, received, target)
            pose = self.tf.lookup(target, source, stamp)
        self.poses.relax()
        if received.topic in self._lagging:
            # TF's history comes to cover a slow clock's stamps, but with the wrong poses.
            lag = min(self.tf.newest, received.ros_time) - stamp
            if lag > self.tf.max_wait + TIME_JUMP:
                raise Unusable("clocks differ", str(lagging(lag)))
            self._lagging.remove(received.topic)
        return pose

    # What a subclass overrides.

    def warm_ups(self) -> Sequence[Callable[[], object]]:
        """Module-level functions that, between them, compile or load every kernel."""
        return ()

    def tick(self) -> None:
        """Do what is due by the clock. Called at every step."""

    def resend(self, topic: str) -> None:
        """Have a `resent` output published again, although it is unchanged. From any thread."""

    def status(self) -> dict[str, Any]:
        """Numbers and short texts for /diagnostics and summary.json."""
        return {}

    def problems(self) -> list[str]:
        """What is wrong now, beyond dropped messages. Any makes /diagnostics warn."""
        return []

    def has_output(self) -> bool:
        """Whether there has been anything to publish."""
        return any(s.tally.used for s in self.inbox.streams.values() if s.input.sensor)

    def _add_tf(self, static: bool, received: Received) -> None:
        self.tf.add(received.message, static)

    def _answer(self, handle: Callable[[], str], reply: Future[Reply]) -> None:
        if problem := self.inbox.attempt(lambda: reply.set_result((True, handle()))):
            reply.set_result((False, str(problem)))

    def _report(self) -> None:
        now = self.host.now()
        if now >= self._next_advice:
            self._next_advice, self._advising = now + _REPEAT_ADVICE, True
            if advice := self.advice():
                self.host.log("warning", " ".join(["No output yet.", *advice]))
        if now >= self._next_diagnostics:
            self._next_diagnostics = now + _DIAGNOSTICS_PERIOD
            self.publish("/diagnostics", self._write_diagnostics)

    def _write_diagnostics(self) -> bytes:
        when, drop = self.inbox.last_problem
        advice = self.advice() if self._advising else []
        recent = [drop] * (self.host.now() - when < _RECENT)
        problems = list(dict.fromkeys(self.problems() + (advice or recent)))
        summary = self.summary()
        summary["status"]["lag"] = round(self.inbox.lag, 3)
        return write_diagnostics(self.host.ros_time(), self.name, problems, summary)
