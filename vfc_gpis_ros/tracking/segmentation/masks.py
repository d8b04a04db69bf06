"""Where an object with a known pose may be in a view, and which keyframes can say."""

import numpy as np

from vfc_gpis_ros.arrays import Array, Pose
from vfc_gpis_ros.geometry.poses import inverse, transform
from vfc_gpis_ros.tracking.estimate import Estimate
from vfc_gpis_ros.tracking.keyframes import Keyframes
from vfc_gpis_ros.tracking.segmentation.propagation import segment
from vfc_gpis_ros.tracking.view import View
from vfc_gpis_ros.tracking.windows import Window

WINDOW_MARGIN = 0.15  # of the object's size in the image
NEAR_WITNESSES, FAR_WITNESS = 2, 6  # ranks by distance


def label_object(
    view: View, pose: Pose, last: Estimate, keyframes: Keyframes
) -> tuple[Window, Array]:
    """A window round the object, and a label for each of its pixels."""
    expected = transform(pose, np.vstack([keyframes.points, last.tracked_points]))
    window = view.window(expected, WINDOW_MARGIN)
    farthest = expected[:, 2].max() + np.ptp(expected, axis=0).max()
    # The nearest know the labels best. One from farther round knows other space to be free.
    ranked = keyframes.by_distance(pose)
    chosen = ranked[:NEAR_WITNESSES] + ranked[NEAR_WITNESSES:FAR_WITNESS][-1:]
    witnesses = [(k.labelled, k.pose @ inverse(pose)) for k in chosen if k.labelled]
    return window, segment(view, window, farthest, witnesses)
