"""Recover from a throw and hold a point."""

from typing import Any, ClassVar

import equinox as eqx
import jax.numpy as jnp

from airschool.core.random import Random
from airschool.core.rotation import Quaternion
from airschool.core.settings import group, setting
from airschool.core.vector import UP, Vector
from airschool.sensors.readings import Target
from airschool.tasks.multirotor import PPO_RECIPE, Flight, MultirotorTask
from airschool.vehicles.body import Body
from airschool.vehicles.multirotor import MultirotorState

POINT = Vector(0.0, 0.0, 5.0)  # m; high enough that an episode ends before the ground matters


class Throw(eqx.Module):
    """Each is drawn uniformly, up to its limit. The heading is any."""

    position: float = setting(1.0, "Distance from the starting point on each axis.", "m", ge=0, le=2)
    velocity: float = setting(1.0, "Speed on each axis.", "m/s", ge=0, le=20)
    tilt: float = setting(jnp.pi / 2, "Angle from level, in any direction.", "rad", ge=0, le=3.1416)
    body_rate: float = setting(1.0, "Rate about each axis.", "rad/s", ge=0, le=30)

    def draw(self, random: Random, around: Vector) -> Body:
        bearing = jnp.pi * random.signed()
        tilt = Quaternion.about(Vector(jnp.cos(bearing), jnp.sin(bearing), 0.0), random.uniform(0, self.tilt))
        return Body(
            position=around + random.signed_vector() * self.position,
            quaternion=Quaternion.about(UP, jnp.pi * random.signed()).compose(tilt),
            velocity=random.signed_vector() * self.velocity,
            body_rate=random.signed_vector() * self.body_rate,
        )


class Hover(MultirotorTask):
    """Starts tumbling within a metre of the point, its rotors at 50 to 100% of hover speed.

    Success is staying within 5 cm for the whole last second, never having been 4 m away.
    """

    throw: Throw = group(Throw())

    recipes: ClassVar[dict[str, dict[str, Any]]] = {
        "bptt": {
            "network.normalise": False,
            "learner.quick_compile": True,
            "learner.iterations": 100,
            "learner.learning_rate": 0.03,
        },
        "ppo": PPO_RECIPE,
    }

    def start(self, random: Random) -> tuple[MultirotorState, None]:
        body = self.throw.draw(random, POINT)
        return MultirotorState(body, self.handling.hover_speeds * random.uniform(0.5, 1.0)), None

    def target(self, state: Flight) -> Target:
        return Target(POINT)
