"""Dense flow from two images, by SIFT and VFC, beside OpenCV's DIS flow.

Errors are means in pixels, over the pixels that VFC answers for and whose true flow is known.
"Keypoints" is the flow from the matches alone, as between a camera's frames, on the same pixels.
"Slip" is how far Lucas-Kanade moves the median corner once the second image is warped back, by
VFC's flow and by the stated truth. A truth that slips has that much error of its own.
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
from vfc_gpis_ros.matching.features import match_features
from vfc_gpis_ros.matching.flow import dense_flow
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


def slip(first: Array, second: Array, flow: Array, where: Array) -> float:
    """In pixels of the second image, as the errors are."""

    def contrast(image: Array) -> Array:
        detail = image - cv2.GaussianBlur(image.astype(np.float32), (0, 0), 8)
        spread = np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), 15) + 4)
        return (128 + 40 * detail / spread).clip(0, 255).astype(np.uint8)

    places = (pixels(first) + np.nan_to_num(flow)).astype(np.float32)
    pair = contrast(first), contrast(cv2.remap(second, places, None, cv2.INTER_CUBIC))
    inner = cv2.erode(where.view(np.uint8), np.ones((25, 25), np.uint8))
    corners = cv2.goodFeaturesToTrack(first, 1000, 0.01, 12, mask=inner)
    found = cv2.calcOpticalFlowPyrLK(*pair, corners, None, winSize=(25, 25), maxLevel=1)[0]
    start, end = (cv2.remap(places, at, None, cv2.INTER_LINEAR) for at in (corners, found))
    return float(np.median(np.linalg.norm(end - start, axis=2)))


def field_flow(source: Array, target: Array, first: Array, second: Array) -> Array:
    return refined_flow(vfc.fit(source, target), first, second)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, help="NAME_a.png, NAME_b.png, and NAME_H.txt or NAME_truth.npz"
    )
    options = parser.parse_args()
    dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    print(f"{'':20}answered  error: VFC  keypoints     DIS  slip: VFC  truth  ms: VFC    DIS")
    for name, first, second, truth in recorded(options.data) if options.data else simulated():
        matches = match_features(sift_features(first), sift_features(second))
        jobs = partial(field_flow, *matches, first, second), partial(dis.calc, first, second, None)
        ours, peer = (job() for job in jobs)
        our_ms, peer_ms = (1000 * min(timeit.repeat(job, number=1, repeat=3)) for job in jobs)
        known = np.isfinite(truth[..., 0])
        both = known & np.isfinite(ours[..., 0])
        flows = ours, dense_flow(vfc.fit(*matches), first.shape), peer
        errors = [np.nanmean(np.linalg.norm(flow - truth, axis=2)[both]) for flow in flows]
        slips = [slip(first, second, flow, both) for flow in (ours, truth)]
        print(
            f"{name:20}{both.sum() / known.sum():8.0%}{errors[0]:12.2f}{errors[1]:11.2f}"
            f"{errors[2]:8.2f}{slips[0]:11.2f}{slips[1]:7.2f}{our_ms:9.0f}{peer_ms:7.0f}"
        )


if __name__ == "__main__":
    main()
