"""A gel whose first image, or whose shape at rest, cannot be trusted."""

import numpy as np
import pytest
from drivers import START, camera_info, image, tf
from rig import Rig

from vfc_gpis_ros import sim
from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.pipelines.surface.pipeline import SurfacePipeline

CAMERA = np.array([[100.0, 0, 31.5], [0, 100, 23.5], [0, 0, 1]])
FLAT = np.full((48, 64), 0.02, np.float32)
SPOT = np.pad(np.ones((20, 20), np.float32), ((14, 14), (22, 22)))
DENTED = FLAT - 0.0005 * SPOT


def contacts(depths, places):
    rig = Rig(SurfacePipeline, world_frame="world")
    rig.send("gel/camera_info", camera_info(CAMERA, FLAT.shape))
    for count, (depth, place) in enumerate(zip(depths, places, strict=True)):
        stamp = START + count * wire.SECOND // 25
        rig.send("/tf", tf(sim.pose(place), stamp))
        rig.send("gel/depth", image(depth, "32FC1", stamp=stamp))
    return rig.pipeline.workspace.read().contacts().points


@pytest.mark.parametrize(
    ("first", "later"),
    [(FLAT, FLAT - 0.0002), (FLAT, DENTED), (0 * FLAT, FLAT), (FLAT + 0.001, FLAT)],
    ids=["a drift", "a dent that stays", "a blank first image", "a deep first image"],
)
def test_an_imprint_that_moves_through_the_air_is_no_contact_and_hides_none(first, later):
    places = [(0, 0, 0.002 * step) for step in range(20)]
    found = contacts([first, *[later] * 18, later - 0.001 * SPOT], places)
    assert len(found) > 20
    np.testing.assert_allclose(found[:, 2], 0.038 + later.min() - 0.001, atol=1e-4)


def test_an_imprint_that_slides_is_contact_all_the_way():
    found = contacts([FLAT, *[DENTED] * 19], [(0.002 * step, 0, 0) for step in range(20)])
    assert np.abs(found[:, :1] - np.linspace(0.002, 0.038, 19)).min(0).max() < 0.0005


def test_a_start_in_contact_hides_nothing_where_only_contacts_have_depth():
    assert len(contacts([SPOT * DENTED, 0 * FLAT, SPOT * DENTED], [(0, 0, 0)] * 3)) > 20
