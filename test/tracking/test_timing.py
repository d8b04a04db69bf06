import numpy as np

from vfc_gpis_ros import sim
from vfc_gpis_ros.geometry.poses import inverse, transform
from vfc_gpis_ros.tracking.tracker import Tracker
from vfc_gpis_ros.tracking.view import View

AHEAD = np.array([[0, 0, 2.0], [0.7, 0.5, 2], [-0.7, -0.5, 2]])


def eye(seconds):
    """Shaken from side to side at up to 140 degrees a second."""
    place, turn = np.array([0, 0, 1.3]), 0.4 + 0.3 * np.sin(8 * seconds)
    return sim.look_at(place, place + np.array([np.cos(turn), np.sin(turn), -0.35]))


def test_fast_turns_with_a_rolling_shutter_and_late_blurred_pictures_of_changing_exposure():
    """The shutter and the lag each move what is seen by up to 6 cm."""
    camera, room, rng = sim.Camera(160, 120), sim.room(), np.random.default_rng(0)
    errors, bands = [], np.array_split(np.arange(120), 6)
    for n in range(28):
        time, lag = 0.2 + n / 30, rng.uniform(0.008, 0.014)
        shots = [camera.render(room, eye(time + 0.005 * (k - 2.5))) for k in range(9)]
        first = round(lag / 0.005)
        depth = np.vstack([shots[k].depth[rows] for k, rows in enumerate(bands)])
        smeared = [np.mean([s.image for s in shots[k : k + 2]], axis=0) for k in range(9)]
        grey = np.vstack([smeared[k + first - 1][rows] for k, rows in enumerate(bands)])
        view = View(depth, camera.matrix, np.uint8(grey * (0.75 + 0.2 * np.sin(n))), time=time)
        if not n:
            tracker, start = Tracker(view), eye(time)
            continue
        placed = start @ inverse(tracker.follow(view).pose)
        errors.append(np.linalg.norm(transform(placed - eye(time), AHEAD), axis=1).mean())
    assert np.mean(errors[12:]) < 0.01
