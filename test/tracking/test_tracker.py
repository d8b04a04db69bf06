import cv2
import numpy as np
import pytest

from vfc_gpis_ros import sim
from vfc_gpis_ros.geometry.poses import transform
from vfc_gpis_ros.tracking import keyframes
from vfc_gpis_ros.tracking.picking import pick_region
from vfc_gpis_ros.tracking.tracker import Tracker
from vfc_gpis_ros.tracking.view import View

EYE = sim.look_from(0, distance=0.35)
WALL = sim.box((0.02, 2, 2)).textured(0.015).at(-0.4, 0, 0)
MUG, BOX = sim.mug(), sim.box()


def turn(n, degrees=4):
    return sim.pose(rotation=(0, 0, np.radians(degrees) * n))


def tumble(n):
    wobble = sim.pose((0, 0.02 * np.sin(n / 8), 0), (0, 0.4 * np.sin(n / 12), 0))
    return wobble @ turn(n)


class Run:
    """Tracks `solid` through its motions. For each frame after the first, NaN means lost."""

    def __init__(self, solid, motions, others=lambda n: WALL, see=None, noise=1.0, size=(400, 300)):
        camera, points = sim.Camera(*size, noise=noise), solid.surface_points(100)
        errors, strays, found, self.sightings, self.truths = [], [], [], [], []
        for n, motion in enumerate(motions):
            shown = camera.render(solid.moved(motion), EYE, others(n))
            view = see(n, shown) if see else View(shown.depth, shown.camera_matrix, shown.image)
            camera_from_solid = np.linalg.inv(EYE) @ motion
            if n == 0:
                self.tracker, first = (
                    Tracker(view, pick_region(view, shown.mask)),
                    camera_from_solid,
                )
                continue
            estimate = self.tracker.follow(view)
            self.sightings.append(estimate)
            self.truths.append(camera_from_solid @ np.linalg.inv(first))
            pose, mask = (estimate.pose, estimate.mask) if estimate else (np.nan * EYE, np.nan)
            misses = transform(pose @ first, points) - transform(camera_from_solid, points)
            errors.append(np.linalg.norm(misses, axis=1).mean())
            strays.append(np.sum(mask * ~shown.mask) / np.sum(mask))
            found.append(np.sum(mask * shown.mask) / max(shown.mask.sum(), 1))
        self.errors, self.strays, self.found = map(np.array, (errors, strays, found))
        self.lost = np.isnan(self.errors)

    def assert_held(self, within=0.001):
        assert not self.lost.any(), self.tracker.lost
        assert self.errors.max() < within
        assert self.strays.max() < 0.03
        assert self.found.mean() > 0.9


def squared_distance(estimate, truth):
    """Mahalanobis's: 6 on average if the covariance is exact, and under 12.6 in 95% of poses."""
    error = np.linalg.inv(estimate.pose) @ truth
    twist = np.r_[error[:3, 3], cv2.Rodrigues(error[:3, :3])[0].ravel()]
    return twist @ np.linalg.solve(estimate.covariance, twist)


def test_a_full_turn_ends_where_it_began():
    run = Run(MUG, [tumble(n) for n in range(91)])
    run.assert_held()
    assert run.errors[-1] < 0.0005
    assert run.sightings[-1].sigma < run.sightings[70].sigma


def test_the_covariance_covers_a_full_turn_with_a_focal_length_that_is_a_little_wrong():
    def miscalibrated(n, shown):
        return View(shown.depth, shown.camera_matrix @ np.diag([1.01, 1.01, 1]), shown.image)

    run = Run(MUG, [tumble(n) for n in range(91)], see=miscalibrated)
    squares = list(map(squared_distance, run.sightings, run.truths))
    assert 1 < np.mean(squares) < 8
    assert max(squares) < 20


def test_a_finger_passing_in_front_moves_neither_pose_nor_mask():
    def finger(n):
        return WALL | sim.capsule(0.01, 0.3).at(0.075, 0.005 * n - 0.08, 0)

    Run(MUG, [turn(n, 2) for n in range(32)], finger).assert_held()


def test_a_finger_that_pushes_the_object_stays_out_of_the_mask():
    def finger(n):
        lying = sim.pose((0, -0.155 + 0.003 * n, 0), (np.pi / 2, 0, 0))
        return WALL | sim.capsule(0.01, 0.2).moved(lying)

    pushes = [sim.pose((0, max(0.003 * n - 0.015, 0), 0)) for n in range(30)]
    Run(BOX, pushes, finger).assert_held()


