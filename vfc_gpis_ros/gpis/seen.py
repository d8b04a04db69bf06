"""The observed surface: frames become cells, local GPs correct them, and a mesh blends them."""

from collections.abc import Iterable, Mapping

import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage, Points, Pose
from vfc_gpis_ros.compiled import in_parallel, shares_of
from vfc_gpis_ros.gpis.blocks.carving import carve, clear_boxes
from vfc_gpis_ros.gpis.blocks.fusion import merge, unmapped
from vfc_gpis_ros.gpis.blocks.grid import EXTENT, SIDE, empty_grid, grown
from vfc_gpis_ros.gpis.blocks.listing import seen_labels, seen_surfels
from vfc_gpis_ros.gpis.blocks.mesher import BLOCKS_PER_THREAD, Mesher, add_margins
from vfc_gpis_ros.gpis.blocks.refit import refit, stale_blocks
from vfc_gpis_ros.gpis.frames.clouds import Cloud, cloud_frames
from vfc_gpis_ros.gpis.frames.depth import depth_frame
from vfc_gpis_ros.gpis.frames.pinhole import Frame
from vfc_gpis_ros.gpis.frames.samples import Samples, samples_of
from vfc_gpis_ros.gpis.frames.tiles import FARTHEST
from vfc_gpis_ros.gpis.free_space import FreeSpace
from vfc_gpis_ros.gpis.mesh import Labels, Mesh, Query, Surfels
from vfc_gpis_ros.gpis.nearest import MeshDistance
from vfc_gpis_ros.gpis.seen_state import from_state, state_of
from vfc_gpis_ros.lanes import WIDTH

PRIOR_SIGMA_CELLS = 50  # the standard deviation of a distance far into unobserved space
# What the map, its mesh and its search tree take, with the room that they keep for growth.
BYTES_PER_BLOCK, BYTES_PER_CELL, CELLS_PER_BLOCK = 1500, 600, 12
FREE_SPACE_BYTES = 48e6  # and as much again as the map takes
MOST_TRAVEL = EXTENT - 3 * FARTHEST  # in cells; no sample from there leaves the grid
EVERYWHERE = np.array([[-np.inf] * 3, [np.inf] * 3])


class MapFull(ValueError):
    """The data would take the map past its `max_bytes`."""


