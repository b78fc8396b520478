"""Feeling how strongly an unknown quadrotor answers its motors, to scale the commands by. It is made by hand.

Without it, a network finds a vehicle's gain by raising its own until the vehicle rocks.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from airschool.core.arrays import Scalar
from airschool.core.vector import ZERO, Vector
from airschool.sensors.estimator import low_pass
from airschool.vehicles.body import GRAVITY

# How the four rotors share thrust, roll, pitch and yaw.
PATTERNS = ((1, 1, 1, 1), (-1, -1, 1, 1), (-1, 1, 1, -1), (-1, 1, -1, 1))
NEUTRAL = 0.6  # the rotor speed at which a typical vehicle hovers
TYPICAL = Vector(800.0, 120.0)  # rad/s² in tilt and in yaw, for a unit of rotor speed
NOTICEABLE = Vector(3.0, 1.5)  # rad/s², below which an answer is mostly noise
WIDEST = 5.0  # times the typical gain, or that much less
SMOOTHING, TRIM_TIME, MEMORY = 0.06, 0.5, 2.0  # s
LIFT_LAG, LIFT_MEMORY, PRIOR = 0.14, 0.6, 0.1  # s


def efforts(command: Vector) -> Vector:
    """The mean rotor speed, and how far it differs for roll, pitch and yaw."""
    return Vector(*(command.dot(pattern) / 4 for pattern in PATTERNS))


def mixed(efforts: Vector) -> Vector:
    return Vector(*(efforts.dot(shares) for shares in zip(*PATTERNS, strict=True)))


class Sizing(NamedTuple):
    """Commands and answers pass through the same filters, and their powers are then compared."""

    asked: tuple[Vector, ...] = (ZERO,) * 4  # after the motors' lag, two smoothings, and the trim's filter
    answered: tuple[Vector, ...] = (ZERO,) * 3  # angular acceleration, after the last three of those
    asked_power: Vector = (NOTICEABLE / TYPICAL) ** 2 * PRIOR
    answered_power: Vector = NOTICEABLE**2 * PRIOR
    thrust: Scalar = NEUTRAL**2  # the mean square of the rotor speeds, as late as the lift is felt
    thrust_sum: Scalar = NEUTRAL**2 * PRIOR
    lift_sum: Scalar = GRAVITY * PRIOR

    @property
    def gains(self) -> Vector:
        """In tilt and in yaw, relative to a typical vehicle."""
        return ((self.answered_power / self.asked_power) ** 0.5 / TYPICAL).clip(1 / WIDEST, WIDEST)

    @property
    def hover(self) -> Scalar:
        return jnp.clip(jnp.sqrt(GRAVITY * self.thrust_sum / self.lift_sum), 0.25, 0.95)

    @property
    def scales(self) -> Vector:
        """What each of a typical vehicle's four efforts is multiplied by for this one."""
        tilt, yaw = 1 / self.gains
        return Vector(self.hover / NEUTRAL, tilt, tilt, yaw)

    def step(self, command: Vector, angular_acceleration: Vector, lift: Scalar, period: float) -> "Sizing":
        """`lift` is the specific force along the body's z axis."""
        asked = _filtered(self.asked, efforts(command)[1:], period)
        answered = _filtered(self.answered, angular_acceleration, period)
        asked_now, answered_now = (_power(stages[-2] - stages[-1]) for stages in (asked, answered))
        # A quiet flight says nothing new, so it must not wear away what is known.
        expected = asked_now * (self.gains * TYPICAL / NOTICEABLE) ** 2
        weight = expected / (expected + 1) * period
        thrust = self.thrust + (command.dot(command) / 4 - self.thrust) * (period / (period + LIFT_LAG))
        after = Sizing(
            asked,
            answered,
            self.asked_power + (asked_now - self.asked_power / MEMORY) * weight,
            self.answered_power + (answered_now - self.answered_power / MEMORY) * weight,
            thrust,
            self.thrust_sum + (thrust - self.thrust_sum / LIFT_MEMORY) * period,
            self.lift_sum + (jnp.clip(lift, 1.0, 50.0) - self.lift_sum / LIFT_MEMORY) * period,
        )
        return jax.lax.stop_gradient(after)


def _filtered(stages: tuple[Vector, ...], value: Vector, period: float) -> tuple[Vector, ...]:
    """The last stage is the slow one, which is taken away to leave out any steady trim."""
    after = []
    for place, earlier in enumerate(stages, 1):
        value = low_pass(earlier, value, TRIM_TIME if place == len(stages) else SMOOTHING, period)
        after.append(value)
    return tuple(after)


def _power(axes: Vector) -> Vector:
    return Vector(axes.x**2 + axes.y**2, axes.z**2)
