"""Procedural objects, a camera and a finger, for the demo, the tests and the benchmarks.

>>> from vfc_gpis_ros import sim
>>> view = sim.Camera().render(sim.mug(), sim.look_from(0.0), background=sim.table(-0.045))
>>> error = sim.mug().distance(view.points(masked=True))
"""

from vfc_gpis_ros.sim.camera import Camera, Rendering
from vfc_gpis_ros.sim.finger import Finger, Touch
from vfc_gpis_ros.sim.poses import look_at, look_from, orbit, pose
from vfc_gpis_ros.sim.solids import (
    Solid,
    bowl,
    box,
    capsule,
    cylinder,
    mug,
    ring,
    room,
    sphere,
    table,
)
from vfc_gpis_ros.sim.stereo import StereoCamera

__all__ = [
    "Camera",
    "Finger",
    "Rendering",
    "Solid",
    "StereoCamera",
    "Touch",
    "bowl",
    "box",
    "capsule",
    "cylinder",
    "look_at",
    "look_from",
    "mug",
    "orbit",
    "pose",
    "ring",
    "room",
    "sphere",
    "table",
]
