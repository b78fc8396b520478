"""The ball that `pursuit` chases."""

from typing import NamedTuple

import equinox as eqx

from airschool.core.random import Random
from airschool.core.settings import setting
from airschool.core.vector import Vector


class Ball(NamedTuple):
    position: Vector
    velocity: Vector
    drift: Vector  # m/s, where it would go if left alone


class Quarry(eqx.Module):
    """It wanders, and as the vehicle nears it flees both away and to the side."""

    radius: float = setting(0.25, "Its radius.", "m", gt=0, le=2)
    wander: float = setting(
        1.0, "Standard deviation of its speed on a level axis; half that upward.", "m/s", ge=0, le=20
    )
    flee: float = setting(2.0, "Speed added at no distance; half that at 2 m.", "m/s", ge=0, le=20)
    response: float = setting(0.4, "How long it takes to change speed.", "s", ge=0.01, le=100)

    def start(self, random: Random, chaser: Vector) -> Ball:
        """3 to 5 m above, and to the side by up to half of that on each axis."""
        drift = self._drawn_drift(random)
        return Ball(
            chaser + Vector(*(0.5 * random.signed_vector(2)), 1.0) * random.uniform(3, 5), drift, drift
        )

    def step(self, ball: Ball, chaser: Vector, random: Random, period: float) -> Ball:
        away = ball.position - chaser
        aside = Vector(away.x, away.y, 0.0)
        escape = away / away.norm(0.05) + aside / aside.norm(0.1)
        wanted = ball.drift + escape * (self.flee / (escape.norm(0.05) * (1 + away.dot(away) / 4)))
        velocity = ball.velocity + (wanted - ball.velocity) * (period / self.response)
        drift = ball.drift * (1 - period / 2) + self._drawn_drift(random) * period**0.5
        return Ball(ball.position + velocity * period, velocity, drift)

    def _drawn_drift(self, random: Random) -> Vector:
        return random.noise_vector() * Vector(1.0, 1.0, 0.5) * self.wander
