"""The launch files, parameter files and RViz configuration name only what the nodes have."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from rclpy.node import Node

from vfc_gpis_ros.nodes.host import NodeHost
from vfc_gpis_ros.nodes.sim_node import SimulationSettings
from vfc_gpis_ros.pipelines.motion.pipeline import MotionPipeline
from vfc_gpis_ros.pipelines.surface.pipeline import SurfacePipeline

ROOT = Path(__file__).parents[2]
LAUNCH_FILES = sorted((ROOT / "launch").glob("*.xml"))
PIPELINES = {each.name: each for each in (SurfacePipeline, MotionPipeline)}
SETTINGS = {name: each.settings_type for name, each in PIPELINES.items()} | {
    "sim": SimulationSettings
}
RVIZ_TYPES = {
    "Path": "nav_msgs/msg/Path",
    "Map": "nav_msgs/msg/OccupancyGrid",
    "Marker": "visualization_msgs/msg/Marker",
    "PointCloud2": "sensor_msgs/msg/PointCloud2",
    "Image": "sensor_msgs/msg/Image",
    "PoseArray": "geometry_msgs/msg/PoseArray",
    "PoseWithCovariance": "geometry_msgs/msg/PoseWithCovarianceStamped",
}


@pytest.fixture
def pipelines(client):
    """With tracking on, so that they have every topic."""
    host, motion = NodeHost(client.node), MotionPipeline.settings_type(track=True)
    return {"gpis": SurfacePipeline(SETTINGS["gpis"](), host), "vfc": MotionPipeline(motion, host)}


def included(include):
    return ROOT / include.get("file").removeprefix("$(find-pkg-share vfc_gpis_ros)/")


def arguments_of(path):
    launch = ElementTree.parse(path).getroot()
    own = {each.get("name") for each in launch.findall("arg")}
    return own.union(*(arguments_of(included(each)) for each in launch.iter("include")))


@pytest.mark.parametrize("path", LAUNCH_FILES, ids=lambda path: path.name)
def test_a_launch_file_uses_what_exists(path, pipelines):
    text, launch = path.read_text(), ElementTree.parse(path).getroot()
    declared = {each.get("name") for tag in ("arg", "let") for each in launch.findall(tag)}
    assert set(re.findall(r"\$\(var (\w+)\)", text)) <= declared
    assert all(each.get("description") for each in launch.findall("arg"))
    for shared in re.findall(r"\$\(find-pkg-share vfc_gpis_ros\)/([\w./]+)", text):
        assert (ROOT / shared).is_file()
    for include in launch.iter("include"):
        assert {each.get("name") for each in include} <= arguments_of(included(include))
    for node in launch.findall("node[@pkg='vfc_gpis_ros']"):
        name = node.get("name")
        assert node.get("exec") == f"{name}_node"
        given = {each.get("name") for each in node.findall("param[@name]")}
        given |= set(re.findall(r"given\) (\w+):", text))
        assert given <= {"use_sim_time", *(each.name for each in SETTINGS[name].describe())}
        if name in pipelines:
            inputs = {topic for each in pipelines[name].inputs for topic in each.topics}
            assert {each.get("from") for each in node.iter("remap")} <= inputs


@pytest.mark.parametrize("given", ["", "resolution: 0.05,"])
@pytest.mark.parametrize("name", ["gpis", "vfc", "rviz"])
def test_only_arguments_that_are_given_beat_the_parameter_file(name, given, client, tmp_path):
    """With the command line that launch_ros makes: a robot-wide rule, then each <param>."""
    launch = ElementTree.parse(ROOT / f"launch/{name}.launch.xml").getroot()
    for rule in launch.findall("let[@name='given'][@if]"):
        argument = re.findall(r"\(var (\w+)\)", rule.get("if"))[0]
        assert launch.find(f"arg[@name='{argument}']").get("default") == ""
    files = {
        "$(var params)": "/**: {ros__parameters: {resolution: 1, use_sim_time: true}}\n"
        "/**/gpis: {ros__parameters: {resolution: 2}}",
        "$(find-pkg-share vfc_gpis_ros)/launch/arguments.yaml.in": (
            (ROOT / "launch/arguments.yaml.in").read_text().replace("$(var given)", given)
        ),
    }
    words = ["--ros-args", "-p", "resolution:=3"]
    for number, param in enumerate(launch.iter("param")):
        (tmp_path / str(number)).write_text(files[param.get("from")])
        words += ["--params-file", str(tmp_path / str(number))]
    node = Node(
        "gpis",
        namespace="robot",
        context=client.node.context,
        cli_args=words,
        automatically_declare_parameters_from_overrides=True,
    )
    client.callback(node.destroy_node)
    assert node.get_parameter("resolution").value == (0.05 if given else 2)
    assert node.get_parameter("use_sim_time").value is True


def test_launch_files_connect_to_real_outputs_and_services(pipelines):
    offered = {
        name + topic.removeprefix("~")
        for name, each in pipelines.items()
        for topic in [*(o.topic for o in each.outputs), *(s.name for s in each.services)]
    }
    text = "".join(path.read_text() for path in LAUNCH_FILES)
    used = set(re.findall(r"\b(?:gpis|vfc)/\w+", text))
    assert {"vfc/mask", "gpis/next_touches"} <= used <= offered


@pytest.mark.parametrize(
    "path", sorted((ROOT / "config").glob("*.yaml")), ids=lambda path: path.name
)
def test_a_parameter_file_holds_valid_settings(path):
    for key, section in yaml.safe_load(path.read_text()).items():
        values = section["ros__parameters"]
        settings = SETTINGS[key.removeprefix("/**/")].from_values(values)
        assert settings.resolution == values["resolution"]


def test_rviz_shows_every_output_that_it_can_with_matching_qos(pipelines):
    config = yaml.safe_load((ROOT / "config/vfc_gpis.rviz").read_text())["Visualization Manager"]
    assert config["Global Options"]["Fixed Frame"] == pipelines["gpis"].settings.view_frame
    shown = {
        each["Topic"]["Value"]: (
            RVIZ_TYPES[each["Class"].removeprefix("rviz_default_plugins/")],
            each["Topic"]["Durability Policy"] == "Transient Local",
        )
        for each in config["Displays"]
        if "Topic" in each
    }
    showable = {
        name + output.topic.removeprefix("~"): (output.type, output.latched)
        for name, each in pipelines.items()
        for output in each.outputs
        if output.type in RVIZ_TYPES.values() and output.topic != "~/flow"  # RViz has no 32FC2
    }
    assert shown == showable


def test_the_docs_hold_valid_settings_and_arguments():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    text = "".join(page.read_text() for page in pages).replace("\\\n", "")
    files = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/recipes.md").read_text(), re.DOTALL)
    commands = re.findall(r"ros2 launch vfc_gpis_ros (\S+)(.*)", text)
    assert files and commands
    for key, section in (item for each in files for item in yaml.safe_load(each).items()):
        for name in PIPELINES if key == "/**" else [key.removeprefix("/**/")]:
            SETTINGS[name].from_values(section["ros__parameters"])
    for name, arguments in commands:
        assert set(re.findall(r"(\w+):=", arguments)) <= arguments_of(ROOT / "launch" / name)


def test_the_gazebo_recipe_takes_just_the_images_that_it_bridges():
    recipe = (ROOT / "docs/recipes.md").read_text().partition("## Gazebo")[2].partition("\n## ")[0]
    bridged = dict(re.findall(r"'(\S+)@sensor_msgs/msg/(\w+)", recipe))
    taken = {name: bridged[topic] for name, topic in re.findall(r"(\w+):=(/\S+)", recipe)}
    assert taken == dict.fromkeys(["depth", "image"], "Image") | dict.fromkeys(
        ["depth_info", "camera_info"], "CameraInfo"
    )


def test_the_docs_name_every_topic_service_and_launch_file(pipelines):
    quoted = set(re.findall(r"`([^`\n]+)`", (ROOT / "docs/nodes.md").read_text()))
    names = {path.name for path in LAUNCH_FILES}.union(*map(arguments_of, LAUNCH_FILES))
    names |= {each.name for each in SimulationSettings.describe()}
    for each in pipelines.values():
        names |= {topic for wanted in each.inputs for topic in wanted.topics}
        names |= {output.topic for output in each.outputs} | {s.name for s in each.services}
    assert names <= quoted
