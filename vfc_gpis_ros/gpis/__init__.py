"""The surface: a Gaussian Process Implicit Surface from depth, clouds and touch."""

from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.geometry.meshes import Mesh
from vfc_gpis_ros.geometry.normals import Surfels
from vfc_gpis_ros.gpis.exact import ThinPlateGP
from vfc_gpis_ros.gpis.paging import MapFull
from vfc_gpis_ros.gpis.results import Labels, Query, Touches
from vfc_gpis_ros.gpis.surface import Surface
from vfc_gpis_ros.gpis.warm_ups import WARM_UPS, warm_up

__all__ = [
    "WARM_UPS",
    "InputError",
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
