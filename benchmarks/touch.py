"""From a contact to a new closed mesh and next touch, beside Poisson closing the same view."""

import time

import numpy as np
import open3d as o3d

from vfc_gpis_ros import gpis, sim

RESOLUTION, BOUNDS = 0.003, [[-0.2] * 3, [0.2] * 3]
TOUCHES, POISSON_EVERY = 30, 6
SOLIDS = {
    "ball": sim.sphere(0.06),
    "carton": sim.box((0.05, 0.1, 0.18)),
    "ring": sim.ring(),
    "bowl": sim.bowl(),
    "mug": sim.mug(),
}


def with_normals(view: sim.Rendering) -> o3d.geometry.PointCloud:
    """Poisson's input. Finding its normals is not timed."""
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(view.points(masked=True)))
    cloud.estimate_normals(o3d.geometry.KDTreeSearchParamKNN(30))
    cloud.orient_normals_towards_camera_location(view.origin)
    return cloud


def error(surface: gpis.Surface, solid: sim.Solid) -> float:
    there = solid.distance(surface.mesh(closed=True).vertices)
    back = surface.query(solid.surface_points(5000, 0), closed=True).distance
    return float(np.abs(there).mean() + np.abs(back).mean()) / 2


def explore(name: str, solid: sim.Solid) -> None:
    room = sim.room((3, 3, 3), furnished=False).at(0, 0, -1.5)
    view, finger = sim.Camera().render(solid, sim.look_from(0.5, 0.6), room), sim.Finger()
    surface, cloud = gpis.Surface(RESOLUTION, BOUNDS), with_normals(view)
    surface.add_depth(view.depth, view.camera_matrix, view.world_from_camera)
    before, planned, ours, poisson = error(surface, solid), surface.next_touches(1), [], []
    for index in range(TOUCHES):
        touch = finger.touch(solid, planned.points[0], planned.normals[0])
        start = time.perf_counter()
        surface.add_free_space(touch.path)
        if touch.point is not None:
            surface.add_contacts([touch.point], [touch.normal])
        surface.mesh(closed=True)
        planned = surface.next_touches(1)
        ours.append(1000 * (time.perf_counter() - start))
        if index % POISSON_EVERY == 0:
            start = time.perf_counter()
            o3d.geometry.TriangleMesh.create_from_point_cloud_poisson(cloud, 6)
            poisson.append(1000 * (time.perf_counter() - start))
    times = np.median(ours), max(ours), np.median(poisson), np.median(poisson) / np.median(ours)
    errors = 1000 * before, 1000 * error(surface, solid)
    print(f"{name:8}", *(f"{each:10.1f}" for each in times), *(f"{each:10.2f}" for each in errors))


def streaming(count: int = 10_000) -> None:
    surface, rng = gpis.Surface(RESOLUTION), np.random.default_rng(0)
    angles = np.linspace(0, 200, count)
    normals = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])[:, None]
    points = 0.05 * normals + rng.normal(0, 0.0003, normals.shape)
    start = time.perf_counter()
    for point, normal in zip(points, normals, strict=True):
        surface.add_contacts(point, normal)
    kept, spent = len(surface.contacts().points), time.perf_counter() - start
    print(f"{count} contacts, one a call: {1e6 * spent / count:.0f} us each; {kept} are kept")


def room() -> None:
    surface, camera = gpis.Surface(0.02), sim.Camera()
    for pose in sim.orbit(6, distance=1.0, elevation=0.1, target=(0, 0, 1.2)):
        surface.add_depth(camera.render(sim.room(), pose).depth, camera.matrix, pose)
    surface.mesh()
    start = time.perf_counter()
    count = len(surface.mesh(closed=True).triangles)
    print(f"Closing a room at 2 cm: {time.perf_counter() - start:.2f} s, {count} triangles")


def main() -> None:
    o3d.utility.set_verbosity_level(o3d.utility.VerbosityLevel.Error)
    gpis.warm_up()
    columns = "median ms", "worst ms", "Poisson ms", "ratio", "1 view mm", "touched mm"
    print(" " * 8, *(f"{each:>10}" for each in columns))
    for name, solid in SOLIDS.items():
        explore(name, solid)
    streaming()
    room()


if __name__ == "__main__":
    main()
