"""Gates and poles to scale, as shapes for a scene."""

import jax
import jax.numpy as jnp
import numpy as np

from airschool.core.arrays import AnyArray
from airschool.core.scene import GAP, Colour, Shape, cylinder, ring, rows
from airschool.core.vector import Vector
from airschool.worlds.obstacles import Frame, Gates, Poles

_CORNERS = np.array([(0, 1, 1), (0, -1, 1), (0, -1, -1), (0, 1, -1), (0, 1, 1), GAP]) / 2


def squares(gates: Gates, frame: Frame, colour: Colour = "ink") -> Shape:
    """The inner and outer edge of each gate, its post, and a stroke the way that it is passed."""

    def outline(gate: Gates) -> jax.Array:
        onward = np.array([(0, 0, 0.5), (0.4, 0, 0.5), GAP]) * frame.outside
        corners = np.vstack([_CORNERS * frame.opening, _CORNERS * frame.outside, onward])
        centre = gate.position.array()
        points = centre + corners @ rows(*gate.quaternion.axes())
        post = rows(gate.position - Vector(0.0, 0.0, frame.outside / 2), (*gate.position[:2], 0.0), GAP)
        return jnp.vstack([points, post]) if frame.stand else points

    return Shape(jax.vmap(outline)(gates).reshape(-1, 3), colour=colour, width=1.5)


def spheres(centres: Vector, radius: float, colour: Colour = "ink") -> Shape:
    level = np.vstack([ring(radius, 12), GAP])
    rings = np.vstack([level, level[:, [0, 2, 1]], level[:, [2, 0, 1]]])
    return Shape((centres.array()[:, None] + rings).reshape(-1, 3), colour=colour, width=1.5)


def cylinders(poles: Poles) -> Shape:
    def outline(pole: Poles) -> AnyArray:
        return cylinder((*pole.top[:2], 0.0), jnp.asarray(pole.radius), pole.top.z).points

    return Shape(jax.vmap(outline)(poles).reshape(-1, 3), width=1.5)
