"""What a multirotor's flight controller knows, and how far that is from the truth."""

from typing import Any, NamedTuple, Self

import equinox as eqx
import numpy as np
from jax import Array

from airschool.core.arrays import Scalar
from airschool.core.inputs import Channel, Readings, channel
from airschool.core.random import Random
from airschool.core.rotation import Quaternion
from airschool.core.settings import setting
from airschool.core.vector import ZERO, Vector
from airschool.vehicles.body import Body


class _Target(NamedTuple):
    position: Vector
    velocity: Vector = ZERO
    acceleration: Vector | None = None
    jerk: Vector | None = None
    heading: Scalar | None = None  # None if any will do


class Target(_Target):
    """Where the vehicle should be: a `position`, and perhaps a `velocity` and a `heading`."""

    def __new__(cls, position: Vector, velocity: Vector = ZERO, *others: Any, **named: Any) -> Self:
        # JAX also makes one from placeholders, which must pass as they are.
        position, velocity = (
            Vector(*each) if isinstance(each, tuple | list | Array | np.ndarray) else each
            for each in (position, velocity)
        )
        return super().__new__(cls, position, velocity, *others, **named)

    _whole = "position"  # As an input, this field is plain `target`.
    _channels = {  # noqa: RUF012
        "position": Channel("m", "where the vehicle should be", "world"),
        "velocity": Channel("m/s", "how fast that point moves", "world", default=0.0),
        "acceleration": Channel("m/s^2", "the target's acceleration", "world", default=0.0, on_demand=True),
        "jerk": Channel("m/s^3", "the target's jerk", "world", default=0.0, on_demand=True),
        "heading": Channel("rad", "where the nose should point, anticlockwise from the x axis", default=0.0),
    }


POSITION = channel("m", "where the centre of mass is", "world")
QUATERNION = channel("", "the attitude as w, x, y, z; it turns body vectors into world vectors")
VELOCITY = channel("m/s", "how fast the centre of mass moves", "world")
BODY_RATE = channel("rad/s", "as a gyro gives it", "body")


class DroneReadings(Readings):
    """What a multirotor's flight controller knows."""

    position: Vector = POSITION
    quaternion: Quaternion = QUATERNION
    velocity: Vector = VELOCITY
    body_rate: Vector = BODY_RATE
    target: Target

    @staticmethod
    def of(body: Body, target: Target) -> "DroneReadings":
        return DroneReadings(**body._asdict(), target=target)


class Noise(eqx.Module):
    """Standard deviations of white, normal noise on each axis."""

    position: float = setting(0.002, "Noise on the position.", "m", ge=0, le=10)
    attitude: float = setting(0.005, "Noise on the attitude.", "rad", ge=0, le=0.5)
    velocity: float = setting(0.02, "Noise on the velocity.", "m/s", ge=0, le=10)
    # Measured in flight on a Crazyflie Brushless: 0.069 rad/s.
    body_rate: float = setting(0.07, "Noise on the gyro.", "rad/s", ge=0, le=10)

    def measure(self, body: Body, random: Random, vibration: Scalar | None = None) -> Body:
        """Rotors turn faster than the gyro is read, so their `vibration` is more white noise."""
        gyro = self.body_rate if vibration is None else Vector(self.body_rate, vibration).norm()
        return Body(
            position=body.position + random.noise_vector() * self.position,
            quaternion=body.quaternion.compose(
                Quaternion(1.0, *random.noise_vector() * (self.attitude / 2))
            ).normalised(),
            velocity=body.velocity + random.noise_vector() * self.velocity,
            body_rate=body.body_rate + random.noise_vector() * gyro,
        )
