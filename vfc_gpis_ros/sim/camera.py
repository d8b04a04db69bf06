"""A pinhole depth camera with a registered grey image."""

from dataclasses import dataclass, field
from math import inf, sqrt

import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage, Points, Pose
from vfc_gpis_ros.geometry.pinhole import points_at, unproject
from vfc_gpis_ros.geometry.poses import rotate
from vfc_gpis_ros.jit.kernels import kernel
from vfc_gpis_ros.jit.vectors import times
from vfc_gpis_ros.sim.parts import Parts, along, brightness, ray_length
from vfc_gpis_ros.sim.solids import Solid

_GREY_SIGMA = 2.0  # levels of 255


@dataclass(frozen=True, eq=False)
class Rendering:
    """One frame."""

    depth: DepthImage  # (H, W) float32; 0 where the ray met nothing
    image: Array  # (H, W) uint8
    mask: Array  # (H, W) bool: the pixels that show the solid and not the background
    camera_matrix: CameraMatrix
    world_from_camera: Pose

    @property
    def origin(self) -> Array:
        """(3,) the camera's position in the world."""
        return self.world_from_camera[:3, 3]

    def camera_points(self) -> Array:
        """(H, W, 3) float32 in the camera's frame, NaN where there is no return."""
        z = np.where(self.depth > 0, self.depth, np.nan)
        return points_at(z, self.camera_matrix, *np.indices(z.shape)).astype(np.float32)

    def points(self, masked: bool = False) -> Points:
        """(N, 3) the returns in the world, row by row; only the solid's if `masked`."""
        seen = self.camera_points()[self.mask if masked else self.depth > 0]
        return seen @ self.world_from_camera[:3, :3].T + self.origin


@dataclass
class Camera:
    """Each frame draws new noise; the same seed gives the same frames."""

    width: int = 640
    height: int = 480
    noise: float = 1.0  # times a Kinect's, see `depth_sigma`; 0 gives exact depth and grey levels
    seed: int = 0
    _rng: np.random.Generator = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self._rng = np.random.default_rng(self.seed)

    @property
    def matrix(self) -> CameraMatrix:
        """A Kinect's 63 degrees from side to side, at any size."""
        focal = 525 * self.width / 640
        return np.array(
            [[focal, 0, (self.width - 1) / 2], [0, focal, (self.height - 1) / 2], [0, 0, 1]]
        )

    def depth_sigma(self, depth: Array) -> Array:
        """The noise along the optical axis: 1.2 mm at 0.4 m, growing with the range squared."""
        return self.noise * (0.0012 + 0.0019 * (depth - 0.4) ** 2)

    def render(
        self, solid: Solid, world_from_camera: Pose, background: Solid | None = None
    ) -> Rendering:
        """What the camera sees of `solid` and `background`, either of which may hide the other."""
        scene = solid if background is None else solid | background
        shape = self.height, self.width
        depth, grey = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        part = np.full(shape, -1, np.int32)
        world_from_camera = np.array(world_from_camera, float, order="C")
        _cast_rays(scene.parts, self.matrix, world_from_camera, depth, grey, part)
        if self.noise:
            axial, shot = self._rng.standard_normal((2, *shape), np.float32)
            depth = self._measured(depth, axial)
            grey += self.noise * _GREY_SIGMA * shot
        image = np.clip(grey + 0.5, 0, 255).astype(np.uint8)
        mask = (part >= 0) & (part < len(solid.parts.shape))
        return Rendering(depth, image, mask, self.matrix, world_from_camera)

    def _measured(self, depth: DepthImage, white: Array) -> DepthImage:
        """The true depth with this camera's errors, given this frame's unit white noise."""
        return depth + (depth > 0) * self.depth_sigma(depth) * white


@kernel
def _cast_rays(
    parts: Parts, matrix: CameraMatrix, pose: Pose, depth: Array, grey: Array, seen: Array
) -> None:
    origin = pose[0, 3], pose[1, 3], pose[2, 3]
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            x, y, _ = ray = unproject(matrix, column, row, 1.0)
            z = 1 / sqrt(x * x + y * y + 1)
            unit = times(rotate(pose, ray), z)
            nearest, hit = inf, -1
            for part in range(len(parts.shape)):
                length = ray_length(parts, part, origin, unit, nearest)
                if length < nearest:
                    nearest, hit = length, part
            if hit >= 0:
                seen[row, column] = hit
                depth[row, column] = z * nearest
                grey[row, column] = 255 * brightness(parts, hit, along(origin, unit, nearest))
