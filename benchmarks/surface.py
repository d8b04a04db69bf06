"""The surface's accuracy and speed beside Open3D's TSDF, from a cup to a whole floor."""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import open3d as o3d
from scipy.stats import gmean

from vfc_gpis_ros import gpis, sim
from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.geometry.mesh_distance import MeshDistance
from vfc_gpis_ros.sim.scenes import room_tour, tabletop

FRAMES_PER_MESH = 6
VOXELS_PER_CELL = 2 / 3, 1.0  # a TSDF of about our detail, and one with cells as large as ours


class Frame(NamedTuple):
    depth: Array
    camera_matrix: Array
    world_from_camera: Array


def frames_of(views: list[sim.Rendering]) -> list[Frame]:
    return [Frame(view.depth, view.camera_matrix, view.world_from_camera) for view in views]


def is_due(frames: list[Frame], every: int) -> Iterator[tuple[Frame, bool]]:
    for count, frame in enumerate(frames, 1):
        yield frame, count % every == 0 or count == len(frames)


def ours(frames: list[Frame], resolution: float, every: int = 10**9) -> gpis.Surface:
    surface = gpis.Surface(resolution)
    for frame, due in is_due(frames, every):
        surface.add_depth(*frame)
        if due:
            surface.mesh()
    return surface


def tsdf(frames: list[Frame], voxel: float, every: int = 10**9) -> gpis.Mesh:
    kinds = [o3d.core.float32] * 2
    grid = o3d.t.geometry.VoxelBlockGrid(["tsdf", "weight"], kinds, [1, 1], voxel, 8, 10_000)
    for (depth, matrix, pose), due in is_due(frames, every):
        corner_based = matrix.copy()
        corner_based[:2, 2] += 0.5  # Open3D's pixel centres lie on halves
        view = o3d.t.geometry.Image(depth), corner_based, np.linalg.inv(pose), 1.0, 10.0, 4.0
        grid.integrate(grid.compute_unique_block_coordinates(*view), *view)
        if due:
            mesh = grid.extract_triangle_mesh(weight_threshold=0.5)
    vertices = mesh.vertex.positions.numpy()
    return gpis.Mesh(vertices, mesh.triangle.indices.numpy(), np.zeros(len(vertices)))


