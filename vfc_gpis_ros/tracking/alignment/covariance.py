"""The errors of a pose that do not average out over the pixels, learnt from the residuals."""

import numpy as np

from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.geometry.poses import inverse, transform
from vfc_gpis_ros.tracking.alignment.gauss_newton import Alignment
from vfc_gpis_ros.tracking.alignment.normal_equations import normal_equations
from vfc_gpis_ros.tracking.timing import STILL
from vfc_gpis_ros.tracking.twists import twist_in, twist_units

FOCAL_SIGMA = 0.01  # of the focal length, before any data: a factory's calibration
DRIFT_PER_FOCAL_ERROR = 0.5  # it stretches a motion along one or two of its six axes
LINKS_ALIKE = 20  # that share one warp, as found from hand-held cameras with known poses


class Calibration:
    """How wrong the lens is, as one share of its focal length. The poses are not corrected.

    A wrong one stretches each view across its axis, so two views at an angle do not quite agree.
    """

    def __init__(self) -> None:
        self._information, self._excess = FOCAL_SIGMA**-2, 0.0
        self._shared, self._links = 0.0, 0

    def learn(self, link: Alignment, camera_from_keyframe: Pose) -> Array:
        """From a view aligned to one keyframe, by solving for the stretch along with the pose.

        Returns the link's covariance with what the stretch may have done to it.
        """
        self._shared, self._links = self._shared + link.shared, self._links + 1
        centre, terms = link.evidence[0].points.mean(axis=0), []
        for rows in link.evidence:
            then = transform(inverse(camera_from_keyframe), rows.points) * [1, 1, 0]
            slopes = then @ camera_from_keyframe[:3, :3].T - rows.points * [1, 1, 0]
            numbered = rows._replace(sources=np.arange(len(slopes)))
            terms.append(normal_equations(numbered, slopes, STILL, centre))
        information = np.sum([term.information for term in terms], axis=0)[:7, :7]
        pull = np.sum([term.pull for term in terms], axis=0)[:7]
        absorbed = np.linalg.lstsq(information[:6, :6], information[:6, 6], rcond=None)[0]
        left = information[6, 6] - absorbed @ information[:6, 6]
        if left > 0:
            self._information += left
            self._excess += (pull[6] - absorbed @ pull[:6]) ** 2 / left - 1
        bias = self.error * twist_in(np.eye(4), centre) @ absorbed
        return link.covariance + np.outer(bias, bias)

    @property
    def error(self) -> float:
        """Its root mean square over the links, beyond their noise, and what they leave open."""
        return float(np.sqrt((max(self._excess, 0) + 1) / self._information))

    @property
    def design_effect(self) -> float:
        """By how much a variance is understated if the links are taken for independent."""
        return 1 + (LINKS_ALIKE - 1) * self._shared / max(self._links, 1)

    def covariance(self, path: float, points: Points) -> Array:
        """For points of the tracked frame that have come `path` metres since the first view.

        Each step errs the same way, so this grows in sigma where noise grows in variance.
        """
        change = twist_in(np.eye(4), points.mean(axis=0))
        sigmas = DRIFT_PER_FOCAL_ERROR * self.error * path * twist_units(points)
        return change * sigmas**2 @ change.T
