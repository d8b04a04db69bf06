"""Procedural solids with an exact signed distance. The world's z axis points up."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.sim.parts import Parts, Shape, signed_distances
from vfc_gpis_ros.sim.poses import pose

_OBJECT_GRAIN = 0.005  # a few pixels at half a metre
_ROOM_GRAIN = 0.04


@dataclass(frozen=True, eq=False)
class Solid:
    """A union of primitives, each with a texture fixed to it. `a | b` is the union of two."""

    parts: Parts

    def __or__(self, other: Solid) -> Solid:
        return Solid(Parts(*map(np.concatenate, zip(self.parts, other.parts, strict=True))))

    def moved(self, motion: Pose) -> Solid:
        """The solid after a rigid motion, which takes its old points to its new ones."""
        part_from_world = self.parts.part_from_world @ np.linalg.inv(motion)
        return Solid(self.parts._replace(part_from_world=part_from_world))

    def at(self, x: float, y: float, z: float) -> Solid:
        """The solid, shifted."""
        return self.moved(pose((x, y, z)))

    def textured(self, grain: float) -> Solid:
        """The solid with spots of this size in metres, or plain for 0."""
        return Solid(self.parts._replace(grain=np.full_like(self.parts.grain, grain)))

    def distance(self, points: ArrayLike) -> Array:
        """(N,) signed distance, negative inside. Where parts overlap, depth is a lower bound."""
        return signed_distances(self.parts, np.array(points, float, order="C").reshape(-1, 3))

    def normals(self, points: ArrayLike) -> Points:
        """(N, 3) unit gradient of the distance."""
        at, steps = np.asarray(points, float), 1e-6 * np.eye(3)
        slope = np.stack([self.distance(at + s) - self.distance(at - s) for s in steps], axis=1)
        return slope / np.maximum(np.linalg.norm(slope, axis=1, keepdims=True), 1e-30)

    def surface_points(self, count: int, seed: int = 0) -> Points:
        """(count, 3) random points, spread about evenly over the surface."""
        rng, parts = np.random.default_rng(seed), self.parts
        world_from_part = np.linalg.inv(parts.part_from_world)
        round_reach = parts.size.sum(axis=1, keepdims=True)
        half = np.where((parts.shape <= Shape.ROOM)[:, None], parts.size, round_reach)
        reach = np.einsum("nij,nj->ni", np.abs(world_from_part[:, :3, :3]), half)
        centres = world_from_part[:, :3, 3]
        low, high = (centres - reach).min(axis=0), (centres + reach).max(axis=0)
        band = 0.005 * np.max(high - low)
        found = np.empty((0, 3))
        while len(found) < count:
            points = rng.uniform(low - band, high + band, (20 * count + 1000, 3))
            distance = self.distance(points)
            near = (distance > 0) & (distance < band)
            landed = points[near] - distance[near, None] * self.normals(points[near])
            found = np.vstack([found, landed[np.abs(self.distance(landed)) < 1e-7]])
        return found[:count]


def _primitive(shape: Shape, size: ArrayLike, tone: float = 1.0) -> Solid:
    shapes, sizes = np.array([shape], np.int64), np.array([size], float)
    return Solid(Parts(shapes, sizes, np.eye(4)[None], np.array([_OBJECT_GRAIN]), np.array([tone])))


def sphere(radius: float = 0.05) -> Solid:
    """Centred on the origin."""
    return capsule(radius, 0.0)


def box(size: ArrayLike = (0.08, 0.06, 0.1)) -> Solid:
    """Centred on the origin, with edges of these lengths."""
    return _primitive(Shape.BOX, np.asarray(size) / 2)


def capsule(radius: float = 0.01, length: float = 0.1) -> Solid:
    """All within `radius` of a segment of the z axis that is centred on the origin."""
    return _primitive(Shape.CAPSULE, (radius, length / 2, 0.0))


def cylinder(radius: float = 0.035, height: float = 0.1) -> Solid:
    """Centred on the origin, along z."""
    return _primitive(Shape.CYLINDER, (radius, height / 2, 0.0))


def mug(radius: float = 0.04, height: float = 0.09, wall: float = 0.005) -> Solid:
    """Centred on the origin and open upward, with a handle toward +y."""
    cup = _primitive(Shape.CUP, (radius - wall / 2, (height - wall) / 2, wall / 2))
    tube, span, reach = 0.06 * height, 0.5 * height, 0.6 * radius
    rung = capsule(tube, reach).moved(pose((0, radius + reach / 2, 0), (np.pi / 2, 0, 0)))
    grip = capsule(tube, span).at(0, radius + reach, 0)
    return cup | rung.at(0, 0, span / 2) | rung.at(0, 0, -span / 2) | grip


def bowl(radius: float = 0.07, wall: float = 0.004) -> Solid:
    """The lower half of a spherical shell round the origin."""
    return _primitive(Shape.BOWL, (radius - wall / 2, 0.0, wall / 2))


def ring(radius: float = 0.04, tube: float = 0.012) -> Solid:
    """A torus round the z axis."""
    return _primitive(Shape.RING, (radius, tube, 0.0))


def table(top: float = 0.0, width: float = 1.2) -> Solid:
    """A dark, square slab whose upper face is the plane z = top."""
    thickness = 0.04
    slab = _primitive(Shape.BOX, np.array([width, width, thickness]) / 2, tone=0.6)
    return slab.textured(2 * _OBJECT_GRAIN).at(0, 0, top - thickness / 2)


def room(size: ArrayLike = (4.0, 3.0, 2.5), furnished: bool = True) -> Solid:
    """Walls and a ceiling round the z axis, on the floor z = 0. Furniture is near the walls."""
    x, y, z = np.asarray(size) / 2
    solid = _primitive(Shape.ROOM, (x, y, z)).at(0, 0, z)
    if furnished:
        solid |= box((0.6, 1.2, 0.9)).at(x - 0.3, 0, 0.45)
        solid |= box((1.0, 0.4, 1.8)).at(-x / 3, y - 0.2, 0.9)
        solid |= sphere(0.3).at(0.5 - x, 0.5 - y, 0.3)
        solid |= cylinder(0.15, 1.2).at(x / 2, 0.4 - y, 0.6)
    return solid.textured(_ROOM_GRAIN)
