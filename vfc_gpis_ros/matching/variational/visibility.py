"""Where the flow is known: on a surface whose texture bears it out, and that nothing hides."""

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.jit.kernels import kernel
from vfc_gpis_ros.matching.variational.geodesic import Geodesics, steps_of
from vfc_gpis_ros.matching.variational.level import Level

WINDOW = 20.0  # over which a cell's evidence is averaged
CONVINCING = 0.3  # of evidence, which is the mismatch negated: a correlation of 0.26
PATCH = 16.0  # the width over which that must hold, since the flow can fit less by chance
CERTAIN = 1.5  # of evidence, that needs no such patch: a correlation of 0.78
REACH = 200.0  # how far a patch vouches for the flow, along paths that edges lengthen
TEAR = 1.0  # grey levels of edge, for a pixel of step in the flow
GAP = 40.0  # how far the flow is continued over a blank, or out of the second picture
APART = 3.0  # cells: rivals for one place that start nearer than this are one squeezed surface
LEAD = 0.3  # of evidence, by which a rival must be better


def known_cells(level: Level, rest: Array, inliers: Array) -> Array:
    """(h, w) uint8: 1 where the flow is known. `inliers` are (N, 2) pixels of the first picture."""
    mismatch = level.mismatch(rest)
    leaves = np.isnan(mismatch)
    own = np.where(leaves, 0, -mismatch)
    evidence = level.geodesics.averager(WINDOW)(own.copy())
    visible = _unhidden(level, rest, evidence)

    # An average alone would lend the texture at an object's rim to the blank beside it.
    shown = visible & (evidence > CONVINCING) & (cv2.blur(own, (3, 3)) > CONVINCING / 2)
    side = 2 * round(PATCH / level.spacing / 2) + 1
    seeds = cv2.erode(shown.view(np.uint8), np.ones((side, side)))
    tears = zip(level.geodesics.edges, *map(steps_of, cv2.split(rest)), strict=True)
    surfaces = Geodesics([edge + TEAR * (x + y) for edge, x, y in tears], level.spacing)
    joined = surfaces.nearest(np.flatnonzero(seeds))[0] < REACH
    known = visible & (joined & _near(shown, level) | (evidence > CERTAIN))
    # Strong texture can be bent to fit anything here and there, but such islands hold no inlier.
    _, regions = cv2.connectedComponents(known.view(np.uint8))
    known &= np.isin(regions, regions.flat[level.pictures.cells_of(inliers, level.cells)])
    return cv2.medianBlur((known | leaves & _near(known, level)).view(np.uint8), 3)


def _near(cells: Array, level: Level) -> Array:
    return cv2.distanceTransform((~cells).view(np.uint8), cv2.DIST_L2, 3) < GAP / level.spacing


def _unhidden(level: Level, rest: Array, evidence: Array) -> Array:
    pictures = level.pictures
    ratio = 1 / (level.spacing * pictures.second_unit)
    ends = pictures.ends(rest, level.cells, ratio) + np.float32(0.5)
    height, width = (int(side * ratio) + 1 for side in pictures.second.shape)
    visible = _visible(ends.reshape(-1, 2), evidence.ravel(), level.cells[0], width, height)
    return visible.reshape(evidence.shape)


@kernel
def _visible(ends: Array, evidence: Array, row: int, width: int, height: int) -> Array:
    """A place in the second picture shows one surface: that of the cell which fits it best."""
    place, owner = np.full(len(ends), -1), np.full(width * height, -1)
    for n in range(len(ends)):
        if 0 <= ends[n, 0] < width and 0 <= ends[n, 1] < height:
            place[n] = int(ends[n, 1]) * width + int(ends[n, 0])
            if owner[place[n]] < 0 or evidence[n] > evidence[owner[place[n]]]:
                owner[place[n]] = n
    visible = np.ones(len(ends), np.bool_)
    for n in range(len(ends)):
        if place[n] >= 0 and evidence[owner[place[n]]] > evidence[n] + LEAD:
            rival = owner[place[n]]
            visible[n] = (rival % row - n % row) ** 2 + (rival // row - n // row) ** 2 <= APART**2
    return visible
