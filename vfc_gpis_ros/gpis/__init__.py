"""The surface: a Gaussian Process Implicit Surface from depth, clouds and touch."""

from vfc_gpis_ros.gpis.exact import ThinPlateGP

__all__ = ["ThinPlateGP"]
