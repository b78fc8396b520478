"""Smooth paths for a vehicle to follow."""

from typing import NamedTuple

import jax.numpy as jnp

from airschool.core.arrays import Scalar
from airschool.core.random import Random
from airschool.core.vector import ZERO, Vector
from airschool.sensors.readings import Target

CENTRE = Vector(0.0, 0.0, 7.0)  # m; high enough that an episode ends before the ground matters


class Wave(NamedTuple):
    """A sine on each axis."""

    amplitude: Vector  # m
    frequency: Vector  # rad/s
    phase: Vector  # rad


class Waves(NamedTuple):
    """A path that is a sum of sines about a centre, and how far along it the target is."""

    waves: tuple[Wave, ...]
    time: Scalar = 0.0

    @staticmethod
    def figure_eight(length: Scalar, lap: Scalar) -> Waves:
        """Twice as long as it is wide."""
        return Waves(
            (Wave(Vector(0.5, 0.25, 0.0) * length, Vector(1.0, 2.0, 0.0) * (2 * jnp.pi / lap), ZERO),)
        )

    @staticmethod
    def circle(diameter: Scalar, lap: Scalar) -> Waves:
        level = Vector(1.0, 1.0, 0.0)
        return Waves(
            (Wave(level * (diameter / 2), level * (2 * jnp.pi / lap), Vector(jnp.pi / 2, 0.0, 0.0)),)
        )

    @staticmethod
    def drawn(random: Random, acceleration: Scalar) -> Waves:
        """Two waves with periods of 2 to 20 s. Each swings up to 1.5 m, within half of `acceleration`."""

        def wave() -> Wave:
            frequency = 1.72 + 1.4 * random.signed_vector()
            most = ((frequency * frequency).map(jnp.reciprocal) * (acceleration / 2)).map(jnp.minimum, 1.5)
            return Wave(
                most * random.signed_vector() * Vector(1.0, 1.0, 0.4),
                frequency,
                jnp.pi * random.signed_vector(),
            )

        return Waves((wave(), wave()))

    def later(self, seconds: Scalar) -> Waves:
        return self._replace(time=self.time + seconds)

    def target(self) -> Target:
        position, velocity, acceleration, jerk = CENTRE, ZERO, ZERO, ZERO
        for amplitude, frequency, phase in self.waves:
            angle = frequency * self.time + phase
            offset, speed = amplitude * angle.map(jnp.sin), amplitude * frequency * angle.map(jnp.cos)
            position, velocity = position + offset, velocity + speed
            acceleration, jerk = (
                acceleration - offset * frequency * frequency,
                jerk - speed * frequency * frequency,
            )
        return Target(position, velocity, acceleration, jerk)
