"""What a command leaves in its output folder."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from vfc_gpis_ros import gpis
from vfc_gpis_ros.arrays import Array, Pose
from vfc_gpis_ros.cli.folder import MESH, OVERLAYS, REPORT, TRAJECTORY, write_summary
from vfc_gpis_ros.cli.report.page import write_report
from vfc_gpis_ros.messages.poses import quaternion_of
from vfc_gpis_ros.messages.wire import SECOND, Stamp


@dataclass
class Results:
    summary: dict[str, Any] = field(default_factory=dict)
    mesh: gpis.Mesh | None = None  # in the world frame
    surface: gpis.Surface | None = None  # in coordinates of its own
    world_from_surface: Pose = field(default_factory=lambda: np.eye(4))
    overlays: list[tuple[Stamp, Array]] = field(default_factory=list)  # a few BGR pictures
    trajectory: list[tuple[Stamp, Pose]] | None = None  # mesh_from_camera, if tracking
    figures: list[tuple[str, bytes]] = field(default_factory=list)  # captions and PNGs


def write_results(folder: Path, results: Results) -> None:
    if results.mesh is not None:
        write_ply(folder / MESH, results.mesh)
    overlays = [cv2.imencode(".jpg", picture)[1].tobytes() for _, picture in results.overlays]
    for name, jpeg in zip(OVERLAYS, overlays, strict=False):
        (folder / name).write_bytes(jpeg)
    if results.trajectory:
        lines = [_tum_line(stamp, pose) for stamp, pose in results.trajectory]
        (folder / TRAJECTORY).write_text("".join(lines), encoding="utf-8")
    write_report(folder / REPORT, results, overlays)
    write_summary(folder, results.summary)


def describe_mesh(mesh: gpis.Mesh) -> dict[str, Any]:
    return {
        "vertices": len(mesh.vertices),
        "triangles": len(mesh.triangles),
        "median_sigma": float(np.sqrt(np.median(mesh.variance))),
    }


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


def _tum_line(stamp: Stamp, pose: Pose) -> str:
    numbers = " ".join(f"{value:.9f}" for value in (*pose[:3, 3], *quaternion_of(pose)))
    return f"{stamp // SECOND}.{stamp % SECOND:09} {numbers}\n"
