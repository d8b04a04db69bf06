"""A simulated robot looks at a toy duck, then touches it where the surface pipeline asks."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from vfc_gpis_ros import gpis, sim
from vfc_gpis_ros.arrays import Points, Pose
from vfc_gpis_ros.cli.bags import BagWriter, Record, full_name
from vfc_gpis_ros.cli.replay.players import Player, Published
from vfc_gpis_ros.messages.poses import matrix_of
from vfc_gpis_ros.messages.wire import SECOND, parse
from vfc_gpis_ros.pipelines.surface.pipeline import SurfacePipeline
from vfc_gpis_ros.pipelines.surface.settings import SurfaceSettings
from vfc_gpis_ros.sim import scenes
from vfc_gpis_ros.sim.arm import Arm
from vfc_gpis_ros.sim.robot import Robot


def _duck() -> sim.Solid:
    """It faces the camera, so that its head and breast hide its back and its tail."""

    def limb(radius: float, length: float, tilt: float) -> sim.Solid:
        return sim.capsule(radius, length).moved(sim.pose(rotation=(0, np.pi / 2 + tilt, 0)))

    body = limb(0.036, 0.05, 0.0).at(-0.01, 0, 0.036) | limb(0.015, 0.03, 0.7).at(-0.065, 0, 0.058)
    head = sim.sphere(0.026).at(0.026, 0, 0.086) | limb(0.008, 0.014, 0.1).at(0.053, 0, 0.081)
    return body | head


SCENE = scenes.tabletop(_duck(), sway=0.15, period=4.0)
SETTINGS: dict[str, Any] = {
    "world_frame": "world",
    "resolution": 0.002,
    "crop_box": [-0.12, -0.12, -0.02, 0.12, 0.12, 0.16],
    "pose_sigma": 0.0,  # the simulated camera's calibration is exact
    "remove_plane": True,
    "closed": True,
}
_START, _LOOK, _TICK = 1_700_000_000 * SECOND, SECOND, SECOND // 20
_TRUE_POINTS = 5000


class Stage(NamedTuple):
    """What is known after the look, or after a touch."""

    mesh: gpis.Mesh
    contacts: Points
    error: float  # the mean distance from the mesh to the truth, and back

    @property
    def sigma(self) -> float:
        return float(np.sqrt(self.mesh.variance).mean())


class Recording:
    """Each message goes into the bag, and to the pipeline that plans the touches."""

    def __init__(self, writer: BagWriter, seed: int) -> None:
        self._writer = writer
        self._robot = Robot(SCENE, sim.StereoCamera(seed=seed), _START, arm=Arm())
        self._player = Player(SurfacePipeline, SurfaceSettings.from_values(SETTINGS), {}, _START)
        self._pipeline: Any = self._player.pipeline
        self._truth = SCENE.solid.surface_points(_TRUE_POINTS)

    def stages(self, touches: int) -> Iterator[Stage]:
        self._run_for(_LOOK)
        self._robot.topics = ()  # the camera is off, so whatever improves is the finger's doing
        yield self._stage()
        for _ in range(touches):
            if (target := self._next_touch()) is None:
                return
            self._robot.reach(target)
            while self._robot.is_reaching:
                self._run_for(_TICK)
            yield self._stage()

    def _run_for(self, duration: int) -> list[Published]:
        records = []
        for stamp, topic, kind, data in self._robot.run_until(self._robot.now + duration):
            self._writer.write(stamp, full_name(topic), kind, data)
            records.append(Record(stamp, full_name(topic), parse(data, kind)))
        return self._player.play(records).published

    def _next_touch(self) -> Pose | None:
        """Nobody reads the plan during a stroke, so none is made then."""
        self._player.wanted = {"~/next_touches"}
        plans = self._run_for(_TICK)
        self._player.wanted = set()
        for best in parse(plans[-1].data, plans[-1].output.type).poses if plans else ():
            return matrix_of(best)
        return None

    def _stage(self) -> Stage:
        surface, mesh = self._pipeline.workspace.read(), self._pipeline.displays.mesh()
        distances = SCENE.solid.distance(mesh.vertices), surface.query(self._truth, True).distance
        error = np.mean([np.abs(each).mean() for each in distances])
        return Stage(mesh, surface.contacts().points, float(error))
