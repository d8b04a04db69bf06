"""Frame-to-frame matching at 640 x 480: the node's corners beside ORB and SIFT, on one core."""

import time
from itertools import pairwise

import cv2
import numpy as np

from vfc_gpis_ros import sim
from vfc_gpis_ros.geometry.poses import transform
from vfc_gpis_ros.matching.corners import MAX_CORNERS, match_corners
from vfc_gpis_ros.sim.scenes import room_tour, tabletop
from vfc_gpis_ros.tracking.view import View

FRAMES, RATE = 20, 10
RIGHT = 2.0  # pixels


def by_descriptor(detector, norm):
    """As a node would, it describes each picture once."""
    described = {}

    def match(*pictures):
        for picture in pictures:
            if id(picture) not in described:
                described[id(picture)] = detector.detectAndCompute(picture, None)
        (first, first_codes), (second, second_codes) = (described[id(p)] for p in pictures)
        pairs = cv2.BFMatcher(norm, crossCheck=True).match(first_codes, second_codes)
        ends = np.array([(first[pair.queryIdx].pt, second[pair.trainIdx].pt) for pair in pairs])
        return ends[:, 0], ends[:, 1]

    return match


def measure(match, shots):
    seconds, errors = [], []
    for before, after in pairwise(shots):
        start = time.thread_time()
        source, target = match(before.image, after.image)
        seconds.append(time.thread_time() - start)
        view = View(before.depth, before.camera_matrix)
        step = np.linalg.inv(after.world_from_camera) @ before.world_from_camera
        errors.extend(
            np.linalg.norm(view.project(transform(step, view.lift(source))) - target, axis=1)
        )
    right = [error for error in errors if error < RIGHT]
    return (
        f"{1000 * np.median(seconds):5.1f} ms, {len(right) / len(seconds):4.0f} right matches, "
        f"a median {np.median(right):.2f} px off"
    )


if __name__ == "__main__":
    cv2.setNumThreads(1)
    for title, scene in ("table top", tabletop()), ("room", room_tour()):
        shots = [scene.view(sim.Camera(seed=n), n / RATE) for n in range(FRAMES)]
        matchers = {
            "corners": match_corners,
            "ORB": by_descriptor(cv2.ORB_create(MAX_CORNERS), cv2.NORM_HAMMING),
            "SIFT": by_descriptor(cv2.SIFT_create(MAX_CORNERS), cv2.NORM_L2),
        }
        for name, match in matchers.items():
            print(f"{title:9} {name:7} {measure(match, shots)}")
