"""When a camera measures each pixel: row after row, and the picture a little after the depth.

A velocity is a twist (v, w) a second in the camera's frame: a point p moves at v + w x p. A depth
pixel is read `readout` y / z seconds after the frame's time, and a picture's `lag` later still.
"""

import numpy as np

from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.geometry.poses import move, rotate
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import Vector, along, cross, minus, plus, row, set_row, times

STILL = np.zeros(6)
# Seconds, before any data: a rolling shutter takes about a frame at 30 Hz to cross the image.
READOUT_SIGMA = 0.02
# The picture is trusted to be on time until the data says otherwise, within a few frames.
LAG_SIGMA = 0.0002
LAG_SIGMAS = 0.0001, 0.01  # the least and the most; two free-running streams stay within that
LAG_RATE = 0.15  # the weight of each frame in the lag's mean and variance
MEMORY = 0.98  # a frame, so that the first, rough estimates fade


class Timing:
    """What the frames so far tell of the readout, which is constant, and the lag, which is not."""

    def __init__(self) -> None:
        self.readout, self._readout_information = 0.0, 0.0
        self.lag, self._lag_variance = 0.0, LAG_SIGMA**2

    @property
    def prior(self) -> Array:
        """(2,): the information on the readout and on the next frame's lag."""
        return np.array([self._readout_information + READOUT_SIGMA**-2, 1 / self._lag_variance])

    def learn(self, times: Array, variances: Array) -> None:
        """From one frame's posterior for both: a Kalman step, and a step of online EM."""
        self.readout = times[0]
        self._readout_information = MEMORY * (1 / variances[0] - READOUT_SIGMA**-2)
        miss = times[1] - self.lag
        self.lag += LAG_RATE / 2 * miss
        variance = self._lag_variance + LAG_RATE * (miss**2 + variances[1] - self._lag_variance)
        self._lag_variance = float(np.clip(variance, *np.square(LAG_SIGMAS)))


def flow(points: Points, velocity: Array) -> Points:
    """(N, 3): how fast each point moves."""
    x, y, z = velocity[3:]
    return velocity[:3] + points @ np.array([[0, z, -y], [-z, 0, x], [y, -x, 0]])


def sweep(points: Points, velocity: Array) -> Points:
    """(N, 3): how far each point moves before its row is read, for each second of readout."""
    return flow(points, velocity) * (points[:, 1:2] / points[:, 2:])


@kernel
def as_exposed(
    points: Points,
    vectors: Points,
    sweeps: Points,
    pose: Pose,
    velocity: Array,
    readout: float,
    lag: float,
) -> tuple[Points, Points, Points]:
    """Points that were measured with `sweeps`, where this camera's shutter finds them.

    Also gives `vectors` in the camera's axes, and the points' derivatives by the readout.
    """
    moved, turned, slopes = np.empty_like(points), np.empty_like(points), np.empty_like(points)
    for n in range(len(points)):
        point = move(pose, along(row(points, n), row(sweeps, n), -readout))
        speed, phase = flow_at(point, velocity), point[1] / point[2]
        set_row(moved, n, along(point, speed, readout * phase + lag))
        set_row(turned, n, rotate(pose, row(vectors, n)))
        set_row(slopes, n, minus(times(speed, phase), rotate(pose, row(sweeps, n))))
    return moved, turned, slopes


@inline
def flow_at(point: Vector, velocity: Array) -> Vector:
    turn = velocity[3], velocity[4], velocity[5]
    return plus((velocity[0], velocity[1], velocity[2]), cross(turn, point))
