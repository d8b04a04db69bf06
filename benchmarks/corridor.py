"""gpis_node driven down a corridor, with a query at every frame and its outputs read.

The map soon outgrows `max_memory`, and continues on disk. The exit status is 0 if the node keeps
up, and its memory and lag stay flat.
"""

import argparse
import os
import sys

import numpy as np
from feed import Feed, Latency, usage
from harness import Client, stay_on_loopback
from soak import WINDOWS, Reading, faults_in

from vfc_gpis_ros import sim
from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.messages.clouds import write_cloud
from vfc_gpis_ros.messages.occupancy import OCCUPANCY_GRID
from vfc_gpis_ros.messages.poses import write_tf
from vfc_gpis_ros.sim.stream import CAMERA, DEPTH, WORLD, Sent, camera_messages

RATE, REACH, BAY = 30, 4.0, 6.0  # Hz; the camera's range; the metres from one crate to the next
KEPT_UP = 0.99  # of the frames are fused
OUTPUTS = {
    "mesh": wire.MARKER,
    "occupancy": OCCUPANCY_GRID,
    "variance": wire.CLOUD,
    "variance_slice": wire.CLOUD,
    "labels": wire.CLOUD,
}


def drive(metres, speed, width):
    """Each frame's messages. The corridor repeats, so only one bay is rendered."""
    corridor = sim.room((10 * BAY, 2.0, 2.5), furnished=False)
    for bay in range(3):
        corridor |= sim.box((0.5, 0.4, 0.7)).at(bay * BAY, 0.8, 0.35)
    camera, count = sim.Camera(width, width * 3 // 4), round(BAY * RATE / speed)
    points = np.random.default_rng(0).uniform([-0.8, -0.5, 0], [0.8, 0.8, 2], (1000, 3))
    query = Sent(0, "query", wire.CLOUD, write_cloud(0, CAMERA, points))
    poses = [sim.look_at((x, 0, 1), (x + 1, 0, 0.85)) for x in np.arange(count) * BAY / count]
    views = [camera.render(corridor, pose) for pose in poses]
    for view in views:
        view.depth[view.depth > REACH] = 0
    images = [camera_messages(view, 0, DEPTH[1:]) for view in views]
    frames = []
    for frame in range(round(metres / BAY * count)):
        pose = sim.pose((frame // count * BAY, 0, 0)) @ poses[frame % count]
        tf = Sent(0, "/tf", wire.TF, write_tf(0, WORLD, CAMERA, pose))
        frames.append([tf, *images[frame % count], query])
    return frames


def on_disk(node):
    """The megabytes of the map's files, which have no names."""
    folder = f"/proc/{node.process.pid}/fd"
    files = [f"{folder}/{each}" for each in os.listdir(folder)]
    return sum(os.stat(each).st_size for each in files if "(deleted)" in os.readlink(each)) / 2**20


def main(options):
    frames = drive(options.metres, options.speed, options.width)
    seconds, readings = len(frames) / RATE / WINDOWS, []
    rounds = max(int(seconds), 1)  # memory is read after each
    with Client() as client:
        node = client.start(
            "gpis", world_frame=WORLD, resolution=options.resolution, max_memory=options.max_memory
        )
        answers = Latency(client, "gpis/query_result", wire.CLOUD)
        outputs = {name: Latency(client, f"gpis/{name}", OUTPUTS[name]) for name in options.outputs}
        feed, first_cpu = Feed(client, frames), node.cpu_seconds()
        print("metres  memory   disk  frames  CPU a frame  answer (95%)  outputs a second")
        for ends in np.linspace(0, len(frames), WINDOWS * rounds + 1)[1:].reshape(WINDOWS, rounds):
            used, cpu, sizes = client.count("gpis", "/depth/image used"), node.cpu_seconds(), []
            for end in ends:
                feed.play((round(end) - feed.sent) / RATE, RATE)
                sizes.append(node.megabytes())
            used, cpu = client.count("gpis", "/depth/image used") - used, node.cpu_seconds() - cpu
            lag, high = np.quantile(answers.seconds or [np.inf], [0.5, 0.95])
            rate = min((len(each.seconds) for each in outputs.values()), default=0) / seconds
            readings.append(Reading(max(sizes), lag, used, cpu))
            print(
                f"{options.metres * feed.sent / len(frames):6.0f} {max(sizes):4.0f} MB"
                f" {on_disk(node):6.0f} {used:7} {1000 * cpu / max(used, 1):9.1f} ms"
                f" {1000 * lag:4.0f} ({1000 * high:.0f}) ms {rate:8.1f}",
                flush=True,
            )
            for each in answers, *outputs.values():
                each.seconds = []
        print(usage(client, node, "/depth/image", feed.sent, first_cpu))
        faults = list(faults_in({"gpis": readings}))
        if client.count("gpis", "/depth/image used") < KEPT_UP * len(frames):
            faults.append("gpis did not keep up.")
        if node.interrupt() != 0 or "Traceback" in node.log or "map full" in node.log:
            faults.append(f"gpis had a fault:\n{node.log}")
    print("\n".join(faults) or "Memory and lag stayed flat.")
    return bool(faults)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--metres", type=float, default=1000)
    parser.add_argument("--speed", type=float, default=6, help="metres a second")
    parser.add_argument("--width", type=int, default=320, help="of the depth image")
    parser.add_argument("--resolution", type=float, default=0.04)
    parser.add_argument("--max-memory", type=int, default=128, help="MB")
    parser.add_argument("--outputs", nargs="*", choices=OUTPUTS, default=list(OUTPUTS))
    stay_on_loopback()
    sys.exit(main(parser.parse_args()))
