"""A cloud's planes, and the evidence for which way each faces.

Rays from both sides of each plane vote: an object faces where they escape, a room where they run
far within it, and an open scene where they reach the sky. Neighbouring planes join into components,
and each component follows its votes.
"""

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.geometry.normals import Surfels, dot, unit
from vfc_gpis_ros.geometry.orientation.enclosure import OPEN, enclosure, fits_no_room, upward
from vfc_gpis_ros.geometry.orientation.local_planes import backed_sides, local_planes
from vfc_gpis_ros.geometry.orientation.propagation import NormalGraph
from vfc_gpis_ros.geometry.orientation.rays import cast_rays
from vfc_gpis_ros.geometry.scale import CELLS_ACROSS, FEWEST_POINTS, Scale, diagonal

_PLANE_CELLS = 0.7  # so that every cell of the surface gets a plane
_FAINT, _CLEAR = 0.03, 0.27  # the mean vote of a component whose side is known
_WITHIN = 0.4  # fewer of furniture's rays leave a room, on either side
_CLOSED, _SEALED = 0.8, 0.93  # closures; a mug has 0.9
_FACES_UP, _FACES_DOWN = 0.3, -0.8  # the rise of the mean normal
_FLAT = 0.9  # the mean cosine to the neighbours' normals
_OPEN_SIDE = 0.2  # the rays that escape, and the length of the others in diagonals
_THIN_WALLED, _MOST_SEAMS = 0.005, 0.001  # shares of the links between neighbours


class Shell:
    def __init__(self, points: Points, normals: Array, scale: Scale) -> None:
        self._scale = resolution, noise = scale
        thickness = max(2 * noise, 0.15 * resolution)
        # As small as the noise allows, so that the faces of a thin wall stay apart.
        cell = _PLANE_CELLS * min(resolution, max(3 * noise, diagonal(points) / CELLS_ACROSS))
        self.planes = planes = local_planes(points, normals, cell, thickness, 3 * resolution)
        if len(planes.points) < FEWEST_POINTS // 4:
            raise InputError(
                f"The points make no surface of {resolution:g} m cells. Leave out --resolution, "
                "or give one between their spacing and a tenth of their size."
            )
        self._graph, self._up = NormalGraph(planes), upward(planes.points)
        self._rays = cast_rays(planes.points, planes.normals, resolution, self._up[2])
        self._is_backed = backed_sides(planes, 1.5 * thickness)
        self._closure = float(1 - self._rays.escaped.min(1).mean())  # 1 if shut in on one side

    def may_be_thin(self, stated_kind: str | None) -> bool:
        """Two layers in a room, or round a sealed solid, are scans that do not quite agree."""
        is_object = stated_kind == "object" if stated_kind else fits_no_room(self.planes.points)
        return is_object and self._closure < _SEALED

    def enclosure(self) -> str | None:
        escaped = self._rays.escaped.max(1)[self.planes.neighbours].mean(1)
        furniture = float(np.mean(escaped < _WITHIN))
        return enclosure(self.planes.points, self.planes.normals, self._closure, furniture)

    def votes(self, kind: str | None) -> Array:
        """For each plane's normal, or against it where negative."""
        escaped, to_hit, to_exit, sky = self._rays
        normals = self.planes.normals
        if kind == "room":
            votes = _preference(to_hit + 0.5 * to_exit, 0.05)
            # A room that is not whole faces its opening, where the sensor was.
            votes += normals @ (votes @ normals) / max(np.abs(votes).sum(), 1e-9)
        elif kind == "scene":
            # Both sides of a bin's wall see the sky, so that counts only where one sees none.
            votes = _preference(sky[self.planes.neighbours].mean(1), 0.01) ** 3
            votes += 0.5 * _preference(to_hit + 0.5 * to_exit, 0.05) + normals @ self._up
        else:
            is_thin = self._is_backed.any(1, keepdims=True)
            votes = (escaped * ~self._is_backed + to_hit * ~is_thin) @ [1, -1]
        return self._graph.mean_votes(votes)

    def is_decided(self, votes: Array, judged: str | None) -> bool:
        """Whether the votes are clear, and agree with what the cloud was `judged` to be."""
        facing = unit(self.outward(votes).sum(0, keepdims=True))[0]
        if judged == "scene" and facing @ self._up < _FACES_UP:
            return False
        if judged == "scene" and self._up[2] < 0 and votes @ self.votes("room") < 0:
            return False  # perhaps not ahead of a camera, but a bin above its robot's base
        if judged == "object" and self._closure < OPEN and facing[2] < _FACES_DOWN:
            return False  # perhaps the inside of a bowl
        is_whole = judged == "room" or (judged == "object" and self._closure > _CLOSED)
        return bool(np.median(np.abs(votes)) > (_CLEAR if is_whole else _FAINT))

    def outward(self, votes: Array) -> Array:
        """Each plane's stated normal, or else its own, turned as voted."""
        stated, own = self.planes.stated, np.copysign(1, votes)[:, None] * self.planes.normals
        return np.where(stated.any(1, keepdims=True), stated, own)

    def surfels(self, normals: Array) -> Surfels:
        (resolution, noise), planes, known = self._scale, self.planes, normals.any(1)
        variance = noise**2 / planes.counts + (0.02 * resolution) ** 2
        return Surfels(planes.points[known], normals[known], variance[known])

    def both_faces(self) -> Surfels:
        """Where a wall is too thin to tell its faces apart, but open on both sides, it has both."""
        normals, rays = self.outward(self.votes("object")), self._rays
        near = self.planes.neighbours
        is_open = (rays.escaped + rays.to_hit)[near].mean(1).min(1) > _OPEN_SIDE
        bends = np.einsum("nj,nkj->nk", self.planes.normals, self.planes.normals[near])
        is_flat = np.abs(bends).mean(1) > _FLAT  # rays pass through a rim or a handle too
        is_fused = is_open & is_flat & ~self.planes.stated.any(1) & ~self._is_backed.any(1)
        points, normals, variance = self.surfels(normals)
        apart = is_fused[:, None] * max(self._scale.noise, 0.05 * self._scale.resolution) * normals
        return Surfels(
            np.vstack([points + apart, (points - apart)[is_fused]]),
            np.vstack([normals, -normals[is_fused]]),
            np.r_[variance, variance[is_fused]],
        )

    def has_sound_normals(self, kind: str | None, is_stated: bool) -> bool:
        """They may overrule the votes as a whole, but not face by face, nor turn a solid over."""
        signs = np.sign(dot(self.planes.stated, self.planes.normals))
        if np.mean(signs != 0) < 0.9:
            return False
        # A thin wall has its normals back to back. Unoriented ones meet face to face as often.
        faces, backs = self._graph.flips()
        if backs > _THIN_WALLED and faces < backs / 2:
            return True
        if faces > _MOST_SEAMS:
            return False
        if self._closure < _CLOSED and not is_stated:
            return True
        votes = self.votes(kind)
        share = signs @ votes / max(np.abs(votes).sum(), 1e-9)
        return bool(share > 0.5 or (share < -0.5 and kind != "object" and not is_stated))


def _preference(sides: Array, least: float) -> Array:
    """From -1 to 1, for the first of two columns. Sums below `least` say little."""
    return (sides[:, 0] - sides[:, 1]) / (sides.sum(1) + least)
