"""The files that `vfc-gpis reconstruct` is given."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.cli.clouds import NORMAL_NAMES, normals_in, read_cloud
from vfc_gpis_ros.cli.tables import open_text, read_table
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.geometry.poses import pose_matrix, transform
from vfc_gpis_ros.gpis import checks


class Source(NamedTuple):
    """A file's usable points, in the world."""

    path: Path
    rows: int  # in the file
    points: Points
    normals: Array | None  # a zero row is not known
    pose: Pose = np.eye(4)  # world_from_file
    viewpoint: Array | None = None  # where the file or the user says that its sensor was
    sigma: Array | None = None

    @property
    def origin(self) -> Array:
        return self.pose[:3, 3] if self.viewpoint is None else self.viewpoint

    def summary(self, taken_as: str) -> dict[str, Any]:
        dropped = self.rows - len(self.points)
        return {
            "file": str(self.path),
            "taken_as": taken_as,
            "points": self.rows,
            "used": len(self.points),
            "dropped": {"no return": dropped} if dropped else {},
        }


def read_clouds(
    paths: Sequence[Path], poses_path: Path | None, viewpoint: Sequence[float] | None, unit: float
) -> list[Source]:
    """`unit` is the files' unit of length, and the viewpoint's, in metres."""
    origin = None if viewpoint is None else checks.position(viewpoint, "--viewpoint")
    poses = _read_poses(poses_path, len(paths)) if poses_path else [np.eye(4)] * len(paths)
    return [_placed(path, pose, origin, unit) for path, pose in zip(paths, poses, strict=True)]


def read_contacts(path: Path, unit: float) -> Source:
    table = read_table(path, "xyz", (*NORMAL_NAMES, "sigma"))
    points = np.column_stack([table[axis] for axis in "xyz"])
    usable, stated = _in_reach(points), normals_in(table, path)
    if not usable.any():
        raise InputError(f"{path} has a header, but no contacts.")
    normals = None if stated is None else _known(stated[usable])
    sigma = np.nan_to_num(table.get("sigma", np.zeros(len(points)))[usable])
    sigma = checks.lengths(sigma, len(sigma), f"{path}: sigma")
    return Source(path, len(points), unit * points[usable], normals, sigma=unit * sigma)


def _placed(path: Path, pose: Pose, origin: Array | None, unit: float) -> Source:
    cloud = read_cloud(path)
    x, y, z = cloud.points.T
    usable = _in_reach(cloud.points) & ((x != 0) | (y != 0) | (z != 0))  # zeros are no return
    if not usable.any():
        raise InputError(f"{path} holds no points but zeros and those beyond 1e9 m.")
    normals = None if cloud.normals is None else _known(cloud.normals[usable]) @ pose[:3, :3].T
    origin = cloud.origin if origin is None else origin
    viewpoint = None if origin is None else unit * pose[:3] @ np.r_[origin, 1]
    points = unit * transform(pose, cloud.points[usable])
    pose = np.column_stack([pose[:, :3], pose[:, 3] * (unit, unit, unit, 1)])
    return Source(path, len(usable), points, normals, pose, viewpoint)


def _in_reach(vectors: Array) -> Array:
    x, y, z = np.abs(vectors.T) < checks.MAX_COORDINATE
    return x & y & z


def _known(normals: Array) -> Array:
    return np.where(_in_reach(normals)[:, None], normals, 0.0)


def _read_poses(path: Path, count: int) -> list[Pose]:
    """KITTI's 12 numbers or all 16, perhaps after an index; or TUM's stamp x y z qx qy qz qw."""
    poses = []
    with open_text(path) as file:
        lines = list(file)
    for number, line in enumerate(lines, 1):
        if not (words := line.partition("#")[0].replace(",", " ").split()):
            continue
        try:
            poses.append(checks.pose(_pose_of(np.array(words, float)), "it"))
        except ValueError as error:
            raise InputError(
                f"{path}, line {number} is no pose: {str(error).rstrip('.')}. Give the 12 or 16 "
                "numbers of world_from_sensor row by row, or stamp x y z qx qy qz qw."
            ) from error
    if len(poses) != count:
        raise InputError(f"{path} has {len(poses)} poses for {count} clouds. Give one for each.")
    return poses


def _pose_of(numbers: Array) -> Pose:
    if len(numbers) == 8:
        return pose_matrix(numbers[1:4].tolist(), numbers[4:].tolist())
    if len(numbers) not in (12, 13, 16, 17):
        raise InputError(f"it has {len(numbers)} numbers")
    return np.vstack([numbers[len(numbers) % 2 :].reshape(-1, 4), [0, 0, 0, 1]])[:4]
