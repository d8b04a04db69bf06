"""Views kept for reference. Aligning to these, not to the last frame, is what bounds the drift."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from vfc_gpis_ros.arrays import Array, Pose
from vfc_gpis_ros.geometry.poses import inverse, transform
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.tracking.alignment.samples import (
    NO_SAMPLE,
    Sample,
    sample_outline,
    sample_surfels,
    sample_texture,
)
from vfc_gpis_ros.tracking.estimate import SAMPLE_SIZE, Estimate
from vfc_gpis_ros.tracking.landmarks import Landmarks, find_landmarks
from vfc_gpis_ros.tracking.pose_graph import Edge, Node, PoseGraph
from vfc_gpis_ros.tracking.recognition import thumbnail
from vfc_gpis_ros.tracking.segmentation.propagation import Labelled, remember

REACH = 0.7  # radians of view, past which a keyframe looks too different to align to
SAME_VIEW = 0.05  # of keyframes this near alike, the newest is taken: the thing may have changed
REFERENCES = 3
MAX_KEYFRAMES = 300
MAX_LANDMARKS = 500  # points


@dataclass(eq=False)
class Keyframe:
    """Points and directions are in its own camera's frame."""

    node: Node
    velocity: Array  # see timing.py
    centre: Array  # of what it sees
    area: float  # square metres, across the rays
    surfels: Sample
    texture: Sample
    outline: Sample
    landmarks: Landmarks
    thumbnail: Array
    labelled: Labelled | None  # None for a scene
    travelled: float  # metres that the thing had moved in view, from keyframe to keyframe
    path: float = 0.0  # the same, by the shortest way through the graph from the first

    @property
    def pose(self) -> Pose:
        """camera_from_tracked."""
        return self.node.pose


def make_keyframe(
    estimate: Estimate, labels: Array | None, velocity: Array, lag: float, travelled: float
) -> Keyframe:
    view = estimate.view
    region = view, estimate.window, estimate.mask[estimate.window]
    found = find_landmarks(view, view.picture_window(estimate.points, 0.0), MAX_LANDMARKS)
    own = view.covers(estimate.mask, found.points)
    return Keyframe(
        Node(estimate.pose),
        velocity,
        estimate.points.mean(axis=0),
        estimate.area,
        sample_surfels(*region),
        sample_texture(*region, (view.picture_lag + lag) * velocity),
        NO_SAMPLE if labels is None else sample_outline(*region),
        Landmarks(found.points[own], found.descriptors[own]),
        thumbnail(view),
        None if labels is None else remember(view, estimate.window, labels),
        travelled,
    )


class Keyframes:
    """Oldest first."""

    def __init__(self, first: Keyframe) -> None:
        self.all, self.graph = [first], PoseGraph(first.node)
        self._index()

    def add(self, keyframe: Keyframe, edges: list[Edge]) -> None:
        """All the poses are revised. At the limit, the nearest makes room, but never the first."""
        self.graph.add(keyframe.node, edges)
        if len(self.all) == MAX_KEYFRAMES:
            self.graph.remove(
                self.all.pop(1 + int(self.distances(keyframe.pose)[1:].argmin())).node
            )
        self.all.append(keyframe)
        self.graph.optimise()
        self._index()

    def distances(self, pose: Pose) -> Array:
        """How far each keyframe is from the view: the larger of parallax and turn, in radians."""
        parallax = np.linalg.norm(self._eyes - inverse(pose)[:3, 3], axis=1) / self._ranges
        return np.maximum(parallax, np.linalg.norm(self._axes - pose[2, :3], axis=1))

    def by_distance(self, pose: Pose) -> list[Keyframe]:
        return [self.all[n] for n in np.argsort(self.distances(pose), kind="stable")]

    def near(self, anchor: Keyframe) -> set[Keyframe]:
        """Those within two edges of it. Others may lie across a loop that is still open."""
        nodes = {anchor.node}.union(anchor.node.edges, *(each.edges for each in anchor.node.edges))
        return {each for each in self.all if each.node in nodes}

    def within(self, reach: float, pose: Pose, among: Collection[Keyframe]) -> list[Keyframe]:
        """Nearest first."""
        distances = self.distances(pose)
        ranks = np.argsort(distances, kind="stable")[: np.count_nonzero(distances <= reach)]
        return [self.all[n] for n in ranks if self.all[n] in among]

    def references(self, pose: Pose, anchor: Keyframe) -> list[Keyframe]:
        """What a view that comes from the anchor is aligned to, the most alike first."""
        local, distances = self.near(anchor), self.distances(pose)
        distances[[each not in local for each in self.all]] = np.inf
        nearest = self.all[np.flatnonzero(distances <= distances.min() + SAME_VIEW)[-1]]
        return list(dict.fromkeys([nearest, *self.within(REACH, pose, local)]))[:REFERENCES]

    def _index(self) -> None:
        poses = np.array([each.pose for each in self.all])
        share = SAMPLE_SIZE // len(self.all) + 1
        placed = [transform(inverse(k.pose), some_of(k.surfels.points, share)) for k in self.all]
        self.points = np.vstack(placed)  # a sample of all that they show, in the tracked frame
        self._axes = poses[:, 2, :3]
        self._eyes = -np.einsum("nji,nj->ni", poses[:, :3, :3], poses[:, :3, 3])
        self._ranges = np.linalg.norm([each.centre for each in self.all], axis=1)
