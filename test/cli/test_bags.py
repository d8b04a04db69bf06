import gzip
import shutil
import sqlite3
import struct
from contextlib import closing

import numpy as np
import pytest
import yaml
from driver_shapes import SHAPES, views
from drivers import START, camera_info, cloud, image, millimetres
from recordings import read_summary, replay, write_bag
from rosbags import rosbag2

from vfc_gpis_ros.cli.bags import Bag, BagWriter
from vfc_gpis_ros.cli.replay.topics import role_of
from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.messages.compressed import zstd
from vfc_gpis_ros.messages.images import read_depth
from vfc_gpis_ros.messages.problems import Unusable

STAMPS, CORNERS = list(range(START, START + 12)), np.eye(3)


def record(path, stamps=STAMPS, storage="SQLITE3", compression="NONE", points=CORNERS):
    writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
    writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        topic = writer.add_connection("/points", wire.CLOUD, typestore=wire.typestore())
        for stamp in stamps:
            writer.write(topic, stamp, wire.serialise(cloud(points, stamp)))
    return next(each for each in path.iterdir() if each.name != "metadata.yaml")


def stamps_in(path):
    with closing(Bag(path)) as bag:
        stamps = [wire.stamp_of(each.content) for each in bag.records(["/points"])]
        assert (bag.counts["/points"], bag.start, bag.end) == (len(stamps), START, stamps[-1] + 1)
        return stamps


@pytest.mark.parametrize("compression", ["NONE", "FILE", "MESSAGE"])
@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
def test_a_bag_reads_the_same_by_its_file_and_whatever_its_metadata(tmp_path, storage, compression):
    file = record(tmp_path / "a", STAMPS, storage, compression)
    metadata = tmp_path / "a/metadata.yaml"
    assert stamps_in(file) == stamps_in(file.parent) == STAMPS
    reindexed = yaml.safe_load(metadata.read_text())
    reindexed["rosbag2_bagfile_information"] |= {"storage_identifier": "", "compression_mode": ""}
    for text in yaml.safe_dump(reindexed), "":
        metadata.write_text(text)
        assert stamps_in(file.parent) == STAMPS
    metadata.unlink()
    assert stamps_in(file.parent.rename(tmp_path / "run #1")) == STAMPS


def test_a_split_bag_with_no_metadata_is_read_in_order_and_never_mixed_with_another(tmp_path):
    for part, stamp in enumerate(STAMPS):
        record(tmp_path / str(part), [stamp]).rename(tmp_path / f"lab_{part}.db3")
    assert stamps_in(tmp_path) == STAMPS
    record(tmp_path / "other").rename(tmp_path / "hall_0.db3")
    with pytest.raises(ValueError, match="several recordings: hall, lab"):
        Bag(tmp_path)
    with pytest.raises(ValueError, match=r"other\.db3.* is missing"):
        Bag(tmp_path / "other")


def test_a_killed_recorders_last_messages_are_read_from_its_log(tmp_path):
    file = record(tmp_path / "a", STAMPS[:-1])
    with closing(sqlite3.connect(file)) as recorder:
        recorder.execute("PRAGMA journal_mode=WAL")
        last = STAMPS[-1], wire.serialise(cloud(np.eye(3), STAMPS[-1]))
        recorder.execute("INSERT INTO messages (topic_id, timestamp, data) VALUES (1, ?, ?)", last)
        recorder.commit()
        shutil.copytree(file.parent, tmp_path / "killed", ignore=shutil.ignore_patterns("*.yaml"))
    assert stamps_in(tmp_path / "killed") == STAMPS


