import cv2
import numpy as np
import pytest

from vfc_gpis_ros import sim
from vfc_gpis_ros.geometry.poses import transform
from vfc_gpis_ros.tracking.picking import pick_box, pick_point, pick_region
from vfc_gpis_ros.tracking.segmentation.watershed import OBJECT
from vfc_gpis_ros.tracking.view import View

EYE = sim.look_from(0.3)
SOLIDS = {"mug": sim.mug(), "box": sim.box((0.08, 0.06, 0.09))}


@pytest.fixture(scope="module", params=SOLIDS)
def scene(request):
    neighbour = sim.cylinder(0.03, 0.09).at(0, -0.12, 0)
    shown = sim.Camera().render(SOLIDS[request.param], EYE, sim.table(-0.045) | neighbour)
    return View(shown.depth, shown.camera_matrix, shown.image), shown


def assert_picks(labels, shown):
    picked = labels == OBJECT
    assert (picked & shown.mask).sum() > 0.93 * shown.mask.sum()
    assert (picked & ~shown.mask).sum() < 0.03 * shown.mask.sum()


@pytest.mark.parametrize(("change", "size"), [(cv2.dilate, 1), (cv2.dilate, 13), (cv2.erode, 7)])
def test_a_loose_or_tight_mask_picks_the_object(scene, change, size):
    view, shown = scene
    mask = change(shown.mask.astype(np.uint8), np.ones((size, size), np.uint8))
    assert_picks(pick_region(view, mask > 0), shown)


def test_a_rectangle_leaves_the_table_out(scene):
    view, shown = scene
    x, y, width, height = cv2.boundingRect(shown.mask.astype(np.uint8))
    region = np.zeros_like(shown.mask)
    region[y - 10 : y + height + 10, x - 10 : x + width + 10] = True
    assert_picks(pick_region(view, region), shown)


def test_a_box_that_cuts_into_the_table_leaves_it_out(scene):
    view, shown = scene
    assert_picks(pick_box(view, np.array([[-0.08] * 3, [0.08] * 3]), EYE), shown)


@pytest.mark.parametrize("spacing", [1000, 3])
def test_a_click_picks_the_object_and_not_its_neighbour(scene, spacing):
    """Depth that a driver has registered to the colour has a grid of gaps."""
    shown = scene[1]
    depth = shown.depth.copy()
    depth[::spacing], depth[:, ::spacing] = 0, 0
    labels = pick_point(View(depth, shown.camera_matrix), shown.camera_points()[250, 320], 0.25)
    assert_picks(labels, shown)


@pytest.mark.parametrize(
    ("point", "cause"), [((0.1, 0.1, -0.045), "table"), ((0, 0, 0.5), "no surface")]
)
def test_a_click_on_the_table_or_in_the_air_is_refused(scene, point, cause):
    with pytest.raises(ValueError, match=cause):
        pick_point(scene[0], transform(np.linalg.inv(EYE), np.array(point)), 0.25)
