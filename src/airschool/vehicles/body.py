"""The rigid body, and the one integrator that moves it."""

from typing import NamedTuple

import jax.numpy as jnp

from airschool.core.arrays import Scalar
from airschool.core.rotation import LEVEL, Quaternion
from airschool.core.trees import select
from airschool.core.vector import ZERO, Vector

GRAVITY = 9.80665  # m/s²

# rad/s, about three times a flight gyro's range. A step cannot resolve a faster spin, and the
# gyroscopic term would feed on its own error until it overflowed.
RATE_LIMIT = 100.0


class Body(NamedTuple):
    position: Vector = ZERO  # m, of the centre of mass, in the world
    quaternion: Quaternion = LEVEL
    velocity: Vector = ZERO  # m/s, in the world
    body_rate: Vector = ZERO  # rad/s, about the body's axes


def translate(
    position: Vector, velocity: Vector, acceleration: Vector, duration: Scalar
) -> tuple[Vector, Vector]:
    """The part of `advance` that moves the centre of mass."""
    velocity = velocity + acceleration * duration
    return position + velocity * duration, velocity


def advance(
    body: Body, acceleration_world: Vector, torque_body: Vector, inertia: Vector, duration: Scalar
) -> Body:
    """One step of semi-implicit Euler: rates move first, then the pose moves at the new rates."""
    momentum = inertia * body.body_rate
    momentum = momentum + (torque_body - body.body_rate.cross(momentum)) * duration
    body_rate = (momentum / inertia).clip(-RATE_LIMIT, RATE_LIMIT)
    position, velocity = translate(body.position, body.velocity, acceleration_world, duration)
    return Body(position, body.quaternion.turned(body_rate * duration), velocity, body_rate)


def meet_ground(before: Body, after: Body) -> tuple[Body, Scalar]:
    """Stop a step at the ground, z = 0: the body stands level where it was, without bouncing or sliding.

    Also returns the speed of the contact, or 0 if there was none. The task judges what is a crash.
    """
    standing = Body(Vector(before.position.x, before.position.y, 0.0), before.quaternion.levelled())
    touching = after.position.z <= 0
    return select(touching, standing, after), jnp.where(touching, after.velocity.norm(), 0.0)
