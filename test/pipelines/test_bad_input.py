"""Damaged messages on every input, among good ones, neither stop the pipeline nor go uncounted."""

import os

import numpy as np
import pytest
from driver_shapes import RESOLUTION, SHAPES, SOLID
from drivers import START, cloud, image
from rig import Rig

from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.messages.clouds import read_columns
from vfc_gpis_ros.pipelines.surface.pipeline import SurfacePipeline

ROUNDS = int(os.environ.get("FUZZ_EXAMPLES", 100))
KINDS = "clean depth", "32FC1", "compressedDepth", "distortion", "clean cloud", "unordered cloud"


@pytest.mark.parametrize("settings", [{}, {"world_frame": "world", "resolution": RESOLUTION}])
def test_a_stream_with_damage_mixed_in(settings):
    rig, rng = Rig(SurfacePipeline, **settings), np.random.default_rng(ROUNDS)
    rig.read |= {"~/mesh", "~/variance_slice", "~/query_result", "/diagnostics"}
    roles = {topic: each.role for each in rig.pipeline.inputs for topic in each.topics}
    sound = [sent[1:] for kind in KINDS for sent in SHAPES[kind].recording()]
    sound += [(topic, cloud(np.eye(3) / 9)) for topic in ("query", "clear", "contacts")] * 2
    sound += [("mask", image(np.ones((3, 4), np.uint8), "mono8", 0))]
    for _ in range(ROUNDS):
        topic, message = sound[rng.integers(len(sound))]
        data = np.frombuffer(wire.serialise(message), np.uint8).copy()
        reach = rng.choice([min(150, len(data)), len(data)])  # the layout, or the values too
        places = rng.integers(4, reach, rng.integers(1 + reach // 50))
        data[places] = rng.integers(256, size=len(places))
        rig.pipeline.receive_bytes(roles[topic], topic, data.tobytes(), message.__msgtype__)
        rig.run(0.1)
        rig.sent.clear()
    rig.run(2)
    tallies = rig.pipeline.summary()["inputs"].values()
    assert sum(each["used"] + sum(each["dropped"].values()) for each in tallies) == ROUNDS


def test_what_is_dropped_leaves_the_map_as_it_was():
    rig = Rig(SurfacePipeline, world_frame="world", resolution=RESOLUTION)
    for _, topic, message in SHAPES["clean depth"].recording():
        rig.send(topic, message)
    before = read_columns(rig.latest("~/variance"), "xyz")
    rig.send("points", cloud(np.eye(3), width=99))
    rig.send("points", cloud(np.full((9, 3), 1e30)))
    rig.send("points", cloud(np.eye(3), frame="nowhere"))
    rig.send("points", cloud(np.eye(3), START + 99 * wire.SECOND))
    rig.send("depth/image", image(np.ones((150, 200, 3), np.uint8), "rgb8"))
    rig.send("depth/image", image(np.full((150, 200), np.nan, np.float32), "32FC1"))
    rig.send("clear", cloud(np.full((2, 3), np.nan)))
    rig.run(2)
    assert np.array_equal(read_columns(rig.latest("~/variance"), "xyz"), before)
    assert np.median(np.abs(SOLID.distance(before))) < 3e-4
