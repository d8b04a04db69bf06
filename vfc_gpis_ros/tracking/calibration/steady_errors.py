"""Which steady errors the evidence calls for, and how large they are.

They are thirteen numbers: the mount's error as a twist, the latency, and a twist by which the world
drifts over the window. Each of the three has a Gaussian prior, whose scale may be zero, and the
scales of the highest marginal likelihood are taken. So an error that the frames do not show, or
that drift explains as well, stays exactly zero.
"""

import itertools
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array

CORRECTION, LATENCY, DRIFT = slice(7), 6, slice(7, 13)
MOUNT_SHAPE = np.repeat([1.0, 2.0], 3)  # metres and radians: 5 mm goes with about half a degree
_SCALES = (0.0, *(0.0005 * 2.0 ** np.arange(8)))  # metres
LATENCY_SIGMA = 0.05  # seconds
_LOG_ODDS = np.array([7.0, 7.0, 2.0])  # against there being a mount error, a latency, a drift


def _sigmas(mount: float, latency: float, drift: float) -> Array:
    return np.concatenate([mount * MOUNT_SHAPE, [latency], drift * MOUNT_SHAPE])


_MODELS = np.array(list(itertools.product(_SCALES, (0.0, LATENCY_SIGMA), _SCALES)))
_PRIORS = np.array([_sigmas(*model) for model in _MODELS])
BROAD_PRIOR = _sigmas(0.02, LATENCY_SIGMA, 0.02) ** 2


class Evidence(NamedTuple):
    """The log likelihood of x is x'pull - x'information x / 2."""

    information: Array
    pull: Array

    def plus(self, other: "Evidence", weight: float = 1.0) -> "Evidence":
        """`other` is about the correction alone."""
        information, pull = self.information.copy(), self.pull.copy()
        information[CORRECTION, CORRECTION] += weight * other.information
        pull[CORRECTION] += weight * other.pull
        return Evidence(information, pull)

    def about_correction(self, sigmas: Array) -> "Evidence":
        """With the drift integrated out, under its part of these prior sigmas."""
        coupling = self.information[CORRECTION, DRIFT]
        gain = coupling @ covariance(self.information[DRIFT, DRIFT], sigmas[DRIFT])
        return Evidence(
            self.information[CORRECTION, CORRECTION] - gain @ coupling.T,
            self.pull[CORRECTION] - gain @ self.pull[DRIFT],
        )

    def mean(self, sigmas: Array) -> Array:
        return covariance(self.information, sigmas) @ self.pull


NO_EVIDENCE = Evidence(np.zeros((7, 7)), np.zeros(7))


def covariance(information: Array, sigmas: Array) -> Array:
    """The posterior's, under a prior with these sigmas, of which any may be zero."""
    scaling = np.outer(sigmas, sigmas)
    return scaling * np.linalg.inv(np.eye(len(sigmas)) + scaling * information)


def likeliest(evidence: Evidence) -> tuple[Array, Array]:
    """The steady errors, and the sigmas of the prior that they were found under."""
    systems = np.eye(13) + _PRIORS[:, :, None] * evidence.information * _PRIORS[:, None, :]
    pulls = _PRIORS * evidence.pull
    means = np.linalg.solve(systems, pulls[..., None])[..., 0]
    scores = ((pulls * means).sum(axis=1) - np.linalg.slogdet(systems)[1]) / 2
    best = (scores - (_MODELS > 0) @ _LOG_ODDS).argmax()
    return _PRIORS[best] * means[best], _PRIORS[best]
