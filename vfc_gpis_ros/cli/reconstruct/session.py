"""One reconstruction, from the command's options to the files that it leaves."""

from argparse import Namespace
from collections.abc import Sequence

import numpy as np

from vfc_gpis_ros import gpis
from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.cli.reconstruct.inputs import Source, read_clouds, read_contacts
from vfc_gpis_ros.cli.reconstruct.merged import oriented_surfels
from vfc_gpis_ros.cli.reconstruct.scale import FEWEST_POINTS, Scale, diagonal, scale_of
from vfc_gpis_ros.cli.reconstruct.viewpoints import find_viewpoint, hide_each_other
from vfc_gpis_ros.cli.results import MESH, Results, describe_mesh, prepare, write_results

_CELLS_ACROSS_CONTACTS, _FEWEST_CELLS = 60, 5
_SAME_SCENE = 3.0  # contacts this many of the cloud's diagonals away are in another frame or unit


def reconstruct(options: Namespace) -> None:
    if not options.clouds and not options.contacts:
        raise ValueError("There is nothing to reconstruct. Give a cloud, or --contacts.")
    if (options.out / MESH).resolve() in [path.resolve() for path in options.clouds]:
        raise ValueError(f"The results would overwrite {options.out / MESH}. Choose another --out.")
    clouds = read_clouds(options.clouds, options.poses, options.viewpoint)
    contacts = read_contacts(options.contacts) if options.contacts else None
    natural = _natural_scale(clouds, contacts)
    surface = gpis.Surface(natural.resolution if options.resolution is None else options.resolution)
    if surface.resolution > max(natural.resolution, _size_of(clouds, contacts) / _FEWEST_CELLS):
        raise ValueError(
            f"--resolution {surface.resolution:g} is too coarse for data of this size. It is in "
            f"metres, and {natural.resolution:g} would suit."
        )

    files = _add_clouds(surface, clouds, options, natural) if clouds else []
    if contacts:
        _check_together(clouds, contacts)
        surface.add_contacts(contacts.points, contacts.normals, contacts.sigma)
        files.append(contacts.summary("contacts"))
    closed = options.closed or not clouds
    mesh = surface.mesh(closed)
    if not len(mesh.triangles):
        raise ValueError(
            f"The data gives no mesh at a resolution of {surface.resolution:g} m. It suits "
            f"--resolution {natural.resolution:g}, or more where it is sparse."
        )

    summary = {
        "inputs": [each["file"] for each in files],
        "resolution": surface.resolution,
        "closed": closed,
        "mesh": describe_mesh(mesh),
        "contacts": len(contacts.points) if contacts else 0,
        "files": files,
    }
    prepare(options.out)
    write_results(options.out, Results(summary, mesh, surface))
    for each in files:
        print(f"{each['file']}: {each['used']:,} points, taken as {each['taken_as']}.")
    print(f"A mesh of {len(mesh.triangles):,} triangles, with cells of {surface.resolution:g} m.")
    print(f"The results are in {options.out}.")


def _size_of(clouds: Sequence[Source], contacts: Source | None) -> float:
    return max(diagonal(each.points) for each in (*clouds, contacts) if each)


def _natural_scale(clouds: Sequence[Source], contacts: Source | None) -> Scale:
    if not clouds:
        assert contacts
        if not (size := diagonal(contacts.points)):
            raise ValueError(f"The contacts of {contacts.path} are all at one place. Give more.")
        return Scale(float(f"{size / _CELLS_ACROSS_CONTACTS:.2g}"), 0.0)
    largest = max(clouds, key=lambda cloud: len(cloud.points))
    if len(largest.points) < FEWEST_POINTS:
        raise ValueError(
            f"{largest.path} has {len(largest.points)} points; a cloud needs {FEWEST_POINTS}. "
            "Give a few sparse points as --contacts."
        )
    if not (scale := scale_of(largest.points)):
        raise ValueError(
            f"The points of {largest.path} lie on no surface: they are too few for its detail, or "
            "its first three columns are not x, y and z."
        )
    return scale


def _add_clouds(
    surface: gpis.Surface, clouds: Sequence[Source], options: Namespace, natural: Scale
) -> list[dict[str, object]]:
    """Scans are fused one by one. Otherwise the clouds are the parts of a merged one."""
    if origins := _scan_origins(clouds, options, natural.resolution):
        for cloud, origin in zip(clouds, origins, strict=True):
            surface.add_cloud(cloud.points, origin)
        return [
            {**cloud.summary("a scan"), "viewpoint": origin.tolist()}
            for cloud, origin in zip(clouds, origins, strict=True)
        ]
    points = np.concatenate([cloud.points for cloud in clouds])
    stated = [np.zeros_like(c.points) if c.normals is None else c.normals for c in clouds]
    scale = natural._replace(resolution=min(natural.resolution, surface.resolution))
    surfels, kind = oriented_surfels(points, np.concatenate(stated), scale, options.kind)
    surface.add_surfels(*surfels)
    return [cloud.summary(kind) for cloud in clouds]


def _scan_origins(clouds: Sequence[Source], options: Namespace, resolution: float) -> list[Array]:
    """Where each cloud was seen from, or nothing unless all are scans."""
    if options.kind or options.viewpoint:
        return [] if options.kind else [cloud.origin for cloud in clouds]
    found = [(cloud, find_viewpoint(cloud, resolution)) for cloud in clouds]
    scans = [(cloud, origin) for cloud, origin in found if origin is not None]
    if 2 * len(scans) <= len(clouds):
        return []
    if options.poses:
        return [cloud.origin if origin is None else origin for cloud, origin in found]
    unplaced = [cloud.points for cloud, origin in scans if not origin.any()]
    if len(unplaced) > 1 and hide_each_other(unplaced, resolution):
        raise ValueError(
            "The clouds are scans that hide each other, so each is in its own sensor's frame. "
            "Give --poses to place them, or --viewpoint 0 0 0 if the sensor stood still."
        )
    return [origin for _, origin in scans] if len(scans) == len(clouds) else []


def _check_together(clouds: Sequence[Source], contacts: Source) -> None:
    gaps = [
        (
            np.median(np.linalg.norm(contacts.points - np.median(cloud.points, axis=0), axis=1)),
            diagonal(cloud.points),
        )
        for cloud in clouds
    ]
    if gaps and all(gap > _SAME_SCENE * size for gap, size in gaps):
        raise ValueError(
            f"The contacts of {contacts.path} lie {min(gaps)[0]:.3g} m from the cloud. Give them "
            "in metres and in its frame, or place the cloud with --poses."
        )
