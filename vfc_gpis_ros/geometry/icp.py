"""Point-to-plane ICP between two sparse samples of a scene."""

from typing import NamedTuple

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.geometry.neighbours import kd_tree
from vfc_gpis_ros.geometry.normals import dot, principal_axes
from vfc_gpis_ros.geometry.poses import transform

NEIGHBOURS = 10
_STEPS = 20
_SIGMAS = 3.0
_HELD = 0.01  # of the points, facing the freest motion
_DAMPING = 1e-3  # leaves alone a motion that the scene cannot show, such as along a floor


class Match(NamedTuple):
    """Points beside the target's nearest local planes. All are (N,) but the normals."""

    normals: Array
    residuals: Array
    tolerances: Array
    covered: Array  # the point lies over its plane's patch, and not beyond the target's edge

    @property
    def agrees(self) -> Array:
        return self.covered & (np.abs(self.residuals) < self.tolerances)

    @property
    def contradicts(self) -> Array:
        return self.covered & ~self.agrees


class Target:
    """At least NEIGHBOURS points. Another agrees within `tolerance` plus their own roughness."""

    def __init__(self, points: Points, tolerance: float) -> None:
        self.points, self._tolerance, self._tree = points, tolerance, kd_tree(points)
        self._centres, self._normals = np.zeros((2, len(points), 3))
        self._sigmas, self._radii = np.full((2, len(points)), np.nan)

    def match(self, points: Points) -> Match:
        nearest = self._tree.query(points)[1]
        self._fit_planes(np.unique(nearest[np.isnan(self._radii[nearest])]))
        offsets, normals = points - self._centres[nearest], self._normals[nearest]
        residuals = dot(offsets, normals)
        covered = dot(offsets, offsets) - residuals**2 < (2 * self._radii[nearest]) ** 2
        return Match(normals, residuals, self._tolerance + _SIGMAS * self._sigmas[nearest], covered)

    def align(self, points: Points) -> Pose:
        """`target_from_points`, starting from the identity, under a Cauchy loss."""
        pose, centre = np.eye(4), points.mean(0)
        size = np.linalg.norm(points - centre, axis=1).mean() + self._tolerance
        for _ in range(_STEPS):
            moved = transform(pose, points)
            normals, residuals, tolerances, covered = self.match(moved)
            # The scale follows the worse points, or a floor alone would hold the pose still.
            scale = tolerances + np.quantile(np.abs(residuals) * covered, 0.9)
            weights = covered / (scale**2 + residuals**2)
            jacobian = np.hstack([np.cross(moved - centre, normals) / size, normals])
            weighted = jacobian.T * weights
            damping = (_DAMPING * weights.sum() + 1e-30) * np.eye(6)
            step = -np.linalg.solve(weighted @ jacobian + damping, weighted @ residuals)
            change = np.eye(4)
            change[:3, :3] = cv2.Rodrigues(step[:3] / size)[0]
            change[:3, 3] = step[3:] + centre - change[:3, :3] @ centre
            pose = change @ pose
            if np.abs(step).max() < self._tolerance / 10:
                break
        return pose

    def is_held_by(self, points: Points) -> bool:
        """Whether the planes under these points leave no motion free, as a floor alone does."""
        offsets, normals = points - points.mean(0), self.match(points).normals
        size = np.linalg.norm(offsets, axis=1).mean() + self._tolerance
        jacobian = np.hstack([np.cross(offsets, normals) / size, normals])
        return bool(np.linalg.eigvalsh(jacobian.T @ jacobian)[0] > _HELD * len(points))

    def _fit_planes(self, indices: Array) -> None:
        """Only where they are asked for: a still sensor asks for the same few each time."""
        if len(indices):
            gaps, neighbours = self._tree.query(self.points[indices], NEIGHBOURS)
            patches = self.points[neighbours]
            lengths, axes = principal_axes(patches)
            self._centres[indices], self._normals[indices] = patches.mean(1), axes[..., 0]
            self._sigmas[indices] = lengths[:, 0] / np.sqrt(NEIGHBOURS - 3)
            self._radii[indices] = gaps[:, -1]
