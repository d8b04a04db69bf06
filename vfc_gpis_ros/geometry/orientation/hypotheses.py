"""Which side of a cloud is outside: one Bayesian test of where its sensors were.

Each hypothesis turns the planes to face its sensors. A point is in the cloud because one of them
saw it, so a plane whose front is visible from a share v of their places has the likelihood
1 - exp(-VIEWS v). The confidence is the share of the planes that is expected to face the right way.
"""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.normals import Surfels, dot
from vfc_gpis_ros.geometry.orientation import priors
from vfc_gpis_ros.geometry.orientation.propagation import PARALLEL
from vfc_gpis_ros.geometry.orientation.shell import STRAY, Shell
from vfc_gpis_ros.geometry.orientation.thin_walls import thin_walls
from vfc_gpis_ros.geometry.orientation.visibility import CONE
from vfc_gpis_ros.geometry.scale import Scale

SCAN, NORMALS, OBJECT, ROOM, SCENE = "scan", "normals", "object", "room", "scene"
CONFIDENT = 0.9
_VIEWS = 20
_PATCHES = 70  # that count as independent, in a cloud of any size
_MOST_UNSEEN = 0.02  # a hypothesis that leaves this share unseen is no better than none


class Hypothesis(NamedTuple):
    kind: str
    prior: float
    signs: Array  # (N,) 1 where a plane faces along its normal, and -1 against it
    visible: Array  # (W, 2) each side of the witnesses, from where the sensors may be


class Orientation(NamedTuple):
    kind: str  # SCAN is one from the origin
    confidence: float
    surfels: Surfels


def orient(points: Points, normals: Array, scale: Scale, kind: str | None) -> Orientation:
    """A zero row of `normals` is not known. `kind` is OBJECT, ROOM or SCENE, if the user says."""
    shell = Shell(points, normals, scale)
    found = _likeliest(shell, _hypotheses(shell, points, scale, kind), bool(kind))
    if normals.any() and found.kind in (NORMALS, SCAN) and found.confidence > CONFIDENT:
        return found
    if normals.any():  # they split the cells by a side that means nothing
        return orient(points, np.zeros_like(normals), scale, kind)
    is_object = kind == OBJECT if kind else not priors.fits_a_person(shell.planes.points)
    # Two layers in a room, or round a sealed solid, are scans that do not quite agree.
    if not is_object or shell.is_sealed or not (walls := thin_walls(points, scale)):
        return found
    if walls.is_ghost:
        middle, error = points - walls.heights[:, None] * walls.normals, np.median(walls.heights)
        shell = Shell(middle, normals, scale._replace(noise=max(scale.noise, float(error))))
        return _likeliest(shell, _hypotheses(shell, middle, scale, kind), bool(kind))
    shell = Shell(points, walls.normals, scale._replace(noise=min(scale.noise, walls.noise)))
    return Orientation(OBJECT, 1.0, shell.both_faces())


def _hypotheses(shell: Shell, points: Points, scale: Scale, kind: str | None) -> list[Hypothesis]:
    planes, (outside, above, within) = shell.planes, shell.witnessed
    roomier = shell.preferred(shell.within)
    outward, inward = shell.outward(), shell.inward()
    # A wall may see the sky on both sides, and then faces the rest of the scene.
    upward = shell.signs(_seen(shell.smoothed(shell.above)) + 2 * STRAY * roomier)
    normals = outward[:, None] * planes.normals
    weights = priors.from_shape(
        planes.points, normals, scale.resolution, shell.has_ground, shell.is_sealed
    )
    found = [
        Hypothesis(OBJECT, weights.outside, outward, outside),
        Hypothesis(SCENE, weights.above, upward, above),
        Hypothesis(ROOM, weights.within, inward, within),
    ]
    if kind:
        found = [each._replace(prior=1.0) for each in found if each.kind == kind]
    else:
        found += [_hollow(shell, inward), _hollow(shell, -outward)]
    anywhere = np.max([each.visible for each in found if each.prior], axis=0)
    if (stated := shell.stated_signs()) is not None and (not kind or stated @ found[0].signs > 0):
        found.append(Hypothesis(NORMALS, priors.NEARLY_SURE**2, stated, anywhere))
    if not kind:
        toward = np.copysign(1, -dot(planes.points, planes.normals))
        prior = priors.from_origin(points, scale.resolution)
        if stated is not None and np.mean(stated == toward) > CONFIDENT:
            prior *= 2 * priors.NEARLY_SURE**2  # its normals say the same, and a scan says more
        found.append(Hypothesis(SCAN, prior, toward, np.ones_like(outside)))
    return [each for each in found if each.prior]


def _hollow(shell: Shell, signs: Array) -> Hypothesis:
    """Sensors that look into a bin or a bowl gather at its opening."""
    around = shell.smoothed(shell.outside, shell.witnesses)
    outside = (shell.witnessed[0] + around) / 2  # so few rays get out that more are needed
    opening = np.where(signs[shell.witnesses] > 0, *outside.T).mean()
    return Hypothesis(ROOM, priors.POSSIBLE / 2, signs, outside / (opening + STRAY))


def _seen(visible: Array) -> Array:
    return -np.expm1(-_VIEWS * visible)


def _likeliest(shell: Shell, hypotheses: list[Hypothesis], is_stated: bool) -> Orientation:
    signs = np.array([each.signs[shell.witnesses] for each in hypotheses])
    sides = np.array([each.visible for each in hypotheses])
    seen = _seen(np.where(signs > 0, sides[..., 0], sides[..., 1]))
    logs = np.log([each.prior for each in hypotheses])
    logs += _PATCHES * np.log(STRAY + (1 - STRAY) * seen).mean(1)
    none_fits = -np.inf if is_stated else _PATCHES * _MOST_UNSEEN * np.log(STRAY)
    posterior = np.exp(logs - np.logaddexp.reduce([*logs, none_fits]))
    kind, _, best, _ = hypotheses[logs.argmax()]
    agreement = (signs * best[shell.witnesses] >= 0).mean(1)
    normals = shell.planes.stated if kind == NORMALS else best[:, None] * shell.planes.normals
    # A flat sheet has no inside, and an upright one has no top.
    facing = normals.mean(0)
    is_moot = np.linalg.norm(facing) > PARALLEL and (kind != SCENE or abs(facing[2]) < CONE)
    confidence = 0.5 if is_stated and is_moot and kind != NORMALS else float(posterior @ agreement)
    return Orientation(kind, confidence, shell.surfels(normals))
