import numpy as np
import pytest
import wrist
from wrist import COUNT, MOUNT_ERROR, PERIOD, path, shake, views

from vfc_gpis_ros import sim
from vfc_gpis_ros.geometry.poses import inverse, transform
from vfc_gpis_ros.tracking.calibration.calibrator import Calibrator
from vfc_gpis_ros.tracking.calibration.keyframes import WINDOW, Reading
from vfc_gpis_ros.tracking.calibration.returns import Returns
from vfc_gpis_ros.tracking.twists import twist_of

POINTS = wrist.THINGS.surface_points(200)


def as_depth(view):
    return Returns(view.depth, view.camera_matrix, (view.depth > 0) & (view.depth < 1))


def as_cloud(view):
    """In no order, and along the frame's x axis, as a lidar's is."""
    points = view.camera_points()[as_depth(view).mask].astype(float)
    points = np.ascontiguousarray(np.random.default_rng(0).permutation(points) @ TURN[:3, :3])
    return Returns(points, None, np.ones(len(points), bool))


TURN = sim.pose(rotation=(0.5, -1.2, 0.8))


def calibrated(shots, poses, form=as_depth, calibrator=None, start=0):
    """The calibrator, and where it then places each frame."""
    calibrator, frames = calibrator or Calibrator(tolerance=0.0003), []
    for n, (shot, pose) in enumerate(zip(shots, poses, strict=True), start):
        velocity = twist_of(inverse(path(n * PERIOD - 0.001)) @ path(n * PERIOD)) / 0.001
        frames.append((Reading(n * PERIOD, pose, velocity), form(shot)))
        calibrator.observe(*frames[-1])
    calibrator.fit()
    return calibrator, np.array([calibrator.place(*frame) for frame in frames])


def misplacement(poses, shots):
    """The root mean square distance by which these poses move the things."""
    pairs = zip(poses, shots, strict=True)
    errors = [pose @ inverse(shot.world_from_camera) for pose, shot in pairs]
    return np.sqrt(3 * np.mean(np.square([transform(each, POINTS) - POINTS for each in errors])))


def true_poses(shots):
    return np.array([shot.world_from_camera for shot in shots])


def test_a_mount_error_is_found_and_jitter_absorbed():
    rng = np.random.default_rng(0)
    poses = [pose @ inverse(MOUNT_ERROR) @ shake(rng) for pose in true_poses(views())]
    calibrator, placed = calibrated(views(), poses)
    assert calibrator.estimate.correction[:6] == pytest.approx(twist_of(MOUNT_ERROR), abs=0.001)
    assert calibrator.estimate.correction[6] == 0
    assert misplacement(placed, views()) < 0.0008 < 0.15 * misplacement(poses, views())
    assert misplacement(placed, views()) < 2 * calibrator.estimate.pose_sigma(0.002) < 0.0012


def test_a_cloud_in_any_order_and_direction_serves_as_well():
    poses = true_poses(views()) @ inverse(MOUNT_ERROR) @ TURN
    assert misplacement(calibrated(views(), poses, as_cloud)[1] @ inverse(TURN), views()) < 0.0004


def test_a_frame_that_is_no_keyframe_has_its_jitter_absorbed_too():
    rng, shot = np.random.default_rng(1), views()[5]
    calibrator, _ = calibrated(views(), [pose @ shake(rng) for pose in true_poses(views())])
    shaken = shot.world_from_camera @ sim.pose((0.001, -0.001, 0.001))
    placed = calibrator.place(Reading(9.0, shaken, np.zeros(6)), as_depth(shot))
    assert misplacement([placed], [shot]) < 0.3 * misplacement([shaken], [shot])
    # No jitter is this large, so it is the scene that has moved.
    moved = sim.pose((0.01, 0, 0)) @ shot.world_from_camera
    assert np.array_equal(calibrator.place(Reading(9.0, moved, np.zeros(6)), as_depth(shot)), moved)


def test_a_true_arm_is_left_exactly_as_it_is_and_becomes_known():
    calibrator, placed = calibrated(views(), true_poses(views()))
    assert np.array_equal(placed, true_poses(views()))
    assert calibrator.estimate.pose_sigma(0.002) < 0.0004


def test_a_still_sensor_keeps_one_keyframe_and_its_stated_sigma():
    calibrator, _ = calibrated(views()[:1], [path(0)])
    assert not calibrator.observe(Reading(1.0, path(0), np.zeros(6)), as_depth(views()[0]))
    assert calibrator.estimate.pose_sigma(0.002) == pytest.approx(0.002)


def slide(seconds):
    return sim.pose((0, 0.3 * seconds - 0.35, 0.04 * np.sin(5 * seconds))) @ sim.look_from(0.0, 0.6)


def test_a_slide_shows_the_mounts_turn_but_not_its_shift_which_stays_uncertain():
    shots = views(path=slide)
    estimate = calibrated(shots, true_poses(shots) @ inverse(MOUNT_ERROR))[0].estimate
    assert estimate.correction[3:6] == pytest.approx(twist_of(MOUNT_ERROR)[3:], abs=0.002)
    assert np.abs(estimate.correction[:3]).max() < 0.0001
    assert 2 * estimate.pose_sigma(0.002) > 0.005


def test_a_bare_table_says_nothing_about_sliding_on_it():
    shots, rng = views(sim.table()), np.random.default_rng(2)
    slips = [sim.pose((*rng.normal(0, 0.002, 2), 0)) for _ in shots]
    poses = slips @ true_poses(shots)
    assert np.array_equal(calibrated(shots, poses)[1], poses)


@pytest.mark.parametrize("bias", [0.0, 0.002])
def test_drifting_odometry_is_left_as_it_is(bias):
    rng, truth = np.random.default_rng(3), true_poses(views())
    poses = [truth[0]]
    for step in np.linalg.inv(truth[:-1]) @ truth[1:]:
        poses.append(poses[-1] @ step @ shake(rng) @ sim.pose((bias, 0, 0), (0, bias, 0)))
    assert np.array_equal(calibrated(views(), poses)[1], poses)


def test_things_on_a_turntable_are_not_taken_for_a_mount_error():
    # To the camera, a scene that turns one way is a world that turns the other.
    poses = [sim.pose(rotation=(0, 0, 0.01 * n)) for n in range(COUNT)] @ true_poses(views())
    assert np.array_equal(calibrated(views(), poses)[1], poses)


def test_a_thing_that_creeps_harms_no_true_arm_and_stops_no_calibration():
    camera, ball = sim.StereoCamera(320, 240, noise=0.5), sim.sphere(0.04)
    shots = [
        camera.render(wrist.SCENE | ball.at(0.12, 0.05 + 0.002 * n, 0.04), path(n * PERIOD))
        for n in range(COUNT)
    ]
    assert np.array_equal(calibrated(shots, true_poses(shots))[1], true_poses(shots))
    poses = true_poses(shots) @ inverse(MOUNT_ERROR)
    assert misplacement(calibrated(shots, poses)[1], shots) < 0.5 * misplacement(poses, shots)


def test_the_window_is_bounded_and_follows_a_knock_to_the_mount():
    calibrator, poses = None, true_poses(views())
    for lap in range(8):
        error = np.eye(4) if lap < 2 else inverse(MOUNT_ERROR)
        calibrator, placed = calibrated(views(), poses @ error, as_depth, calibrator, lap * COUNT)
    assert len(calibrator._window) == WINDOW
    assert misplacement(placed, views()) < 0.0004
