"""Whether the files are scans or the parts of a merged cloud, and which way they face."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.cli.reconstruct.inputs import Source
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.geometry.normals import Surfels
from vfc_gpis_ros.geometry.orientation.hypotheses import CONFIDENT, NORMALS, SCAN, orient
from vfc_gpis_ros.geometry.orientation.priors import NEARLY_SURE, from_origin
from vfc_gpis_ros.geometry.orientation.viewpoints import find_viewpoint, hide_each_other, sees_all
from vfc_gpis_ros.geometry.resolution import choose_resolution
from vfc_gpis_ros.geometry.scale import Scale

_NAMES = {
    SCAN: "a scan",
    NORMALS: "a cloud with normals",
    "object": "an object",
    "room": "a room",
    "scene": "an open scene",
}
_ONE_PLACE = "--viewpoint X Y Z if from one place, which is 0 0 0 in a sensor's own frame"


class Sides(NamedTuple):
    resolution: float  # the one that suits the data
    kind: str = SCAN
    origins: Sequence[Array] = ()  # of scans
    surfels: Surfels | None = None  # of a merged cloud
    confidence: float | None = None  # where the sides were weighed

    def summaries(self, clouds: Sequence[Source]) -> list[dict[str, Any]]:
        files = [cloud.summary(_NAMES[self.kind]) for cloud in clouds]
        for file, origin in zip(files, self.origins, strict=False):
            file["viewpoint"] = origin.tolist()
        for file in files if self.confidence else ():
            file["confidence"] = self.confidence
        return files


def judge(clouds: Sequence[Source], options: Namespace, natural: Scale) -> Sides:
    """Raises an InputError that asks, where the clouds could face either way."""
    if not clouds:
        return Sides(natural.resolution)
    if not options.kind and (origins := _scan_origins(clouds, options, natural.resolution)):
        return _scans(clouds, origins)
    points = np.concatenate([cloud.points for cloud in clouds])
    stated = [np.zeros_like(c.points) if c.normals is None else c.normals for c in clouds]
    scale = natural._replace(resolution=min(natural.resolution, options.resolution or np.inf))
    kind, confidence, surfels = orient(points, np.concatenate(stated), scale, options.kind)
    if confidence < CONFIDENT:
        raise InputError(_question(options.kind, confidence))
    confidence = round(confidence, 3)
    if kind == SCAN:
        return _scans(clouds, [np.zeros(3)] * len(clouds))._replace(confidence=confidence)
    return Sides(natural.resolution, kind, (), surfels, None if options.kind else confidence)


def _scans(clouds: Sequence[Source], origins: Sequence[Array]) -> Sides:
    """The first one sets the cell size, as it does in a node."""
    return Sides(choose_resolution(clouds[0].points - origins[0]), SCAN, origins)


def _question(stated: str | None, confidence: float) -> str:
    if stated:
        above = "" if stated == "scene" else "--kind scene if it was seen from above, or "
        return f"The cloud is a flat sheet, which could face either way. Give {above}{_ONE_PLACE}."
    return (
        f"The cloud's outer side is unknown: the best guess is only {int(100 * confidence)}% "
        "sure. Give --kind object if it was seen from without, "
        f"--kind room if from within, --kind scene if from above, or {_ONE_PLACE}."
    )


def _scan_origins(clouds: Sequence[Source], options: Namespace, resolution: float) -> list[Array]:
    """Where each cloud was seen from, or nothing unless all are scans."""
    if options.viewpoint:
        return [cloud.origin for cloud in clouds]
    found = [(cloud, _viewpoint(cloud, options, resolution)) for cloud in clouds]
    scans = [(cloud, origin) for cloud, origin in found if origin is not None]
    if 2 * len(scans) <= len(clouds):
        return []
    if options.poses:
        return [cloud.origin if origin is None else origin for cloud, origin in found]
    unplaced = [cloud.points for cloud, origin in scans if not origin.any()]
    if len(unplaced) > 1 and hide_each_other(unplaced, resolution):
        raise InputError(
            "The clouds are scans that hide each other, so each is in its own sensor's frame. "
            "Give --poses to place them, or --viewpoint 0 0 0 if the sensor stood still."
        )
    return [origin for _, origin in scans] if len(scans) == len(clouds) else []


def _viewpoint(cloud: Source, options: Namespace, resolution: float) -> Array | None:
    """A lone cloud's origin is left to be weighed against the other hypotheses."""
    origin = cloud.pose[:3, 3]
    if (found := find_viewpoint(cloud.points, cloud.viewpoint, origin, resolution)) is not None:
        return found
    if options.poses:
        return origin if sees_all(cloud.points - origin, resolution) else None
    is_sensor = len(options.clouds) > 1 and from_origin(cloud.points, resolution) >= NEARLY_SURE
    return origin if is_sensor else None
