"""The motion: Vector Field Consensus on keypoint matches.

`consensus.py` is the way in. `layers.py` reads as the default method, and `classic.py` as the
published one.
"""

from vfc_gpis_ros.vfc.consensus import fit, warm_up
from vfc_gpis_ros.vfc.field import Field
from vfc_gpis_ros.vfc.pairs import MAX_MATCHES
from vfc_gpis_ros.vfc.rigid import RigidFit, fit_rigid

__all__ = ["MAX_MATCHES", "Field", "RigidFit", "fit", "fit_rigid", "warm_up"]
