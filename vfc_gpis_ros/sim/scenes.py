"""Scenes in which a camera or an object moves. Each repeats, so that it can play for any time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vfc_gpis_ros.arrays import Pose
from vfc_gpis_ros.sim.camera import Camera, Rendering
from vfc_gpis_ros.sim.poses import look_at, look_from, pose
from vfc_gpis_ros.sim.solids import Solid, mug, room, table

_MUG_HEIGHT = 0.09
_FOCUS = (0.0, 0.0, _MUG_HEIGHT / 2)


@dataclass(frozen=True)
class Scene:
    """The two motions take the phase, which runs from 0 to 2 pi in each period."""

    solid: Solid
    background: Solid | None
    period: float  # seconds
    world_from_camera: Callable[[float], Pose]
    motion: Callable[[float], Pose] = lambda _: pose()

    def solid_at(self, seconds: float) -> Solid:
        return self.solid.moved(self.motion(self._phase(seconds)))

    def view(self, camera: Camera, seconds: float) -> Rendering:
        world_from_camera = self.world_from_camera(self._phase(seconds))
        return camera.render(self.solid_at(seconds), world_from_camera, self.background)

    def _phase(self, seconds: float) -> float:
        return 2 * np.pi * seconds / self.period


def tabletop(solid: Solid | None = None, sway: float = 0.3, period: float = 6.0) -> Scene:
    """A mug, or `solid`, on a table at z = 0. The camera sways `sway` radians either side of +x."""
    solid = solid or mug(height=_MUG_HEIGHT).at(*_FOCUS)
    return Scene(solid, table(), period, lambda t: look_from(sway * np.sin(t), target=_FOCUS))


def turntable(solid: Solid | None = None, period: float = 12.0) -> Scene:
    """The table top with a still camera, and the object turning once about z in each period."""
    still = tabletop(solid, sway=0.0)
    return Scene(
        still.solid, table(), period, still.world_from_camera, lambda t: pose(rotation=(0, 0, t))
    )


def room_tour(period: float = 12.0) -> Scene:
    """A camera that circles the middle of a furnished room, and looks outward and a little down."""

    def world_from_camera(phase: float) -> Pose:
        outward = np.array([np.cos(phase), np.sin(phase), 0.0])
        eye = 0.2 * outward + (0, 0, 1.3)
        return look_at(eye, eye + outward - (0, 0, 0.3))

    return Scene(room(), None, period, world_from_camera)


SCENES: dict[str, Callable[[], Scene]] = {
    "tabletop": tabletop,
    "turntable": turntable,
    "room": room_tour,
}