@pytest.mark.parametrize("grain", [0.01, 0])
def test_the_table_stays_out_while_an_object_slides_and_turns_on_it(grain):
    slides = [sim.pose((0, 0.001 * n - 0.03, 0)) @ turn(n, 6) for n in range(70)]
    Run(BOX, slides, lambda n: sim.table(-0.05).textured(grain)).assert_held()


def test_a_second_moving_object_is_not_followed():
    def other(n):
        return WALL | sim.box((0.03, 0.07, 0.14)).moved(turn(-n, 1)).at(
            0.08, 0.13 - 0.007 * n, -0.04
        )

    Run(MUG, [turn(n, 2) for n in range(36)], other).assert_held()


@pytest.mark.parametrize("solid", [sim.sphere(), sim.cylinder(), sim.bowl()])
def test_a_symmetric_shape_is_held_by_its_texture(solid):
    Run(solid, [turn(n) for n in range(30)]).assert_held()


@pytest.mark.parametrize("solid", [BOX, BOX | sim.sphere(0.035).at(0.02, 0.04, 0.03)])
def test_a_plain_object_is_held_by_its_shape(solid):
    Run(solid.textured(0), [tumble(n) for n in range(50)]).assert_held(within=0.002)


def test_depth_alone_is_enough_for_a_shape_with_relief():
    def depth_alone(n, shown):
        return View(shown.depth, shown.camera_matrix)

    Run(BOX, [tumble(n) for n in range(30)], see=depth_alone).assert_held(within=0.002)


@pytest.mark.parametrize("solid", [sim.sphere(), sim.cylinder()])
def test_a_plain_symmetric_shape_gives_no_pose_rather_than_a_wrong_one(solid):
    run = Run(solid.textured(0), [turn(n) for n in range(6)])
    assert run.lost.all()
    assert "neither shape nor texture" in run.tracker.lost


def test_an_object_that_leaves_is_lost_and_is_found_where_it_returns():
    leaving = [sim.pose((0, 0.012 * n, 0)) @ turn(15) for n in range(30)]
    back = [sim.pose((-0.03, -0.08, 0.02), (0.5, 0, 0)) @ turn(4 + n / 2) for n in range(10)]
    run = Run(MUG, [turn(n) for n in range(15)] + leaving + back)
    assert run.lost[40:44].all()
    assert not run.lost[:25].any()
    assert not run.lost[-6:].any()
    assert np.nanmax(run.errors) < 0.002


def test_a_plain_object_is_found_again_by_its_shape():
    solid = (BOX | sim.sphere(0.035).at(0.02, 0.04, 0.03)).textured(0)
    away, back = sim.pose((0, 2, 0)), sim.pose((0, -0.07, 0.01)) @ turn(3)
    run = Run(solid, [turn(0), turn(1), turn(2), away, away, back, back])
    assert run.lost.tolist() == [False, False, True, True, False, False]
    assert np.nanmax(run.errors) < 0.002


@pytest.mark.parametrize("stranger", [BOX.textured(0.007), BOX.textured(0), sim.cylinder(0.04)])
def test_another_object_in_its_place_is_not_taken_for_it(stranger):
    motions = [turn(0), turn(1)] + [sim.pose((0, 2, 0))] * 6
    run = Run(BOX, motions, lambda n: WALL | stranger.moved(turn(1)) if n > 1 else WALL)
    assert run.lost.tolist() == [False] + [True] * 6


def test_a_sudden_jump_gives_the_right_pose_or_none():
    rng = np.random.default_rng(0)
    jumps = [sim.pose(rng.normal(0, 0.02, 3), rng.normal(0, 0.4, 3)) for _ in range(25)]
    run = Run(sim.cylinder(), [turn(0), *jumps])
    assert (~run.lost).sum() >= 5
    assert np.nanmax(run.errors) < 0.002


def test_depth_with_a_grid_of_gaps_is_followed():
    def gridded(n, shown):
        shown.depth[::4], shown.depth[:, ::4] = 0, 0
        shown.mask[shown.depth == 0] = False
        return View(shown.depth, shown.camera_matrix, shown.image)

    Run(MUG, [tumble(n) for n in range(20)], see=gridded).assert_held()


def test_changing_exposure_and_a_noisier_camera_do_no_harm():
    def dimming(n, shown):
        grey = (shown.image * (1 - 0.02 * n) + n).astype(np.uint8)
        return View(shown.depth, shown.camera_matrix, grey)

    Run(MUG, [tumble(n) for n in range(25)], see=dimming, noise=1.5).assert_held(within=0.0015)


