"""Whether the tracker's covariance covers its error.

"Error / sigma" is the RMS Mahalanobis distance for each degree of freedom: 1 if the covariance is
exact, and less if it is cautious. "Covered" is the share of poses inside the 95% ellipsoid.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation
from scipy.stats import chi2

from vfc_gpis_ros import sim
from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.sim.scenes import room_tour, turntable
from vfc_gpis_ros.tracking.picking import pick_region
from vfc_gpis_ros.tracking.tracker import Tracker
from vfc_gpis_ros.tracking.view import View

Run = tuple[str, list[View], list[Array], Array | None]  # with thing_from_camera, and a first mask
FRAMES = 90


def simulated() -> Iterator[Run]:
    box = sim.box().at(0, 0, 0.05)
    for name, scene in ("mug", turntable()), ("box", turntable(box)), ("room", room_tour()):
        camera, turns = sim.Camera(), np.arange(FRAMES) / FRAMES
        shots = [scene.view(camera, turn * scene.period) for turn in turns]
        truth = [
            np.linalg.inv(scene.motion(t)) @ scene.world_from_camera(t) for t in 2 * np.pi * turns
        ]
        mask = None if scene.background is None else shots[0].mask
        for title, zoom in (name, 1.0), (f"{name}, focal length 1% off", 1.01):
            lens = camera.matrix @ np.diag([zoom, zoom, 1])
            yield title, [View(shot.depth, lens, shot.image) for shot in shots], truth, mask


def recorded(folder: Path) -> Iterator[Run]:
    for path in sorted(folder.glob("*/poses.txt")):
        lens = json.loads(path.with_name("intrinsics.json").read_text())
        matrix = np.array([[lens["fx"], 0, lens["cx"]], [0, lens["fy"], lens["cy"]], [0, 0, 1]])
        colour = matrix.copy()
        if path.parent.name.startswith("7scenes"):  # its colour is not registered to its depth
            colour[0, 0] = colour[1, 1] = 525
        depths, greys = (
            [cv2.imread(str(file), flag) for file in sorted(path.parent.glob(f"{kind}/*"))]
            for kind, flag in (("depth", cv2.IMREAD_UNCHANGED), ("color", cv2.IMREAD_GRAYSCALE))
        )
        if len(greys) >= 10:
            pairs = zip(depths, greys, strict=True)
            views = [
                View(depth * (depth > 250) / 1000, matrix, grey, colour) for depth, grey in pairs
            ]
            yield path.parent.name, views, list(np.loadtxt(path)[:, 1:].reshape(-1, 4, 4)), None


def squared_distances(views: list[View], truth: list[Array], mask: Array | None) -> Iterator[float]:
    tracker = Tracker(views[0], None if mask is None else pick_region(views[0], mask))
    for view, pose in zip(views[1:], truth[1:], strict=True):
        if estimate := tracker.follow(view):
            error = np.linalg.inv(pose @ estimate.pose) @ truth[0]
            twist = np.r_[error[:3, 3], Rotation.from_matrix(error[:3, :3]).as_rotvec()]
            yield twist @ np.linalg.solve(estimate.covariance, twist)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="folders of depth/, color/, poses and intrinsics")
    options = parser.parse_args()
    print(f"{'':28}poses  error / sigma  covered")
    for name, *run in recorded(options.data) if options.data else simulated():
        squares = np.array(list(squared_distances(*run)))
        ratio, covered = np.sqrt(squares.mean() / 6), np.mean(squares < chi2.ppf(0.95, 6))
        print(f"{name:28}{len(squares):5}{ratio:15.2f}{covered:9.0%}")
