"""The pictures that `vfc-gpis match` leaves."""

import cv2
import numpy as np

from vfc_gpis_ros import vfc
from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.geometry.sampling import subsample
from vfc_gpis_ros.matching.overlay import draw_matches

CANVAS, BORDER = 900, 20  # pixels
SHORT_LINES = 5000
LONG_LINES = 200  # more lines from one image to the other would hide both


def side_by_side(field: vfc.Field, first: Array, second: Array) -> Array:
    height = max(len(first), len(second))
    both = np.hstack(
        [np.pad(image, ((0, height - len(image)), (0, 0))) for image in (first, second)]
    )
    shown = subsample(len(field.layer), LONG_LINES)
    target = field.target[shown] + np.array([first.shape[1], 0])
    return draw_matches(both, field.source[shown], target, field.layer[shown])


def on_blank(field: vfc.Field) -> Array:
    """The matches fitted to a canvas. 3D ones are seen along the axis that they span least."""
    shown = subsample(len(field.layer), SHORT_LINES)
    ends = np.stack([field.source[shown], field.target[shown]])
    points = ends[np.isfinite(ends).all(axis=2)]
    low, high = np.percentile(points, [0.5, 99.5], axis=0) if len(points) else np.zeros((2, 2))
    axes = np.sort(np.argsort(high - low)[-2:])
    scale = CANVAS / ((high - low).max() or 1.0)
    source, target = (ends[..., axes] - low[axes]) * scale + BORDER
    width, height = ((high - low)[axes] * scale).astype(int) + 2 * BORDER
    return draw_matches(np.zeros((height, width), np.uint8), source, target, field.layer[shown])


def flow_colours(flow: Array) -> Array:
    """BGR: hue for the direction and saturation for the length; black where there is no answer."""
    answered = np.isfinite(flow[..., 0])
    x, y = np.moveaxis(np.nan_to_num(flow), -1, 0)
    length = np.hypot(x, y)
    longest = np.percentile(length[answered], 99) if answered.any() else 0.0
    hue = np.degrees(np.arctan2(y, x)) % 360 / 2
    saturation = np.minimum(length / (longest or 1.0), 1) * 255
    return cv2.cvtColor(
        np.dstack([hue, saturation, answered * 255]).astype("u1"), cv2.COLOR_HSV2BGR
    )
