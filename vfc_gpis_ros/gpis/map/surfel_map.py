"""The observed surface: frames become cells, local GPs correct them, and a mesh blends them."""

from collections.abc import Iterable, Mapping

import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage, Points, Pose
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.geometry.mesh_distance import MeshDistance
from vfc_gpis_ros.geometry.meshes import Mesh
from vfc_gpis_ros.geometry.normals import Surfels
from vfc_gpis_ros.gpis.frames.clouds import Cloud, cloud_frames
from vfc_gpis_ros.gpis.frames.depth import depth_frame
from vfc_gpis_ros.gpis.frames.pinhole import Frame
from vfc_gpis_ros.gpis.frames.samples import Samples, samples_of
from vfc_gpis_ros.gpis.free_space.keyframes import FreeSpace
from vfc_gpis_ros.gpis.map.anchor import MOST_TRAVEL, Anchor
from vfc_gpis_ros.gpis.map.budget import map_bytes, room_after
from vfc_gpis_ros.gpis.map.carving import carve, clear_boxes
from vfc_gpis_ros.gpis.map.fusion import merge
from vfc_gpis_ros.gpis.map.grid import empty_grid, grown
from vfc_gpis_ros.gpis.map.listing import seen_labels, seen_surfels
from vfc_gpis_ros.gpis.map.mesher import BLOCKS_PER_THREAD, Mesher, add_margins
from vfc_gpis_ros.gpis.map.queries import answer
from vfc_gpis_ros.gpis.map.refit import refit, stale_blocks
from vfc_gpis_ros.gpis.map.shadows import cast_shadows
from vfc_gpis_ros.gpis.map.state import from_state, state_of
from vfc_gpis_ros.gpis.results import Labels, Query
from vfc_gpis_ros.jit.simd import WIDTH
from vfc_gpis_ros.jit.threads import in_parallel, shares_of

EVERYWHERE = np.array([[-np.inf] * 3, [np.inf] * 3])