class SeenSurface:
    """Takes and gives metres in the world. Its arguments are checked, C-ordered arrays."""

    def __init__(self, resolution: float, bounds: Array | None, max_bytes: float) -> None:
        self.resolution, self.bounds, self.max_bytes = resolution, bounds, max_bytes
        self.revision = 0  # grows with each change
        self._anchor: Array | None = None  # in cells; the first data's place, and the grid's origin
        self._grid = empty_grid(256, 2048)
        self._free = FreeSpace()
        self._mesher = Mesher()
        self._mesh: Mesh | None = None
        self._distance: MeshDistance | None = None

    @classmethod
    def from_state(
        cls, resolution: float, bounds: Array | None, max_bytes: float, state: Mapping[str, Array]
    ) -> "SeenSurface":
        """The surface that gave this `state()`. Raises ValueError if it is damaged or too large."""
        surface = cls(resolution, bounds, max_bytes)
        surface._anchor, surface._grid, sights = from_state(state)
        surface._free = FreeSpace(sights)
        if surface._map_bytes() + sights.fronts.nbytes > 1.5 * max_bytes:
            raise ValueError(f"it takes more than max_bytes, {max_bytes:.3g}")
        return surface

    def state(self) -> dict[str, Array]:
        return state_of(self._anchor, self._grid, self._free.sights)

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
        anchor, origin, box = self._placed(world_from_camera[:3, 3])
        rotation = world_from_camera[:3, :3].copy()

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
        anchor, in_cells, box = self._placed(origin)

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
        self.check_reach(points[inside])
        self._add_samples(Surfels(points[inside], normals[inside], variance[inside]), felt=False)

    def set_felt(self, points: Points, normals: Array, variance: Array) -> None:
        """Replace the felt surfels. They overrule seen ones, and no camera removes them."""
        clear_boxes(self._grid, EVERYWHERE[None], np.eye(4), True)
        self._add_samples(Surfels(points, normals, variance), felt=True)

    def check_reach(self, points: Points) -> None:
        """Raise ValueError if a point lies too far from where the map began."""
        for point in (points.min(axis=0), points.max(axis=0)) if len(points) else ():
            self._placed(point)

    def clear(self, boxes: Array, world_from_box: Pose | None = None) -> None:
        """Forget the cells in a (2, 3) box, or in any of (N, 2, 3)."""
        pose = np.eye(4) if world_from_box is None else world_from_box.copy()
        pose[:3, 3] = self._in_cells(pose[:3, 3])
        clear_boxes(self._grid, boxes.reshape(-1, 2, 3) / self.resolution, pose, False)
        self._changed()

    def surfels(self) -> Surfels:
        """One for each cell that cameras have confirmed."""
        self._refit()
        return Surfels(*seen_surfels(self._grid, self._origin(), self.resolution))

    def labels(self) -> Labels:
        self._refit()
        return seen_labels(self._grid, self._origin(), self.resolution)

    def mesh(self) -> Mesh:
        if self._mesh is None:
            self._refit()
            while not add_margins(self._grid):
                self._grid = grown(self._grid)
            self._mesher.update(self._grid)
            self._mesh = self._mesher.mesh(self._grid, self._origin(), self.resolution)
        return self._mesh

    def is_free(self, points: Points) -> Array:
        """Whether a camera or lidar has seen through each point."""
        self._free.shadow(self._grid)
        return self._free.contains(self._in_cells(points))

    def query(self, points: Points, swept: Array | bool = False) -> Query:
        """`swept` marks the points that are known to be free in some other way."""
        prior, free = PRIOR_SIGMA_CELLS * self.resolution, self.is_free(points) | swept
        if not len(self.mesh().triangles):
            unknown = np.where(free, self.resolution**2, prior**2)
            return Query(np.full(len(points), np.inf), np.zeros(points.shape), unknown, free)
        self._distance = self._distance or MeshDistance(self.mesh())
        distance, gradient, variance = self._distance(points)
        # Just behind the surface it is noise that lets a ray through.
        passed = free & (distance < -self.resolution)
        distance[passed], gradient[passed] = -distance[passed], -gradient[passed]
        beyond = np.abs(distance) - self.resolution
        observed = free | (beyond < 0)
        growth = np.where(observed, 0, beyond * beyond)
        return Query(distance, gradient, variance + growth / (1 + growth / prior**2), observed)

    def _fuse(
        self,
        anchor: Array,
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
        room = self._room_after(samples)
        self._anchor = anchor
        self._grid.used["frame"] += 1
        for frame, front, _, relative_noise in frames:
            if front:
                carve(self._grid, frame, relative_noise)
                self._free.add(frame, int(self._grid.used["frame"][0]), room)
        for each in samples:
            self._merge(each, (pose_sigma / self.resolution) ** 2, False)
        self._changed()

    def _add_samples(self, surfels: Surfels, felt: bool) -> None:
        if len(surfels.points):
            anchor, origin, _ = self._placed(surfels.points[0])
            offsets = (surfels.points - surfels.points[0]) / self.resolution
            near = np.abs(origin + offsets).max(axis=1) < MOST_TRAVEL
            weights = np.clip(self.resolution**2 / surfels.variance, 1e-6, 1e6) * near
            places, normals, weights = (
                np.ascontiguousarray(each.T, np.float32)
                for each in (offsets, surfels.normals, weights)
            )
            samples = Samples(origin, places, places, normals, weights)
            if not felt:
                self._room_after([samples])
            self._anchor = anchor
            self._grid.used["frame"] += 1
            self._merge(samples, 0.0, felt)
        self._changed()

    def _room_after(self, samples: list[Samples]) -> float:
        """The bytes that free space may take. Raises if the samples would overfill the map."""
        taken, per_block = self._map_bytes(), BYTES_PER_BLOCK + CELLS_PER_BLOCK * BYTES_PER_CELL
        room = min(FREE_SPACE_BYTES + taken, self.max_bytes / 4)
        spare_blocks = max((self.max_bytes - room - taken) / per_block, 0)
        if sum(len(each.weights) for each in samples) > spare_blocks:
            keys = np.concatenate([unmapped(self._grid, each) for each in samples])
            if len(keys) > spare_blocks and len(np.unique(keys)) > spare_blocks:
                raise MapFull(
                    f"This data would take the map past max_bytes, {self.max_bytes:.3g}. "
                    "Raise that, or use a coarser resolution, a shorter range or a crop box."
                )
        return room

    def _map_bytes(self) -> int:
        blocks, cells, _ = self._grid.used.item()
        return int(blocks * BYTES_PER_BLOCK + cells * BYTES_PER_CELL)

    def _merge(self, samples: Samples, pose_variance: float, felt: bool) -> None:
        done = 0
        while (done := merge(self._grid, samples, done, pose_variance, felt)) < len(
            samples.weights
        ):
            self._grid = grown(self._grid)

    def _refit(self) -> None:
        blocks = shares_of(stale_blocks(self._grid), BLOCKS_PER_THREAD)
        in_parallel(lambda some: refit(self._grid, some), blocks)

    def _changed(self) -> None:
        self.revision += 1
        self._mesh = self._distance = None

    def _origin(self) -> Array:
        return np.zeros(3) if self._anchor is None else self._anchor

    def _in_cells(self, points: Array) -> Array:
        return points / self.resolution - self._origin()

    def _placed(self, sensor: Array) -> tuple[Array, Array, Array]:
        """The anchor that the map has or would take; the sensor and the crop box, from there."""
        place = sensor / self.resolution
        anchor = np.floor(place / SIDE) * SIDE if self._anchor is None else self._anchor
        if max(map(abs, (place - anchor).tolist())) > MOST_TRAVEL:
            raise ValueError(
                f"The sensor is at {sensor.tolist()}, over {MOST_TRAVEL * self.resolution:.4g} m "
                "from where the map began. Check its pose, or use a coarser resolution."
            )
        box = EVERYWHERE if self.bounds is None else self.bounds / self.resolution - anchor
        return anchor, place - anchor, box