@pytest.mark.parametrize("share", [0.6, 0.999999])
@pytest.mark.parametrize("compression", ["NONE", "STORAGE"])
def test_a_killed_recorders_mcap_is_read_in_order_as_far_as_it_goes(tmp_path, share, compression):
    points = np.random.default_rng(0).normal(size=(40_000, 3))
    file = record(tmp_path / "a", [STAMPS[k ^ 1] for k in range(12)], "MCAP", compression, points)
    file.write_bytes(cut := file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(ValueError, match="mcap recover"):
        Bag(file.parent)
    (file.parent / "metadata.yaml").unlink()
    stamps = stamps_in(file.parent)
    assert stamps == STAMPS[: len(stamps)] and len(stamps) >= round(12 * share) - 2
    assert file.read_bytes() == cut


def test_a_written_bag_has_what_humbles_player_reads(tmp_path):
    with closing(BagWriter(tmp_path / "a")) as writer:
        writer.write(START, "/points", wire.CLOUD, b"data", latched=True)
    about = yaml.safe_load((tmp_path / "a/metadata.yaml").read_text())[
        "rosbag2_bagfile_information"
    ]
    assert about["storage_identifier"] == "sqlite3"
    as_text = about["topics_with_message_count"][0]["topic_metadata"]["offered_qos_profiles"]
    assert yaml.safe_load(as_text)[0]["durability"] == 1  # rmw's number for transient-local
    with closing(sqlite3.connect(tmp_path / "a" / about["relative_file_paths"][0])) as database:
        query = "SELECT data, timestamp, name FROM messages JOIN topics ON topic_id = topics.id"
        assert database.execute(query).fetchall() == [(b"data", START, "/points")]


def test_a_written_bag_keeps_a_namespaced_tf(tmp_path):
    clean = SHAPES["clean cloud"].recording()
    bag = write_bag(tmp_path / "a", [(t, f"/robot/{n.lstrip('/')}", m) for t, n, m in clean])
    assert replay(bag, tmp_path, "--write-bag", tmp_path / "b") == 0
    with closing(Bag(tmp_path / "b")) as written:
        assert written.counts["/robot/tf"] == 3


def packed(raw, compress):
    """As zstd_image_transport publishes it."""
    sizes = raw.height, raw.width, raw.is_bigendian, raw.step, len(raw.encoding)
    data = struct.pack("<IIBII", *sizes) + raw.encoding.encode() + compress(bytes(raw.data))
    data = np.frombuffer(data, np.uint8)
    return wire.build(wire.COMPRESSED_IMAGE, header=raw.header, format="zstd", data=data)


@pytest.mark.parametrize("codec", [gzip, zstd()], ids=["gzip", "zstd"])
def test_a_zstd_topics_image_is_read_whole_or_refused(codec):
    depth = np.float32(np.arange(1, 49).reshape(6, 8))
    message = packed(image(depth, "32FC1"), codec.compress)
    assert np.array_equal(read_depth(message), depth)
    for length in 0, 10, 20, len(message.data) - 3:
        with pytest.raises(Unusable):
            read_depth(wire.build(message.__msgtype__, format="zstd", data=message.data[:length]))


@pytest.mark.parametrize("with_raw", [False, True])
def test_a_zstd_topic_gives_the_mesh_of_the_raw_one(tmp_path, with_raw):
    raw = SHAPES["clean depth"].recording()
    copies = [(t, f"{n}/zstd", packed(m, gzip.compress)) for t, n, m in raw if n.endswith("image")]
    kept = [each for each in raw if with_raw or not each[1].endswith("image")]
    for name, records in ("a", raw), ("b", sorted(kept + copies, key=lambda each: each[0])):
        assert replay(write_bag(tmp_path / f"{name}_bag", records), tmp_path / name) == 0
    assert read_summary(tmp_path / "b")["mesh"] == read_summary(tmp_path / "a")["mesh"]


def test_a_16_bit_picture_is_not_taken_for_depth(tmp_path):
    view = views()[0]
    topics = "/boson/image_raw", "/sensor_0/Depth_0/image"
    records = [(START, topic, image(millimetres(view.depth), "mono16")) for topic in topics]
    records.append((START, "/boson/camera_info", camera_info(view.camera_matrix, view.depth.shape)))
    with closing(Bag(write_bag(tmp_path / "bag", records))) as bag:
        assert [role_of(bag, topic) for topic in topics] == ["image", "depth"]
