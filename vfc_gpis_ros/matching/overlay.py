"""Matches drawn on an image, to look at."""

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.geometry.sampling import some_of

# Red, green, blue. Red is kept for the outliers.
LAYER_COLOURS = np.array(
    [
        (40, 230, 90),
        (60, 160, 255),
        (255, 215, 40),
        (215, 110, 255),
        (40, 230, 230),
        (255, 150, 50),
    ],
    np.uint8,
)
OUTLIER_COLOUR = (235, 50, 50)
DIMMING = 0.75
MAX_LINES = 5000  # for each layer: more would hide the picture
_SUBPIXEL_BITS = 2
_FARTHEST = 1e6  # pixels; keeps a wild match within OpenCV's integer coordinates


def layer_colours(layer: Array) -> Array:
    """(N, 3) uint8 red, green and blue for each inlier's layer."""
    return LAYER_COLOURS[layer % len(LAYER_COLOURS)]


def draw_matches(image: Array, source: Array, target: Array, layer: Array) -> Array:
    """A BGR copy of a grey or BGR image, with a line for each match and a dot at its target.

    `source` and `target` are (N, 2) pixels. Each layer has its colour; outliers (-1) are red.
    """
    picture = cv2.convertScaleAbs(image, alpha=DIMMING)
    if picture.ndim == 2:
        picture = cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR)
    ends = np.stack([source, target], axis=1).clip(-_FARTHEST, _FARTHEST)
    drawable = np.isfinite(ends).all(axis=(1, 2))
    for index in np.unique(layer):
        colour = (OUTLIER_COLOUR if index < 0 else layer_colours(index).tolist())[::-1]
        lines = np.round(ends[drawable & (layer == index)] * 2**_SUBPIXEL_BITS).astype(np.int32)
        lines = some_of(lines, MAX_LINES)
        cv2.polylines(picture, list(lines), False, colour, 1, cv2.LINE_AA, _SUBPIXEL_BITS)
        dots = list(np.ascontiguousarray(lines[:, [1, 1]]))
        cv2.polylines(picture, dots, False, colour, 4, cv2.LINE_8, _SUBPIXEL_BITS)
    return picture
