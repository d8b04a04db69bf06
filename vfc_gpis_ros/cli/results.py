"""What a command has found."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vfc_gpis_ros import gpis
from vfc_gpis_ros.arrays import Array, Pose
from vfc_gpis_ros.gpis.views.occupancy import Occupancy
from vfc_gpis_ros.messages.wire import Stamp


@dataclass
class Results:
    summary: dict[str, Any] = field(default_factory=dict)
    mesh: gpis.Mesh | None = None  # in the world frame
    surface: gpis.Surface | None = None  # in coordinates of its own
    world_from_surface: Pose = field(default_factory=lambda: np.eye(4))
    occupancy: Occupancy | None = None  # in the world frame
    overlays: list[tuple[Stamp, Array]] = field(default_factory=list)  # a few BGR pictures
    trajectory: list[tuple[Stamp, Pose]] | None = None  # mesh_from_camera, if tracking
    figures: list[tuple[str, bytes]] = field(default_factory=list)  # captions and PNGs


def describe_mesh(mesh: gpis.Mesh) -> dict[str, Any]:
    return {
        "vertices": len(mesh.vertices),
        "triangles": len(mesh.triangles),
        "median_sigma": float(np.sqrt(np.median(mesh.variance))),
    }
