"""Dense flow from a field and the two pictures that its matches came from.

Warping by the field undoes any rotation, zoom or slant, and leaves a small motion that optical
flow can find. The pictures then judge every answer.
"""

import cv2
import numpy as np
from scipy.spatial import cKDTree

from vfc_gpis_ros import vfc
from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.matching.flow import FlowGrid, dense_flow
from vfc_gpis_ros.matching.sift import rescaled, shrunk

EXPOSURE_WINDOW = 61  # pixels over which brightness and contrast are matched
FLAT_VARIANCE = 25.0  # grey levels squared: contrast below this is noise, and is not matched
SOFTENING = 0.8  # pixels of blur, which hide noise and the warp's interpolation
EDGE_SIGMA, DETAIL_SIGMA = 3.0, 8.0  # pixels over which a mismatch is averaged
NEAREST_FAVOUR = 0.5  # another layer must halve the mismatch of the nearest inlier's
# The field averages over many keypoints and optical flow over a few pixels, so the latter must
# leave this share of the mismatch, and save this share of the usual one.
DETAIL_SHARE, DETAIL_SAVING = 0.7, 0.2
# The pictures contradict a mismatch above this share of the texture's variance (a correlation of
# 0.75), plus this many times the usual mismatch.
MOST_OF_TEXTURE, MOST_OF_USUAL = 0.5, 4.0
LEAST_USUAL = 1.0  # grey levels squared


def refined_flow(field: vfc.Field, first: Array, second: Array) -> Array:
    """(H, W, 2) float32: the displacement of each pixel of `first`. Both images are uint8 grey.

    NaN where no inlier supports it, and where the pictures contradict it, as at an occlusion.
    """
    if not field.layer_count:
        return dense_flow(field, first.shape)
    before, after = shrunk(first), shrunk(second)
    if before is first and after is second:
        return _refine(field, first, second)
    source, target = rescaled(field.source, first, before), rescaled(field.target, second, after)
    small = vfc.Field(source, target, field.probability, field.layer, field.layer_count)
    flow = cv2.resize(_refine(small, before, after), first.shape[::-1])
    pixels = _pixels(first)
    return rescaled(flow + rescaled(pixels, first, before), after, second) - pixels


def _refine(field: vfc.Field, first: Array, second: Array) -> Array:
    pictures = _Pictures(first, second)
    smooth, supported = _best_layers(field, pictures)
    detailed = pictures.corrected(smooth)
    judged = supported & pictures.in_view(smooth)
    if judged.any():
        old, new = (pictures.mismatch(flow, DETAIL_SIGMA) for flow in (smooth, detailed))
        better = judged & (new + DETAIL_SAVING * _usual(new[judged]) < DETAIL_SHARE * old)
        smooth[better] = detailed[better]
        mismatch = pictures.mismatch(smooth, EDGE_SIGMA)
        limit = MOST_OF_TEXTURE * pictures.texture() + MOST_OF_USUAL * _usual(mismatch[judged])
        supported &= ~(judged & (mismatch > limit))
    smooth[~supported] = np.nan
    return smooth


def _best_layers(field: vfc.Field, pictures: "_Pictures") -> tuple[Array, Array]:
    """Each pixel's flow by the layer in reach that fits best, and whether any is in reach."""
    grid = FlowGrid(pictures.first.shape)
    source, _, layer = field.knots
    trees = (cKDTree(source[layer == index]) for index in range(field.layer_count))
    gaps = np.array([tree.query(grid.nodes)[0] for tree in trees])
    nearest = gaps.min(axis=0)
    flow = np.zeros((*pictures.first.shape, 2), np.float32)
    least = np.full(pictures.first.shape, np.inf, np.float32)
    for index, gap in enumerate(gaps):
        offer = grid.upsample(field.predict(grid.nodes, index))
        is_nearest = grid.upsample(gap == nearest) > 0
        # Where the nearest layer leaves the picture, the pictures have nothing against it.
        mismatch = pictures.mismatch(offer, EDGE_SIGMA) + LEAST_USUAL
        in_view = pictures.in_view(offer)
        mismatch[is_nearest] *= NEAREST_FAVOUR * in_view[is_nearest]
        wins = (mismatch < least) & (is_nearest | in_view & (grid.upsample(gap) < grid.reach))
        flow[wins], least[wins] = offer[wins], mismatch[wins]
    return flow, grid.upsample(nearest) < grid.reach


class _Pictures:
    """Compares the first picture with the second, warped back by a flow."""

    def __init__(self, first: Array, second: Array) -> None:
        self.first, self._second = first.astype(np.float32), second.astype(np.float32)
        self._pixels, self._exposure = _pixels(first), _mean_and_contrast(self.first)

    def in_view(self, flow: Array) -> Array:
        height, width = self._second.shape
        return cv2.inRange(self._pixels + flow, (0, 0), (width - 1, height - 1)) > 0

    def mismatch(self, flow: Array, sigma: float) -> Array:
        """The mean square difference round each pixel."""
        return _blur(_blur(self._warped(flow) - self.first, SOFTENING) ** 2, sigma)

    def texture(self) -> Array:
        """The first picture's variance round each pixel."""
        soft = _blur(self.first, SOFTENING)
        return _blur(soft**2, EDGE_SIGMA) - _blur(soft, EDGE_SIGMA) ** 2

    def corrected(self, flow: Array) -> Array:
        """The flow, after the motion that Dense Inverse Search finds to be left."""
        search = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)  # type: ignore[attr-defined]
        search.setFinestScale(0)
        warped = self._warped(flow).clip(0, 255).round().astype(np.uint8)
        rest = search.calc(self.first.astype(np.uint8), warped, np.zeros_like(flow))
        return rest + self._sampled(flow, rest, cv2.INTER_LINEAR)

    def _warped(self, flow: Array) -> Array:
        warped = self._sampled(self._second, flow, cv2.INTER_CUBIC)
        (mean, contrast), (wanted_mean, wanted_contrast) = (
            _mean_and_contrast(warped),
            self._exposure,
        )
        return wanted_mean + (warped - mean) * wanted_contrast / contrast

    def _sampled(self, image: Array, flow: Array, interpolation: int) -> Array:
        x, y = cv2.split(self._pixels + flow)
        return cv2.remap(image, x, y, interpolation, borderMode=cv2.BORDER_REPLICATE)


def _usual(mismatches: Array) -> float:
    return max(float(np.median(mismatches)), LEAST_USUAL)


def _mean_and_contrast(image: Array) -> tuple[Array, Array]:
    window = EXPOSURE_WINDOW, EXPOSURE_WINDOW
    mean = cv2.blur(image, window)
    return mean, np.sqrt(cv2.blur((image - mean) ** 2, window) + FLAT_VARIANCE)


def _blur(image: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def _pixels(image: Array) -> Array:
    return np.stack(list(np.indices(image.shape, np.float32)[::-1]), axis=-1)
