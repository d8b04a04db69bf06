"""Arrays as users have them give the same surface as clean ones, or an error that names why."""

import numpy as np
import pytest

from vfc_gpis_ros import gpis, sim

BALL, CELL = sim.sphere(0.05), 0.003
VIEW = sim.Camera(320, 240).render(BALL, sim.look_from(0.5))
DEPTH, CAMERA, POSE = VIEW.depth, VIEW.camera_matrix, VIEW.world_from_camera
LEFT = np.indices(DEPTH.shape)[1] < 160
UP = np.array([[0.0, 0, 1]])


def fused(depth=DEPTH, camera=CAMERA, pose=POSE, resolution=CELL, **more):
    surface = gpis.Surface(resolution)
    surface.add_depth(depth, camera, pose, **more)
    return surface


def assert_same(first, second):
    for one, other in zip(first, second, strict=True):
        assert len(one)
        np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize(
    "form",
    [
        {"depth": np.asfortranarray(DEPTH, np.float64)},
        {"depth": np.frombuffer(DEPTH.astype(">f4").tobytes(), ">f4").reshape(DEPTH.shape)},
        {"depth": DEPTH[..., None]},
        {"camera": CAMERA.ravel().tolist()},
        {"pose": POSE[:3]},
    ],
    ids=["float64 columns", "read-only big-endian", "one channel", "CameraInfo.k", "3x4 pose"],
)
def test_every_form_of_a_frame_gives_the_same_mesh(form):
    assert_same(fused(**form).mesh(), fused().mesh())


@pytest.mark.parametrize("mask", [LEFT * np.uint8(255), LEFT * 1.0, LEFT[..., None]])
def test_every_form_of_a_mask_gives_the_same_mesh(mask):
    assert_same(fused(mask=mask).mesh(), fused(mask=LEFT).mesh())


def test_what_a_masked_array_hides_is_no_return():
    hidden = fused(np.ma.masked_array(DEPTH, LEFT)).mesh()
    assert_same(hidden, fused(np.where(LEFT, np.nan, DEPTH)).mesh())


@pytest.mark.parametrize("resolution", [CELL, 0.02])
@pytest.mark.parametrize("kind", [np.uint16, np.float32])
def test_millimetres_are_refused(kind, resolution):
    with pytest.raises(ValueError, match="Divide millimetres by 1000"):
        fused((1000 * DEPTH).astype(kind), resolution=resolution)


def test_a_far_background_is_not_taken_for_millimetres():
    depth = np.full(DEPTH.shape, 1000.0)
    depth[113:128, 145:160] = 0.4
    assert len(fused(depth).mesh().triangles)


def test_empty_lists_are_no_data():
    surface = fused()
    surface.add_cloud([], [[0], [0], [1]])
    surface.add_contacts([], [])
    surface.add_surfels([], [], 1e-6)
    surface.add_free_space([])
    surface.confine([], [])
    assert surface.query([]).gradient.shape == (0, 3)
    assert_same(surface.mesh(closed=True), fused().mesh(closed=True))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda s: s.add_depth(np.dstack([DEPTH] * 3), CAMERA, POSE), r"\(240, 320, 3\)"),
        (lambda s: s.add_depth(DEPTH, CAMERA.T, POSE), "camera_matrix"),
        (lambda s: s.add_depth(DEPTH, CAMERA, POSE.T), "world_from_camera"),
        (lambda s: s.add_depth(DEPTH, CAMERA, POSE, mask=0.1 + 0.8 * LEFT), "threshold"),
        (lambda s: s.add_depth(DEPTH, CAMERA, POSE, noise=DEPTH), "noise is"),
        (lambda s: s.add_cloud(UP, [0, 0, 0], pose_sigma=None), "pose_sigma is None"),
        (lambda s: s.query([[0, 0, 0], [0, np.nan, 0]]), r"points\[1\]"),
        (lambda s: gpis.Surface(CELL, max_bytes=np.nan), "max_bytes"),
    ],
)
def test_bad_input_is_refused_by_its_cause_and_changes_nothing(call, cause):
    surface = fused()
    with pytest.raises(ValueError, match=cause):
        call(surface)
    assert_same(surface.mesh(), fused().mesh())


@pytest.mark.parametrize("closed", [False, True])
def test_changing_what_was_given_or_returned_does_not_change_the_surface(closed):
    def results(surface):
        return *surface.mesh(closed), *surface.contacts(), *surface.query(0.1 * UP, closed)

    clean, meddled, given = fused(), fused(), [0.05 * UP, UP.copy()]
    clean.add_contacts(0.05 * UP, UP)
    meddled.add_contacts(*given)
    for array in given:
        array[:] = 0
    for array in *meddled.mesh(closed), *meddled.contacts():
        array[:] = 0
    assert_same(results(meddled), results(clean))


def test_a_frame_far_from_a_first_contact_is_refused_and_the_contact_stays():
    surface = gpis.Surface(CELL)
    surface.add_contacts(5000 * UP, UP)
    with pytest.raises(ValueError, match="from where the map began"):
        surface.add_depth(DEPTH, CAMERA, POSE)
    assert abs(surface.query(5000 * UP).distance[0]) < CELL


def test_contacts_that_were_taken_can_be_loaded_however_far_apart(tmp_path):
    surface = gpis.Surface(CELL)
    for height in 0, 900, -900:
        surface.add_contacts(height * UP, UP)
    surface.save(tmp_path / "far.gpis")
    heights = gpis.Surface.load(tmp_path / "far.gpis").contacts().points[:, 2]
    assert sorted(heights) == [-900, 0, 900]


def test_notes_that_could_not_be_loaded_are_not_saved(tmp_path):
    surface = gpis.Surface(CELL)
    surface.notes = ["ball"]
    with pytest.raises(ValueError, match="notes"):
        surface.save(tmp_path / "ball.gpis")


def test_saving_to_a_missing_folder_names_the_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"missing/ball\.gpis"):
        gpis.Surface(CELL).save(tmp_path / "missing" / "ball.gpis")
