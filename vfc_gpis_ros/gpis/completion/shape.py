"""The whole shape: fit a solid or a wall, carve free space out, and lay the observed detail in."""

from functools import cached_property

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.mesh_distance import MeshDistance
from vfc_gpis_ros.geometry.meshes import Mesh, vertex_areas
from vfc_gpis_ros.geometry.neighbours import farthest_points, nearest
from vfc_gpis_ros.geometry.normals import Surfels, dot, unit
from vfc_gpis_ros.geometry.planes import heights
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.gpis.completion.blas import on_one_thread
from vfc_gpis_ros.gpis.completion.hull import grown
from vfc_gpis_ros.gpis.completion.lattice import Lattice
from vfc_gpis_ros.gpis.completion.meshing import carve, draw
from vfc_gpis_ros.gpis.completion.mid_surface import mid_surface_if_likelier
from vfc_gpis_ros.gpis.completion.next_touches import choose
from vfc_gpis_ros.gpis.completion.observations import Observations
from vfc_gpis_ros.gpis.completion.solid import Solid
from vfc_gpis_ros.gpis.completion.wall import Wall
from vfc_gpis_ros.gpis.map.queries import PRIOR_SIGMA_CELLS
from vfc_gpis_ros.gpis.map.surfel_map import SurfelMap
from vfc_gpis_ros.gpis.results import Labels, Query, Touches
from vfc_gpis_ros.gpis.touch.contact_map import ContactMap

_STEP_PER_CELL = 2 / 3
# These bound time and memory: a shape too large for them is drawn with longer steps.
_MOST_FINE_NODES, _MOST_COARSE_NODES = 2_500_000, 25_000
_MOST_SAMPLES = 400_000
# The variance is worked out at a few sites on the mesh, among which the next touches are chosen.
_INFERRED_SITES, _OBSERVED_SITES, _SITE_CANDIDATES = 220, 60, 3000


@on_one_thread
def closed_shape(
    seen: SurfelMap, contacts: ContactMap, walls: Array, supports: Array
) -> "ClosedShape | None":
    """None if nothing has been observed."""
    vertices, triangles, variance = seen.mesh()
    normals = unit(vertex_areas(vertices, triangles))
    # At the mesh's rim, which only guesses, the edges that leave a vertex and reach it differ.
    turns = triangles[:, [1, 2, 0]] - triangles[:, [2, 0, 1]]
    on_rim = np.bincount(triangles.ravel(), turns.ravel(), len(vertices)) != 0
    some = np.flatnonzero((dot(normals, normals) > 0) & ~on_rim)
    some = some_of(some, _MOST_SAMPLES)
    if not len(some) + len(contacts.surfels.points):
        return None
    fine = Surfels(vertices[some], normals[some], variance[some])
    shape = ClosedShape(
        Observations(
            seen.resolution, fine, contacts.surfels, contacts.balls, seen.is_free, walls, supports
        )
    )
    return shape if len(shape.mesh.triangles) else None


class ClosedShape:
    """Gives metres in the world. `mesh` is watertight."""

    def __init__(self, data: Observations) -> None:
        self._data = data
        sheet = mid_surface_if_likelier(data)
        self._model = model = Wall(data, sheet) if sheet else Solid(data)
        self._lattice, self._field = _sampled(model, data)
        carve(self._field, self._lattice, data)
        self._drawn = drawn = draw(self._field, self._lattice, data.surface)
        variance = self._estimate_variance() * data.radius**2
        self.mesh = Mesh(data.world(drawn.vertices), drawn.triangles, variance)

    def query(self, points: Points, observed: Array) -> Query:
        """The variance is the nearest point's, and grows in unobserved space outside the shape."""
        distance, gradient, variance = self._distance(points)
        prior = PRIOR_SIGMA_CELLS * self._data.cell * self._data.radius
        return Query(
            distance, gradient, variance + np.clip(distance * ~observed, 0, prior) ** 2, observed
        )

    def hull(self, sigmas: float, most_triangles: int) -> tuple[Points, Array]:
        data, normals = self._data, self._drawn.normals
        barriers = data.barriers * [1, 1, 1, data.radius]
        barriers[:, 3] -= barriers[:, :3] @ data.centre
        step = self._lattice.step * data.radius
        return grown(self.mesh, normals, self._distance, sigmas, barriers, step, most_triangles)

    @on_one_thread
    def next_touches(self, count: int, finger_radius: float) -> Touches:
        candidates = Touches(self._drawn.vertices[self._sites], self._drawn.normals[self._sites])
        radius = finger_radius / self._data.radius
        return choose(self._data, candidates, self._covariance, self._is_inside, count, radius)

    def labels(self) -> Labels:
        """What the coarse GP was told. Each normal shows as an outside and an inside label."""
        nodes, outside = self._data.nodes, self._model.gp.held_up_at
        offsets = self._data.cell * nodes.normals
        points = np.vstack([nodes.points, nodes.points - offsets, nodes.points + offsets, outside])
        counts = len(offsets), len(offsets), len(offsets) + len(outside)
        return Labels(self._data.world(points), np.repeat([0, -1, 1], counts))

    @cached_property
    def _distance(self) -> MeshDistance:
        return MeshDistance(self.mesh, watertight=True)

    def _estimate_variance(self) -> Array:
        """The GP's at a few sites, carried to each vertex as (distance to a node)^3."""
        data, vertices, samples = self._data, self._drawn.vertices, self._drawn.samples
        at_limit = (heights(vertices, data.limits) < data.cell / 3).any(1)
        inferred = np.flatnonzero((samples < 0) & ~at_limit)
        sites = self._sites_among(inferred, _INFERRED_SITES)
        covariance = self._model.covariance(np.clip(vertices[sites], -2, 2))
        growth = np.zeros(len(vertices))
        growth[inferred] = (nearest(vertices[inferred], data.nodes.points)[0] + data.cell) ** 3
        rate = (covariance.diagonal() / growth[sites])[
            nearest(vertices[inferred], vertices[sites])[1]
        ]
        usual = np.median(data.surface.variance)
        variance = np.where(samples < 0, usual + data.cell**2, data.surface.variance[samples])
        variance[inferred] = rate * growth[inferred] + usual

        self._sites = np.r_[
            sites, self._sites_among(np.flatnonzero((samples >= 0) & ~at_limit), _OBSERVED_SITES)
        ]
        self._covariance = np.diag(variance[self._sites])
        self._covariance[: len(sites), : len(sites)] = covariance
        return variance

    def _sites_among(self, among: Array, count: int) -> Array:
        among = some_of(among, _SITE_CANDIDATES)
        return among[farthest_points(self._drawn.vertices[among], count, self._data.cell)]

    def _is_inside(self, points: Points) -> Array:
        return self._lattice.interpolated(self._field, points) < 0


def _sampled(model: Solid | Wall, data: Observations) -> tuple[Lattice, Array]:
    """A lattice over the model and all the samples, a table's too, and the model's field on it."""
    points, margin = data.surface.points, 2 * data.cell
    corners = np.vstack([model.box(), points.min(0) - margin, points.max(0) + margin])
    box = np.array([corners.min(0), corners.max(0)])
    fine = Lattice.over(box, _STEP_PER_CELL * data.cell, _MOST_FINE_NODES)
    field, part = np.full(fine.shape, fine.step, np.float32), fine.part(model.box())
    inner = fine.within(part)
    coarse = Lattice.over(inner.box(), 2 * fine.step, _MOST_COARSE_NODES, spare=1)
    field[part] = model.field(coarse, inner)
    return fine, field