def seconds(job: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 2 or (len(times) < 5 and sum(times) < 2):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def accuracy() -> None:
    print("Mean error, mesh to truth and seen truth to mesh, in mm; 3 mm cells")
    print(f"{'':26}{'ours':>8}{'TSDF 2 mm':>11}{'TSDF 3 mm':>11}{'in 2 sigma':>12}")
    rows = []
    for name, solid in {"ball": sim.sphere(), "box": sim.box(), "mug": sim.mug()}.items():
        for count in 1, 12:
            poses = sim.orbit(count, 0.6)
            seen = np.vstack([sim.Camera(noise=0).render(solid, p).points() for p in poses])[::9]
            camera = sim.Camera()
            frames = frames_of([camera.render(solid, pose) for pose in poses])
            meshes = [
                ours(frames, 0.003).mesh(),
                *(tsdf(frames, 0.003 * v) for v in VOXELS_PER_CELL),
            ]
            there = [abs(solid.distance(mesh.vertices)) for mesh in meshes]
            back = [abs(MeshDistance(mesh)(seen.copy()).distance) for mesh in meshes]
            rows.append([500 * (a.mean() + b.mean()) for a, b in zip(there, back, strict=True)])
            covered = np.mean(there[0] < 2 * np.sqrt(meshes[0].variance))
            print(
                f"{name + ', views: ' + str(count):23}",
                *(f"{e:10.3f}" for e in rows[-1]),
                f"{covered:11.2f}",
            )
    print("TSDF error / ours:", *(f"{ratio:.2f}" for ratio in gmean(rows)[1:] / gmean(rows)[0]))


def simulated() -> Iterator[tuple[str, list[Frame], float]]:
    for name, scene, size, resolution in [
        ("table top 640x480", tabletop(), (640, 480), 0.003),
        ("room 640x480", room_tour(2), (640, 480), 0.02),
        ("room 1280x720", room_tour(2), (1280, 720), 0.02),
    ]:
        camera = sim.Camera(*size)
        yield name, frames_of([scene.view(camera, n / 30) for n in range(60)]), resolution


def recorded(folder: Path) -> Iterator[tuple[str, list[Frame], float]]:
    for path in sorted(folder.glob("*/poses.txt")):
        lens = json.loads(path.with_name("intrinsics.json").read_text())
        matrix = np.array([[lens["fx"], 0, lens["cx"]], [0, lens["fy"], lens["cy"]], [0, 0, 1]])
        images = (
            cv2.imread(str(p), cv2.IMREAD_UNCHANGED) for p in sorted(path.parent.glob("depth/*"))
        )
        depths = [np.where(image > 250, image / 1000, 0).astype(np.float32) for image in images]
        poses = np.loadtxt(path)[:, 1:].reshape(-1, 4, 4)
        frames = [Frame(depth, matrix, pose) for depth, pose in zip(depths, poses, strict=True)]
        if len(frames) >= 10:
            is_room = np.median(depths[0][depths[0] > 0]) > 1.2
            yield path.parent.name, frames, 0.03 if is_room else 0.006


def speed(cases: Iterator[tuple[str, list[Frame], float]]) -> None:
    print(f"\nFusing with a mesh every {FRAMES_PER_MESH} frames")
    print(f"{'':26}{'ms a frame':>11}{'TSDF / ours, voxels 2/3 of our cells':>39}{'as large':>10}")
    for name, frames, resolution in cases:
        own = seconds(partial(ours, frames, resolution, FRAMES_PER_MESH))
        fine, same = (
            seconds(partial(tsdf, frames, resolution * share, FRAMES_PER_MESH)) / own
            for share in VOXELS_PER_CELL
        )
        print(f"{name:26}{1000 * own / len(frames):11.2f}{fine:39.1f}{same:10.1f}")


def million_points() -> None:
    view = sim.Camera(1155, 866).render(sim.room(), room_tour().world_from_camera(0))
    points = np.random.default_rng(0).permutation(view.points())
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))

    def fuse_and_mesh() -> None:
        surface = gpis.Surface(0.02)
        surface.add_cloud(points, view.origin)
        surface.mesh()

    own, peer = seconds(fuse_and_mesh), seconds(lambda: cloud.voxel_down_sample(0.02))
    print(f"\n{len(points):,} shuffled points to a mesh: {1000 * own:.1f} ms", end="; ")
    print(f"Open3D's voxel filter alone: {1000 * peer:.1f} ms")


def growth() -> None:
    """One room seen again and again, and then as many rooms side by side as make a floor."""
    camera, scene, rng = sim.Camera(), room_tour(1), np.random.default_rng(0)
    print("\n2 cm cells                 ms a frame  mesh ms  triangles  state MB  100k queries ms")
    tours = [
        frames_of([scene.view(camera, (n + rng.random()) / 20) for n in range(20)])
        for _ in range(10)
    ]
    for name, visits, rooms in (
        ("a room", 1, 1),
        ("10 x the frames", 10, 1),
        ("10 rooms", 1, 10),
        ("50 rooms", 1, 50),
    ):
        surface = gpis.Surface(0.02, max_bytes=8e9)
        for turn in range(visits * rooms):
            surface.mesh()
            shift = sim.pose((5 * (turn % rooms // 7), 4 * (turn % rooms % 7), 0))
            start = time.perf_counter()
            for depth, matrix, pose in tours[turn % len(tours)]:
                surface.add_depth(depth, matrix, shift @ pose)
        fused = time.perf_counter()
        mesh = surface.mesh()
        meshed = time.perf_counter()
        points = rng.choice(mesh.vertices, 100_000) + rng.normal(0, 0.1, (100_000, 3))
        megabytes = sum(array.nbytes for _, array in surface._map.state()) / 1e6
        print(
            f"{name:26}{50 * (fused - start):11.2f}{1000 * (meshed - fused):9.0f}"
            f"{len(mesh.triangles):11,}{megabytes:10.0f}"
            f"{1000 * seconds(partial(surface.query, points)):17.0f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, help="folders of depth/*.png, poses.txt and intrinsics.json"
    )
    options = parser.parse_args()
    o3d.utility.set_verbosity_level(o3d.utility.VerbosityLevel.Error)
    gpis.warm_up()
    if options.data:
        speed(recorded(options.data))
        return
    accuracy()
    speed(simulated())
    million_points()
    growth()


if __name__ == "__main__":
    main()
