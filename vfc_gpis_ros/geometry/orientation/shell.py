"""A cloud as small planes, each of which could face either way."""

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.geometry.normals import Surfels, dot
from vfc_gpis_ros.geometry.orientation.local_planes import local_planes
from vfc_gpis_ros.geometry.orientation.priors import UP, ground_normal
from vfc_gpis_ros.geometry.orientation.propagation import PARALLEL, NormalGraph
from vfc_gpis_ros.geometry.orientation.visibility import Obstacles
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.geometry.scale import CELLS_ACROSS, FEWEST_POINTS, Scale, diagonal

_PLANE_CELLS = 0.7  # so that every cell of the surface gets a plane
_WITNESSES = 2000
STRAY = 0.05  # a share that is no more than noise: of rays that get through, or of planes
_OPEN_SIDE = 0.2  # the share of its rays that leave the cloud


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
        self._graph = NormalGraph(planes)
        self._bends = np.einsum("nj,nkj->nk", planes.normals, planes.normals[planes.neighbours])
        # Whether a thin wall's other face lies along each normal, and against it.
        offsets = planes.points[planes.neighbours] - planes.points[:, None]
        rises = np.einsum("nj,nkj->nk", planes.normals, offsets) * (np.abs(self._bends) > PARALLEL)
        balance = (np.sign(rises) * (np.abs(rises) > 1.5 * thickness)).sum(1)
        self._is_backed = np.outer(balance, [1, -1]) > 1
        self._flatness = np.abs(self._bends).mean(1)
        ground = ground_normal(planes.points, resolution)
        self.has_ground, up = ground is not None, UP if ground is None else ground
        obstacles = Obstacles.of(planes.points, planes.normals, resolution, up)
        self.outside, self.above, self.within = obstacles.visibility(np.arange(len(planes.points)))
        # A few planes send enough rays to tell a side that is hard to see from a hidden one.
        self.witnesses = some_of(
            np.flatnonzero(self._flatness >= min(PARALLEL, np.median(self._flatness))), _WITNESSES
        )
        self.witnessed = obstacles.visibility(self.witnesses)
        self.is_sealed = bool(np.quantile(self.witnessed[0].min(1), 0.75) < STRAY)

    def signs(self, votes: Array) -> Array:
        """1 or -1 for each normal, by the (N, 2) votes for each side. Neighbours face one way."""
        return np.copysign(1, self._graph.mean_votes(votes @ [1, -1]))

    def outward(self) -> Array:
        """The signs for an object. A side that a thin wall's other face lies behind is inside."""
        return self.signs(self.preferred(self.outside) * ~self._is_backed)

    def inward(self) -> Array:
        """The signs for a room. One that is not whole faces its opening, where the sensor was."""
        shares, normals = self.preferred(self.within), self.planes.normals
        votes = shares @ [1, -1]
        opening = normals @ (votes @ normals) / max(np.abs(votes).sum(), 1e-9)
        return self.signs(shares + np.outer(opening, [1, -1]))

    @staticmethod
    def preferred(sides: Array) -> Array:
        """Each side's share of (N, 2) values. Tiny ones say little."""
        return sides / (sides.sum(1, keepdims=True) + STRAY)

    def smoothed(self, sides: Array, which: Array | slice = slice(None)) -> Array:
        """The mean of (N, 2) values over the same side of each plane's neighbours."""
        near = sides[self.planes.neighbours[which]]
        return np.where(self._bends[which, :, None] > 0, near, near[..., ::-1]).mean(1)

    def stated_signs(self) -> Array | None:
        """Those of the file's own normals, if nearly all are known and agree with the next."""
        signs = np.sign(dot(self.planes.stated, self.planes.normals))
        is_sound = np.mean(signs == 0) < 2 * STRAY and self._graph.is_consistent(self.planes.stated)
        return signs if is_sound else None

    def surfels(self, normals: Array) -> Surfels:
        (resolution, noise), planes, known = self._scale, self.planes, normals.any(1)
        variance = noise**2 / planes.counts + (0.02 * resolution) ** 2
        return Surfels(planes.points[known], normals[known], variance[known])

    def both_faces(self) -> Surfels:
        """Where a wall is too thin to tell its faces apart, but open on both sides, it has both."""
        planes, outside = self.planes, self.outside
        is_stated = np.abs(planes.stated).sum(1) > 0
        own = self.outward()[:, None] * planes.normals
        points, normals, variance = self.surfels(np.where(is_stated[:, None], planes.stated, own))
        is_open = self.smoothed(outside).min(1) > _OPEN_SIDE
        is_flat = self._flatness > PARALLEL  # rays pass through a rim or a handle too
        is_fused = is_open & is_flat & ~is_stated & ~self._is_backed.any(1)
        apart = is_fused[:, None] * max(self._scale.noise, 0.05 * self._scale.resolution) * normals
        return Surfels(
            np.vstack([points + apart, (points - apart)[is_fused]]),
            np.vstack([normals, -normals[is_fused]]),
            np.r_[variance, variance[is_fused]],
        )
