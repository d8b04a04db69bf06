"""The outputs of a map that is too large to publish whole."""

from functools import cache

import numpy as np
import pytest
from drivers import START, camera_info, image, millimetres, tf
from rig import Rig
from scipy.spatial import cKDTree

from vfc_gpis_ros import sim
from vfc_gpis_ros.gpis.map.reader import Reader
from vfc_gpis_ros.gpis.views import overview
from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.messages.clouds import read_columns
from vfc_gpis_ros.pipelines.surface.pipeline import SurfacePipeline

CORRIDOR, CELL, LIMIT = sim.room((400, 2, 2.5), furnished=False), 0.04, 4000
TOPICS = {"~/mesh", "~/variance", "~/variance_slice", "~/labels"}


@cache
def frame():
    view = sim.Camera(160, 120).render(CORRIDOR, sim.look_at((0, 0, 1), (1, 0, 0.85)))
    view.depth[view.depth > 4] = 0
    return view


def queue(rig, x):
    view, stamp = frame(), START + x * wire.SECOND
    rig.queue("/tf", tf(sim.pose((x, 0, 0)) @ view.world_from_camera, stamp))
    rig.queue("depth/camera_info", camera_info(view.camera_matrix, view.depth.shape, stamp))
    rig.queue("depth/image", image(millimetres(view.depth), "16UC1", stamp))


def driven(metres, read=(), rig=None):
    rig = rig or Rig(SurfacePipeline, world_frame="world", resolution=CELL, max_triangles=LIMIT)
    rig.read |= set(read)
    for x in metres:
        queue(rig, x)
        rig.run(1.0)
    return rig


def points_of(rig, topic):
    return read_columns(rig.latest(topic), "xyz")


def test_a_large_map_is_shown_whole_in_few_points_and_from_its_changes_alone(monkeypatch):
    asked, meshes = [], Reader.meshes
    monkeypatch.setattr(Reader, "meshes", lambda r, c: asked.append(len(c)) or meshes(r, c))
    # Calibration would fuse the first frames again, once, and that changes every chunk.
    settings = {"resolution": CELL, "max_triangles": LIMIT, "self_calibrate": False}
    rig = driven(range(36), TOPICS, Rig(SurfacePipeline, world_frame="world", **settings))
    assert max(asked[-10:]) <= max(asked[:10])
    corners = np.array([[each.x, each.y, each.z] for each in rig.latest("~/mesh").points])
    assert LIMIT / 4 < len(corners) / 3 <= LIMIT
    whole = rig.pipeline.displays.mesh().vertices
    assert len(whole) > 20 * LIMIT
    for shown in corners, points_of(rig, "~/variance"), points_of(rig, "~/labels"):
        assert len(shown) <= 3 * LIMIT and np.median(abs(CORRIDOR.distance(shown))) < 0.01
        assert np.quantile(cKDTree(shown).query(whole[::50])[0], 0.99) < 0.6
    cut = read_columns(rig.latest("~/variance_slice"), ["x", "y", "z", "distance"])
    near = cut[(abs(cut[:, 0] - 35) < 2) & (abs(abs(cut[:, 1]) - 0.6) < 0.2)]
    assert cut[:, 0].min() > 15 and np.allclose(near[:, 3], 1 - abs(near[:, 1]), atol=0.04)


def test_the_chunks_of_a_thinned_mesh_meet_without_cracks():
    corners = driven(range(14), ["~/mesh"]).latest("~/mesh").points
    places, numbers = np.unique([[p.x, p.y, p.z] for p in corners], axis=0, return_inverse=True)
    edges = np.sort(numbers.reshape(-1, 3)[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2))
    edges, uses = np.unique(edges, axis=0, return_counts=True)
    x, _, z = places[edges[uses == 1]].mean(axis=1).T
    assert not ((x > 4) & (x < 14) & (z < 1.2)).any()


def test_what_is_cleared_or_reset_leaves_the_outputs():
    rig = driven(range(14), TOPICS)
    rig.pipeline.workspace.edit(START).clear([(6, -2, -1), (10, 2, 3)])
    for topic in "~/variance", "~/labels":
        x = points_of(rig, topic)[:, 0]
        assert x.min() < 3 and x.max() > 15 and not (abs(x - 8) < 1.8).any()
    rig.call("~/reset")
    assert points_of(driven(range(50, 60), rig=rig), "~/variance")[:, 0].min() > 50


@pytest.mark.parametrize("topic", ["~/variance", "~/labels"])
def test_a_late_reader_gets_a_large_map_in_instalments(topic, monkeypatch):
    monkeypatch.setattr(overview, "BLOCKS_AT_ONCE", 1500)
    rig = driven(range(14))
    first = points_of(rig, topic)
    for _ in range(12):
        last = points_of(rig, topic)
    assert len(np.unique(first[:, 0] // 1)) < 8 and len(np.unique(last[:, 0] // 1)) >= 15
    assert len(rig.sent[topic]) < 12


def test_a_frame_that_comes_while_one_output_is_made_goes_before_the_next():
    rig, events = driven([0]), []

    def publish(topic, _):
        if not events:
            queue(rig, 1)
        events.append((topic, rig.tally("depth/image")["used"]))

    rig.publish, rig.read = publish, {"~/mesh", "~/labels"}
    rig.run(1.0)
    rig.run()
    assert events == [("~/mesh", 1), ("~/labels", 2)]
