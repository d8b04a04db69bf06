"""From a rough mask, a box or a click to the labels of the first frame.

The depth image falls into smooth pieces at its jumps and creases. A piece goes with the side that
holds most of it, so a loose box leaves out the table, and a tight mask takes in the rim.
"""

import numpy as np

from vfc_gpis_ros.arrays import Array, Pose
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.geometry.poses import transform
from vfc_gpis_ros.tracking.segmentation.propagation import OWN_POINTS, support_of
from vfc_gpis_ros.tracking.segmentation.support import on_plane
from vfc_gpis_ros.tracking.segmentation.watershed import (
    BACKGROUND,
    OBJECT,
    UNKNOWN,
    creases,
    flood,
    smooth_pieces,
    without_pinholes,
)
from vfc_gpis_ros.tracking.view import View

MIN_PIECE = 30  # pixels; a smaller piece says too little about its side
MOSTLY, HARDLY = 0.5, 0.3  # of a piece within the mask; between the two, its neighbours decide
MIN_COVERED = 0.1  # of a mask; where whole pieces cover less, it is taken as drawn
WITHIN_REACH = 0.95  # of a piece, for it to be part of a clicked object
CREASE_GAPS = 0, 3, 6  # pixels; gaps in real creases are closed until the object comes free
TABLE_MARGIN = 0.25  # of the object's size in the image: where what it stands on is sought
CLICK_MISS = 0.2  # of the reach: how far from any surface a click may be


def pick_region(view: View, region: Array) -> Array:
    """(H, W) labels for the object that a boolean mask of the depth image roughly covers."""
    region = region & (view.depth > 0)
    pieces, levels = _smooth_pieces(view)
    share = _shares(pieces, region)
    seeds = region & (share > MOSTLY)
    if seeds.sum() <= MIN_COVERED * region.sum():
        return np.where(region, OBJECT, BACKGROUND).astype(np.uint8)
    labels = _flooded(view, levels, seeds, ~region & (share < HARDLY))
    labels[region & (labels == UNKNOWN)] = OBJECT
    return labels


def pick_box(view: View, corners: Array, box_from_camera: Pose) -> Array:
    """(H, W) labels for the object in a box, given by its (2, 3) lower and upper corner."""
    rows, columns = np.nonzero(view.depth > 0)
    points = transform(box_from_camera, view.points(rows, columns))
    region = np.zeros(view.depth.shape, bool)
    region[rows, columns] = ((corners[0] <= points) & (points <= corners[1])).all(axis=1)
    return pick_region(view, region)


def pick_point(view: View, point: Array, reach: float) -> Array:
    """(H, W) labels for the object at a point. What stretches past `reach` is background."""
    rows, columns = np.nonzero(view.depth > 0)
    distance = np.full(view.depth.shape, np.inf)
    distance[rows, columns] = np.linalg.norm(view.points(rows, columns) - point, axis=1)
    for gap in CREASE_GAPS:
        pieces, levels = _smooth_pieces(view, gap)
        share = _shares(pieces, distance < reach)
        misses = np.where(np.isnan(share), np.inf, distance)
        nearest = misses.argmin()
        if not misses.flat[nearest] < CLICK_MISS * reach:
            raise InputError(
                "The camera sees no surface at the click. Click on the object's points."
            )
        if share.flat[nearest] >= WITHIN_REACH:
            return _flooded(view, levels, pieces == pieces.flat[nearest], share < WITHIN_REACH)
    raise InputError(
        f"The clicked surface stretches more than {reach:g} m from the click, like a table or a "
        "wall. Click on the object, or raise click_radius."
    )


def smooth_blobs(view: View) -> tuple[Array, Array]:
    """The (N, 3) centre and the area across the rays of each smooth piece of the view."""
    pieces, _ = _smooth_pieces(view)
    rows, columns = (2 * axis for axis in np.nonzero(pieces[::2, ::2]))
    points, piece = view.points(rows, columns), pieces[rows, columns]
    sizes = np.bincount(piece)
    large = np.flatnonzero(sizes >= MIN_PIECE)
    centres = np.column_stack([np.bincount(piece, axis)[large] / sizes[large] for axis in points.T])
    return centres, sizes[large] * (2 * centres[:, 2] / view.camera[0, 0]) ** 2


def _smooth_pieces(view: View, gap: int = 0) -> tuple[Array, Array]:
    """The number of each pixel's piece, or 0 between pieces; and its crease level."""
    depth = without_pinholes(view.depth)
    levels = creases(depth, view.camera, view.noise)
    return smooth_pieces(depth, levels, view.noise, gap) * (view.depth > 0), levels


def _shares(pieces: Array, region: Array) -> Array:
    """For each pixel, how much of its piece is in the region. NaN outside pieces that count."""
    sizes = np.bincount(pieces.ravel())
    shares = np.bincount(pieces[region], minlength=len(sizes)) / np.maximum(sizes, 1)
    shares[0] = shares[sizes < MIN_PIECE] = np.nan
    return shares[pieces]


def _flooded(view: View, levels: Array, seeds: Array, against: Array) -> Array:
    labels = (OBJECT * seeds + BACKGROUND * against).astype(np.uint8)
    flood(without_pinholes(view.depth), view.camera, view.noise, levels, labels)
    window = view.window(view.sample(labels == OBJECT, view.whole, OWN_POINTS), TABLE_MARGIN)
    if (plane := support_of(view, window, labels[window])) is not None:
        table = on_plane(
            view.depth, view.camera, view.noise, plane
        )  # also where it shows through a handle
        labels = np.where(table | against, BACKGROUND, OBJECT * seeds).astype(np.uint8)
        flood(without_pinholes(view.depth), view.camera, view.noise, levels, labels)
    return labels
