"""The settings of the surface pipeline."""

from dataclasses import dataclass

from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.geometry.resolution import MIN_RESOLUTION
from vfc_gpis_ros.pipelines.calibrations import CameraSettings
from vfc_gpis_ros.pipelines.settings import Settings, setting
from vfc_gpis_ros.pipelines.surface.touch_settings import (
    CropSettings,
    PlannerSettings,
    TouchSettings,
)

MAX_RANGE = 1000.0


@dataclass(frozen=True)
class MapSettings(Settings):
    world_frame: str = setting(
        "", "The frame to fuse in. Empty: the root of the sensor's TF tree, or with no TF its own."
    )
    resolution: float = setting(
        0.0, "The size of a cell. 0: chosen from the range of the first data.", "m", (0, 10)
    )
    closed: bool = setting(
        False, "Give the whole object, its unseen side inferred, in outputs and queries.", live=True
    )
    tracked: bool = setting(
        False, "`world_frame` and `mask` come from a tracker: fuse only what it has tracked."
    )
    max_memory: int = setting(
        2048,
        "About the most that the map holds in memory. The rest goes in `$TMPDIR` or `/var/tmp`.",
        "MB",
        (1, 2**20),
    )
    load_path: str = setting(
        "", "A saved surface to start from. It may be absent only if it is also `save_path`."
    )
    save_path: str = setting("", "The file that `~/save`, the timer and shutdown write.")
    save_period: float = setting(
        0.0, "How often to save a changed surface. 0: never.", "s", (0, 86_400), live=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 < self.resolution < MIN_RESOLUTION:
            raise InputError(f"resolution is {self.resolution}; the finest is {MIN_RESOLUTION} m.")
        if self.save_period and not self.save_path:
            raise InputError("save_period is set but save_path is not. Say where to save.")
        if self.tracked and not self.world_frame:
            raise InputError("tracked is set but world_frame is not. Name the tracker's frame.")


@dataclass(frozen=True)
class SensorSettings(CameraSettings):
    points_topics: tuple[str, ...] = setting(
        ("points",), "Point clouds, one topic for each sensor."
    )
    depth_topics: tuple[str, ...] = setting(("depth/image",), "Depth images, raw or compressed.")
    depth_info_topics: tuple[str, ...] = setting(
        ("depth/camera_info",), "The CameraInfo of each depth topic, in the same order."
    )
    mask_topics: tuple[str, ...] = setting(
        ("mask",), "The pixels to fuse. The nth masks the nth depth topic and the nth cloud topic."
    )
    path_topics: tuple[str, ...] = setting(
        ("vfc/path",),
        "With `tracked`: the tracker's revised poses, at which frames are fused again.",
    )
    mask_tolerance: float = setting(
        0.015, "How far a mask's stamp may be from its frame's.", "s", (0, 10), live=True
    )
    min_range: float = setting(0.02, "Nearer returns are ignored.", "m", (0, MAX_RANGE), live=True)
    max_range: float = setting(
        100.0, "Farther returns are not fused, but show free space.", "m", (0, MAX_RANGE), live=True
    )
    sensor_frame: tuple[str, ...] = setting(
        (),
        "Where the rays start, if a cloud was moved out of its sensor's frame. One for each topic. "
        "Empty: judged by the TF tree and the data.",
    )
    deskew: bool = setting(
        True,
        "Place each point of a cloud by TF at its own time, if it has one. False for a cloud that "
        "is already deskewed.",
        live=True,
    )
    trust_tf: bool = setting(
        False, "Fuse a sensor that TF shows at rest, even if its frames show it moving.", live=True
    )
    cloud_unit: float = setting(
        1.0, "The length of one unit in a cloud's `x y z`.", "m", (1e-6, 1), live=True
    )
    self_calibrate: bool = setting(
        True,
        "Find a moving sensor's mount error, latency and jitter, and correct the map for them.",
    )
    pose_sigma: tuple[float, ...] = setting(
        (0.002,),
        "The calibration error of a sensor placed by TF, until its motion shows it. 0: exact, and "
        "left alone. One for all, or one for each topic: clouds first, then depth.",
        "m",
        (0, 1),
        live=True,
    )
    noise: tuple[float, ...] = setting(
        (0.0,), "A sensor's noise, listed like `pose_sigma`. 0: estimated.", "m", (0, 1), live=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        clouds, depths = len(self.points_topics), len(self.depth_topics)
        if self.min_range >= self.max_range:
            raise InputError(
                f"min_range, {self.min_range}, must be below max_range, {self.max_range}."
            )
        if len(self.depth_info_topics) < depths:
            raise InputError(
                f"depth_info_topics needs a topic for each of the {depths} depth_topics."
            )
        if len(self.sensor_frame) not in (0, clouds):
            raise InputError(f"sensor_frame needs a frame for each of the {clouds} points_topics.")
        for name in ("pose_sigma", "noise"):
            if len(getattr(self, name)) not in (1, clouds + depths):
                raise InputError(
                    f"{name} needs one value, or one for each of the {clouds} points_topics and "
                    f"{depths} depth_topics."
                )


@dataclass(frozen=True)
class DisplaySettings(Settings):
    publish_rate: float = setting(
        5.0, "How often a changing surface is published, at most.", "Hz", (0.001, 100), live=True
    )
    max_triangles: int = setting(
        100_000,
        "A larger `~/mesh` is coarsened. From twice as many cells, the clouds are thinned too.",
        "",
        (1000, 10_000_000),
        live=True,
    )
    view_frame: str = setting(
        "gpis", "A TF frame to put at `world_frame`, as RViz's fixed frame. Empty: none."
    )
    slice_axis: str = setting(
        "z", "The normal of `~/variance_slice`.", choices=("x", "y", "z"), live=True
    )
    slice_offset: float = setting(
        0.0, "The slice's distance from the middle of the surface.", "m", (-1000, 1000), live=True
    )


@dataclass(frozen=True)
class OccupancySettings(Settings):
    min_obstacle_height: float = setting(
        0.1,
        "`~/occupancy` ignores what rises less than this, or than a cell, above the floor.",
        "m",
        (0, 100),
        live=True,
    )
    max_obstacle_height: float = setting(
        1.8, "It ignores what is higher than this above the floor.", "m", (0, 100), live=True
    )
    occupancy_size: float = setting(
        100.0,
        "Of a wider map, `~/occupancy` shows this much, round the sensor.",
        "m",
        (1, 800),
        live=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_obstacle_height >= self.max_obstacle_height:
            raise InputError(
                f"min_obstacle_height, {self.min_obstacle_height}, must be below "
                f"max_obstacle_height, {self.max_obstacle_height}."
            )


@dataclass(frozen=True)
class SurfaceSettings(
    OccupancySettings,
    DisplaySettings,
    PlannerSettings,
    CropSettings,
    TouchSettings,
    SensorSettings,
    MapSettings,
):
    """Every setting of `gpis_node`."""
