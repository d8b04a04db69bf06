"""Both nodes for a long time, with bad messages and restarting publishers, and then overloaded.

The exit status is 0 if both nodes answer throughout, their memory and lag stay flat, and Ctrl-C
ends them cleanly.
"""

import argparse
import os
import subprocess
import sys
import time
from typing import NamedTuple

import namespaces
import numpy as np
from feed import Feed, Latency, record, restamped
from harness import Client, stay_on_loopback

from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.messages.clouds import write_cloud
from vfc_gpis_ros.messages.poses import write_tf
from vfc_gpis_ros.sim.scenes import room_tour
from vfc_gpis_ros.sim.stream import RGBD, Sent

RATE, OVERLOAD, WINDOWS = 30, 3, 10
OUTPUTS = {"gpis": ("gpis/mesh", wire.MARKER), "vfc": ("vfc/motion", wire.CLOUD)}
COUNTED = {"gpis": "/depth/image used", "vfc": "/image used"}
# From the middle of a phase to its end, as a factor and a margin.
FLAT_MEMORY, FLAT_LAG = (1.1, 20.0), (1.5, 0.1)


class Reading(NamedTuple):
    megabytes: float
    lag: float  # the median, in seconds
    used: int
    cpu: float


def bad_messages(frame):
    stamp = time.time_ns()
    for sent in (restamped(each, stamp) for each in frame if each.type == wire.IMAGE):
        for field, value in {
            "encoding": "unheard of",
            "height": 10**6,
            "data": np.zeros(9, np.uint8),
        }.items():
            image = wire.parse(sent.data, sent.type)
            setattr(image, field, value)
            yield sent._replace(data=wire.serialise(image))
    nowhere = np.eye(4)
    nowhere[:3, 3] = np.nan
    yield Sent(stamp, "/tf", wire.TF, write_tf(stamp, "world", "camera", nowhere))
    wild = np.array([[1e30, 0, 1], [np.nan, 0, 1], [0, np.inf, 1]])
    yield Sent(stamp, "points", wire.CLOUD, write_cloud(stamp, "camera", wild))
    yield Sent(stamp, "points", wire.CLOUD, write_cloud(stamp, "unknown frame", np.ones((9, 3))))
    yield Sent(stamp, "matches", wire.CLOUD, write_cloud(stamp, "camera", wild))


def run_phase(client, feed, latencies, seconds, rate):
    """A reading of each node for each window. Every window starts with new publishers."""
    readings = {node.name: [] for node in client.processes}
    for window in range(WINDOWS):
        before = {
            node: (client.count(node.name, COUNTED[node.name]), node.cpu_seconds())
            for node in client.processes
        }
        feed.restart()
        sent, rounds = feed.sent, max(round(seconds / WINDOWS / 5), 1)
        for _ in range(rounds):
            client.send(bad_messages(feed.frames[0]))
            feed.play(seconds / WINDOWS / rounds, rate)
        line = f"{window + 1:3}: sent {feed.sent - sent:6}"
        for node, (used, cpu) in before.items():
            lags, latencies[node.name].seconds = latencies[node.name].seconds, []
            used, cpu = client.count(node.name, COUNTED[node.name]) - used, node.cpu_seconds() - cpu
            reading = Reading(node.megabytes(), np.median(lags or [np.inf]), used, cpu)
            readings[node.name].append(reading)
            line += f" | {node.name} used {used:6} {reading.megabytes:5.0f} MB"
            line += f" lag {1000 * reading.lag:5.0f} ms"
        print(line, flush=True)
    return readings


def faults_in(readings):
    for name, rows in readings.items():
        middle, end = np.mean(rows[3:6], axis=0), np.mean(rows[-3:], axis=0)
        for column, (factor, margin) in enumerate([FLAT_MEMORY, FLAT_LAG]):
            if end[column] > factor * middle[column] + margin:
                what = f"{name}: {Reading._fields[column]}"
                yield f"{what} grew from {middle[column]:.3g} to {end[column]:.3g}"
        if any(np.isinf(row.lag) for row in rows):
            yield f"{name}: no output for a whole window"


def soak(options):
    frames = record(room_tour(period=6.0), RGBD, options.width)
    prefix = namespaces.inside(options.workstation) if options.workstation else []
    with Client() as client:
        client.start("gpis", prefix=prefix, world_frame="world", resolution=0.02)
        client.start("vfc", prefix=prefix)
        latencies = {name: Latency(client, *output) for name, output in OUTPUTS.items()}
        feed = Feed(client, frames)
        print(f"{options.minutes:g} minutes at {RATE} Hz")
        steady = run_phase(client, feed, latencies, 60 * options.minutes, RATE)
        # What the quicker node could take with a core to itself.
        capacity = max(
            sum(r.used for r in rows) / sum(r.cpu for r in rows) for rows in steady.values()
        )
        print(f"{options.overload_minutes:g} minutes at {OVERLOAD} x {capacity:.0f} Hz")
        overloaded = run_phase(
            client, feed, latencies, 60 * options.overload_minutes, OVERLOAD * capacity
        )
        faults = [*faults_in(steady), *faults_in(overloaded)]
        for node in client.processes:
            drops = {key: n for key, n in client.report(node.name).items() if "dropped" in key}
            print(f"{node.name}: {drops}")
            if node.interrupt() != 0 or "Traceback" in node.log:
                faults.append(f"{node.name} had a fault:\n{node.log}")
    if options.workstation:
        print(f"{namespaces.megabytes_sent():.0f} MB crossed the link.")
    print("\n".join(faults) or "Memory and lag stayed flat.")
    return bool(faults)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--overload-minutes", type=float, default=2)
    parser.add_argument("--width", type=int, default=640)
    parser.add_argument("--namespaces", action="store_true", help="send across a link (needs root)")
    parser.add_argument("--workstation", help=argparse.SUPPRESS)
    options = parser.parse_args()
    stay_on_loopback()
    if options.workstation:
        os.environ.update(namespaces.ENVIRONMENT)
    elif options.namespaces:
        with namespaces.robot_and_workstation() as (robot, workstation):
            again = [sys.executable, *sys.argv, "--workstation", workstation]
            sys.exit(subprocess.run([*namespaces.inside(robot), *again]).returncode)
    sys.exit(soak(options))
