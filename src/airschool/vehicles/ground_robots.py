"""The ground robots of IARC Mission 7. Each field holds one value for every robot."""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float

from airschool.core.arrays import AnyArray, Scalar
from airschool.core.trees import select
from airschool.core.vector import Vector, clip

SPEED = 0.33  # m/s
RADIUS = 0.17  # m
SPIN = 1.279  # rad/s, turning on the spot
VEER = math.radians(20) / 0.85  # rad/s, turning while running
CYCLE = 20.0  # s between timed reversals
REVERSAL = math.pi / SPIN  # s
LEG = SPEED * (CYCLE - REVERSAL)  # m, run between two reversals

type PerRobot = Float[Array, "robots ..."]


def turned(heading: Vector, cosine: Scalar, sine: Scalar) -> Vector:
    """Clockwise."""
    return Vector(heading.x * cosine + heading.y * sine, heading.y * cosine - heading.x * sine)


class Robots(NamedTuple):
    position: Vector  # m
    heading: Vector  # a unit vector, which saves a sine and a cosine at every tick
    turn: PerRobot  # rad still to be turned on the spot, clockwise
    veer: PerRobot  # rad still to be turned while running, clockwise

    def pressed(self, solid: Bool[Array, "robots ..."]) -> Bool[Array, "robots ..."]:
        """Whose bumper is pressed: another robot, of those that are `solid`, touches its front half."""
        xs, ys = jnp.where(solid, self.position.x, 1e4), self.position.y
        pressed = jnp.zeros_like(solid)
        for other in zip(jnp.unstack(xs), jnp.unstack(ys), strict=True):
            apart = Vector(*other) - self.position
            pressed |= (apart.dot(apart) < (2 * RADIUS) ** 2) & (apart.dot(self.heading) > 0)
        return pressed

    def moved(
        self, stopped: Bool[Array, "robots ..."], curve: Float[AnyArray, "robots ..."], duration: float
    ) -> Robots:
        """After a short time. `curve` is a steady clockwise rate of turn while running, in rad/s."""
        running = jnp.where((self.turn > 0) | stopped, 0.0, duration)
        spin, veer = jnp.minimum(self.turn, SPIN * duration), clip(self.veer, -VEER * running, VEER * running)
        angle = spin + veer + curve * running
        # Series for a small angle, and one Newton step back to unit length.
        square, restore = angle * angle, 1.5 - 0.5 * self.heading.dot(self.heading)
        cosine, sine = (
            1 - square * (1 / 2 - square * (1 / 24)),
            angle * (1 - square * (1 / 6 - square * (1 / 120))),
        )
        return Robots(
            self.position + self.heading * (SPEED * running),
            turned(self.heading, cosine * restore, sine * restore),
            self.turn - spin,
            self.veer - veer,
        )

    def courses(self) -> Courses:
        return Courses(
            self.position, turned(self.heading, jnp.cos(self.turn), jnp.sin(self.turn)), self.turn / SPIN
        )


class Courses(NamedTuple):
    """Robots as a herder foresees them: without noise or collisions."""

    position: Vector
    heading: Vector  # once any turn is over
    wait: PerRobot  # s until then

    def run(self, seconds: Scalar) -> Courses:
        moving = jnp.maximum(seconds - self.wait, 0.0)
        return Courses(
            self.position + self.heading * (SPEED * moving), self.heading, self.wait + moving - seconds
        )

    def reversed(self) -> Courses:
        return Courses(self.position, -self.heading, self.wait + REVERSAL)

    def tapped(self) -> Courses:
        return Courses(self.position, turned(self.heading, 0.5**0.5, 0.5**0.5), self.wait + REVERSAL / 4)

    def later(self, seconds: Scalar, to_reversal: Scalar) -> tuple[Courses, Scalar]:
        """After up to a cycle, and the time to the next reversal from then."""
        left = to_reversal - jnp.minimum(seconds, CYCLE)
        first = self.run(to_reversal - jnp.maximum(left, 0.0))
        return select(
            left > 1e-3, (first, left), (first.reversed().run(jnp.maximum(-left, 0.0)), left + CYCLE)
        )

    def centre(self, to_reversal: Scalar) -> Vector:
        """The middle of the line along which each will shuttle. Only a touch or chance moves it."""
        return self.run(to_reversal).position - self.heading * (LEG / 2)
