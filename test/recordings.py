"""Writing bags, replaying them, and reading what comes out."""

import json
import re

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from vfc_gpis_ros.cli.main import main
from vfc_gpis_ros.messages import wire


def write_bag(path, records, storage="MCAP"):
    """Of (time, topic, message), as "MCAP", "SQLITE3" or "ROS1"."""
    store, connections = wire.typestore(), {}
    if storage == "ROS1":
        writer, store = rosbag1.Writer(path), get_typestore(Stores.ROS1_NOETIC)
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", wire.TF))
    else:
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
    with writer:
        for time, topic, message in records:
            kind, name = message.__msgtype__, "/" + topic.lstrip("/")
            if name not in connections:
                connections[name] = writer.add_connection(name, kind, typestore=store)
            data = wire.serialise(message)
            if storage == "ROS1":
                data = wire.typestore().cdr_to_ros1(data, kind)
            writer.write(connections[name], time, data)
    return path


def replay(bag, out, *options):
    return main([str(each) for each in ("replay", bag, "--out", out, *options)])


def read_summary(out):
    return json.loads((out / "summary.json").read_text())


def read_ply(path):
    """The vertices and their variance."""
    head, _, body = path.read_bytes().partition(b"end_header\n")
    count = int(re.search(rb"element vertex (\d+)", head)[1])
    table = np.frombuffer(body, [("xyz", "<f8", 3), ("variance", "<f4")], count)
    return table["xyz"], table["variance"]
