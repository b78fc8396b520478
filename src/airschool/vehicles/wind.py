"""A steady wind with gusts on top."""

from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp

from airschool.core.arrays import Scalar
from airschool.core.random import Random
from airschool.core.settings import setting
from airschool.core.vector import Vector


class Air(NamedTuple):
    steady: Vector  # m/s, in the world
    velocity: Vector  # m/s, gusts included


class Wind(eqx.Module):
    """Gusts are an Ornstein-Uhlenbeck process on each axis, about a level wind fixed for the episode."""

    speed: float = setting(0.5, "Steady wind speed; its direction is random.", "m/s", ge=0, le=50)
    gust: float = setting(0.0, "Standard deviation of the gusts on each axis.", "m/s", ge=0, le=20)
    gust_time: float = setting(1.0, "Correlation time of the gusts.", "s", gt=0, le=1000)

    def start(self, random: Random) -> Air:
        bearing = jnp.pi * random.signed()
        steady = Vector(jnp.cos(bearing), jnp.sin(bearing), 0.0) * self.speed
        return Air(steady, steady + random.noise_vector() * self.gust)

    def step(self, air: Air, random: Random, duration: Scalar) -> Air:
        kept = jnp.exp(-duration / self.gust_time)
        kick = random.noise_vector() * (self.gust * jnp.sqrt(1 - kept * kept))
        return Air(air.steady, air.steady + (air.velocity - air.steady) * kept + kick)
