"""The two pictures at one resolution, compared cell by cell.

They are compared as logarithms, less a local mean or median, so that shading and shadows cancel.
"""

from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.matching.variational.geodesic import Geodesics
from vfc_gpis_ros.matching.variational.grids import Size, reduced
from vfc_gpis_ros.matching.variational.pictures import MAX_SIDE, Pictures

PEDESTAL = 40.0  # grey levels added before the logarithm, which would else magnify dark noise
NOISE = 0.7  # grey levels squared: what is left of a perfect match
BLANK = 0.2  # grey levels squared: fainter texture is no evidence
SOFTENING = 0.6  # pixels of blur, which hide the warp's interpolation
SHADING = 1.5  # pixels of blur, that give the local mean
BORDER = 2.0  # pixels along the second picture's border, which blurring has falsified
AVERAGING = 1.5  # a pixel of twice the size counts 2^this as much: its errors are partly shared


class Constraints(NamedTuple):
    """A cell's cost, to second order in a change d of its flow: d^T H d - 2 pull^T d."""

    hessian: Array  # (3, h, w): xx, xy, yy
    pull: Array  # (2, h, w)


class Level:
    """Its pixels are `scale` wide, and a cell of the flow is `cell` of them wide."""

    def __init__(self, pictures: Pictures, scale: float, cell: int) -> None:
        self.pictures, self.scale, self.spacing = pictures, scale, scale * cell
        self.cells = pictures.size(self.spacing)
        self._size = cell * self.cells[0], cell * self.cells[1]
        self._weight = np.float32(cell**2 * scale**AVERAGING)
        first = _shrunk(pictures.first, self._size)
        self._first = _logarithm(first)
        self._grey_squared = 1 / (reduced(first, self.cells) + PEDESTAL) ** 2  # as a logarithm

        sides = np.array(pictures.second.shape[::-1])
        shrink = np.divide(pictures.first.shape[::-1], self._size) * pictures.second_unit
        shrink = (shrink / pictures.unit).clip(max(sides.max() / MAX_SIDE, 1))
        size = np.maximum(np.round(sides / shrink), 1).astype(int)
        second = _shrunk(pictures.second, size.tolist())
        self._second = _logarithm(np.maximum(pictures.gain * second + pictures.bias, 0))
        self._ratio = size / sides
        margin = cell / 2 + BORDER
        self._inside = (margin, margin), tuple((size - 1 - margin).tolist())

    @cached_property
    def geodesics(self) -> Geodesics:
        return self.pictures.geodesics(self.spacing)

    def mismatch(self, rest: Array) -> Array:
        """ln(1 - correlation) in each cell: 0 for unrelated or blank pictures, and NaN outside.

        It is of the texture alone, since an object's outline says nothing of what lies beside it.
        """
        (first, second), places = self._textures, self._places(rest)
        warped, blank = _sampled(second, places), BLANK * self._grey_squared
        difference = reduced(np.square(first - warped), self.cells) + blank
        mismatch = np.log(difference / (reduced(first**2 + warped**2, self.cells) + blank))
        mismatch[self._outside(places)] = np.nan
        return mismatch

    def constraints(self, rest: Array) -> Constraints:
        """Each cell counts by the inverse of its own error, so a wrong one counts little."""
        places = self._places(rest)
        x, y = (_sampled(part, places) for part in self._gradient)
        error = _less_mean(self._first - _sampled(self._second, places))
        pairs = (x, x), (x, y), (y, y), (x, error), (y, error), (error, error)
        moments = np.array([reduced(a * b, self.cells) for a, b in pairs])
        moments *= self._weight * ~self._outside(places) / (moments[5] + NOISE * self._grey_squared)
        return Constraints(moments[:3], moments[3:5])

    @cached_property
    def _textures(self) -> list[Array]:
        """A median keeps an edge, so that taking it away leaves none."""
        return [image - cv2.medianBlur(image, 5) for image in (self._first, self._second)]

    @cached_property
    def _gradient(self) -> list[Array]:
        """Of the second picture less its mean, with respect to the flow."""
        detail = _less_mean(self._second)
        return [
            cv2.Sobel(detail, -1, 1 - axis, axis, ksize=1, scale=stretch / 2)
            for axis, stretch in enumerate(self._ratio * self.pictures.second_unit)
        ]

    def _places(self, rest: Array) -> Array:
        return self.pictures.ends(rest, self._size, self._ratio)

    def _outside(self, places: Array) -> Array:
        middles = cv2.resize(places, self.cells, interpolation=cv2.INTER_NEAREST_EXACT)
        return cv2.inRange(middles, *self._inside) == 0


def _shrunk(grey: Array, size: Size) -> Array:
    """Averaging a cell's pixels alone leaves aliases, which move as the picture does not."""
    twice = 2 * size[0], 2 * size[1]
    if grey.size > 2 * size[0] * size[1]:
        grey = cv2.GaussianBlur(reduced(grey, twice), (3, 3), 0)
    return reduced(grey.astype(np.float32), size)


def _less_mean(image: Array) -> Array:
    return image - cv2.GaussianBlur(image, (7, 7), SHADING)


def _logarithm(grey: Array) -> Array:
    return np.log(cv2.GaussianBlur(grey, (3, 3), SOFTENING) + np.float32(PEDESTAL))


def _sampled(image: Array, places: Array) -> Array:
    return cv2.remap(image, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
