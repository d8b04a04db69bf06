"""The motion: Vector Field Consensus on keypoint matches."""

from vfc_gpis_ros.vfc.consensus import fit, warm_up
from vfc_gpis_ros.vfc.field import Field
from vfc_gpis_ros.vfc.pairs import MAX_MATCHES
from vfc_gpis_ros.vfc.rigid import RigidFit, fit_rigid

__all__ = ["MAX_MATCHES", "Field", "RigidFit", "fit", "fit_rigid", "warm_up"]
