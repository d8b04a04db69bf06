"""How well a field predicts the matches that it was not given."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.vfc.noise import PEAK_2D, PEAK_3D

CAP = 12.0  # in a variance, a larger square counts as this many variances
TINY = 1e-24  # in RMS radii squared: keeps matches without noise from dividing by zero


class Errors(NamedTuple):
    """Of predictions. The last axis runs over the matches."""

    squares: Array  # the mean over the components
    variance: Array  # as predicted for each component, with the match's own noise

    def log_density(self, dimensions: int) -> Array:
        """Student-t with 6 - D degrees of freedom, as in the filter."""
        peak = PEAK_2D if dimensions == 2 else PEAK_3D
        tail = np.log1p(self.squares / self.variance * dimensions / (6 - dimensions))
        return np.log(peak) - dimensions / 2 * np.log(self.variance) - 3 * tail

    def weight(self, dimensions: int) -> Array:
        """A match's weight in a fit: 1, or less for one in that distribution's tail."""
        return np.minimum(6 / (6 - dimensions + dimensions * self.squares / self.variance), 1)


def calibrated(squares: Array, shape: Array) -> tuple[Errors, Array]:
    """Scale a variance that is known up to a factor to the errors, and give that factor too."""
    ratios = squares / shape
    factor = np.sort(ratios, axis=-1)[..., [3 * ratios.shape[-1] // 4]]
    for _ in range(2):
        factor = np.minimum(ratios, CAP * factor).mean(axis=-1, keepdims=True)
    factor += TINY
    return Errors(squares, factor * shape), factor[..., 0]
