"""The observed surface: frames become cells, local GPs correct them, and a mesh blends them."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import product

import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage, Points, Pose
from vfc_gpis_ros.geometry.meshes import Mesh, no_mesh
from vfc_gpis_ros.geometry.normals import Surfels
from vfc_gpis_ros.geometry.poses import transform
from vfc_gpis_ros.gpis.frames.clouds import Cloud, cloud_frames
from vfc_gpis_ros.gpis.frames.depth import depth_frame
from vfc_gpis_ros.gpis.frames.noise import SensorNoise
from vfc_gpis_ros.gpis.frames.pinhole import Frame
from vfc_gpis_ros.gpis.frames.samples import Samples, samples_of
from vfc_gpis_ros.gpis.free_space.rays import Rays
from vfc_gpis_ros.gpis.free_space.space import FreeSpace
from vfc_gpis_ros.gpis.map.anchor import MOST_TRAVEL, Anchor
from vfc_gpis_ros.gpis.map.carving import carve, clear_boxes, rays_of
from vfc_gpis_ros.gpis.map.changes import ChangeLog
from vfc_gpis_ros.gpis.map.chunks import blocks_of, chunks_in_view, chunks_meeting, take_changed
from vfc_gpis_ros.gpis.map.consensus import VIEWPOINTS, compare, file_samples, no_history
from vfc_gpis_ros.gpis.map.fusion import Source, merge
from vfc_gpis_ros.gpis.map.grid import BYTES_PER_BLOCK, OBSTRUCTED, RESHAPED, empty_grid, grown
from vfc_gpis_ros.gpis.map.listing import seen_labels, seen_surfels
from vfc_gpis_ros.gpis.map.mesher import Mesher, mark_unmeshed
from vfc_gpis_ros.gpis.map.queries import answer
from vfc_gpis_ros.gpis.map.reader import Reader
from vfc_gpis_ros.gpis.map.refit import refit_changed
from vfc_gpis_ros.gpis.map.search import Search
from vfc_gpis_ros.gpis.map.state import from_state, history_from, state_of
from vfc_gpis_ros.gpis.map.welding import joined, welded
from vfc_gpis_ros.gpis.paging import MapFull, Pages
from vfc_gpis_ros.gpis.results import Labels, Query
from vfc_gpis_ros.jit.simd import WIDTH

EVERYWHERE = np.array([[-np.inf] * 3, [np.inf] * 3])
DOUBT = 1.5  # times the frames' disagreement: what it adds to the noise of a ray's end
BYTES_PER_SAMPLE = 64  # in the map, where several samples share a cell


class SurfelMap:
    """Takes and gives metres in the world. Its arguments are checked, C-ordered arrays."""

    def __init__(self, resolution: float, bounds: Array | None, max_bytes: float) -> None:
        self.resolution, self.bounds, self.max_bytes = resolution, bounds, max_bytes
        self.revision = 0  # grows with each change
        self._anchor = Anchor(resolution)
        self.empty()

    def empty(self) -> None:
        """Forget all cells and free space."""
        self._pages, self._log = Pages(self.max_bytes / 2), ChangeLog()
        self._grid, self._free = empty_grid(), FreeSpace(self._pages)
        self._mesher = Mesher(self._pages, self.max_bytes / 16)
        self._search = Search(self._mesher, self.max_bytes / 6)
        self._contact_box = EVERYWHERE
        self._history = no_history()
        self.revision += 1

    def restore(self, state: Mapping[str, Array]) -> None:
        """Make an empty map the one that gave this `state()`. InputError if that is damaged."""
        self._anchor, self._grid = from_state(state, self.resolution, self._pages, self._free)
        self._history = history_from(state)
        self._pages.release()

    def state(self) -> Iterator[tuple[str, Array]]:
        for column in state_of(self._anchor, self._grid, self._free.tree, self._history):
            yield column
            self._pages.release()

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
            self._begin_frame(anchor)
            self._merge(samples, Source(0.0, 0.0, False))

    def reserve(self, contacts: Points) -> None:
        """Make sure that `set_contacts` can place these later, or raise InputError."""
        self._anchor = self._anchor.reaching_all(contacts, "A contact")

    def set_contacts(self, points: Points, normals: Array, variance: Array) -> None:
        """Replace the touched surfels. They overrule seen ones, and no camera removes them."""
        blocks = self._blocks_in(self._contact_box)
        clear_boxes(self._grid, blocks, EVERYWHERE[None], np.eye(4), True)
        self._contact_box = np.array(
            [points.min(0, initial=np.inf), points.max(0, initial=-np.inf)]
        )
        if len(points):
            self._grid.used["frame"] += 1
            self._merge(
                _as_samples(points, normals, variance, self._anchor), Source(0.0, 0.0, True)
            )
        self.revision += 1

    def clear(self, boxes: Array, world_from_box: Pose | None = None) -> None:
        """Forget the cells in a (2, 3) box, or in any of (N, 2, 3)."""
        pose = np.eye(4) if world_from_box is None else world_from_box.copy()
        boxes = boxes.reshape(-1, 2, 3)
        reach = np.clip([boxes[:, 0].min(0), boxes[:, 1].max(0)], -1e30, 1e30)
        corners = transform(pose, np.array([*product(*reach.T)]))
        blocks = self._blocks_in(np.array([corners.min(0), corners.max(0)]))
        pose[:3, 3] = self._anchor.in_cells(pose[:3, 3])
        clear_boxes(self._grid, blocks, boxes / self.resolution, pose, False)
        self.revision += 1

    def surfels(self, box: Array = EVERYWHERE) -> Surfels:
        """One for each cell that cameras have confirmed, at least those within a box."""
        refit_changed(self._grid)
        blocks = self._blocks_in(box)
        return Surfels(*seen_surfels(self._grid, blocks, self._anchor.origin, self.resolution))

    def labels(self) -> Labels:
        refit_changed(self._grid)
        blocks = self._blocks_in(EVERYWHERE)
        return seen_labels(self._grid, blocks, self._anchor.origin, self.resolution)

    def reader(self) -> Reader:
        self._update()
        parts = self._grid, self._anchor, self._log, self._mesher, self._free
        return Reader(*parts, self._blocks_of)

    def mesh(self) -> Mesh:
        """New arrays at each call, which the caller may change."""
        self._update()
        if not (parts := self._mesher.patches(self._grid, chunks_meeting(self._grid, EVERYWHERE))):
            return no_mesh()
        return Mesh(
            *welded(joined(parts), self._grid.corners, self._anchor.origin, self.resolution)
        )

    def is_free(self, points: Points) -> Array:
        """Whether a camera or lidar has seen through each point, and nothing new has hidden it."""
        return self._free.contains(self._anchor.in_cells(points))

    def query(self, points: Points, swept: Array) -> Query:
        """`swept` marks the points that are known to be free in some other way."""
        self._update()
        places = self._anchor.in_cells(points)
        found = self._search.nearest(self._grid, places)
        return answer(found, self._free, places, swept, self.resolution)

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
        fronts = [
            (frame, own, rays_of(frame.pinhole, frame.tiles.front, learnt.relative), learnt)
            for frame, front, own, learnt in frames
            if front
        ]
        for _, _, rays, _ in fronts:
            self._log.note_rays(rays)
        try:
            if (
                BYTES_PER_SAMPLE * sum(np.count_nonzero(each.weights) for each in samples)
                > self.max_bytes
            ):
                raise MapFull(
                    f"This one frame needs more than the map's {self.max_bytes / 2**20:.3g} MB. "
                    "Raise that, or use a coarser resolution, a shorter range or a crop box."
                )
            self._begin_frame(anchor)
            correlation = 0.0
            for frame, own, rays, learnt in fronts:
                filed = [own, *samples[len(frames) :]]
                correlation = max(correlation, self._confront(frame, filed, rays, learnt))
            number, doubt = int(self._grid.used["frame"][0]), self._history.disagreement[0]
            source = Source((pose_sigma / self.resolution) ** 2, correlation, False)
            for each in samples:
                self._history.viewpoints[number % VIEWPOINTS] = each.origin
                self._merge(each, source)
            self._free.add(
                [rays._replace(noise=rays.noise + DOUBT * doubt) for _, _, rays, _ in fronts],
                number,
            )
        except MapFull:  # what the frame saw may have changed, and the map cannot say how
            for _, _, rays, _ in fronts:
                self._free.forget(rays)
            self.revision += 1
            raise

    def _confront(
        self, frame: Frame, filed: list[Samples], rays: Rays, noise: SensorNoise
    ) -> float:
        """Align samples with the map, and carve it. Returns the correlation of their errors."""
        pinhole, tiles = frame.pinhole, frame.tiles
        blocks = self._blocks_of(chunks_in_view(self._grid, pinhole, tiles.front))
        visible, offsets, misfit, correlation = compare(
            self._grid, blocks, pinhole, tiles.q, self._history
        )
        for samples in filed:
            file_samples(samples, pinhole, offsets)
        carve(self._grid, visible, rays, tiles.front, noise, misfit, True)
        return correlation

    def _begin_frame(self, anchor: Anchor) -> None:
        self._anchor = anchor
        self._grid.used["frame"] += 1
        self.revision += 1

    def _merge(self, samples: Samples, source: Source) -> None:
        done, count = 0, len(samples.weights)
        while (done := merge(self._grid, self._free.written, samples, done, source)) < count:
            self._grid = grown(self._grid, self._pages)

    def _update(self) -> None:
        """Bring the surfels, the mesh and the search up to date."""
        refit_changed(self._grid)
        reshaped = take_changed(self._grid, RESHAPED)
        try:
            while len(reshaped := reshaped[mark_unmeshed(self._grid, reshaped, True) :]):
                self._grid = grown(self._grid, self._pages)
        except MapFull:  # the map can still be read, with gaps in its newest mesh
            mark_unmeshed(self._grid, reshaped, False)
        obstructed = self._grid.owners[take_changed(self._grid, OBSTRUCTED)]
        changed = np.union1d(self._mesher.update(self._grid), obstructed)
        self._search.forget(changed)
        self._log.note_chunks(changed)

    def _blocks_in(self, box: Array) -> Array:
        return self._blocks_of(chunks_meeting(self._grid, self._anchor.in_cells(box)))

    def _blocks_of(self, chunks: Array) -> Array:
        self._pages.use(chunks, BYTES_PER_BLOCK * self._grid.chunks["size"][chunks])
        return blocks_of(self._grid, chunks)

    def _crop_box(self, anchor: Anchor) -> Array:
        return EVERYWHERE if self.bounds is None else anchor.in_cells(self.bounds)


def _as_samples(points: Points, normals: Array, variance: Array, anchor: Anchor) -> Samples:
    origin, offsets = anchor.in_cells(points[0]), (points - points[0]) / anchor.resolution
    near = np.abs(origin + offsets).max(axis=1) < MOST_TRAVEL
    weights = np.clip(anchor.resolution**2 / variance, 1e-6, 1e6) * near
    places, facing, weights = (
        np.ascontiguousarray(each.T, np.float32) for each in (offsets, normals, weights)
    )
    return Samples(origin, places, places, facing, weights, 0 * weights, 0 * weights, 0.0)
