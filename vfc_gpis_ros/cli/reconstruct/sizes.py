"""The resolution that suits the files, once their units and frames are seen to make sense."""

from argparse import Namespace
from collections.abc import Sequence

import numpy as np

from vfc_gpis_ros.cli.reconstruct.inputs import Source
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.geometry.orientation.priors import sides_of
from vfc_gpis_ros.geometry.resolution import MIN_RESOLUTION
from vfc_gpis_ros.geometry.scale import FEWEST_POINTS, Scale, diagonal, scale_of
from vfc_gpis_ros.gpis import checks

_CELLS_ACROSS_CONTACTS, _FEWEST_CELLS = 60, 5
_SAME_SCENE = 3.0  # contacts this many of the cloud's diagonals away are in another frame or unit
_COARSEST, _TALLEST, _FARTHEST_TOUCH = 1.0, 20.0, 10.0  # metres; more is likelier millimetres


def natural_scale(clouds: Sequence[Source], contacts: Source | None, options: Namespace) -> Scale:
    if options.resolution is not None:
        checks.number(options.resolution, "--resolution", least=MIN_RESOLUTION)
    scale, sources = _scale_of_data(clouds, contacts), [e for e in (*clouds, contacts) if e]
    size = max(diagonal(each.points) for each in sources)
    if clouds:
        least, _, most = sides_of(clouds[0].points)
        is_vast = scale.resolution > _COARSEST or least > max(_TALLEST, most / 5)
    else:
        is_vast = size > _FARTHEST_TOUCH
    if is_vast and not options.unit:
        raise InputError(
            f"{sources[0].path} is {size:,.0f} units across, so these may not be metres. Give "
            "--unit mm or cm, or --unit m if they are."
        )
    if (options.resolution or 0) > max(scale.resolution, size / _FEWEST_CELLS):
        raise InputError(
            f"--resolution {options.resolution:g} is too coarse for data of this size. It is in "
            f"metres, and {scale.resolution:g} would suit."
        )
    if contacts:
        _check_together(clouds, contacts)
    return scale


def _scale_of_data(clouds: Sequence[Source], contacts: Source | None) -> Scale:
    if not clouds:
        assert contacts
        if not (size := diagonal(contacts.points)):
            raise InputError(f"The contacts of {contacts.path} are all at one place. Give more.")
        return Scale(float(f"{size / _CELLS_ACROSS_CONTACTS:.2g}"), 0.0)
    largest = max(clouds, key=lambda cloud: len(cloud.points))
    if len(largest.points) < FEWEST_POINTS:
        raise InputError(
            f"{largest.path} has {len(largest.points)} points; a cloud needs {FEWEST_POINTS}. "
            "Give a few sparse points as --contacts."
        )
    if not (scale := scale_of(largest.points)):
        raise InputError(
            f"The points of {largest.path} lie on no surface: they are too few for its detail, or "
            "its first three columns are not x, y and z."
        )
    return scale


def _check_together(clouds: Sequence[Source], contacts: Source) -> None:
    gaps = [
        (
            np.median(np.linalg.norm(contacts.points - np.median(cloud.points, axis=0), axis=1)),
            diagonal(cloud.points),
        )
        for cloud in clouds
    ]
    if gaps and all(gap > _SAME_SCENE * size for gap, size in gaps):
        raise InputError(
            f"The contacts of {contacts.path} lie {min(gaps)[0]:.3g} m from the cloud. Give them "
            "in its unit and its frame, or place the cloud with --poses."
        )
