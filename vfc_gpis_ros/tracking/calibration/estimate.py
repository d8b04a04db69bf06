"""What is believed about a sensor's poses, and how far they may still be off."""

from dataclasses import dataclass, field

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.tracking.calibration.steady_errors import (
    LATENCY_SIGMA,
    MOUNT_SHAPE,
    NO_EVIDENCE,
    Evidence,
    covariance,
)
from vfc_gpis_ros.tracking.twists import jacobians


@dataclass(frozen=True, eq=False)
class Estimate:
    correction: Array = field(default_factory=lambda: np.zeros(7))  # the mount's twist; latency
    evidence: Evidence = NO_EVIDENCE  # about the correction
    mount_scale: float = 0.0  # of the prior that fits the mount's error best
    scene: Points = field(default_factory=lambda: np.zeros((1, 3)))  # in the sensor's frame

    def pose_sigma(self, stated: float) -> float:
        """How far the scene may be misplaced, along the worst axis: `stated`, with no evidence.

        What the motion has not shown of a mount is taken to be as wrong as what it has shown.
        """
        scale = max(stated / self._spread(np.diag(MOUNT_SHAPE**2)), self.mount_scale)
        sigmas = np.append(scale * MOUNT_SHAPE, LATENCY_SIGMA * bool(self.correction[6]))
        bias = self.evidence.mean(sigmas) - self.correction
        squares = covariance(self.evidence.information, sigmas) + np.outer(bias, bias)
        return self._spread(squares[:6, :6])

    def _spread(self, twist_covariance: Array) -> float:
        axes = np.tile(np.eye(3), (len(self.scene), 1))
        levers = jacobians(np.repeat(self.scene, 3, axis=0), axes).reshape(-1, 3, 6)
        moved = (levers @ twist_covariance @ levers.transpose(0, 2, 1)).mean(axis=0)
        return float(np.sqrt(np.linalg.eigvalsh(moved)[-1]))
