"""The settings of vfc_node."""

from dataclasses import dataclass

from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.pipelines.calibrations import CameraSettings
from vfc_gpis_ros.pipelines.settings import setting


@dataclass(frozen=True)
class MotionSettings(CameraSettings):
    image_topics: tuple[str, ...] = setting(
        ("image",), "Pictures, raw or compressed, matched from frame to frame."
    )
    camera_info_topics: tuple[str, ...] = setting(
        ("camera_info",), "The CameraInfo of each image topic. Needed only with depth."
    )
    depth_topics: tuple[str, ...] = setting(
        ("depth/image",), "The depth that goes with each image topic, and lifts its matches to 3D."
    )
    depth_info_topics: tuple[str, ...] = setting(
        ("depth/camera_info",), "The CameraInfo of each depth topic."
    )
    points_topics: tuple[str, ...] = setting(
        (), "Clouds from sensors without pictures, matched by FPFH. Needs Open3D."
    )
    matches_topics: tuple[str, ...] = setting(
        ("matches",), "Another matcher's output: clouds of `x y [z] target_x target_y [target_z]`."
    )
    keypoints: str = setting(
        "corners",
        "corners keep up with video; sift is slower, bridges wide baselines, and refines `~/flow`.",
        choices=("corners", "sift"),
        live=True,
    )
    threshold: float = setting(
        0.0,
        "The largest residual of an inlier: pixels in 2D, metres in 3D. 0: chosen from the data.",
        limits=(0, 1e6),
        live=True,
    )
    voxel: float = setting(
        0.0,
        "The spacing of a cloud's keypoints. 0: chosen from the size of the first cloud.",
        "m",
        (0, 100),
    )
    max_skew: float = setting(
        0.02,
        "The most by which the stamps of a picture and its depth differ.",
        "s",
        (0, 10),
        live=True,
    )
    track: bool = setting(
        False, "Follow a picked object, or else the scene, in the first camera. Needs depth."
    )
    tracked_frame: str = setting(
        "tracked", "The TF frame fixed to what is tracked. It must be new to the robot's tree."
    )
    wait_for_pick: bool = setting(
        False, "Track nothing, not even the scene, until a mask or a click picks an object."
    )
    mask_topics: tuple[str, ...] = setting(
        ("mask",), "The first mask here picks the object. It covers the picture or the depth."
    )
    click_topics: tuple[str, ...] = setting(
        ("clicked_point",), "Each point here, as from RViz's Publish Point, picks an object anew."
    )
    click_radius: float = setting(
        0.25, "How far from a click its object may reach.", "m", (0.001, 100), live=True
    )
    track_box: tuple[float, ...] = setting(
        (),
        "Picks the object in the first frame: left, top, right, bottom in the picture's pixels, "
        "or the least and the greatest x, y, z in metres.",
    )
    track_box_frame: str = setting(
        "", "The frame of a track_box in metres. Empty: the depth camera's."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        box, half = self.track_box, len(self.track_box) // 2
        if len(box) not in (0, 4, 6) or any(box[n] >= box[n + half] for n in range(half)):
            raise InputError(
                f"track_box is {list(box)}; it must be the lower and then the upper corner of a "
                "box: 4 numbers in pixels, or 6 in metres."
            )
        if not self.tracked_frame.strip("/"):
            raise InputError("tracked_frame is empty; it must name the new TF frame.")
