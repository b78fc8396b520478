"""Line drawings of the vehicles."""

import jax.numpy as jnp
import numpy as np

from airschool.core.arrays import Scalar
from airschool.core.scene import GAP, Shape, ring, rows
from airschool.core.vector import Vector
from airschool.vehicles.body import Body
from airschool.vehicles.multirotor import Multirotor

ARM = 0.75  # the length of a multirotor's arm in its drawing
_FUSELAGE = [
    (1.3, 0.2),
    (1.05, 0.36),
    (-0.85, 0.36),
    (-1.2, 0.85),
    (-1.42, 0.85),
    (-1.3, 0.3),
    (-0.6, 0.1),
    (1.05, 0.1),
]
_WING = [(0.45, 0.22), (-0.25, -0.02), (-0.45, -0.02), (-0.1, 0.22)]


def multirotor(vehicle: Multirotor, body: Body) -> tuple[Shape, ...]:
    """Arms, legs and rotor discs. The front discs are orange."""
    axes, centre = rows(*body.quaternion.axes()), body.position.array()
    hubs = rows(*zip(vehicle.rotor_x, vehicle.rotor_y, [0.0] * vehicle.rotors, strict=True)) * (
        ARM / vehicle.arm
    )
    leg = np.array([0, 0, -0.3])
    arms = jnp.concatenate([rows(hub, 0 * hub, 0.3 * hub + leg, GAP) for hub in hubs])
    disc = np.vstack([ring(1.4 / vehicle.rotors, 10) + np.array([0, 0, 0.06]), GAP])
    discs, ahead = hubs[:, None] + disc, hubs[:, None, :1] > 0
    front, rear = (jnp.where(side, discs, np.nan).reshape(-1, 3) @ axes for side in (ahead, ~ahead))
    return (
        Shape(arms @ axes, width=2.5, anchor=centre, trail=True),
        Shape(rear, colour="blue", anchor=centre),
        Shape(front, colour="orange", anchor=centre),
    )


def aeroplane(position: Vector, pitch: Scalar) -> tuple[Shape, ...]:
    turn = rows((jnp.cos(pitch), jnp.sin(pitch)), (-jnp.sin(pitch), jnp.cos(pitch))) * 0.6
    return (
        Shape(rows(*_FUSELAGE) @ turn, "area", "blue", anchor=position.array(), trail=True),
        Shape(rows(*_WING) @ turn, "area", "ink", anchor=position.array()),
    )


def runway(length: Scalar, height: float) -> tuple[Shape, ...]:
    """The runway in profile, under the height to be reached."""
    return (
        Shape(rows((0, 0), (length, 0)), width=4.0, framed=False),
        Shape(rows((0, height), (length, height)), colour="green", width=1.5, framed=False),
    )


def pad(radius: Scalar) -> Shape:
    return Shape(ring(radius, 24), "area", "yellow")
