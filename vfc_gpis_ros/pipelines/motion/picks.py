"""The user's choice of object: a mask, a box or a click, waiting for a frame to be applied to."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Pose
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.geometry.poses import transform
from vfc_gpis_ros.messages.images import read_mask
from vfc_gpis_ros.messages.problems import Unusable
from vfc_gpis_ros.messages.touch import read_place
from vfc_gpis_ros.messages.wire import Message, Stamp, frame_name, frame_of, stamp_of
from vfc_gpis_ros.pipelines.motion.rgbd import Shot
from vfc_gpis_ros.pipelines.motion.settings import MotionSettings
from vfc_gpis_ros.pipelines.pipeline import Pipeline
from vfc_gpis_ros.tracking.picking import pick_box, pick_point, pick_region


class Pick(NamedTuple):
    label: Callable[[Shot], Array]  # raises InputError if it picks nothing in that frame
    stamp: Stamp = 0  # of the frame that it is meant for; 0 for the next
    once: bool = False  # if it fails, things go on as they were


def by_mask(image: Message) -> Pick:
    marked, frame = read_mask(image), frame_of(image)
    if not marked.any():
        raise Unusable("empty mask", "The mask marks no pixel. Make the object's pixels non-zero.")

    def label(shot: Shot) -> Array:
        view = shot.view
        picture = shot.colour_lens.raw_shape(view.grey.shape)
        depth = shot.depth_lens.raw_shape(view.depth.shape)
        of_depth = frame == shot.frame != shot.colour_frame and marked.shape == depth
        if marked.shape == picture and not of_depth:
            return pick_region(view, view.to_depth_pixels(shot.colour_lens.undistort(marked)))
        if marked.shape == depth:
            return pick_region(view, shot.depth_lens.undistort(marked))
        sizes = (f"{each[1]} x {each[0]}" for each in (marked.shape, picture, depth))
        raise InputError(
            "The mask is {}, the picture {} and the depth {}. ".format(*sizes)
            + "Draw the mask at the size of one of them."
        )

    return Pick(label, stamp_of(image))


def by_box(pipeline: Pipeline[MotionSettings]) -> Pick:
    corners = np.reshape(pipeline.settings.track_box, (2, -1))

    def label(shot: Shot) -> Array:
        if corners.shape[1] == 3:
            frame = frame_name(pipeline.settings.track_box_frame)
            return pick_box(shot.view, corners, _from_optical(pipeline, frame, shot))
        (left, top), (right, bottom) = corners.clip(0, 2**16).round().astype(int)
        marked = np.zeros(shot.colour_lens.raw_shape(shot.view.grey.shape), bool)
        marked[top : bottom + 1, left : right + 1] = True
        return pick_region(shot.view, shot.view.to_depth_pixels(shot.colour_lens.undistort(marked)))

    return Pick(label)


def by_click(pipeline: Pipeline[MotionSettings], click: Message) -> Pick:
    point = read_place(click)

    def label(shot: Shot) -> Array:
        optical_from_click = np.linalg.inv(_from_optical(pipeline, frame_of(click), shot))
        radius = pipeline.settings.click_radius
        return pick_point(shot.view, transform(optical_from_click, point), radius)

    return Pick(label, once=True)


def _from_optical(pipeline: Pipeline[MotionSettings], frame: str, shot: Shot) -> Pose:
    """By the latest TF, which is what the user was looking at."""
    return pipeline.tf.lookup(frame or shot.frame, shot.frame, 0) @ shot.frame_from_optical
