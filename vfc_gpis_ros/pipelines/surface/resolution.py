"""Choosing a resolution from the first frame."""

import numpy as np

from vfc_gpis_ros.pipelines.surface.settings import MIN_RESOLUTION
from vfc_gpis_ros.pipelines.surface.views import View

_CELLS_TO_RANGE = 125  # about four pixels of a VGA depth camera to a cell
_CELLS_TO_WIDTH = 80  # at least, across a scan of one small object
_NOISE_GROWS = 1.0, 5.0  # metres, between which a depth camera's noise outgrows its pixels
_PIXELS_TO_CELL = 2.5
_NEIGHBOURS = 16  # a cell as wide as the distance to this many points gets enough for a normal
_SAMPLES = 1000
_ROUND = np.array([1, 1.5, 2, 3, 5, 7, 10])


def choose_resolution(view: View) -> float:
    """A round figure: small beside the data's range and width, but above the points' spacing."""
    sample = view.sample(_SAMPLES)
    distance = np.quantile(np.linalg.norm(sample, axis=1), 0.75)
    if view.camera is not None:
        spacing = _PIXELS_TO_CELL * distance / view.camera[0, 0]
    else:
        from scipy.spatial import cKDTree

        points = view.data[view.mask]
        tree = cKDTree(points, balanced_tree=False, compact_nodes=False)
        spacing = np.median(tree.query(sample, [min(_NEIGHBOURS, len(points))])[0])
    noisier = np.sqrt(np.clip(distance, *_NOISE_GROWS))
    width = np.linalg.norm(np.ptp(sample, axis=0))
    size = min(noisier * distance / _CELLS_TO_RANGE, width / _CELLS_TO_WIDTH)
    size = max(size, spacing, MIN_RESOLUTION)
    decade = 10.0 ** np.floor(np.log10(size))
    return float(f"{decade * _ROUND[np.abs(np.log(_ROUND * decade / size)).argmin()]:.2g}")
