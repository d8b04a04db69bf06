"""Writing a command's results into its output folder."""

from pathlib import Path

import cv2
import numpy as np
from ruamel.yaml import YAML

from vfc_gpis_ros import gpis
from vfc_gpis_ros.arrays import Pose
from vfc_gpis_ros.cli.folder import (
    MESH,
    OCCUPANCY_IMAGE,
    OCCUPANCY_YAML,
    OVERLAYS,
    REPORT,
    TRAJECTORY,
    write_summary,
)
from vfc_gpis_ros.cli.report.page import write_report
from vfc_gpis_ros.cli.results import Results
from vfc_gpis_ros.geometry.poses import quaternion_of
from vfc_gpis_ros.gpis.views.occupancy import FREE, OCCUPIED, Occupancy
from vfc_gpis_ros.messages.wire import SECOND, Stamp


def write_results(folder: Path, results: Results) -> None:
    if results.mesh is not None:
        write_ply(folder / MESH, results.mesh)
    if results.occupancy is not None:
        write_map(folder, results.occupancy)
    overlays = [cv2.imencode(".jpg", picture)[1].tobytes() for _, picture in results.overlays]
    for name, jpeg in zip(OVERLAYS, overlays, strict=False):
        (folder / name).write_bytes(jpeg)
    if results.trajectory:
        lines = [_tum_line(stamp, pose) for stamp, pose in results.trajectory]
        (folder / TRAJECTORY).write_text("".join(lines), encoding="utf-8")
    write_report(folder / REPORT, results, overlays)
    write_summary(folder, results.summary)


def write_ply(path: Path, mesh: gpis.Mesh) -> None:
    """Binary PLY. Its vertices are doubles, so that a map far from its origin keeps its detail.

    trimesh writes only floats, Open3D drops the variance, and meshio stamps the time on the file.
    """
    vertices = np.empty(len(mesh.vertices), [("position", "<f8", 3), ("variance", "<f4")])
    vertices["position"], vertices["variance"] = mesh.vertices, mesh.variance
    faces = np.empty(len(mesh.triangles), [("count", "u1"), ("corners", "<i4", 3)])
    faces["count"], faces["corners"] = 3, mesh.triangles
    header = (
        f"ply\nformat binary_little_endian 1.0\nelement vertex {len(vertices)}\n"
        "property double x\nproperty double y\nproperty double z\nproperty float variance\n"
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    path.write_bytes(b"".join([header.encode(), vertices.tobytes(), faces.tobytes()]))


def write_map(folder: Path, occupancy: Occupancy) -> None:
    """For Nav2's map_server: a picture whose top row is the farthest along y, and its place."""
    values = occupancy.values[::-1]
    shades = np.full(values.shape, 205, np.uint8)  # map_saver's three
    shades[values == FREE], shades[values == OCCUPIED] = 254, 0
    (folder / OCCUPANCY_IMAGE).write_bytes(cv2.imencode(".pgm", shades)[1].tobytes())
    description = {
        "image": OCCUPANCY_IMAGE,
        "mode": "trinary",
        "resolution": float(occupancy.resolution),
        "origin": [*occupancy.origin[:2].round(9).tolist(), 0.0],  # x, y and yaw
        "negate": 0,
        "occupied_thresh": 0.65,
        "free_thresh": 0.1,  # below the unknown shade's 0.196
    }
    YAML().dump(description, folder / OCCUPANCY_YAML)


def _tum_line(stamp: Stamp, pose: Pose) -> str:
    numbers = " ".join(f"{value:.9f}" for value in (*pose[:3, 3], *quaternion_of(pose)))
    return f"{stamp // SECOND}.{stamp % SECOND:09} {numbers}\n"
