"""What a multirotor's flight controller knows, and how far that is from the truth."""

from typing import NamedTuple

import equinox as eqx

from airschool.core.random import Random
from airschool.core.rotation import Quaternion
from airschool.core.settings import setting
from airschool.core.vector import ZERO, Scalar, Vector
from airschool.vehicles.body import Body
from airschool.vehicles.multirotor import Multirotor


class Target(NamedTuple):
    """Where the vehicle should be, in the world."""

    position: Vector  # m
    velocity: Vector = ZERO  # m/s
    acceleration: Vector | None = None  # m/s²; this and the jerk are for the baseline alone
    jerk: Vector | None = None  # m/s³
    heading: Scalar = None  # rad, anticlockwise from x; None if any will do


class Readings(NamedTuple):
    position: Vector  # m, world
    quaternion: Quaternion
    velocity: Vector  # m/s, world
    body_rate: Vector  # rad/s, body
    target: Target
    vehicle: Multirotor | None = None  # for a baseline that is told what it flies; never for a policy


class Noise(eqx.Module):
    """Standard deviations of white, normal noise on each axis."""

    position: float = setting(0.002, "Noise on the position.", "m", ge=0, le=10)
    attitude: float = setting(0.005, "Noise on the attitude.", "rad", ge=0, le=0.5)
    velocity: float = setting(0.02, "Noise on the velocity.", "m/s", ge=0, le=10)
    # Measured in flight on a Crazyflie Brushless: 0.069 rad/s.
    body_rate: float = setting(0.07, "Noise on the gyro.", "rad/s", ge=0, le=10)

    def measure(self, body: Body, random: Random) -> Body:
        return Body(
            position=body.position + random.noise_vector() * self.position,
            quaternion=body.quaternion.compose(
                Quaternion(1.0, *random.noise_vector() * (self.attitude / 2))
            ).normalised(),
            velocity=body.velocity + random.noise_vector() * self.velocity,
            body_rate=body.body_rate + random.noise_vector() * self.body_rate,
        )
