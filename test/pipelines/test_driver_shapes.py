"""Whatever shape a driver gives its messages, the surface and the field are the same."""

from functools import cache
from importlib import import_module

import numpy as np
import pytest
from driver_shapes import BODY_FROM_OPTICAL, RESOLUTION, SHAPES, SOLID, views
from drivers import START, image
from rclpy.serialization import deserialize_message
from recordings import read_ply, replay, write_bag
from rig import Rig
from scipy.spatial import cKDTree

from vfc_gpis_ros.messages.clouds import read_columns
from vfc_gpis_ros.messages.wire import SECOND, serialise
from vfc_gpis_ros.pipelines.motion.pipeline import MotionPipeline
from vfc_gpis_ros.pipelines.surface.pipeline import SurfacePipeline


def from_rclpy(message):
    package, _, name = message.__msgtype__.split("/")
    return deserialize_message(serialise(message), getattr(import_module(f"{package}.msg"), name))


@cache
def live_vertices(name):
    rig = Rig(SurfacePipeline, resolution=RESOLUTION, **SHAPES[name].settings)
    for time, topic, message in SHAPES[name].recording():
        rig.run((time - START) / SECOND - rig.seconds)
        rig.send(topic, from_rclpy(message))
    rig.run(1.0)
    assert rig.pipeline.workspace.frame == "world"
    return rig.pipeline.displays.mesh().vertices


def assert_is_clean(vertices, tolerance):
    clean = live_vertices("clean depth")
    if tolerance:
        assert len(vertices) == pytest.approx(len(clean), rel=0.15)
        assert (
            np.median(np.abs(SOLID.distance(vertices)))
            < np.median(np.abs(SOLID.distance(clean))) + tolerance
        )
    else:
        assert len(vertices) == pytest.approx(len(clean), rel=0.01)
        assert np.quantile(cKDTree(clean).query(vertices)[0], 0.9) < 5e-5


def test_the_clean_surface_lies_on_the_box():
    vertices = live_vertices("clean depth")
    assert len(vertices) > 1000
    assert np.median(np.abs(SOLID.distance(vertices))) < 3e-4


@pytest.mark.parametrize("name", SHAPES)
def test_live(name):
    assert_is_clean(live_vertices(name), SHAPES[name].tolerance)


@pytest.mark.parametrize("name", SHAPES)
def test_in_a_replay(name, tmp_path):
    bag = write_bag(tmp_path / "bag", SHAPES[name].recording())
    settings = [f"--set={key}={value}" for key, value in SHAPES[name].settings.items()]
    assert replay(bag, tmp_path, "--resolution", RESOLUTION, *settings) == 0
    assert_is_clean(read_ply(tmp_path / "mesh.ply")[0], SHAPES[name].tolerance)


# A picture needs the same lens as its depth, and a stamp that follows the last one's.
DEPTH_SHAPES = [
    name
    for name, shape in SHAPES.items()
    if name not in ("distortion", "time loops")
    and any(topic == "depth/image" for _, topic, _ in shape.recording())
]


@pytest.mark.parametrize("name", DEPTH_SHAPES)
def test_the_motion_field(name):
    azimuths, settings = (0.5, 0.53, 0.56), SHAPES[name].settings
    rig, pictures = Rig(MotionPipeline, **settings), iter(views(azimuths))
    rig.read.add("~/motion")
    for time, topic, message in SHAPES[name].recording(azimuths):
        rig.run((time - START) / SECOND - rig.seconds)
        rig.send(topic, from_rclpy(message))
        if topic == "depth/camera_info":
            rig.send("camera_info", from_rclpy(message))
        if topic == "depth/image":
            picture = image(next(pictures).image, "mono8")
            picture.header = message.header
            rig.send("image", from_rclpy(picture))
    field = read_columns(rig.latest("~/motion"), ["x", "y", "z", "dx", "dy", "dz"])
    axes = np.eye(3) if settings.get("optical_frame", True) else BODY_FROM_OPTICAL
    points, motion = field[:, :3] @ axes, field[:, 3:] @ axes
    before, after = (view.world_from_camera for view in views(azimuths)[1:])
    moved = np.linalg.inv(after) @ before
    errors = points @ moved[:3, :3].T + moved[:3, 3] - points - motion
    assert len(field) > 20 and np.median(np.linalg.norm(errors, axis=1)) < 0.001
