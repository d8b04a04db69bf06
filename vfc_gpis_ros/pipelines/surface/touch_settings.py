"""The surface pipeline's settings for touch, for cropping, and for planners."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.pipelines.settings import Settings, setting


@dataclass(frozen=True)
class TouchSettings(Settings):
    contacts_topics: tuple[str, ...] = setting(
        ("contacts",), "Contacts: `x y z`, with optional `normal_x normal_y normal_z` and `sigma`."
    )
    contact_point_topics: tuple[str, ...] = setting(
        ("contact_point",), "Contacts, one PointStamped each."
    )
    free_space_topics: tuple[str, ...] = setting(
        ("free_space",), "Where a finger has passed: `x y z`, with an optional `radius`."
    )
    contact_sigma: float = setting(
        0.0,
        "The error of a contact that gives none. 0: a sixth of a cell, up to 1 mm.",
        "m",
        (0, 1),
        live=True,
    )
    wrench_topics: tuple[str, ...] = setting(
        ("wrench",), "The force and torque on a spherical fingertip, one topic for each finger."
    )
    fingertip_radius: float = setting(0.005, "The radius of a fingertip.", "m", (0, 0.1), live=True)
    fingertip_offset: tuple[float, ...] = setting(
        (0.0, 0.0, 0.0),
        "The tip's centre in its wrench's frame: `x y z` for all, or for each topic in turn.",
        "m",
        (-2, 2),
    )
    fingertip_frames: tuple[str, ...] = setting(
        (), "Frames at the centres of fingertips that have no wrench. Their paths are free space."
    )
    contact_force: float = setting(
        1.0, "A contact begins above this force.", "N", (0.001, 1000), live=True
    )
    release_share: float = setting(
        0.5, "It ends below this share of `contact_force`.", "", (0.05, 1), live=True
    )
    wrench_inverted: bool = setting(
        False, "The driver reports the force that the tip exerts, not the force on it."
    )
    gel_topics: tuple[str, ...] = setting(("gel/depth",), "Depth images from inside gel sensors.")
    gel_info_topics: tuple[str, ...] = setting(
        ("gel/camera_info",), "The CameraInfo of each gel topic, in the same order."
    )
    gel_unit: float = setting(
        0.0, "The length of one count of a gel's depth. 0: as for `depth_unit`.", "m", (0, 1)
    )
    gel_indentation: float = setting(
        0.0001, "A gel pressed in this far is in contact.", "m", (1e-6, 0.01), live=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.fingertip_offset) not in (3, 3 * max(len(self.wrench_topics), 1)):
            raise InputError(
                "fingertip_offset needs three numbers, or three for each wrench topic."
            )
        if len(self.gel_info_topics) < len(self.gel_topics):
            raise InputError("gel_info_topics needs a topic for each of the gel_topics.")


class Capsule(NamedTuple):
    frame: str
    radius: float
    ends: Array  # (2, 3); they coincide in a sphere

    @classmethod
    def parse(cls, text: str) -> "Capsule":
        try:
            frame, *words = text.split()
            radius, *place = numbers = [float(word) for word in words]
            if len(place) in (0, 3, 6) and radius > 0 and np.isfinite(numbers).all():
                return cls(frame, radius, np.resize(place or 0.0, (2, 3)))
        except ValueError:
            pass
        raise InputError(
            f'self_filter has "{text}". Expected a frame and a radius, then a sphere\'s centre or '
            'a capsule\'s two ends, such as "finger 0.012 0 0 0 0 0 0.08".'
        )


@dataclass(frozen=True)
class CropSettings(Settings):
    crop_box: tuple[float, ...] = setting(
        (), "Fuse only within this box: the lowest `x y z`, then the highest.", "m", live=True
    )
    crop_frame: str = setting("", "The frame of `crop_box`. Empty: `world_frame`.", live=True)
    remove_plane: bool = setting(
        False, "Leave out the plane that things stand on, and all beneath it.", live=True
    )
    plane_margin: float = setting(
        0.008,
        "How far above that plane a point still belongs to it. More if the plane is rough.",
        "m",
        (1e-4, 1),
        live=True,
    )
    self_filter: tuple[str, ...] = setting(
        (),
        "Parts of the robot to leave out, each `frame radius`, then optionally a sphere's centre "
        "`x y z` or a capsule's two ends.",
        live=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        box = self.crop_box
        if box and (len(box) != 6 or not np.less(box[:3], box[3:]).all()):
            raise InputError(f"crop_box is {list(box)}; give the lowest x y z, then the highest.")
        for text in self.self_filter:
            Capsule.parse(text)


@dataclass(frozen=True)
class PlannerSettings(Settings):
    touch_count: int = setting(5, "How many poses `~/next_touches` has.", "", (1, 100), live=True)
    planner_sigmas: float = setting(
        2.0, "How many sigmas `~/planner_mesh` is grown by.", "", (0, 10), live=True
    )
    planner_triangles: int = setting(
        5000, "The most triangles in `~/planner_mesh`.", "", (200, 200_000), live=True
    )
    collision_object: str = setting(
        "", "A name under which that mesh goes to MoveIt on `collision_object`. Empty: it does not."
    )
