"""The surface: a Gaussian Process Implicit Surface from depth, clouds and touch."""

from vfc_gpis_ros.gpis.budget import MapFull
from vfc_gpis_ros.gpis.exact import ThinPlateGP
from vfc_gpis_ros.gpis.mesh import Labels, Mesh, Query, Surfels, Touches
from vfc_gpis_ros.gpis.rehearsals import REHEARSALS, warm_up
from vfc_gpis_ros.gpis.surface import Surface

__all__ = [
    "REHEARSALS",
    "Labels",
    "MapFull",
    "Mesh",
    "Query",
    "Surface",
    "Surfels",
    "ThinPlateGP",
    "Touches",
    "warm_up",
]
