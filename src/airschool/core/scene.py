"""How a task describes what there is to see. Every picture, still or moving, is drawn from this."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np

from airschool.core.vector import Scalar, Vector

Colour = Literal["ink", "faint", "blue", "orange", "green", "red", "yellow"]
GAP = (np.nan, np.nan, np.nan)  # lifts the pen


class Shape(eqx.Module):
    """Points in the world, one to a row, with two columns or three. A row of NaN breaks a line."""

    points: Any
    kind: Literal["line", "area", "dots"] = eqx.field(static=True, default="line")
    colour: Colour = eqx.field(static=True, default="ink")
    width: float = eqx.field(static=True, default=2.0)  # pixels
    # For something too small to see at scale: `points` are offsets from here, in tenths of the view.
    anchor: Any = None
    trail: bool = eqx.field(static=True, default=False)  # draw where its anchor, or first point, has been
    framed: bool = eqx.field(static=True, default=True)  # whether the view must take it in


class Scene(eqx.Module):
    """The view takes in `extent` and the shapes. With three axes the last is up."""

    shapes: tuple[Shape, ...]
    axes: tuple[str, ...] = eqx.field(static=True, default=("x (m)", "y (m)", "z (m)"))
    extent: Any = None  # points, as in a shape
    to_scale: bool = eqx.field(static=True, default=True)  # whether all axes share one scale


class Panel(eqx.Module):
    """One step's part of a further picture in the report.

    A "raster" stacks a vector's values against time. "frames" shows some of the steps' images side by
    side. "pairs" holds rows of an estimate and its truth, one for each of `names`.
    """

    values: Any
    kind: Literal["raster", "frames", "pairs"] = eqx.field(static=True)
    names: tuple[str, ...] = eqx.field(static=True, default=())


class Map(NamedTuple):
    """Values over a plane, indexed by x and then y."""

    values: np.ndarray
    x: np.ndarray
    y: np.ndarray
    axes: tuple[str, str] = ("x (m)", "y (m)")


def rows(*points: Vector | Iterable[Scalar]) -> Any:
    return jnp.array([[*point] for point in points], jnp.float32)


def ring(radius: Scalar, corners: int = 16) -> Any:
    """A closed level circle about the origin."""
    angles = np.linspace(0, 2 * np.pi, corners + 1)
    return radius * np.stack([np.cos(angles), np.sin(angles), 0 * angles], axis=1).astype(np.float32)
