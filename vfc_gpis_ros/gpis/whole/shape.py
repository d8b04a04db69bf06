"""The whole shape: fit a solid or a wall, carve free space out, and lay the observed detail in."""

from functools import cached_property

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.gpis.contour import vertex_areas
from vfc_gpis_ros.gpis.mesh import Labels, Mesh, Query, Surfels, Touches
from vfc_gpis_ros.gpis.nearest import MeshDistance
from vfc_gpis_ros.gpis.neighbours import dot, nearest, spread_out, thinned, unit
from vfc_gpis_ros.gpis.queries import PRIOR_SIGMA_CELLS
from vfc_gpis_ros.gpis.seen import SeenSurface
from vfc_gpis_ros.gpis.table import heights
from vfc_gpis_ros.gpis.touch.felt import Felt
from vfc_gpis_ros.gpis.whole.blas import on_one_thread
from vfc_gpis_ros.gpis.whole.drawing import carve, draw
from vfc_gpis_ros.gpis.whole.evidence import Evidence
from vfc_gpis_ros.gpis.whole.hull import grown
from vfc_gpis_ros.gpis.whole.lattice import Lattice
from vfc_gpis_ros.gpis.whole.sheet import sheet_if_likelier
from vfc_gpis_ros.gpis.whole.solid import Solid
from vfc_gpis_ros.gpis.whole.touches import choose
from vfc_gpis_ros.gpis.whole.wall import Wall

_STEP_PER_CELL = 2 / 3
# These bound time and memory: a shape too large for them is drawn with longer steps.
_MOST_FINE_NODES, _MOST_COARSE_NODES = 2_500_000, 25_000
_MOST_SAMPLES = 400_000
# The variance is worked out at a few sites on the mesh, among which the next touches are chosen.
_INFERRED_SITES, _OBSERVED_SITES, _SITE_CANDIDATES = 220, 60, 3000


@on_one_thread
def whole_shape(
    seen: SeenSurface, felt: Felt, walls: Array, supports: Array
) -> "WholeShape | None":
    """None if nothing has been observed."""
    vertices, triangles, variance = seen.mesh()
    normals = unit(vertex_areas(vertices, triangles))
    # At the mesh's rim, which only guesses, the edges that leave a vertex and reach it differ.
    turns = triangles[:, [1, 2, 0]] - triangles[:, [2, 0, 1]]
    on_rim = np.bincount(triangles.ravel(), turns.ravel(), len(vertices)) != 0
    some = np.flatnonzero((dot(normals, normals) > 0) & ~on_rim)
    some = some[thinned(len(some), _MOST_SAMPLES)]
    if not len(some) + len(felt.surfels.points):
        return None
    fine = Surfels(vertices[some], normals[some], variance[some])
    shape = WholeShape(
        Evidence(seen.resolution, fine, felt.surfels, felt.balls, seen.is_free, walls, supports)
    )
    return shape if len(shape.mesh.triangles) else None


