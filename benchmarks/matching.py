"""VFC's quality and speed beside OpenCV's MAGSAC++ and Open3D's RANSAC, up to a million matches."""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from scipy.stats import gmean

from vfc_gpis_ros import vfc
from vfc_gpis_ros.arrays import Array

PIXELS = 3.0  # MAGSAC++'s threshold; VFC gets none in 2D
MAX_FOR_SLOW_PEERS = 100_000


class Case(NamedTuple):
    group: str
    source: Array
    target: Array
    inlier: Array
    threshold: float | None  # in metres, for VFC and RANSAC alike


def magsac(find: Callable[..., tuple[Array, Array]], case: Case) -> Array:
    mask = find(case.source, case.target, cv2.USAC_MAGSAC, PIXELS)[1]
    return np.zeros_like(case.inlier) if mask is None else mask.ravel() > 0


def ransac(case: Case) -> Array:
    import open3d as o3d

    tools, rows = o3d.pipelines.registration, np.arange(len(case.source), dtype=np.int32)
    pose = tools.registration_ransac_based_on_correspondence(
        *(o3d.geometry.PointCloud(o3d.utility.Vector3dVector(p)) for p in case[1:3]),
        o3d.utility.Vector2iVector(np.c_[rows, rows]),
        case.threshold,
        checkers=[
            tools.CorrespondenceCheckerBasedOnEdgeLength(0.9),
            tools.CorrespondenceCheckerBasedOnDistance(case.threshold),
        ],
    ).transformation
    off = case.source @ pose[:3, :3].T + pose[:3, 3] - case.target
    return np.linalg.norm(off, axis=1) < case.threshold


def methods(case: Case) -> Iterator[tuple[str, Callable[[], Array]]]:
    yield "VFC", lambda: vfc.fit(case.source, case.target, case.threshold).inliers
    flat, affordable = case.source.shape[1] == 2, len(case.source) <= MAX_FOR_SLOW_PEERS
    if flat:
        yield "MAGSAC++ homography", partial(magsac, cv2.findHomography, case)
    if flat and affordable:
        yield "MAGSAC++ fundamental", partial(magsac, cv2.findFundamentalMat, case)
    if not flat and affordable and find_spec("open3d"):
        yield "Open3D RANSAC", partial(ransac, case)


def simulated(rng: np.random.Generator) -> Iterator[Case]:
    def case(name: str, space: int, count: int, share: float, motion: Callable) -> Case:
        size, noise, threshold = (1000.0, 0.5, None) if space == 2 else (2.0, 0.002, 0.01)
        source, elsewhere = rng.random((2, count, space))
        inlier = rng.permutation(count) < share * count
        target = size * motion(np.where(inlier[:, None], source, elsewhere))
        group = f"{space}D {name}, {count:,} matches, {share:.0%} right"
        return Case(group, size * source, rng.normal(target, noise), inlier, threshold)

    def turned(points: Array) -> Array:
        return np.c_[points[:, :2] @ [[0.8, 0.6], [-0.6, 0.8]], points[:, 2:]] + 0.1

    for space in 2, 3:
        yield case("rigid", space, 10, 0.9, turned)
        for count in 100, 1000, 10_000, 100_000, 1_000_000:
            yield case("rigid", space, count, 0.3, turned)
        yield case("rigid", space, 3000, 0.03, turned)
        yield case("bent", space, 1000, 0.3, lambda p: p + 0.04 * np.cos(2.5 * p[:, ::-1]))
        yield case("three objects", space, 1000, 0.5, lambda p: p + (3 * p[:, :1] // 1) ** 2 / 20)


def labelled(folder: Path) -> Iterator[Case]:
    for path in sorted(folder.glob("*.npz")):
        with np.load(path) as file:
            source, target = file["source"].astype(float), file["target"].astype(float)
            metres = 0.1 if "cloud" in path.stem else 0.05 if "kitchen" in path.stem else 0.03
            threshold = metres if source.shape[1] == 3 else None
            yield Case(path.stem.partition("__")[0], source, target, file["inlier"], threshold)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="GROUP__NAME.npz files: source, target, inlier")
    options = parser.parse_args()
    vfc.warm_up()
    groups: dict[str, dict[str, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))
    for case in labelled(options.data) if options.data else simulated(np.random.default_rng(0)):
        for name, method in methods(case):
            times: list[float] = []
            while len(times) < 2 or (len(times) < 7 and sum(times) < 0.5):
                start = time.perf_counter()
                found = method()
                times.append(time.perf_counter() - start)
            score = 2 * np.sum(found & case.inlier) / (found.sum() + case.inlier.sum())
            groups[case.group][name].append((score, min(times)))
    print(f"{'':46}{'':22}{'F1':>6}{'ms':>10}{'time / VFC':>12}")
    for group, results in groups.items():
        ours = gmean([seconds for _, seconds in results["VFC"]])
        for name, rows in results.items():
            scores, seconds = np.transpose(rows)
            figures = (
                f"{scores.mean():6.3f}{1000 * gmean(seconds):10.2f}{gmean(seconds) / ours:12.1f}"
            )
            print(f"{group if name == 'VFC' else '':46}{name:22}{figures}")


if __name__ == "__main__":
    main()
