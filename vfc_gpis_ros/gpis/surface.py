"""A surface that cameras, lidars and fingers build up."""

import numpy as np
from numpy.typing import ArrayLike

from vfc_gpis_ros.gpis import checks
from vfc_gpis_ros.gpis.mesh import Labels, Mesh, Query, Surfels
from vfc_gpis_ros.gpis.seen import SeenSurface

MAX_BYTES = 2e9


class Surface:
    """resolution: the side of a cell, in metres. bounds: (2, 3) corners of a crop box.

    Data that would take the map past `max_bytes` is refused. Bad input raises ValueError and
    changes nothing. One thread at a time may use a surface.
    """

    def __init__(
        self, resolution: float, bounds: ArrayLike | None = None, max_bytes: float = MAX_BYTES
    ) -> None:
        self.resolution = checks.length(resolution, "resolution", least=1e-6)
        self.bounds = None if bounds is None else checks.box(bounds, "bounds")
        self._seen = SeenSurface(self.resolution, self.bounds, max_bytes)

    @property
    def is_empty(self) -> bool:
        return self._seen.is_empty

    def add_depth(
        self,
        depth: ArrayLike,
        camera_matrix: ArrayLike,
        world_from_camera: ArrayLike,
        mask: ArrayLike | None = None,
        noise: float | None = None,
        pose_sigma: float = 0.0,
    ) -> None:
        """Fuse an (H, W) image of float metres, in which 0 or NaN is no return.

        mask: (H, W); a false pixel shows free space but no surface. noise: one pixel's standard
        deviation, estimated if None. pose_sigma: the error of the pose that every frame shares.
        """
        image = checks.depth(depth)
        self._seen.add_depth(
            image,
            checks.camera_matrix(camera_matrix),
            checks.pose(world_from_camera, "world_from_camera"),
            checks.mask(mask, image.shape),
            checks.length(noise or 0.0, "noise"),
            checks.length(pose_sigma, "pose_sigma"),
        )

    def add_cloud(
        self,
        points: ArrayLike,
        origin: ArrayLike,
        mask: ArrayLike | None = None,
        noise: float | None = None,
        pose_sigma: float = 0.0,
    ) -> None:
        """Fuse (N, 3) points in any order, seen from `origin`. The rest is as for `add_depth`."""
        cloud = checks.points(points, "points", finite=False)
        self._seen.add_cloud(
            cloud,
            checks.position(origin, "origin"),
            checks.mask(mask, cloud.shape[:1]),
            checks.length(noise or 0.0, "noise"),
            checks.length(pose_sigma, "pose_sigma"),
        )

    def clear(self, box: ArrayLike) -> None:
        """Forget the surface between two (2, 3) corners."""
        self._seen.clear(checks.box(box, "box"))

    def mesh(self, closed: bool = False) -> Mesh:
        return self._seen.mesh()

    def query(self, points: ArrayLike, closed: bool = False) -> Query:
        return self._seen.query(checks.points(points, "points"))

    def surfels(self) -> Surfels:
        """A point, normal and variance for each cell that a camera or lidar has seen."""
        return self._seen.surfels()

    def labels(self) -> Labels:
        return self._seen.labels()


def warm_up() -> None:
    """Compile every kernel, or load it from the cache."""
    surface, camera = Surface(0.01), [[100, 0, 32], [0, 100, 32], [0, 0, 1]]
    surface.add_depth(np.full((64, 64), 1.0), camera, np.eye(4))
    surface.add_cloud(surface.mesh().vertices, np.zeros(3))
    surface.query(surface.labels().points)
    surface.clear(np.zeros((2, 3)))