class WholeShape:
    """Gives metres in the world. `mesh` is watertight."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        sheet = sheet_if_likelier(evidence)
        self._model = model = Wall(evidence, sheet) if sheet else Solid(evidence)
        self._lattice, self._field = _sampled(model, evidence)
        carve(self._field, self._lattice, evidence)
        self._drawing = drawing = draw(self._field, self._lattice, evidence.surface)
        variance = self._estimate_variance() * evidence.radius**2
        self.mesh = Mesh(evidence.world(drawing.vertices), drawing.triangles, variance)

    def query(self, points: Points, observed: Array) -> Query:
        """The variance is the nearest point's, and grows in unobserved space outside the shape."""
        distance, gradient, variance = self._distance(points)
        prior = PRIOR_SIGMA_CELLS * self._evidence.cell * self._evidence.radius
        return Query(
            distance, gradient, variance + np.clip(distance * ~observed, 0, prior) ** 2, observed
        )

    def hull(self, sigmas: float, most_triangles: int) -> tuple[Points, Array]:
        evidence, normals = self._evidence, self._drawing.normals
        barriers = evidence.barriers * [1, 1, 1, evidence.radius]
        barriers[:, 3] -= barriers[:, :3] @ evidence.centre
        step = self._lattice.step * evidence.radius
        return grown(self.mesh, normals, self._distance, sigmas, barriers, step, most_triangles)

    @on_one_thread
    def next_touches(self, count: int, finger_radius: float) -> Touches:
        candidates = Touches(
            self._drawing.vertices[self._sites], self._drawing.normals[self._sites]
        )
        radius = finger_radius / self._evidence.radius
        return choose(self._evidence, candidates, self._covariance, self._is_inside, count, radius)

    def labels(self) -> Labels:
        """What the coarse GP was told. Each normal shows as an outside and an inside label."""
        nodes, outside = self._evidence.nodes, self._model.gp.held_up_at
        offsets = self._evidence.cell * nodes.normals
        points = np.vstack([nodes.points, nodes.points - offsets, nodes.points + offsets, outside])
        counts = len(offsets), len(offsets), len(offsets) + len(outside)
        return Labels(self._evidence.world(points), np.repeat([0, -1, 1], counts))

    @cached_property
    def _distance(self) -> MeshDistance:
        return MeshDistance(self.mesh, watertight=True)

    def _estimate_variance(self) -> Array:
        """The GP's at a few sites, carried to each vertex as (distance to a node)^3."""
        evidence, vertices, samples = self._evidence, self._drawing.vertices, self._drawing.samples
        at_limit = (heights(vertices, evidence.limits) < evidence.cell / 3).any(1)
        inferred = np.flatnonzero((samples < 0) & ~at_limit)
        sites = self._spread(inferred, _INFERRED_SITES)
        covariance = self._model.covariance(np.clip(vertices[sites], -2, 2))
        growth = np.zeros(len(vertices))
        growth[inferred] = (
            nearest(vertices[inferred], evidence.nodes.points)[0] + evidence.cell
        ) ** 3
        rate = (covariance.diagonal() / growth[sites])[
            nearest(vertices[inferred], vertices[sites])[1]
        ]
        usual = np.median(evidence.surface.variance)
        variance = np.where(
            samples < 0, usual + evidence.cell**2, evidence.surface.variance[samples]
        )
        variance[inferred] = rate * growth[inferred] + usual

        self._sites = np.r_[
            sites, self._spread(np.flatnonzero((samples >= 0) & ~at_limit), _OBSERVED_SITES)
        ]
        self._covariance = np.diag(variance[self._sites])
        self._covariance[: len(sites), : len(sites)] = covariance
        return variance

    def _spread(self, among: Array, count: int) -> Array:
        among = among[thinned(len(among), _SITE_CANDIDATES)]
        return among[spread_out(self._drawing.vertices[among], count, self._evidence.cell)]

    def _is_inside(self, points: Points) -> Array:
        return self._lattice.interpolated(self._field, points) < 0


def _sampled(model: Solid | Wall, evidence: Evidence) -> tuple[Lattice, Array]:
    """A lattice over the model and all the samples, a table's too, and the model's field on it."""
    points, margin = evidence.surface.points, 2 * evidence.cell
    corners = np.vstack([model.box(), points.min(0) - margin, points.max(0) + margin])
    box = np.array([corners.min(0), corners.max(0)])
    fine = Lattice.over(box, _STEP_PER_CELL * evidence.cell, _MOST_FINE_NODES)
    field, part = np.full(fine.shape, fine.step, np.float32), fine.part(model.box())
    inner = fine.within(part)
    coarse = Lattice.over(inner.box(), 2 * fine.step, _MOST_COARSE_NODES, spare=1)
    field[part] = model.field(coarse, inner)
    return fine, field
