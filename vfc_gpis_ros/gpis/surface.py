"""A surface that cameras, lidars and fingers build up."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.geometry.meshes import Mesh, no_mesh
from vfc_gpis_ros.geometry.normals import Surfels, unit
from vfc_gpis_ros.geometry.planes import NO_PLANES, faces_of
from vfc_gpis_ros.gpis import archive, checks
from vfc_gpis_ros.gpis.map.reader import Reader
from vfc_gpis_ros.gpis.map.surfel_map import SurfelMap
from vfc_gpis_ros.gpis.results import Labels, Query, Touches
from vfc_gpis_ros.gpis.touch.contact_map import ContactMap
from vfc_gpis_ros.gpis.touch.state import MOST_TOUCH_BYTES, from_state, state_of

if TYPE_CHECKING:
    from vfc_gpis_ros.gpis.completion.shape import ClosedShape

MAX_BYTES = 2e9
_LEAST_SIGMA_CELLS = 0.01


Method = TypeVar("Method", bound=Callable[..., Any])


def _in_turn(method: Method) -> Method:
    @wraps(method)
    def locked(surface: "Surface", *arguments: Any, **named: Any) -> Any:
        with surface._lock:
            return method(surface, *arguments, **named)

    return cast(Method, locked)


class Surface:
    """resolution: the side of a cell, in metres. bounds: (2, 3) corners of a crop box.

    The map takes about `max_bytes` of memory at most, and keeps the rest on disk. Bad input raises
    InputError and changes nothing. Any thread may call; the calls take turns.
    """

    def __init__(
        self, resolution: float, bounds: ArrayLike | None = None, max_bytes: float = MAX_BYTES
    ) -> None:
        self._map = SurfelMap(
            checks.number(resolution, "resolution", least=1e-6),
            None if bounds is None else checks.box(bounds, "bounds"),
            checks.number(max_bytes, "max_bytes", most=np.inf, unit="bytes"),
        )
        self._lock = threading.RLock()
        self.notes: dict[str, Any] = {}  # the user's own, fit for JSON; saved with the surface
        self._contacts = ContactMap(self._map, _oriented)
        self._walls = self._supports = NO_PLANES
        self._closed: tuple[object, ClosedShape | None] = None, None

    @property
    def resolution(self) -> float:
        return self._map.resolution

    @property
    def bounds(self) -> Array | None:
        return None if self._map.bounds is None else self._map.bounds.copy()

    @property
    def is_empty(self) -> bool:
        return self._contacts.is_empty and self._map.is_empty

    @_in_turn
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
        checks.in_metres(image, self.resolution)
        arguments = (
            checks.camera_matrix(camera_matrix),
            checks.pose(world_from_camera, "world_from_camera"),
            checks.mask(mask, image.shape),
            checks.number(0.0 if noise is None else noise, "noise"),
            checks.number(pose_sigma, "pose_sigma"),
        )
        self._contacts.before_frame()
        self._map.add_depth(image, *arguments)

    @_in_turn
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
        checks.cloud_in_metres(cloud, sensor := checks.position(origin, "origin"), self.resolution)
        arguments = (
            sensor,
            checks.mask(mask, cloud.shape[:1]),
            checks.number(0.0 if noise is None else noise, "noise"),
            checks.number(pose_sigma, "pose_sigma"),
        )
        self._contacts.before_frame()
        self._map.add_cloud(cloud, *arguments)

    @_in_turn
    def add_surfels(self, points: ArrayLike, normals: ArrayLike, variance: ArrayLike) -> None:
        """Fuse (N, 3) points that have outward normals but no viewpoint, and so show no free space.

        They should lie a cell apart or closer. variance: along the normal, one or (N,).
        """
        places = checks.points(points, "points")
        facing = unit(checks.normals(normals, len(places)))
        if not (known := facing.any(1)).all():
            raise InputError(f"normals[{known.argmin()}] is zero; every point needs a normal.")
        least = (_LEAST_SIGMA_CELLS * self.resolution) ** 2
        variances = np.maximum(checks.lengths(variance, len(places), "variance"), least)
        self._contacts.before_frame()
        self._map.add_surfels(places, facing, variances)

    @_in_turn
    def add_contacts(
        self, points: ArrayLike, normals: ArrayLike | None = None, sigma: ArrayLike | None = None
    ) -> None:
        """Fuse (N, 3) places where a finger touched. They outweigh what cameras saw there.

        normals: (N, 3), out of the object; a zero row is not known. sigma: the error, one or (N,).
        """
        places = checks.points(points, "points")
        facing = np.zeros_like(places) if normals is None else checks.normals(normals, len(places))
        errors = checks.lengths(0.0 if sigma is None else sigma, len(places), "sigma")
        self._contacts.add_contacts(places, facing, errors)

    @_in_turn
    def add_free_space(self, points: ArrayLike, radius: ArrayLike = 0.0) -> None:
        """Fuse (N, 3) places that the centre of a fingertip passed. `radius` is one or (N,)."""
        places = checks.points(points, "points")
        self._contacts.add_balls(places, checks.lengths(radius, len(places), "radius"))

    @_in_turn
    def clear(self, box: ArrayLike, world_from_box: ArrayLike | None = None) -> None:
        """Forget the surface, contacts and paths between two (2, 3) corners."""
        corners = checks.box(box, "box")
        pose = (
            np.eye(4) if world_from_box is None else checks.pose(world_from_box, "world_from_box")
        )
        self._contacts.clear(corners, pose)
        self._map.clear(corners, pose)

    @_in_turn
    def forget_views(self) -> None:
        """Forget what cameras and lidars gave, to fuse it again. Touch, planes and notes stay."""
        self._contacts.forget_views()
        self._map.empty()

    @_in_turn
    def confine(self, walls: ArrayLike = NO_PLANES, supports: ArrayLike = NO_PLANES) -> None:
        """Keep the closed shape above these planes, each a row `a b c d` with a unit normal.

        walls: where the data was cropped. supports: a table, which also stops a finger.
        """
        self._walls, self._supports = (
            checks.planes(walls, "walls"),
            checks.planes(supports, "supports"),
        )

    @_in_turn
    def mesh(self, closed: bool = False) -> Mesh:
        """What was observed or, if `closed`, the whole object with its unseen side inferred."""
        self._contacts.settle()
        if not closed:
            return self._map.mesh()
        mesh = shape.mesh if (shape := self._completed()) else no_mesh()
        return Mesh(*map(np.copy, mesh))

    @_in_turn
    def query(self, points: ArrayLike, closed: bool = False) -> Query:
        places = checks.points(points, "points")
        self._contacts.settle()
        found = self._map.query(places, self._contacts.is_swept(places))
        return (
            shape.query(places, found.observed)
            if closed and (shape := self._completed())
            else found
        )

    @_in_turn
    def surfels(self) -> Surfels:
        """A point, normal and variance for each cell that a camera or lidar has seen."""
        self._contacts.settle()
        return self._map.surfels()

    @_in_turn
    def contacts(self) -> Surfels:
        """The contacts, merged cell by cell, each with its given or inferred normal."""
        self._contacts.settle()
        return Surfels(*map(np.copy, self._contacts.surfels))

    @_in_turn
    def labels(self, closed: bool = False) -> Labels:
        """The training points of the local GPs or, if `closed`, of the coarse one."""
        self._contacts.settle()
        if closed and (shape := self._completed()):
            return shape.labels()
        both = zip(self._map.labels(), self._contacts.labels(), strict=True)
        return Labels(*(np.concatenate(pair) for pair in both))

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        """The map, up to date and held still, for this package's own views."""
        with self._lock:
            self._contacts.settle()
            yield self._map.reader()

    @_in_turn
    def next_touches(self, count: int = 1, finger_radius: float = 0.0) -> Touches:
        """Up to `count` places that a straight finger can reach, spread out, most useful first."""
        checks.count(count, "count", 0, 1000)
        radius, shape = checks.number(finger_radius, "finger_radius"), self._completed()
        return shape.next_touches(count, radius) if shape else Touches(*np.empty((2, 0, 3)))

    @_in_turn
    def hull(self, sigmas: float = 2.0, max_triangles: int = 5000) -> tuple[Points, Array]:
        """Vertices and triangles of the closed shape, grown by `sigmas`. Light and watertight."""
        checks.count(max_triangles, "max_triangles", 200, 10**7)
        sigmas = checks.number(sigmas, "sigmas", most=100, unit="deviations")
        shape = self._completed()
        return shape.hull(sigmas, max_triangles) if shape else no_mesh()[:2]

    @_in_turn
    def save(self, path: str | Path) -> None:
        """Write one file. If that fails or is cut short, the old file stays whole."""
        if not isinstance(self.notes, dict):
            raise InputError(f"notes is a {type(self.notes).__name__}; expected a dict.")
        self._contacts.settle()
        header = {
            "resolution": self.resolution,
            "bounds": None if self.bounds is None else self.bounds.tolist(),
            "notes": self.notes,
        }
        planes = {"walls": self._walls, "supports": self._supports}
        archive.write(
            Path(path),
            header,
            chain(self._map.state(), (state_of(self._contacts) | planes).items()),
        )

    @classmethod
    def load(cls, path: str | Path, max_bytes: float = MAX_BYTES) -> "Surface":
        """The surface that was saved. A damaged or newer file raises InputError."""

        def restore(header: dict[str, Any], arrays: Mapping[str, Array]) -> "Surface":
            surface = cls(header["resolution"], header["bounds"], max_bytes)
            surface.notes = dict(header["notes"])
            surface.confine(arrays["walls"], arrays["supports"])
            surface._map.restore(arrays)
            surface._contacts = from_state(surface._map, _oriented, arrays)
            return surface

        return archive.read(Path(path), 2 * max_bytes + MOST_TOUCH_BYTES, restore)

    def _completed(self) -> "ClosedShape | None":
        """The closed shape, made again only after a change. None while there is no surface."""
        from vfc_gpis_ros.gpis.completion.shape import closed_shape  # scipy is slow to import

        self._contacts.settle()
        walls = (
            self._walls if self.bounds is None else np.vstack([self._walls, faces_of(self.bounds)])
        )
        state = (
            self._map.revision,
            self._contacts.revision,
            walls.tobytes(),
            self._supports.tobytes(),
        )
        if self._closed[0] != state:
            self._closed = state, closed_shape(self._map, self._contacts, walls, self._supports)
        return self._closed[1]


def _oriented(contacts: Surfels, stated: Array, balls: Array, seen: SurfelMap) -> Surfels:
    from vfc_gpis_ros.gpis.completion.contact_normals import oriented  # scipy is slow to import

    return oriented(contacts, stated, balls, seen)
