"""A keyframe's silhouette against the edges of the depth image."""

import math

from vfc_gpis_ros.arrays import CameraMatrix, DepthImage, Points
from vfc_gpis_ros.geometry.noise import DepthNoise, jump, tolerance
from vfc_gpis_ros.geometry.pinhole import inside, project
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import row
from vfc_gpis_ros.tracking.alignment.residuals import Rows, blank, first, put

OUTLINE_SIGMA, LEAST_REACH = 0.5, 8  # pixels


@kernel
def outline_rows(
    points: Points,
    outward: Points,
    depth: DepthImage,
    camera: CameraMatrix,
    noise: DepthNoise,
    slack: float,
) -> tuple[Rows, int]:
    """Each point of an outline should lie where the depth falls away, in its outward direction.

    Also gives the number of points past which the surface goes on.
    """
    rows, count, overrun = blank(len(points)), 0, 0
    for n in range(len(points)):
        point, out = row(points, n), row(outward, n)
        u, v = project(camera, point)
        reach = int(max(slack * tolerance(noise, point[2]) * camera[0, 0] / point[2], LEAST_REACH))
        if not inside(depth, u, v, reach + 1):
            continue
        du, dv = out[0] - out[2] * point[0] / point[2], out[1] - out[2] * point[1] / point[2]
        length = math.sqrt(du * du + dv * dv) + 1e-9
        pixels = _edge_offset(depth, camera, noise, u, v, du / length, dv / length, reach, point[2])
        if pixels == math.inf:
            overrun += 1
        elif not math.isnan(pixels):
            size = point[2] / camera[0, 0]
            normal = (
                du / length,
                dv / length,
                -(du * point[0] + dv * point[1]) / (length * point[2]),
            )
            put(rows, count, n, point, normal, pixels * size, OUTLINE_SIGMA * size)
            count += 1
    return first(rows, count), overrun


@inline
def _edge_offset(
    depth: DepthImage,
    camera: CameraMatrix,
    noise: DepthNoise,
    u: float,
    v: float,
    du: float,
    dv: float,
    reach: int,
    z: float,
) -> float:
    """Pixels along (du, dv) to the first place where a surface at depth z falls away.

    Infinite if the surface goes on, and NaN if it is not there, slopes away or has its edge hidden.
    """
    best, before = math.inf, 0.0
    band, step = jump(camera, noise, z, 3), jump(camera, noise, z, 1)
    for offset in range(-reach, reach + 1):
        here = float(depth[int(v + offset * dv + 0.5), int(u + offset * du + 0.5)])
        if not here > 0 and offset < reach:  # a pinhole is no edge
            here = float(depth[int(v + (offset + 1) * dv + 0.5), int(u + (offset + 1) * du + 0.5)])
        if abs(before - z) < band and not 0 < here < before + step:
            x, y = int(u + (offset - 1) * du + 0.5), int(v + (offset - 1) * dv + 0.5)
            best = min(best, (x - u) * du + (y - v) * dv)
        before = here
    if best == math.inf and not abs(before - z) < band:
        return math.nan
    return best
