"""One reconstruction, from the command's options to the files that it leaves."""

from argparse import Namespace
from collections.abc import Sequence

import numpy as np

from vfc_gpis_ros import gpis
from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.cli.folder import check_folder, clear_folder
from vfc_gpis_ros.cli.reconstruct import UNITS
from vfc_gpis_ros.cli.reconstruct.inputs import Source, read_clouds, read_contacts
from vfc_gpis_ros.cli.reconstruct.sizes import natural_scale
from vfc_gpis_ros.cli.results import Results, describe_mesh
from vfc_gpis_ros.cli.writers import write_results
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.geometry.orientation.merged import oriented_surfels
from vfc_gpis_ros.geometry.orientation.viewpoints import find_viewpoint, hide_each_other
from vfc_gpis_ros.geometry.scale import Scale
from vfc_gpis_ros.gpis import warm_ups
from vfc_gpis_ros.jit.precompile import precompiling


def reconstruct(options: Namespace) -> None:
    if not options.clouds and not options.contacts:
        raise InputError("There is nothing to reconstruct. Give a cloud, or --contacts.")
    check_folder(options.out, [*options.clouds, options.poses, options.contacts])
    unit = UNITS[options.unit or "m"]
    clouds = read_clouds(options.clouds, options.poses, options.viewpoint, unit)
    contacts = read_contacts(options.contacts, unit) if options.contacts else None
    natural = natural_scale(clouds, contacts, options)
    surface = gpis.Surface(natural.resolution if options.resolution is None else options.resolution)

    closed = options.closed or not clouds
    with precompiling(
        warm_ups.tile_cloud, warm_ups.touch_and_close if closed else warm_ups.mesh_tile
    ):
        files = _add_clouds(surface, clouds, options, natural) if clouds else []
        if contacts:
            surface.add_contacts(contacts.points, contacts.normals, contacts.sigma)
            files.append(contacts.summary("contacts"))
        mesh = surface.mesh(closed)
    if not len(mesh.triangles):
        raise InputError(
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
    clear_folder(options.out)
    write_results(options.out, Results(summary, mesh, surface))
    for each in files:
        print(f"{each['file']}: {each['used']:,} points, taken as {each['taken_as']}.")
    print(f"A mesh of {len(mesh.triangles):,} triangles, with cells of {surface.resolution:g} m.")
    print(f"The results are in {options.out}.")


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
    found = [
        (cloud, find_viewpoint(cloud.placed(), resolution, bool(options.poses))) for cloud in clouds
    ]
    scans = [(cloud, origin) for cloud, origin in found if origin is not None]
    if 2 * len(scans) <= len(clouds):
        return []
    if options.poses:
        return [cloud.origin if origin is None else origin for cloud, origin in found]
    unplaced = [cloud.points for cloud, origin in scans if not origin.any()]
    if len(unplaced) > 1 and hide_each_other(unplaced, resolution):
        raise InputError(
            "The clouds are scans that hide each other, so each is in its own sensor's frame. "
            "Give --poses to place them, or --viewpoint 0 0 0 if the sensor stood still."
        )
    return [origin for _, origin in scans] if len(scans) == len(clouds) else []
