"""gpis_node fed over DDS in real time, while its mesh is read: drops, latency and memory."""

import argparse
import time
from pathlib import Path

from feed import DRIVER_QOS, Feed, Latency, record, stamp_in, usage
from harness import LATCHED, RELIABLE, Client, stay_on_loopback
from rosbags.rosbag2 import Reader

from vfc_gpis_ros.cli.bags import Bag
from vfc_gpis_ros.cli.replay.topics import camera_info_for, role_of
from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.sim.scenes import room_tour
from vfc_gpis_ros.sim.stream import CLOUDS, DEPTH

INPUTS = ("depth", "organised", "unordered")


def organised(sent, width):
    cloud = wire.parse(sent.data, sent.type)
    cloud.height, cloud.width, cloud.row_step = (
        cloud.width // width,
        width,
        width * cloud.point_step,
    )
    return sent._replace(data=wire.serialise(cloud))


def simulated(kind, options):
    topics = DEPTH if kind == "depth" else CLOUDS
    frames = record(room_tour(period=6.0), topics, options.width)
    if kind == "organised":
        frames = [[tf, organised(cloud, options.width)] for tf, cloud in frames]
    with Client() as client:
        node = client.start("gpis", world_frame="world", resolution=options.resolution)
        meshes, feed = Latency(client, "gpis/mesh", wire.MARKER), Feed(client, frames)
        cpu = node.cpu_seconds()
        feed.play(options.seconds, options.rate)
        print(f"{kind}: {usage(client, node, f'/{topics[-1]}', feed.sent, cpu)}; mesh: {meshes}")


def recorded(options):
    """The bag's first depth or cloud topic, held in memory and sent at its recorded pace."""
    bag = Bag(options.bag)
    roles = {topic: role_of(bag, topic) for topic in bag.types}
    sensor = next(topic for topic, role in roles.items() if role in ("depth", "points"))
    remap = {"points": sensor}
    if roles[sensor] == "depth":
        remap = {"depth/image": sensor, "depth/camera_info": camera_info_for(bag, sensor)}
    qos = {"/tf": RELIABLE, "/tf_static": LATCHED} | dict.fromkeys(remap.values(), DRIVER_QOS)
    with Reader(options.bag) as reader:
        messages = [(c.topic, t, bytes(data)) for c, t, data in reader.messages() if c.topic in qos]
    with Client() as client:
        frame, sent_at = {"world_frame": options.frame} if options.frame else {}, {}
        node = client.start("gpis", remap=remap, resolution=options.resolution, **frame)
        meshes = Latency(client, "gpis/mesh", wire.MARKER, sent_at.get)
        for topic in qos.keys() & bag.types.keys():
            client.advertise(topic, bag.types[topic], qos[topic])
        cpu, offset = node.cpu_seconds(), time.time_ns() - messages[0][1]
        for topic, recorded_at, data in messages:
            client.spin((recorded_at + offset - time.time_ns()) / wire.SECOND)
            if topic == sensor:
                sent_at[stamp_in(data)] = time.time_ns()
            client.publish(topic, bag.types[topic], data)
        print(f"{sensor}: {usage(client, node, sensor, bag.counts[sensor], cpu)}; mesh: {meshes}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bag", type=Path, help="a ROS 2 bag to play in place of a simulated room")
    parser.add_argument(
        "--inputs", nargs="+", choices=INPUTS, default=INPUTS, help="depth, or a kind of cloud"
    )
    parser.add_argument("--frame", help="the bag's world_frame; unset, the node first waits for TF")
    parser.add_argument("--resolution", type=float, default=0.02)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--rate", type=float, default=30)
    parser.add_argument("--width", type=int, default=640)
    options = parser.parse_args()
    stay_on_loopback()
    if options.bag:
        recorded(options)
    else:
        for kind in options.inputs:
            simulated(kind, options)
