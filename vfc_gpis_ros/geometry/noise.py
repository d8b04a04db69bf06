"""A depth camera's noise model."""

from typing import Any, NamedTuple

from vfc_gpis_ros.arrays import CameraMatrix
from vfc_gpis_ros.jit.kernels import inline


class DepthNoise(NamedTuple):
    """The defaults are those of a consumer camera."""

    # Two measurements of one surface at depth z agree within constant + linear z + quadratic z^2.
    constant: float = 0.003
    linear: float = 0.004
    quadratic: float = 0.0045
    sigma_share: float = 1 / 8  # of that: the sigma of a depth averaged over 3 x 3 pixels
    smallest_jump: float = 0.015  # of the depth; a smaller step between neighbours may be noise
    steepest: float = 5.0  # depth over lateral distance; it sees no steeper surface
    least_facing: float = 0.25  # the cosine of incidence below which its depth is poor

    def tolerance(self, z: Any) -> Any:
        return self.constant + z * (self.linear + self.quadratic * z)


tolerance = inline(DepthNoise.tolerance)


@inline
def jump(camera: CameraMatrix, noise: DepthNoise, z: float, pixels: int) -> float:
    """The largest change of depth over so many pixels of one surface."""
    return z * max(noise.smallest_jump, noise.steepest * pixels / camera[0, 0])
