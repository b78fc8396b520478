"""How a task describes what there is to see. Every picture, still or moving, is drawn from this."""

import dataclasses
from collections.abc import Iterable
from typing import Literal, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from airschool.core.arrays import AnyArray, Scalar
from airschool.core.vector import Vector

Colour = Literal["ink", "faint", "blue", "orange", "green", "red", "yellow"]
GAP = (np.nan, np.nan, np.nan)  # lifts the pen


class Shape(eqx.Module):
    """Points in the world, one to a row, with two columns or three. A row of NaN breaks a line."""

    points: Float[AnyArray, "*steps points axes"]
    kind: Literal["line", "area", "dots"] = eqx.field(static=True, default="line")
    colour: Colour = eqx.field(static=True, default="ink")
    width: float = eqx.field(static=True, default=2.0)  # pixels
    # For something too small to see at scale: `points` are offsets from here, in tenths of the view.
    anchor: Float[AnyArray, "*steps axes"] | None = None
    trail: bool = eqx.field(static=True, default=False)  # draw where its anchor, or first point, has been
    heat: Scalar | None = None  # such as a speed, by which its trail is coloured from blue to red
    framed: bool = eqx.field(static=True, default=True)  # whether the view must take it in


class Scene(eqx.Module):
    """The view takes in `extent` and the shapes. With three axes the last is up."""

    shapes: tuple[Shape, ...]
    axes: tuple[str, ...] = eqx.field(static=True, default=("x (m)", "y (m)", "z (m)"))
    extent: Float[AnyArray, "*steps points axes"] | None = None
    to_scale: bool = eqx.field(static=True, default=True)  # whether all axes share one scale

    def adding(self, *shapes: Shape) -> Scene:
        """The same scene with more shapes, drawn behind the others."""
        return dataclasses.replace(self, shapes=(*shapes, *self.shapes))


class Panel(eqx.Module):
    """One step's part of a further picture in the report.

    A "raster" stacks a vector's values against time. "frames" shows some of the steps' images side by
    side. "pairs" holds rows of an estimate and its truth, one for each of `names`.
    """

    values: Float[AnyArray, "..."]
    kind: Literal["raster", "frames", "pairs"] = eqx.field(static=True)
    names: tuple[str, ...] = eqx.field(static=True, default=())


class Map(NamedTuple):
    """Values over a plane, indexed by x and then y."""

    values: Float[np.ndarray, "x y"]
    x: Float[np.ndarray, " x"]
    y: Float[np.ndarray, " y"]
    axes: tuple[str, str] = ("x (m)", "y (m)")


def rows(*points: Vector | Iterable[Scalar]) -> Float[Array, "points axes"]:
    """Points for a `Shape`."""
    return jnp.array([[*point] for point in points], jnp.float32)


def ring(radius: Scalar, corners: int = 16) -> Float[AnyArray, "points 3"]:
    """A closed level circle about the origin."""
    angles = np.linspace(0, 2 * np.pi, corners + 1)
    return radius * np.stack([np.cos(angles), np.sin(angles), 0 * angles], axis=1).astype(np.float32)


def cylinder(
    foot: Vector | Iterable[Scalar], radius: Scalar, height: Scalar, colour: Colour = "ink"
) -> Shape:
    """An upright one, to scale, standing on the point `foot`."""
    bottom, rise = rows(foot) + ring(radius, 12), rows((0.0, 0.0, height))
    sides = [rows(corner, corner + rise[0], GAP) for corner in bottom[:-1:3]]
    return Shape(
        jnp.concatenate([bottom, rows(GAP), bottom + rise, rows(GAP), *sides]), colour=colour, width=1.5
    )
