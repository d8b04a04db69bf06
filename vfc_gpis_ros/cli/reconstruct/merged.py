"""Which way the surface of a cloud with no viewpoint faces.

Rays from both sides of each local plane vote: an object faces where they escape, and a room where
they run far within it. Neighbouring planes join into sheets, and each sheet follows its votes.
"""

import numpy as np

from vfc_gpis_ros import gpis
from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.cli.reconstruct.kinds import enclosure, upward
from vfc_gpis_ros.cli.reconstruct.planes import backed_sides, local_planes
from vfc_gpis_ros.cli.reconstruct.rays import cast_rays
from vfc_gpis_ros.cli.reconstruct.scale import CELLS_ACROSS, FEWEST_POINTS, Scale, diagonal
from vfc_gpis_ros.cli.reconstruct.sheets import Sheets
from vfc_gpis_ros.gpis.neighbours import dot, unit

_PLANE_CELLS = 0.7  # so that every cell of the surface gets a plane
_CLEAR, _CLEAR_SOLID = 0.03, 0.27  # the mean vote of a sheet whose side is known
_CLOSED, _FACES_UP = 0.8, 0.4
_THIN_WALLED, _MOST_SEAMS = 0.005, 0.001  # shares of the links between neighbours
_NAMES = {"object": "an object", "room": "a room", "scene": "an open scene"}


def oriented_surfels(
    points: Points, normals: Array, scale: Scale, kind: str | None
) -> tuple[gpis.Surfels, str]:
    """The surfels, and what the cloud was taken as. A zero row of `normals` is not known."""
    cloud = _Cloud(points, normals, scale)
    judged = kind or enclosure(cloud.planes.points, cloud.planes.normals, cloud.closure)
    if cloud.has_sound_normals(judged, is_stated=bool(kind)):
        return cloud.surfels(cloud.planes.stated), "a cloud with normals"
    if normals.any():  # they split the cells by a side that means nothing
        cloud = _Cloud(points, np.zeros_like(normals), scale)
    is_solid = judged == "object" and cloud.closure > _CLOSED and not kind
    for votes in cloud.candidates(judged):
        if judged and np.median(np.abs(votes)) > (_CLEAR_SOLID if is_solid else _CLEAR):
            return cloud.surfels(np.copysign(1, votes)[:, None] * cloud.planes.normals), _NAMES[
                judged
            ]
    raise ValueError(
        "The cloud's outer side is unknown: it is no scan from its origin, has no consistent "
        "normals, and is not plainly a whole object or a room in metres. Say which it is with "
        "--kind, give each scan in its sensor's frame with --poses, or add normals."
    )


class _Cloud:
    def __init__(self, points: Points, normals: Array, scale: Scale) -> None:
        self._scale = resolution, noise = scale
        thickness = max(2 * noise, 0.15 * resolution)
        # As small as the noise allows, so that the faces of a thin wall stay apart.
        cell = _PLANE_CELLS * min(resolution, max(3 * noise, diagonal(points) / CELLS_ACROSS))
        self.planes = planes = local_planes(points, normals, cell, thickness, 3 * resolution)
        if len(planes.points) < FEWEST_POINTS // 4:
            raise ValueError(
                f"The points make no surface of {resolution:g} m cells. Leave out --resolution, "
                "or give one between their spacing and a tenth of their size."
            )
        self._sheets = Sheets(planes)
        self._rays = cast_rays(planes.points, planes.normals, resolution)
        self._is_backed = backed_sides(planes, 1.5 * thickness)
        self.closure = float(1 - self._rays.escaped.min(1).mean())  # 1 if shut in on one side

    def surfels(self, normals: Array) -> gpis.Surfels:
        (resolution, noise), planes, known = self._scale, self.planes, normals.any(1)
        variance = noise**2 / planes.counts + (0.02 * resolution) ** 2
        return gpis.Surfels(planes.points[known], normals[known], variance[known])

    def candidates(self, kind: str | None) -> list[Array]:
        """Votes for each plane's normal. An open scene may be hollow or not, but it faces up."""
        if kind != "scene":
            return [self._votes(kind)]
        up, both = upward(self.planes.points), (self._votes("room"), self._votes("object"))
        facing = unit(np.array([np.sign(votes) @ self.planes.normals for votes in both]))
        return [votes for votes, way in zip(both, facing, strict=True) if way @ up > _FACES_UP]

    def has_sound_normals(self, kind: str | None, is_stated: bool) -> bool:
        """They may overrule the votes as a whole, but not face by face, nor turn a solid over."""
        signs = np.sign(dot(self.planes.stated, self.planes.normals))
        if np.mean(signs != 0) < 0.9:
            return False
        # A thin wall has its normals back to back. Unoriented ones meet face to face as often.
        faces, backs = self._sheets.flips()
        if backs > _THIN_WALLED and faces < backs / 2:
            return True
        if faces > _MOST_SEAMS:
            return False
        if self.closure < _CLOSED and not is_stated:
            return True
        votes = self._votes(kind)
        share = signs @ votes / max(np.abs(votes).sum(), 1e-9)
        return bool(share > 0.5 or (share < -0.5 and kind != "object" and not is_stated))

    def _votes(self, kind: str | None) -> Array:
        escaped, to_hit, to_exit = self._rays
        if kind == "room":
            along, against = (to_hit + 0.5 * to_exit).T
            votes = (along - against) / (along + against + 0.05)
            # A room that is not whole faces its opening, where the sensor was.
            opening = votes @ self.planes.normals / max(np.abs(votes).sum(), 1e-9)
            return self._sheets.mean_votes(votes + self.planes.normals @ opening)
        is_thin = self._is_backed.any(1, keepdims=True)
        along, against = (escaped * ~self._is_backed + to_hit * ~is_thin).T
        return self._sheets.mean_votes(along - against)
