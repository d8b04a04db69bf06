"""A surface that cameras, lidars and fingers build up."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.gpis import archive, checks
from vfc_gpis_ros.gpis.mesh import Labels, Mesh, Query, Surfels, Touches
from vfc_gpis_ros.gpis.neighbours import unit
from vfc_gpis_ros.gpis.seen import SeenSurface
from vfc_gpis_ros.gpis.table import NO_PLANES, faces_of
from vfc_gpis_ros.gpis.touch.felt import Felt
from vfc_gpis_ros.gpis.touch.state import MOST_TOUCH_BYTES, from_state, state_of

if TYPE_CHECKING:
    from vfc_gpis_ros.gpis.whole.shape import WholeShape

MAX_BYTES = 2e9
_NO_MESH = Mesh(np.empty((0, 3)), np.empty((0, 3), np.int32), np.empty(0))
_LEAST_SIGMA_CELLS = 0.01


class Surface:
    """resolution: the side of a cell, in metres. bounds: (2, 3) corners of a crop box.

    Data that would take the map past `max_bytes` is refused. Bad input raises ValueError and
    changes nothing. One thread at a time may use a surface.
    """

    def __init__(
        self, resolution: float, bounds: ArrayLike | None = None, max_bytes: float = MAX_BYTES
    ) -> None:
        self._seen = SeenSurface(
            checks.number(resolution, "resolution", least=1e-6),
            None if bounds is None else checks.box(bounds, "bounds"),
            checks.number(max_bytes, "max_bytes", most=np.inf, unit="bytes"),
        )
        self.notes: dict[str, Any] = {}  # the user's own, fit for JSON; saved with the surface
        self._felt = Felt(self._seen)
        self._walls = self._supports = NO_PLANES
        self._closed: tuple[object, WholeShape | None] = None, None

    @property
    def resolution(self) -> float:
        return self._seen.resolution

    @property
    def bounds(self) -> Array | None:
        return None if self._seen.bounds is None else self._seen.bounds.copy()

    @property
    def is_empty(self) -> bool:
        return self._felt.is_empty and self._seen.is_empty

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
        if self._seen.is_empty:
            checks.in_metres(image, self.resolution)
        arguments = (
            checks.camera_matrix(camera_matrix),
            checks.pose(world_from_camera, "world_from_camera"),
            checks.mask(mask, image.shape),
            checks.number(0.0 if noise is None else noise, "noise"),
            checks.number(pose_sigma, "pose_sigma"),
        )
        self._felt.before_frame()
        self._seen.add_depth(image, *arguments)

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
        arguments = (
            checks.position(origin, "origin"),
            checks.mask(mask, cloud.shape[:1]),
            checks.number(0.0 if noise is None else noise, "noise"),
            checks.number(pose_sigma, "pose_sigma"),
        )
        self._felt.before_frame()
        self._seen.add_cloud(cloud, *arguments)

    def add_surfels(self, points: ArrayLike, normals: ArrayLike, variance: ArrayLike) -> None:
        """Fuse (N, 3) points that have outward normals but no viewpoint, and so show no free space.

        They should lie a cell apart or closer. variance: along the normal, one or (N,).
        """
        places = checks.points(points, "points")
        facing = unit(checks.normals(normals, len(places)))
        if not (known := facing.any(1)).all():
            raise ValueError(f"normals[{known.argmin()}] is zero; every point needs a normal.")
        least = (_LEAST_SIGMA_CELLS * self.resolution) ** 2
        spread = np.maximum(checks.lengths(variance, len(places), "variance"), least)
        self._felt.before_frame()
        self._seen.add_surfels(places, facing, spread)

    def add_contacts(
        self, points: ArrayLike, normals: ArrayLike | None = None, sigma: ArrayLike | None = None
    ) -> None:
        """Fuse (N, 3) places where a finger touched. They outweigh what cameras saw there.

        normals: (N, 3), out of the object; a zero row is not known. sigma: the error, one or (N,).
        """
        places = checks.points(points, "points")
        facing = np.zeros_like(places) if normals is None else checks.normals(normals, len(places))
        errors = checks.lengths(0.0 if sigma is None else sigma, len(places), "sigma")
        self._felt.add_contacts(places, facing, errors)

    def add_free_space(self, points: ArrayLike, radius: ArrayLike = 0.0) -> None:
        """Fuse (N, 3) places that the centre of a fingertip passed. `radius` is one or (N,)."""
        places = checks.points(points, "points")
        self._felt.add_balls(places, checks.lengths(radius, len(places), "radius"))

    def clear(self, box: ArrayLike, world_from_box: ArrayLike | None = None) -> None:
        """Forget the surface, contacts and paths between two (2, 3) corners."""
        corners = checks.box(box, "box")
        pose = (
            np.eye(4) if world_from_box is None else checks.pose(world_from_box, "world_from_box")
        )
        self._felt.clear(corners, pose)
        self._seen.clear(corners, pose)

    def confine(self, walls: ArrayLike = NO_PLANES, supports: ArrayLike = NO_PLANES) -> None:
        """Keep the closed shape above these planes, each a row `a b c d` with a unit normal.

        walls: where the data was cropped. supports: a table, which also stops a finger.
        """
        self._walls, self._supports = (
            checks.planes(walls, "walls"),
            checks.planes(supports, "supports"),
        )

    def mesh(self, closed: bool = False) -> Mesh:
        """What was observed or, if `closed`, the whole object with its unseen side inferred."""
        self._felt.settle()
        if not closed:
            return self._seen.mesh()
        mesh = whole.mesh if (whole := self._whole()) else _NO_MESH
        return Mesh(*map(np.copy, mesh))

    def query(self, points: ArrayLike, closed: bool = False) -> Query:
        places = checks.points(points, "points")
        self._felt.settle()
        found = self._seen.query(places, self._felt.is_swept(places))
        return whole.query(places, found.observed) if closed and (whole := self._whole()) else found

    def surfels(self) -> Surfels:
        """A point, normal and variance for each cell that a camera or lidar has seen."""
        self._felt.settle()
        return self._seen.surfels()

    def contacts(self) -> Surfels:
        """The contacts, merged cell by cell, each with its given or inferred normal."""
        self._felt.settle()
        return Surfels(*map(np.copy, self._felt.surfels))

    def labels(self, closed: bool = False) -> Labels:
        """The training points of the local GPs or, if `closed`, of the coarse one."""
        self._felt.settle()
        if closed and (whole := self._whole()):
            return whole.labels()
        both = zip(self._seen.labels(), self._felt.labels(), strict=True)
        return Labels(*(np.concatenate(pair) for pair in both))

    def next_touches(self, count: int = 1, finger_radius: float = 0.0) -> Touches:
        """Up to `count` places that a straight finger can reach, spread out, most useful first."""
        checks.count(count, "count", 0, 1000)
        radius, whole = checks.number(finger_radius, "finger_radius"), self._whole()
        return whole.next_touches(count, radius) if whole else Touches(*np.empty((2, 0, 3)))

    def hull(self, sigmas: float = 2.0, max_triangles: int = 5000) -> tuple[Points, Array]:
        """Vertices and triangles of the closed shape, grown by `sigmas`. Light and watertight."""
        checks.count(max_triangles, "max_triangles", 200, 10**7)
        sigmas = checks.number(sigmas, "sigmas", most=100, unit="deviations")
        whole = self._whole()
        return whole.hull(sigmas, max_triangles) if whole else _NO_MESH[:2]

    def save(self, path: str | Path) -> None:
        """Write one file. If that fails or is cut short, the old file stays whole."""
        if not isinstance(self.notes, dict):
            raise ValueError(f"notes is a {type(self.notes).__name__}; expected a dict.")
        self._felt.settle()
        header = {
            "resolution": self.resolution,
            "bounds": None if self.bounds is None else self.bounds.tolist(),
            "notes": self.notes,
        }
        planes = {"walls": self._walls, "supports": self._supports}
        archive.write(Path(path), header, self._seen.state() | state_of(self._felt) | planes)

    @classmethod
    def load(cls, path: str | Path, max_bytes: float = MAX_BYTES) -> "Surface":
        """The surface that was saved. A damaged or newer file raises ValueError."""

        def restore(header: dict[str, Any], arrays: dict[str, Array]) -> "Surface":
            surface = cls(header["resolution"], header["bounds"], max_bytes)
            surface.notes = dict(header["notes"])
            surface.confine(arrays["walls"], arrays["supports"])
            seen = SeenSurface.from_state(surface.resolution, surface.bounds, max_bytes, arrays)
            surface._seen, surface._felt = seen, from_state(seen, arrays)
            return surface

        return archive.read(Path(path), 2 * max_bytes + MOST_TOUCH_BYTES, restore)

    def _whole(self) -> "WholeShape | None":
        """The closed shape, made again only after a change. None while there is no surface."""
        from vfc_gpis_ros.gpis.whole.shape import whole_shape  # scipy is slow to import

        self._felt.settle()
        walls = (
            self._walls if self.bounds is None else np.vstack([self._walls, faces_of(self.bounds)])
        )
        state = self._seen.revision, self._felt.revision, walls.tobytes(), self._supports.tobytes()
        if self._closed[0] != state:
            self._closed = state, whole_shape(self._seen, self._felt, walls, self._supports)
        return self._closed[1]
