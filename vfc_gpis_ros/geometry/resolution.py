"""The cell size that suits some data, whether it comes live, from a bag or from a file."""

import numpy as np

from vfc_gpis_ros.arrays import CameraMatrix, Points
from vfc_gpis_ros.geometry.neighbours import kd_tree
from vfc_gpis_ros.geometry.sampling import some_of

MIN_RESOLUTION = 1e-5
SAMPLES = 1000
_CELLS_TO_RANGE = 125  # about four pixels of a VGA depth camera to a cell
_CELLS_TO_WIDTH = 80  # at least, across a scan of one small object
_NOISE_GROWS = 1.0, 5.0  # metres, between which a depth camera's noise outgrows its pixels
_PIXELS_TO_CELL, _SIGMAS_TO_CELL = 2.5, 3.5
_NEIGHBOURS = 16  # a cell as wide as the distance to this many points gets enough for a normal
_ROUND = np.array([1, 1.5, 2, 3, 5, 7, 10])


def choose_resolution(
    points: Points, camera: CameraMatrix | None = None, noise: float = 0
) -> float:
    """A round figure: small beside the data's range and width, but above its spacing and noise.

    `points` are relative to their sensor, or to their middle. With a `camera`, SAMPLES will do.
    """
    sample = some_of(points, SAMPLES)
    distance = np.quantile(np.linalg.norm(sample, axis=1), 0.75)
    if camera is None:
        spacing = np.median(kd_tree(points).query(sample, [min(_NEIGHBOURS, len(points))])[0])
    else:
        spacing = _PIXELS_TO_CELL * distance / camera[0, 0]
    noisier = np.sqrt(np.clip(distance, *_NOISE_GROWS))
    width = np.linalg.norm(np.ptp(sample, axis=0))
    size = min(noisier * distance / _CELLS_TO_RANGE, width / _CELLS_TO_WIDTH)
    size = max(size, spacing, _SIGMAS_TO_CELL * noise, MIN_RESOLUTION)
    decade = 10.0 ** np.floor(np.log10(size))
    return float(f"{decade * _ROUND[np.abs(np.log(_ROUND * decade / size)).argmin()]:.2g}")
