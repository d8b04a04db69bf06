"""The keyframes' poses, as the least-squares fit to the motions measured between them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Pose
from vfc_gpis_ros.geometry.poses import inverse
from vfc_gpis_ros.tracking.twists import motion_of, twist_in, twist_of

MAX_STEPS = 5
SETTLED = 0.1  # a step that lowers chi-square by less is the last


@dataclass(eq=False)
class Node:
    """One that has left the graph goes on moving with its heir."""

    relative: Pose  # camera_from_tracked, or from the heir's camera
    heir: "Node | None" = None
    edges: dict["Node", "Edge"] = field(default_factory=dict, repr=False)

    @property
    def pose(self) -> Pose:
        pose, node = self.relative, self
        while node.heir:
            node = node.heir
            pose = pose @ node.relative
        return pose


class Edge(NamedTuple):
    end: Node
    start: Node
    end_from_start: Pose
    covariance: Array  # of a twist in the end's frame

    def toward(self, end: Node) -> "Edge":
        if end is self.end:
            return self
        back = inverse(self.end_from_start)
        return Edge(end, self.end, back, twist_in(back) @ self.covariance @ twist_in(back).T)

    def after(self, first: "Edge") -> "Edge":
        change = twist_in(self.end_from_start)
        covariance = self.covariance + change @ first.covariance @ change.T
        return Edge(self.end, first.start, self.end_from_start @ first.end_from_start, covariance)


class PoseGraph:
    """The first node stands still."""

    def __init__(self, first: Node) -> None:
        self._nodes = [first]
        self._factor: Any = None  # of the normal equations
        self._covariances = {first: np.zeros((6, 6))}

    def add(self, node: Node, edges: list[Edge]) -> None:
        self._nodes.append(node)
        for edge in edges:
            _connect(edge)

    def remove(self, node: Node) -> None:
        """The neighbour that is tied to it most surely takes over its edges."""
        heir = min(node.edges, key=lambda other: np.linalg.slogdet(node.edges[other].covariance)[1])
        link = node.edges[heir].toward(heir)
        for other, edge in node.edges.items():
            del other.edges[node]
            if other is not heir and other not in heir.edges:
                _connect(link.after(edge.toward(node)))
        node.relative, node.heir, node.edges = node.pose @ inverse(heir.pose), heir, {}
        self._nodes.remove(node)

    def optimise(self) -> None:
        """By Gauss-Newton. A robust loss would leave all of a loop's error in its weakest edge."""
        from scipy.sparse import coo_matrix  # slow to import
        from scipy.sparse.linalg import splu

        index = {node: n for n, node in enumerate(self._nodes)}
        edges = [edge for node in self._nodes for edge in node.edges.values() if edge.end is node]
        places = 6 * np.array([[index[e.end], index[e.start]] for e in edges])[..., None] + range(6)
        places = places.reshape(-1, 12)
        entries = np.repeat(places, 12, axis=1).ravel(), np.tile(places, 12).ravel()
        whitening = np.linalg.inv(np.linalg.cholesky([edge.covariance for edge in edges]))
        for _ in range(MAX_STEPS):
            rows = whitening @ np.array([_linearised(edge) for edge in edges])
            sums = rows[..., :12].transpose(0, 2, 1) @ rows
            self._factor = splu(coo_matrix((sums[..., :12].ravel(), entries)).tocsc()[6:, 6:])
            pull = np.bincount(places.ravel(), sums[..., 12].ravel())[6:]
            step = self._factor.solve(pull)
            for node, twist in zip(self._nodes[1:], step.reshape(-1, 6), strict=True):
                node.relative = motion_of(twist) @ node.relative
            if step @ pull < SETTLED:
                break
        self._covariances = {self._nodes[0]: np.zeros((6, 6))}

    def covariance(self, node: Node) -> Array:
        """(6, 6), of a twist in the tracked frame."""
        if node not in self._covariances:
            start, change = 6 * self._nodes.index(node) - 6, twist_in(inverse(node.pose))
            columns = self._factor.solve(np.eye(self._factor.shape[0], 6, -start))
            self._covariances[node] = change @ columns[start : start + 6] @ change.T
        return self._covariances[node]


def _connect(edge: Edge) -> None:
    edge.end.edges[edge.start] = edge.start.edges[edge.end] = edge


def _linearised(edge: Edge) -> Array:
    """(6, 13): the Jacobians by the twists of its end and its start, and the residual."""
    now = edge.end.relative @ inverse(edge.start.relative)
    return np.column_stack(
        [np.eye(6), -twist_in(now), twist_of(edge.end_from_start @ inverse(now))]
    )
