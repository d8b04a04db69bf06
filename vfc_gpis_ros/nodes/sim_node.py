"""Plays a simulated camera, and a finger that goes where `next_touches` points."""

import threading
import time
from dataclasses import dataclass

from geometry_msgs.msg import PoseArray
from rclpy.executors import Executor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from vfc_gpis_ros.messages.poses import matrix_of
from vfc_gpis_ros.nodes.host import NodeHost
from vfc_gpis_ros.nodes.parameters import declare_settings
from vfc_gpis_ros.nodes.process import run
from vfc_gpis_ros.pipelines.ports import Output
from vfc_gpis_ros.pipelines.settings import Declared, setting
from vfc_gpis_ros.sim.arm import Arm
from vfc_gpis_ros.sim.camera import Camera
from vfc_gpis_ros.sim.robot import Robot
from vfc_gpis_ros.sim.scenes import SCENES
from vfc_gpis_ros.sim.stream import RGBD, TYPES

_PERIOD = 0.02  # seconds


@dataclass(frozen=True)
class SimulationSettings(Declared):
    scene: str = setting("tabletop", "What the camera sees.", choices=tuple(SCENES))
    rate: float = setting(10.0, "The camera's frames a second.", "Hz", (0.1, 120))
    width: int = setting(640, "Of the images, which are 4:3.", "px", (32, 4096))
    touches: int = setting(30, "How many planned touches the finger makes.", limits=(0, 10**6))


def serve(node: Node, executor: Executor, stop: threading.Event) -> None:
    settings, host = declare_settings(node, SimulationSettings), NodeHost(node)
    topics = (*RGBD, "wrench") if settings.touches else RGBD
    host.advertise(Output(topic, TYPES[topic], latched=False) for topic in topics)
    scene, camera = SCENES[settings.scene](), Camera(settings.width, settings.width * 3 // 4)
    scene.view(camera, 0.0)
    scene.solid.distance((0, 0, 0))
    host.log("info", "Ready.")
    robot = Robot(
        scene, camera, host.ros_time(), settings.rate, arm=Arm() if settings.touches else None
    )

    plans: list[PoseArray] = []
    if settings.touches:
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        node.create_subscription(PoseArray, "next_touches", plans.append, latched)
    made = 0
    epoch = robot.now - time.monotonic_ns()  # a jump of the wall clock is not played out
    while not stop.is_set():
        executor.spin_once(timeout_sec=_PERIOD)
        del plans[:-1]
        if plans and plans[0].poses and not robot.is_reaching and made < settings.touches:
            robot.reach(matrix_of(plans.pop().poses[0]))
            made += 1
            host.log("info", f"Touch {made} of {settings.touches}.")
        for sent in robot.run_until(epoch + time.monotonic_ns(), skip_late_frames=True):
            host.publish(sent.topic, sent.data)


def main() -> None:
    run("sim", serve)


if __name__ == "__main__":
    main()
