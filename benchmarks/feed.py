"""Frames published in real time, and how long a node takes to answer them."""

import struct
import time

import numpy as np
from harness import RELIABLE
from rclpy.qos import QoSProfile

from vfc_gpis_ros import sim
from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.sim.stream import camera_messages

DRIVER_QOS = QoSProfile(depth=5)
_STAMP = struct.Struct("<iI")
_HEADER_AT, _TF_HEADER_AT = 4, 8  # after CDR's own header, and the count of transforms


def record(scene, topics, width=640, rate=30):
    """One period of a scene as a list of frames, so that playing it costs no rendering."""
    camera = sim.Camera(width, width * 9 // 16 if width >= 1280 else width * 3 // 4)
    count = round(scene.period * rate)
    return [camera_messages(scene.view(camera, n / rate), 0, topics) for n in range(count)]


def stamp_in(data):
    seconds, nanoseconds = _STAMP.unpack_from(data, _HEADER_AT)
    return seconds * wire.SECOND + nanoseconds


def restamped(sent, stamp):
    at = _TF_HEADER_AT if sent.type == wire.TF else _HEADER_AT
    pieces = (
        sent.data[:at],
        _STAMP.pack(*divmod(stamp, wire.SECOND)),
        memoryview(sent.data)[at + _STAMP.size :],
    )
    return sent._replace(stamp=stamp, data=b"".join(pieces))


class Feed:
    """Plays frames round and round, stamped with the time at which they are sent."""

    def __init__(self, client, frames):
        self.client, self.frames, self.sent = client, frames, 0
        self.restart()

    def restart(self):
        """New publishers, as when a driver starts."""
        for each in self.frames[0]:
            self.client.advertise(
                each.topic, each.type, RELIABLE if each.type == wire.TF else DRIVER_QOS
            )

    def play(self, seconds, rate):
        due = time.monotonic()
        end = due + seconds
        while max(due, time.monotonic()) < end - 1e-6:
            stamp = time.time_ns()
            self.client.send(
                restamped(each, stamp) for each in self.frames[self.sent % len(self.frames)]
            )
            self.sent += 1
            due += 1 / rate
            self.client.spin(max(due - time.monotonic(), 1e-4))


class Latency:
    """From when a frame was sent to when an output with its stamp has come back."""

    def __init__(self, client, topic, kind, sent_at=lambda stamp: stamp):
        self.seconds = []

        def on_message(data):
            if stamp := sent_at(stamp_in(data)):
                self.seconds.append((time.time_ns() - stamp) / wire.SECOND)

        client.subscribe(topic, kind, on_message, raw=True)

    def __str__(self):
        if not self.seconds:
            return "no output"
        median, high = 1000 * np.quantile(self.seconds, [0.5, 0.95])
        return f"{len(self.seconds)} outputs, latency {median:.0f} ms (95%: {high:.0f} ms)"


def usage(client, node, topic, sent, cpu_before):
    """What a node did with `sent` frames, and what that cost. Call it when the feed has ended."""
    cpu = node.cpu_seconds() - cpu_before
    client.spin(2.5)  # for the queue to empty, and the next /diagnostics
    report = client.report(node.name)
    used, received = (int(report.get(f"{topic} {key}", 0)) for key in ("used", "received"))
    drops = [
        f"{n} {key[len(topic) + 1 :]}"
        for key, n in report.items()
        if key.startswith(f"{topic} dropped")
    ]
    drops += [f"{sent - received} lost in DDS"] * (received < sent)
    return (
        f"{node.name} used {used} of {sent} frames ({', '.join(drops) or 'none dropped'}), "
        f"{1000 * cpu / max(used, 1):.1f} ms of CPU a frame, {node.megabytes():.0f} MB"
    )
