"""Dense flow from two images, by SIFT and VFC, beside OpenCV's DIS flow.

Errors are means in pixels, over the pixels that VFC answers for and whose true flow is known.
"Likeness" is the correlation of the first image with the second warped back. Where VFC's is the
higher one, the stated truth fits the images worse than VFC does, and part of the error is its own.
"""

import argparse
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from vfc_gpis_ros import sim, vfc
from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.tracking.features import match_features
from vfc_gpis_ros.tracking.flow import dense_flow
from vfc_gpis_ros.tracking.sift import sift_features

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


def likeness(first: Array, second: Array, flow: Array, where: Array) -> float:
    places = (pixels(first) + np.nan_to_num(flow)).astype(np.float32)
    warped = cv2.remap(second, places[..., 0], places[..., 1], cv2.INTER_LINEAR)
    return np.corrcoef(first[where], warped[where])[0, 1]


def field_flow(source: Array, target: Array, shape: tuple[int, ...]) -> Array:
    return dense_flow(vfc.fit(source, target), shape)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, help="NAME_a.png, NAME_b.png, and NAME_H.txt or NAME_truth.npz"
    )
    options = parser.parse_args()
    dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    print(f"{'':20}answered  VFC error  DIS error  likeness: VFC, truth  fit+flow ms  DIS ms")
    for name, first, second, truth in recorded(options.data) if options.data else simulated():
        matches = match_features(sift_features(first), sift_features(second))
        jobs = partial(field_flow, *matches, first.shape), partial(dis.calc, first, second, None)
        ours, peer = (job() for job in jobs)
        our_ms, peer_ms = (1000 * min(timeit.repeat(job, number=1)) for job in jobs)
        known = np.isfinite(truth[..., 0])
        both = known & np.isfinite(ours[..., 0])
        our_error, peer_error = (
            np.linalg.norm(f - truth, axis=2)[both].mean() for f in (ours, peer)
        )
        like_ours, like_truth = (likeness(first, second, f, both) for f in (ours, truth))
        print(
            f"{name:20}{both.sum() / known.sum():8.0%}{our_error:11.2f}{peer_error:11.2f}"
            f"{like_ours:15.3f}{like_truth:7.3f}{our_ms:13.1f}{peer_ms:8.1f}"
        )


if __name__ == "__main__":
    main()