def test_colour_from_a_second_camera_holds_a_symmetric_shape():
    solid, colour_from_depth = sim.cylinder(), sim.pose((0.04, 0, 0), (0, -0.02, 0.01))
    camera, eye = sim.Camera(480, 320), EYE @ np.linalg.inv(colour_from_depth)

    def two_cameras(n, shown):
        picture = camera.render(solid.moved(turn(n)), eye, WALL).image
        return View(shown.depth, shown.camera_matrix, picture, camera.matrix, colour_from_depth)

    Run(solid, [turn(n) for n in range(30)], see=two_cameras).assert_held()


def test_the_number_of_keyframes_is_bounded(monkeypatch):
    monkeypatch.setattr(keyframes, "MAX_KEYFRAMES", 4)
    run = Run(MUG, [turn(n) for n in range(30)])
    run.assert_held()
    assert len(run.tracker.keyframes.all) == 4


def follow_scene(eyes, scene_at):
    """The error in each frame after the first of a point two metres ahead; NaN means lost."""
    camera, ahead, errors = sim.Camera(320, 240), np.array([0, 0, 2.0]), []
    shown = [camera.render(scene_at(n), eye) for n, eye in enumerate(eyes)]
    views = [View(each.depth, each.camera_matrix, each.image) for each in shown]
    tracker = Tracker(views[0])
    for view, eye in zip(views[1:], eyes[1:], strict=True):
        estimate = tracker.follow(view)
        pose = np.linalg.inv(estimate.pose) if estimate else np.nan * eye
        errors.append(np.linalg.norm(transform(eyes[0] @ pose, ahead) - transform(eye, ahead)))
    return np.array(errors)


def pan(n):
    eye = np.array([0.01 * n, 0.005 * n, 1.3])
    return sim.look_at(eye, eye + np.array([np.cos(n / 30), np.sin(n / 30), -0.3]))


@pytest.mark.parametrize("speed", [0.002, 0.02])
def test_a_moving_object_stays_out_of_a_tracked_scenes_pose(speed):
    def scene_at(n):
        return sim.room() | sim.box((0.1, 0.35, 0.5)).textured(0.015).at(0.9, speed * n, 1.05)

    assert follow_scene([pan(n / 2) for n in range(40)], scene_at).max() < 0.005


def test_a_scene_is_found_again_after_the_lens_was_covered():
    eyes = [pan(n) for n in [*range(30), 30, 31, 8, 7, 6, 5]]
    errors = follow_scene(eyes, lambda n: sim.table(-9) if n in (30, 31) else sim.room())
    assert np.isnan(errors[29:31]).all()
    assert errors[:29].max() < 0.005
    assert errors[-3:].max() < 0.005


@pytest.mark.parametrize(("depth", "cause"), [(0, "Only 0 pixels"), (1, "neither shape nor")])
def test_a_scene_with_nothing_to_follow_is_refused(depth, cause):
    camera = sim.Camera(320, 240)
    with pytest.raises(ValueError, match=cause):
        Tracker(View(np.full((240, 320), depth), camera.matrix, np.zeros((240, 320), np.uint8)))


def test_a_real_hand_held_camera_is_followed_round_a_kitchen_and_found_after_cuts(shared_data):
    folder = shared_data / "sequences/7scenes_redkitchen"
    truth = np.loadtxt(folder / "poses.txt")[:, 1:].reshape(-1, 4, 4)
    lenses = [np.array([[f, 0, 320], [0, f, 240], [0, 0, 1]]) for f in (585, 525)]
    files = zip(sorted(folder.glob("depth/*")), sorted(folder.glob("color/*")), strict=True)
    frames = [(cv2.imread(str(depth), -1), cv2.imread(str(colour), 0)) for depth, colour in files]

    def view(n):
        return View(frames[n][0] / 1000, lenses[0], frames[n][1], lenses[1])

    def place(estimate):
        return truth[0] @ np.linalg.inv(estimate.pose)[:, 3] if estimate else np.full(4, np.nan)

    tracker = Tracker(view(0))
    sightings = [tracker.follow(view(n)) for n in range(1, 100)]
    places = np.array([truth[0, :, 3], *map(place, sightings)])
    squares = np.array(list(map(squared_distance, sightings, np.linalg.inv(truth[1:]) @ truth[0])))
    assert squares.mean() > 1.5
    assert np.mean(squares < 12.6) > 0.85
    assert np.linalg.norm(places - truth[:, :, 3], axis=1).mean() < 0.07  # of a 7 m path
    cuts = np.random.default_rng(0).permutation(100)[:30]
    misses = np.linalg.norm([place(tracker.follow(view(n))) for n in cuts] - places[cuts], axis=1)
    assert np.isnan(misses).sum() < 3
    assert np.nanmax(misses) < 0.12
