"""vfc_node fed over DDS in real time: alone on one core, and tracking together with gpis_node."""

import argparse
import os

from feed import Feed, Latency, record, usage
from harness import Client, stay_on_loopback

from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.sim.scenes import tabletop, turntable
from vfc_gpis_ros.sim.stream import RGBD


def on_one_core(title, frames, outputs, options):
    core = str(max(os.sched_getaffinity(0)))
    with Client() as client:
        node = client.start("vfc", prefix=["taskset", "--cpu-list", core])
        latencies = [Latency(client, f"vfc/{name}", kind) for name, kind in outputs.items()]
        feed, cpu = Feed(client, frames), node.cpu_seconds()
        feed.play(options.seconds, options.rate)
        print(f"{title}: {usage(client, node, '/image', feed.sent, cpu)}; motion: {latencies[0]}")


def tracking(options):
    frames = record(turntable(period=6.0), (*RGBD, "mask"), options.width)
    with Client() as client:
        vfc = client.start("vfc", track=True, wait_for_pick=True)
        gpis = client.start(
            "gpis",
            tracked=True,
            world_frame="tracked",
            resolution=0.003,
            remap={"mask": "vfc/mask"},
        )
        poses = Latency(client, "vfc/pose", "geometry_msgs/msg/PoseWithCovarianceStamped")
        meshes = Latency(client, "gpis/mesh", wire.MARKER)
        feed = Feed(client, [frame[:-1] for frame in frames])
        client.send(frames[0][-1:])
        client.wait_until(lambda: client.count("vfc", "/mask used"))
        cpu = vfc.cpu_seconds(), gpis.cpu_seconds()
        feed.play(options.seconds, options.rate)
        print(f"tracking: {usage(client, vfc, '/image', feed.sent, cpu[0])}; pose: {poses}")
        print(f"tracking: {usage(client, gpis, '/depth/image', feed.sent, cpu[1])}; mesh: {meshes}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=15)
    parser.add_argument("--rate", type=float, default=30)
    parser.add_argument("--width", type=int, default=640)
    parser.add_argument("--only", choices=["motion", "tracking"])
    options = parser.parse_args()
    stay_on_loopback()
    if options.only != "tracking":
        rgbd = record(tabletop(period=3.0), RGBD, options.width)
        images = [frame[-1:] for frame in rgbd]
        motion = {"motion": wire.CLOUD}
        everything = motion | {"flow": wire.IMAGE, "overlay": wire.IMAGE, "arrows": wire.MARKER}
        on_one_core("images", images, motion, options)
        on_one_core("images, every output read", images, everything, options)
        on_one_core("images with depth", rgbd, motion, options)
    if options.only != "motion":
        tracking(options)
