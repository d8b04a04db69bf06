"""Surfels that face outward, from a cloud that has no one viewpoint."""

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.geometry.normals import Surfels
from vfc_gpis_ros.geometry.orientation.thin_walls import thin_walls
from vfc_gpis_ros.geometry.orientation.votes import Shell
from vfc_gpis_ros.geometry.scale import Scale

_NAMES = {"object": "an object", "room": "a room", "scene": "an open scene"}
_HOW_TO_SAY = (
    "Give --kind object if it was seen from without, --kind room if from within, or "
    "--viewpoint X Y Z if from one place."
)


def oriented_surfels(
    points: Points, normals: Array, scale: Scale, stated_kind: str | None
) -> tuple[Surfels, str]:
    """The surfels, and what the cloud was taken as. A zero row of `normals` is not known."""
    shell = Shell(points, normals, scale)
    kind = stated_kind or shell.enclosure()
    if shell.has_sound_normals(kind, is_stated=bool(stated_kind)):
        return shell.surfels(shell.planes.stated), "a cloud with normals"
    if kind is None:
        raise InputError(
            "The cloud's outer side is unknown: it is a closed shell the size of a room, with no "
            f"normals and nothing standing in it. {_HOW_TO_SAY}"
        )
    if shell.may_be_thin(stated_kind) and (walls := thin_walls(points, scale)):
        shell = Shell(points, walls.normals, scale._replace(noise=min(scale.noise, walls.noise)))
        return shell.both_faces(), _NAMES["object"]
    if normals.any():  # they split the cells by a side that means nothing
        shell = Shell(points, np.zeros_like(normals), scale)
    votes = shell.votes(kind)
    if not shell.is_decided(votes, None if stated_kind else kind):
        raise InputError(
            "The cloud's outer side is unknown: it has no consistent normals, its density points "
            f"to no sensor, and its shape could face either way. {_HOW_TO_SAY}"
        )
    return shell.surfels(shell.outward(votes)), _NAMES[kind]
