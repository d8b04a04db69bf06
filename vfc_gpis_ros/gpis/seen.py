"""The observed surface: frames become cells, local GPs correct them, and a mesh blends them."""

from collections.abc import Iterable

import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage, Points, Pose
from vfc_gpis_ros.compiled import in_parallel, shares_of
from vfc_gpis_ros.gpis.blocks.carving import carve, clear_boxes
from vfc_gpis_ros.gpis.blocks.fusion import merge
from vfc_gpis_ros.gpis.blocks.grid import EXTENT, SIDE, empty_grid, grown
from vfc_gpis_ros.gpis.blocks.listing import seen_surfels
from vfc_gpis_ros.gpis.blocks.mesher import BLOCKS_PER_THREAD, Mesher, add_margins
from vfc_gpis_ros.gpis.blocks.refit import refit, stale_blocks
from vfc_gpis_ros.gpis.frames.clouds import Cloud, cloud_frames
from vfc_gpis_ros.gpis.frames.depth import depth_frame
from vfc_gpis_ros.gpis.frames.samples import Samples, samples_of
from vfc_gpis_ros.gpis.frames.tiles import FARTHEST
from vfc_gpis_ros.gpis.frames.pinhole import Frame
from vfc_gpis_ros.gpis.free_space import FreeSpace
from vfc_gpis_ros.gpis.mesh import Labels, Mesh, Query, Surfels
from vfc_gpis_ros.gpis.nearest import MeshDistance
from vfc_gpis_ros.lanes import WIDTH

PRIOR_SIGMA_CELLS = 50  # the standard deviation of a distance far into unobserved space
EVERYWHERE = np.array([[-np.inf] * 3, [np.inf] * 3])


class SeenSurface:
    """Takes and gives metres in the world. Its arguments are checked, C-ordered arrays."""

    def __init__(self, resolution: float, bounds: Array | None, max_bytes: float) -> None:
        self.resolution, self.bounds, self.max_bytes = resolution, bounds, max_bytes
        self.revision = 0  # grows with each change
        self._anchor: Array | None = None  # in cells; the first data's place, and the grid's origin
        self._box = EVERYWHERE
        self._grid = empty_grid(256, 2048)
        self._free = FreeSpace()
        self._mesher = Mesher()
        self._mesh: Mesh | None = None
        self._distance: MeshDistance | None = None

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
        place = world_from_camera[:3, :3].copy(), self._sensor_at(world_from_camera[:3, 3])

        def frame_of(pixels: DepthImage) -> Frame:
            if pixels.shape[1] < WIDTH:
                pixels = np.pad(pixels, ((0, 0), (0, WIDTH)))
            return depth_frame(pixels, camera, *place, self.resolution, self._box)

        fused = None if mask is None else [frame_of(np.where(mask, depth, np.float32(0)))]
        self._fuse([(frame_of(depth), True)], fused, noise, pose_sigma)

    def add_cloud(
        self, points: Points, origin: Array, mask: Array | None, noise: float, pose_sigma: float
    ) -> None:
        in_cells = self._sensor_at(origin)

        def frames_of(some: Points) -> Iterable[tuple[Frame, bool]]:
            if len(some) < WIDTH:
                some = np.concatenate([some, np.full((WIDTH, 3), np.nan)])
            return cloud_frames(Cloud(some, origin, self.resolution, in_cells, self._box))

        fused = None if mask is None else [frame for frame, _ in frames_of(points[mask])]
        self._fuse(frames_of(points), fused, noise, pose_sigma)

    def set_felt(self, points: Points, normals: Array, variance: Array) -> None:
        """Replace the felt surfels. They overrule seen ones, and no camera removes them."""
        origin = self._sensor_at(points[0]) if len(points) else np.zeros(3)
        clear_boxes(self._grid, EVERYWHERE[None], True)
        if len(points):
            offsets = np.ascontiguousarray(self._in_cells(points) - origin, np.float32)
            near = np.abs(offsets).max(1) < FARTHEST
            weights = (self.resolution**2 / variance[near]).astype(np.float32)
            facing = normals[near].astype(np.float32)
            self._grid.used["frame"] += 1
            self._merge(Samples(origin, offsets[near], offsets[near], facing, weights), 0.0, True)
        self._changed()

    def clear(self, boxes: Array) -> None:
        """Forget the cells in a (2, 3) box, or in any of (N, 2, 3)."""
        if self._anchor is not None:
            clear_boxes(self._grid, self._in_cells(boxes).reshape(-1, 2, 3), False)
            self._changed()

    def surfels(self) -> Surfels:
        """One for each cell that cameras have confirmed."""
        self._refit()
        return Surfels(*seen_surfels(self._grid, self._origin(), self.resolution))

    def labels(self) -> Labels:
        points, normals, _ = self.surfels()
        offset = normals[::8] * 1.5 * self.resolution
        counts = len(points), len(offset), len(offset)
        everything = np.concatenate([points, points[::8] + offset, points[::8] - offset])
        return Labels(everything, np.repeat([0, 1, -1], counts))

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

    def query(self, points: Points) -> Query:
        prior, free = PRIOR_SIGMA_CELLS * self.resolution, self.is_free(points)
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
        seen: Iterable[tuple[Frame, bool]],
        masked: list[Frame] | None,
        noise: float,
        pose_sigma: float,
    ) -> None:
        """The front layers of `seen` show free space. If given, only `masked` shows surface."""
        noise /= self.resolution
        box = self._box if masked is None else -EVERYWHERE
        frames = [(frame, front, *samples_of(frame, noise, box)) for frame, front in seen]
        samples = [each[2] for each in frames]
        samples += [samples_of(frame, noise, self._box)[0] for frame in masked or ()]
        self._grid.used["frame"] += 1
        for frame, front, _, relative_noise in frames:
            if front:
                carve(self._grid, frame, relative_noise)
                self._free.add(frame, int(self._grid.used["frame"][0]), True)
        for each in samples:
            self._merge(each, (pose_sigma / self.resolution) ** 2, False)
        self._changed()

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

    def _sensor_at(self, position: Array) -> Array:
        if self._anchor is None:
            self._anchor = np.floor(position / self.resolution / SIDE) * SIDE
            self._box = EVERYWHERE if self.bounds is None else self._in_cells(self.bounds)
        place = self._in_cells(position)
        if max(map(abs, place.tolist())) > EXTENT - 4 * FARTHEST:
            raise ValueError("too far")
        return place
