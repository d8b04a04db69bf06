import os
import sys

import numpy as np
import pytest
from harness import LATCHED, UNHURRIED
from rcl_interfaces.srv import DescribeParameters, GetParameters

from vfc_gpis_ros import sim
from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.messages.clouds import read_points, write_cloud
from vfc_gpis_ros.pipelines.motion.pipeline import MotionPipeline
from vfc_gpis_ros.pipelines.surface.pipeline import SurfacePipeline
from vfc_gpis_ros.sim.stream import DEPTH, camera_messages


@pytest.mark.parametrize(
    ("parameters", "told"),
    [
        ({"resolutoin": 0.01}, 'Did you mean "resolution"?'),
        ({"resolution": -1.0}, "resolution is -1.0; it must be from 0"),
        ({"points_topics": ["not a topic"]}, "not a topic"),
        ({"load_path": "/no/such/surface"}, "/no/such/surface"),
    ],
)
def test_a_bad_parameter_ends_the_node_with_its_reason(client, parameters, told):
    node = client.launch("gpis", **parameters)
    node.wait_for_log(told)
    assert node.wait_for_exit() == 1


def test_ctrl_c_does_not_wait_for_the_first_compile(client, tmp_path):
    node = client.launch("gpis", env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)})
    node.wait_for_log("Loading kernels.")
    assert node.interrupt() == 0
    assert "Ready." not in node.log


@pytest.mark.parametrize("pipeline", [SurfacePipeline, MotionPipeline])
def test_every_setting_is_a_described_parameter(client, pipeline):
    node = client.start(pipeline.name, max_wait=2)
    settings = pipeline.settings_type.describe()
    names = [each.name for each in settings]
    reply = client.call(f"{pipeline.name}/describe_parameters", DescribeParameters, names=names)
    described = dict(zip(names, reply.descriptors, strict=True))
    for each in settings:
        assert each.description in described[each.name].description
        assert described[each.name].read_only != each.live
    assert described["max_wait"].floating_point_range[0].to_value == 30
    values = client.call(
        f"{pipeline.name}/get_parameters", GetParameters, names=["max_wait"]
    ).values
    assert values[0].double_value == 2
    assert node.interrupt() == 0


def test_a_live_parameter_changes_the_output_and_others_are_refused(client):
    client.start("gpis", world_frame="world", resolution=0.005, **UNHURRIED)
    slices = client.listen("gpis/variance_slice", wire.CLOUD, LATCHED)
    camera = sim.Camera(160, 120)
    for frame in range(1, 4):
        view = camera.render(sim.sphere(), sim.look_from(0))
        client.send(camera_messages(view, frame * wire.SECOND, DEPTH))
    client.wait_until(lambda: slices and slices[-1].width)

    assert not client.set_parameter("gpis", "resolution", 0.01).successful
    assert "one of x, y, z" in client.set_parameter("gpis", "slice_axis", "w").reason
    assert "below max_range" in client.set_parameter("gpis", "min_range", 500).reason
    assert client.set_parameter("gpis", "pose_sigma", [0.001, 0.003]).successful
    assert client.set_parameter("gpis", "slice_offset", 1).successful
    client.wait_until(lambda: read_points(slices[-1])[:, 2].min() > 0.9)


UNWARMED = """
from vfc_gpis_ros.nodes import gpis_node
gpis_node.SurfacePipeline.warm_ups = lambda self: ()
gpis_node.main()
"""


def test_a_kernel_that_the_warm_up_missed_is_reported(client):
    node = client.start("gpis", command=[sys.executable, "-c", UNWARMED], world_frame="camera")
    client.publish("points", wire.CLOUD, write_cloud(1, "camera", np.zeros((4, 3))))
    client.wait_until(lambda: client.settled("gpis", "/points"))
    client.processes.remove(node)
    assert node.interrupt() == 0
    assert "Please report this" in node.log and "_limit_cloud" in node.log
