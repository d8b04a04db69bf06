"""Compiles or loads the calibration's kernels."""

import numpy as np

from vfc_gpis_ros.tracking.calibration.coverage import extent_of, is_redundant
from vfc_gpis_ros.tracking.calibration.patches import patches_of
from vfc_gpis_ros.tracking.calibration.registration import register
from vfc_gpis_ros.tracking.calibration.returns import Returns


def warm_up() -> None:
    patches = patches_of(Returns(np.ones((2, 2), np.float32), np.eye(3), np.ones((2, 2), bool)))
    register(patches, patches, np.eye(4))
    extent = extent_of(Returns(np.eye(3), None, np.ones(3, bool)))
    is_redundant(extent, extent, np.eye(4), extent, np.eye(4))
