"""A finger with a spherical tip that moves in a straight line until it touches."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.sim.solids import Solid

_PATH_STEP = 0.002
_TOUCHING = 1e-6


@dataclass(frozen=True, eq=False)
class Touch:
    """One stroke, in the world. After a miss, `point` and `normal` are None."""

    point: Array | None  # (3,) the contact, with the finger's noise
    normal: Array | None  # (3,) out of the solid
    path: Points  # (N, 3) the tip's centre on its way, all outside; the last is where it stopped


@dataclass
class Finger:
    """Only the tip collides. Each contact draws new noise; the same seed gives the same."""

    radius: float = 0.0
    sigma: float = 0.0003  # of a contact, on each axis
    stiffness: float = 10_000.0  # newtons for each metre that the tip is pressed in
    seed: int = 0
    _rng: np.random.Generator = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self._rng = np.random.default_rng(self.seed)

    def move(
        self, solid: Solid, start: ArrayLike, direction: ArrayLike, reach: float = 0.3
    ) -> Touch:
        """Move the tip's centre from `start` along `direction`, by `reach` at most."""
        start = np.asarray(start, float)
        unit = np.asarray(direction, float) / np.linalg.norm(direction)
        travelled, gap = 0.0, self._gap(solid, start)
        if gap < 0:
            raise InputError(f"The finger starts at {start}, {-gap:.4f} m inside the solid.")
        while gap > _TOUCHING and travelled < reach:
            travelled = min(travelled + gap, reach)
            gap = self._gap(solid, start + travelled * unit)
        path = start + np.linspace(0, travelled, int(travelled / _PATH_STEP) + 2)[:, None] * unit
        if gap > _TOUCHING:
            return Touch(None, None, path)
        normal = solid.normals(path[-1])[0]
        return Touch(
            path[-1] - self.radius * normal + self._rng.normal(0, self.sigma, 3), normal, path
        )

    def touch(
        self, solid: Solid, point: ArrayLike, normal: ArrayLike, standoff: float = 0.15
    ) -> Touch:
        """Go for `point` against its `normal`, from `standoff` before it to as far past."""
        outward = np.asarray(normal, float)
        return self.move(solid, np.asarray(point) + standoff * outward, -outward, 2 * standoff)

    def wrench(self, solid: Solid, centre: ArrayLike) -> tuple[Array, Array]:
        """The force on a frictionless tip at `centre`, and the torque about it, in world axes."""
        pressed = max(-self._gap(solid, centre), 0.0)
        return self.stiffness * pressed * solid.normals(centre)[0], np.zeros(3)

    def _gap(self, solid: Solid, centre: ArrayLike) -> float:
        return float(solid.distance(centre)[0]) - self.radius
