"""Dense flow from two images, beside OpenCV's DIS flow.

"Wrong" is the share of the pixels with a known truth that are a pixel off or have no answer. An
error is the mean, in pixels, over those that SIFT's flow answers for. "Corners" is the quick flow,
as between a camera's frames. Times are CPU time on one thread, and leave out the keypoints.
"""

import argparse
import time
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from vfc_gpis_ros import sim, vfc
from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.matching.corners import match_corners
from vfc_gpis_ros.matching.features import match_features
from vfc_gpis_ros.matching.photometric_flow import refined_flow
from vfc_gpis_ros.matching.sift import sift_features

Pair = tuple[str, Array, Array, Array]  # a name, two grey images, and the true flow


def pixels(image: Array) -> Array:
    return np.dstack(np.indices(image.shape)[::-1]).astype(np.float32)


def flow_to(places: Array, first: Array, second: Array) -> Array:
    """NaN where the place lies outside the second image."""
    inside = ((places >= 0) & (places <= np.array(second.shape[::-1]) - 1)).all(axis=2)
    return np.where(inside[..., None], places - pixels(first), np.nan)


def simulated() -> Iterator[Pair]:
    camera, table = sim.Camera(), sim.table().textured(0.01)
    for name, solid in (
        ("plane", table),
        ("object", table | sim.mug().textured(0.006).at(0, 0, 0.05)),
    ):
        for degrees in 2, 30:
            poses = sim.look_from(0, 0.4, 1.0), sim.look_from(np.radians(degrees), 0.4, 1.0)
            first, second = (camera.render(solid, pose) for pose in poses)
            exact = sim.Camera(noise=0).render(solid, poses[0]).camera_points()
            move = np.linalg.inv(poses[1]) @ poses[0]
            rays = (exact @ move[:3, :3].T + move[:3, 3]) @ second.camera_matrix.T
            truth = flow_to(rays[..., :2] / rays[..., 2:], first.image, second.image)
            yield f"{name}, {degrees} degrees", first.image, second.image, truth


def recorded(folder: Path) -> Iterator[Pair]:
    for path in sorted(folder.glob("*_a.png")):
        stem = str(path).removesuffix("_a.png")
        first, second = (cv2.imread(f"{stem}_{end}.png", cv2.IMREAD_GRAYSCALE) for end in "ab")
        if Path(f"{stem}_H.txt").exists():
            places = cv2.perspectiveTransform(pixels(first), np.loadtxt(f"{stem}_H.txt"))
            truth = flow_to(places, first, second)
        else:
            truth = np.load(f"{stem}_truth.npz")["flow"]
        yield Path(stem).name, first, second, truth


def field_flow(matches: tuple[Array, Array], first: Array, second: Array, quick: bool) -> Array:
    return refined_flow(vfc.fit(*matches), first, second, quick=quick)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, help="NAME_a.png, NAME_b.png, and NAME_H.txt or NAME_truth.npz"
    )
    options = parser.parse_args()
    dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    cv2.setNumThreads(1)
    print(f"{'':20}{'wrong':>8}{'':16}{'error':>8}{'':16}{'ms':>8}")
    print(" " * 20 + f"{'SIFT':>8}{'corners':>8}{'DIS':>8}" * 3 + "  answered")
    for name, first, second, truth in recorded(options.data) if options.data else simulated():
        matches = match_features(sift_features(first), sift_features(second))
        jobs = (
            partial(field_flow, matches, first, second, False),
            partial(field_flow, match_corners(first, second), first, second, True),
            partial(dis.calc, first, second, None),
        )
        known = np.isfinite(truth[..., 0])
        errors = np.array([np.linalg.norm(job() - truth, axis=2)[known] for job in jobs])
        answered = np.isfinite(errors[0])
        means = np.ma.masked_invalid(errors[:, answered]).mean(axis=1).filled(np.nan)
        times = (
            min(timeit.repeat(job, timer=time.process_time, number=1, repeat=2)) for job in jobs
        )
        figures = [
            *(f"{share:8.1%}" for share in 1 - np.mean(errors < 1, axis=1)),
            *(f"{mean:8.2f}" for mean in means),
            *(f"{1000 * seconds:8.0f}" for seconds in times),
        ]
        print(f"{name:20}{''.join(figures)}{answered.mean():10.0%}")


if __name__ == "__main__":
    main()
