"""Gates and poles, and the clearance of a vehicle from them.

A clearance is the gap in metres along the best of a few directions, so it is never more than the true one.
It is negative only on contact, or within millimetres of a corner.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from airschool.core.arrays import AnyArray, Flag, Scalar
from airschool.core.rotation import Quaternion
from airschool.core.vector import Vector


class Hull(NamedTuple):
    """The box around a vehicle: its centre, and the vectors from there to three of its faces."""

    centre: Vector
    halves: tuple[Vector, ...]

    @staticmethod
    def of(position: Vector, attitude: Quaternion, size: tuple[float, float, float]) -> Hull:
        return Hull(
            position, tuple(axis * (edge / 2) for axis, edge in zip(attitude.axes(), size, strict=True))
        )

    def reach(self, direction: Vector) -> Scalar:
        """How far it extends from its centre along a unit vector."""
        return Vector(*(abs(half.dot(direction)) for half in self.halves)).sum()


class Frame(NamedTuple):
    """A square gate's sizes, in metres. It is passed along its own x axis."""

    opening: float
    outside: float
    thickness: float
    stand: float  # the width of the post below it; 0 for none


class Gates(NamedTuple):
    """One gate, or several along the last axis of every part."""

    position: Vector
    quaternion: Quaternion

    def local(self, point: Vector) -> Vector:
        return self.quaternion.to_body(point - self.position)

    def crossing(self, before: Vector, after: Vector) -> tuple[Flag, Flag, Scalar]:
        """Whether a step crosses the gate's plane forwards, or backwards, and how far off centre.

        That distance is the larger of the sideways and the upward one.
        """
        start, end = self.local(before), self.local(after)
        forwards, backwards = (start.x < 0) & (end.x >= 0), (start.x >= 0) & (end.x < 0)
        share = jnp.clip(abs(start.x) / (abs(start.x - end.x) + 1e-3), 0.0, 1.0)
        return forwards, backwards, abs((start + (end - start) * share)[1:]).max()

    def distance(self, point: Vector, frame: Frame) -> Array:
        """Roughly how far a point is from the frame or its post. It costs far less than a clearance."""
        x, y, z = self.local(point)
        aside = jnp.maximum(abs(y), abs(z))
        beside = jnp.maximum(jnp.maximum(aside - frame.outside / 2, frame.opening / 2 - aside), 0.0)
        if frame.stand:
            beside = jnp.where(z < -frame.outside / 2, jnp.minimum(beside, abs(y)), beside)
        return Vector(x, beside).norm()

    def clearance(self, hull: Hull, frame: Frame) -> Array:
        x, y, z = self.local(hull.centre)
        halves = [self.quaternion.to_body(half) for half in hull.halves]
        reach = Vector(*(Vector(*(abs(half[axis]) for half in halves)).sum() for axis in range(3)))
        middle, width = (frame.outside + frame.opening) / 4, (frame.outside - frame.opening) / 4

        def from_bar(across: Array, along: Array, axis: int) -> Array:
            """The nearer of the two bars that lie across this axis."""
            flat = [Vector(half.x, half[axis]) for half in halves]
            apart = Vector(x, across - jnp.where(across < 0, -middle, middle))
            beside = _between_rectangles(apart, Vector(frame.thickness / 2, width), flat)
            return jnp.maximum(beside, abs(along) - frame.outside / 2 - reach[3 - axis])

        nearest = jnp.minimum(from_bar(y, z, 1), from_bar(z, y, 2))
        if not frame.stand:
            return nearest
        beside = Vector(abs(x), abs(y)) - reach[:2] - frame.stand / 2
        return jnp.minimum(nearest, jnp.maximum(beside.max(), z + frame.outside / 2 - reach.z))


class Poles(NamedTuple):
    """One upright pole, or several along the last axis of every part."""

    top: Vector
    radius: Scalar | AnyArray

    def clearance(self, hull: Hull) -> Array:
        apart, flat = (hull.centre - self.top)[:2], [half[:2] for half in hull.halves]
        distance = apart.norm(1e-4)
        straight = distance - Vector(*(abs(half.dot(apart)) for half in flat)).sum() / distance
        beside = jnp.maximum(straight, _between_rectangles(apart, Vector(0.0, 0.0), flat)) - self.radius
        return jnp.maximum(beside, hull.centre.z - self.top.z - hull.reach(Vector(0.0, 0.0, 1.0)))


def _between_rectangles(apart: Vector, halves: Vector, flat: list[Vector]) -> Scalar:
    """In a plane, between a rectangle along the axes and a hull's shadow: the separating axis test."""
    gaps = [abs(apart[axis]) - halves[axis] - sum(abs(half[axis]) for half in flat) for axis in range(2)]
    for edge in flat[:2]:
        normal = Vector(-edge.y, edge.x) / edge.norm(1e-4)
        shadow = sum(abs(other.dot(normal)) for other in flat if other is not edge)
        gaps.append(abs(apart.dot(normal)) - abs(normal).dot(halves) - shadow)
    return functools.reduce(jnp.maximum, gaps)


def nearest_on_step(before: Vector, after: Vector, offset: Vector) -> tuple[Vector, Scalar]:
    """The point of a step that is nearest to a place `offset` from its start, and its unclipped share.

    With two parts to `offset`, the place is a vertical line.
    """
    step = after - before
    moved = step[: len(offset)]
    share = jax.lax.stop_gradient(offset.dot(moved) / (moved.dot(moved) + 1e-9))
    return before + step * jnp.clip(share, 0.0, 1.0), share


def picked[Several](several: Several, weights: Float[AnyArray, " things"]) -> Several:
    """The one for which `weights` is 1."""
    return jax.tree.map(lambda part: jnp.sum(part * weights, axis=-1), several)


def least(values: Float[Array, " things"]) -> Float[Array, " things"]:
    """Weights that pick the least."""
    return 1.0 * (jnp.arange(values.shape[-1]) == jnp.argmin(values))
