"""How a multirotor starts in the air."""

import equinox as eqx
import jax.numpy as jnp

from airschool.core.random import Random
from airschool.core.rotation import Quaternion
from airschool.core.settings import setting
from airschool.core.vector import UP, Vector
from airschool.vehicles.body import Body


class Throw(eqx.Module):
    """Each is drawn uniformly, up to its limit."""

    position: float = setting(1.0, "Distance from the starting point on each axis.", "m", ge=0, le=2)
    velocity: float = setting(1.0, "Speed on each axis.", "m/s", ge=0, le=20)
    tilt: float = setting(jnp.pi / 2, "Angle from level, in any direction.", "rad", ge=0, le=3.1416)
    body_rate: float = setting(1.0, "Rate about each axis.", "rad/s", ge=0, le=30)
    heading: float = setting(jnp.pi, "Angle of the nose from the x axis.", "rad", ge=0, le=3.1416)

    def draw(self, random: Random, around: Vector) -> Body:
        bearing = jnp.pi * random.signed()
        tilt = Quaternion.about(Vector(jnp.cos(bearing), jnp.sin(bearing), 0.0), random.uniform(0, self.tilt))
        return Body(
            position=around + random.signed_vector() * self.position,
            quaternion=Quaternion.about(UP, self.heading * random.signed()).compose(tilt),
            velocity=random.signed_vector() * self.velocity,
            body_rate=random.signed_vector() * self.body_rate,
        )
