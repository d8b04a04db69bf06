"""What the pipeline adds to the surface's own work: decoding a frame, and writing a mesh."""

import time
from collections.abc import Callable

import cv2
import numpy as np

from vfc_gpis_ros import gpis, sim
from vfc_gpis_ros.geometry.meshes import coarsened
from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.messages.clouds import read_columns, write_cloud
from vfc_gpis_ros.messages.images import read_depth, write_image
from vfc_gpis_ros.messages.meshes import variance_colours, write_mesh
from vfc_gpis_ros.pipelines.surface.scans import cloud_scan, depth_scan

RANGE = 0.02, 100.0
REPEATS = 20


def report(label: str, work: Callable[[], object]) -> None:
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    print(f"{label:50} {1000 * min(times):7.2f} ms of CPU")


def decoding(width: int, height: int) -> None:
    view = sim.Camera(width, height).render(sim.mug(), sim.look_from(0.5), sim.table(-0.05))
    points, counts = view.camera_points().reshape(-1, 3), np.rint(1000 * view.depth).astype("u2")
    padding = {f"pad{index}": points[:, 0] for index in range(5)}
    padded = wire.parse(write_cloud(0, "", points, **padding), wire.CLOUD)
    padded.height, padded.width = height, width
    png = cv2.imencode(".png", counts)[1].ravel()

    def depth(data: bytes, kind: str) -> object:
        return depth_scan(read_depth(wire.parse(data, kind)), view.camera_matrix, np.eye(4), *RANGE)

    def cloud(data: bytes) -> object:
        message = wire.parse(data, wire.CLOUD)
        found = cloud_scan(read_columns(message, "xyz"), message.height, np.eye(4), *RANGE)
        return found if found.camera is not None else found.returns_in_map()

    raw, floats = write_image(0, "", counts, "16UC1"), write_image(0, "", view.depth, "32FC1")
    packed = wire.serialise(wire.build(wire.COMPRESSED_IMAGE, format="16UC1; png", data=png))
    organised, unordered = wire.serialise(padded), write_cloud(0, "", points)
    size = f"{width}x{height}"
    report(f"{size} depth, 16UC1", lambda: depth(raw, wire.IMAGE))
    report(f"{size} depth, 32FC1", lambda: depth(floats, wire.IMAGE))
    report(f"{size} depth, PNG", lambda: depth(packed, wire.COMPRESSED_IMAGE))
    report(f"{size} organised cloud, 32 bytes a point", lambda: cloud(organised))
    report(f"{size} unordered cloud, placed in the map", lambda: cloud(unordered))


def marker(resolution: float, limit: int = 300_000) -> None:
    surface, camera = gpis.Surface(resolution), sim.Camera()
    for pose in sim.orbit(6, distance=1.0, elevation=0.1, target=(0, 0, 1.2)):
        surface.add_depth(camera.render(sim.room(), pose).depth, camera.matrix, pose)
    mesh = surface.mesh()

    def write() -> bytes:
        kept, triangles = coarsened(mesh.vertices, mesh.triangles, limit)
        colours = variance_colours(mesh.variance[kept], resolution)
        return write_mesh(0, "world", mesh.vertices[kept], triangles, colours)

    report(f"Marker from a mesh of {len(mesh.triangles)} triangles", write)


if __name__ == "__main__":
    decoding(640, 480)
    decoding(1280, 720)
    for each in (0.04, 0.02, 0.01):
        marker(each)
