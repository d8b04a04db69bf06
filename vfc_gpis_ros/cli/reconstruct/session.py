"""One reconstruction, from the command's options to the files that it leaves."""

from argparse import Namespace

from vfc_gpis_ros import gpis
from vfc_gpis_ros.cli.folder import check_folder, drafting, publish
from vfc_gpis_ros.cli.reconstruct import UNITS
from vfc_gpis_ros.cli.reconstruct.inputs import read_clouds, read_contacts
from vfc_gpis_ros.cli.reconstruct.sides import judge
from vfc_gpis_ros.cli.reconstruct.sizes import natural_scale
from vfc_gpis_ros.cli.results import Results, describe_mesh
from vfc_gpis_ros.cli.writers import write_results
from vfc_gpis_ros.errors import InputError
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

    closed = options.closed or not clouds
    with precompiling(
        warm_ups.tile_cloud, warm_ups.touch_and_close if closed else warm_ups.mesh_tile
    ):
        sides = judge(clouds, options, natural)
        surface = gpis.Surface(options.resolution or sides.resolution)
        for cloud, origin in zip(clouds, sides.origins, strict=False):
            surface.add_cloud(cloud.points, origin)
        if sides.surfels:
            surface.add_surfels(*sides.surfels)
        files = sides.summaries(clouds)
        if contacts:
            surface.add_contacts(contacts.points, contacts.normals, contacts.sigma)
            files.append(contacts.summary("contacts"))
        mesh = surface.mesh(closed)
    if not len(mesh.triangles):
        raise InputError(
            f"The data gives no mesh at a resolution of {surface.resolution:g} m. It suits "
            f"--resolution {sides.resolution:g}, or more where it is sparse."
        )

    summary = {
        "inputs": [each["file"] for each in files],
        "resolution": surface.resolution,
        "closed": closed,
        "mesh": describe_mesh(mesh),
        "contacts": len(contacts.points) if contacts else 0,
        "files": files,
    }
    with drafting(options.out) as draft:
        write_results(draft, Results(summary, mesh, surface))
        publish(draft)
    for each in files:
        print(f"{each['file']}: {each['used']:,} points, taken as {each['taken_as']}.")
    print(f"A mesh of {len(mesh.triangles):,} triangles, with cells of {surface.resolution:g} m.")
    print(f"The results are in {options.out}.")