class SurfelMap:
    """Takes and gives metres in the world. Its arguments are checked, C-ordered arrays."""

    def __init__(self, resolution: float, bounds: Array | None, max_bytes: float) -> None:
        self.resolution, self.bounds, self.max_bytes = resolution, bounds, max_bytes
        self.revision = 0  # grows with each change
        self._anchor = Anchor(resolution)
        self._grid = empty_grid(256, 2048)
        self._free, self._shadowed_to = FreeSpace(), -1
        self._mesher = Mesher()
        self._distance: MeshDistance | None = None

    @classmethod
    def from_state(
        cls, resolution: float, bounds: Array | None, max_bytes: float, state: Mapping[str, Array]
    ) -> "SurfelMap":
        """The surface that gave this `state()`. Raises InputError if it is damaged or too large."""
        surface = cls(resolution, bounds, max_bytes)
        surface._anchor, surface._grid, keyframes = from_state(state, resolution)
        surface._free = FreeSpace(keyframes)
        if map_bytes(surface._grid) + keyframes.fronts.nbytes > 1.5 * max_bytes:
            raise InputError(f"it takes more than max_bytes, {max_bytes:.3g}")
        return surface

    def state(self) -> dict[str, Array]:
        return state_of(self._anchor, self._grid, self._free.keyframes)

    @property
    def is_empty(self) -> bool:
        return not self._grid.used["cells"][0]

    def add_depth(
        self,
        depth: DepthImage,
        camera: CameraMatrix,
        world_from_camera: Pose,
        mask: Array | None,
        noise: float,
        pose_sigma: float,
    ) -> None:
        """`depth` is float32. A `noise` of 0 is estimated."""
        anchor, origin = self._anchor.reaching(world_from_camera[:3, 3], "The camera")
        rotation, box = world_from_camera[:3, :3].copy(), self._crop_box(anchor)

        def frame_of(pixels: DepthImage) -> Frame:
            if pixels.shape[1] < WIDTH:
                pixels = np.pad(pixels, ((0, 0), (0, WIDTH)))
            return depth_frame(pixels, camera, rotation, origin, self.resolution, box)

        fused = None
        if mask is not None and ((depth > 0) > mask).any():
            fused = [frame_of(np.where(mask, depth, np.float32(0)))]
        self._fuse(anchor, box, [(frame_of(depth), True)], fused, noise, pose_sigma)

    def add_cloud(
        self, points: Points, origin: Array, mask: Array | None, noise: float, pose_sigma: float
    ) -> None:
        anchor, in_cells = self._anchor.reaching(origin, "The sensor")
        box = self._crop_box(anchor)

        def frames_of(some: Points) -> Iterable[tuple[Frame, bool]]:
            if len(some) < WIDTH:
                some = np.concatenate([some, np.full((WIDTH, 3), np.nan)])
            return cloud_frames(Cloud(some, origin, self.resolution, in_cells, box))

        fused = None
        if mask is not None and not mask.all():
            fused = [frame for frame, _ in frames_of(points.compress(mask, axis=0))]
        self._fuse(anchor, box, frames_of(points), fused, noise, pose_sigma)

    def add_surfels(self, points: Points, normals: Array, variance: Array) -> None:
        """Fuse oriented points that no known viewpoint saw. They show no free space."""
        low, high = EVERYWHERE if self.bounds is None else self.bounds
        inside = ((points >= low) & (points <= high)).all(axis=1)
        if inside.any():
            anchor = self._anchor.reaching_all(points[inside], "A point")
            samples = _as_samples(points[inside], normals[inside], variance[inside], anchor)
            self._begin_frame(anchor, [samples])
            self._merge(samples, 0.0, False)

    def reserve(self, contacts: Points) -> None:
        """Make sure that `set_contacts` can place these later, or raise InputError."""
        self._anchor = self._anchor.reaching_all(contacts, "A contact")

    def set_contacts(self, points: Points, normals: Array, variance: Array) -> None:
        """Replace the touched surfels. They overrule seen ones, and no camera removes them."""
        clear_boxes(self._grid, EVERYWHERE[None], np.eye(4), True)
        if len(points):
            self._grid.used["frame"] += 1
            self._merge(_as_samples(points, normals, variance, self._anchor), 0.0, True)
        self._changed()

    def clear(self, boxes: Array, world_from_box: Pose | None = None) -> None:
        """Forget the cells in a (2, 3) box, or in any of (N, 2, 3)."""
        pose = np.eye(4) if world_from_box is None else world_from_box.copy()
        pose[:3, 3] = self._anchor.in_cells(pose[:3, 3])
        clear_boxes(self._grid, boxes.reshape(-1, 2, 3) / self.resolution, pose, False)
        self._changed()

    def surfels(self) -> Surfels:
        """One for each cell that cameras have confirmed."""
        self._refit()
        return Surfels(*seen_surfels(self._grid, self._anchor.origin, self.resolution))

    def labels(self) -> Labels:
        self._refit()
        return seen_labels(self._grid, self._anchor.origin, self.resolution)

    def mesh(self) -> Mesh:
        """New arrays at each call, which the caller may change."""
        self._refit()
        while not add_margins(self._grid):
            self._grid = grown(self._grid)
        self._mesher.update(self._grid)
        return self._mesher.mesh(self._grid, self._anchor.origin, self.resolution)

    def is_free(self, points: Points) -> Array:
        """Whether a camera or lidar has seen through each point."""
        if self._shadowed_to < (frame := int(self._grid.used["frame"][0])):
            cast_shadows(self._free.keyframes, self._grid, self._shadowed_to)
            self._shadowed_to = frame
        return self._free.contains(self._anchor.in_cells(points))

    def query(self, points: Points, swept: Array) -> Query:
        """`swept` marks the points that are known to be free in some other way."""
        free = self.is_free(points) | swept
        if self._distance is None and len((mesh := self.mesh()).triangles):
            self._distance = MeshDistance(mesh)
        return answer(self._distance, points, free, self.resolution)

    def _fuse(
        self,
        anchor: Anchor,
        box: Array,
        seen: Iterable[tuple[Frame, bool]],
        masked: list[Frame] | None,
        noise: float,
        pose_sigma: float,
    ) -> None:
        """The front layers of `seen` show free space. If given, only `masked` shows surface."""
        noise /= self.resolution
        unmasked_box = box if masked is None else -EVERYWHERE
        frames = [(frame, front, *samples_of(frame, noise, unmasked_box)) for frame, front in seen]
        samples = [each[2] for each in frames]
        samples += [samples_of(frame, noise, box)[0] for frame in masked or ()]
        room = self._begin_frame(anchor, samples)
        for frame, front, _, relative_noise in frames:
            if front:
                carve(self._grid, frame, relative_noise)
                self._free.add(frame, int(self._grid.used["frame"][0]), room)
        for each in samples:
            self._merge(each, (pose_sigma / self.resolution) ** 2, False)

    def _begin_frame(self, anchor: Anchor, samples: list[Samples]) -> float:
        """Raises MapFull before anything changes. Gives the bytes that free space may take."""
        room = room_after(self._grid, samples, self.max_bytes)
        self._anchor = anchor
        self._grid.used["frame"] += 1
        self._changed()
        return room

    def _merge(self, samples: Samples, pose_variance: float, touched: bool) -> None:
        done, count = 0, len(samples.weights)
        while (done := merge(self._grid, samples, done, pose_variance, touched)) < count:
            self._grid = grown(self._grid)

    def _refit(self) -> None:
        blocks = shares_of(stale_blocks(self._grid), BLOCKS_PER_THREAD)
        in_parallel(lambda some: refit(self._grid, some), blocks)

    def _changed(self) -> None:
        self.revision += 1
        self._distance = None

    def _crop_box(self, anchor: Anchor) -> Array:
        return EVERYWHERE if self.bounds is None else anchor.in_cells(self.bounds)


def _as_samples(points: Points, normals: Array, variance: Array, anchor: Anchor) -> Samples:
    origin, offsets = anchor.in_cells(points[0]), (points - points[0]) / anchor.resolution
    near = np.abs(origin + offsets).max(axis=1) < MOST_TRAVEL
    weights = np.clip(anchor.resolution**2 / variance, 1e-6, 1e6) * near
    places, facing, weights = (
        np.ascontiguousarray(each.T, np.float32) for each in (offsets, normals, weights)
    )
    return Samples(origin, places, places, facing, weights)
