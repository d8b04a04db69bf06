"""Which keyframes look most like a view. The cost does not grow with their number."""

from collections.abc import Sequence

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.tracking.view import View

THUMBNAIL = 16, 12  # pixels across and down, each about as wide as half a keyframes' spacing
MAX_VOTERS = 12_000  # descriptors, of all the keyframes together
ALIKE_BITS = 40  # of 256: descriptors of unrelated corners are seldom this near
KEY_BITS = 12  # of each 16, by which descriptors are hashed


def thumbnail(view: View) -> Array:
    """(H, W) log depth, blurred, and with the gaps filled from round them."""
    depth = view.depth[::4, ::4] if min(view.depth.shape) > 4 * THUMBNAIL[0] else view.depth
    known = np.float32(depth > 0)
    sums = np.dstack([np.log(np.where(depth > 0, depth, 1)), known])
    sums = cv2.GaussianBlur(cv2.resize(sums, THUMBNAIL, interpolation=cv2.INTER_AREA), (0, 0), 1.0)
    return sums[..., 0] / np.maximum(sums[..., 1], 1e-6)


def rank_by_thumbnail(known: Sequence[Array], seen: Array) -> Array:
    """Indices, the most alike first."""
    return np.argsort(np.abs(np.array(known) - seen).mean(axis=(1, 2)), kind="stable")


def rank_by_descriptors(known: Sequence[Array], seen: Array) -> Array:
    """Indices of the (N, 32) sets of descriptors, first the one that is most often found again."""
    voters = [some_of(each, MAX_VOTERS // len(known)) for each in known]
    owners = np.repeat(np.arange(len(known)), [len(each) for each in voters])
    found = _are_found(np.concatenate(voters).view(np.uint16), seen.view(np.uint16))
    return np.argsort(-np.bincount(owners[found], minlength=len(known)), kind="stable")


@kernel
def _are_found(known: Array, seen: Array) -> Array:
    """Multi-index hashing: descriptors that are alike agree wholly in some word."""
    words, keys = seen.shape[1], 2**KEY_BITS
    heads, following = np.full((words, keys), -1, np.int32), np.empty(seen.shape, np.int32)
    for n in range(len(seen)):
        for word in range(words):
            following[n, word], heads[word, seen[n, word] % keys] = (
                heads[word, seen[n, word] % keys],
                n,
            )
    found = np.zeros(len(known), np.bool_)
    for n in range(len(known)):
        for word in range(words):
            other = heads[word, known[n, word] % keys]
            while other >= 0 and not found[n]:
                found[n] = _hamming(known, n, seen, other) <= ALIKE_BITS
                other = following[other, word]
    return found


@inline
def _hamming(known: Array, n: int, seen: Array, other: int) -> int:
    total = 0
    for word in range(known.shape[1]):
        bits = int(known[n, word] ^ seen[other, word])
        bits -= (bits >> 1) & 0x5555
        bits = (bits & 0x3333) + ((bits >> 2) & 0x3333)
        bits = (bits + (bits >> 4)) & 0x0F0F
        total += (bits + (bits >> 8)) & 0x1F
    return total
