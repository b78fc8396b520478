"""A lander's state, the same on the original's axes, and the network's view of that."""

from typing import NamedTuple

import jax.numpy as jnp

from airschool.core.arrays import Count, Flag, Scalar
from airschool.core.observation import Observation
from airschool.core.records import Record
from airschool.core.vector import Vector
from airschool.vehicles.multirotor import MultirotorState

OFFSET_KNEE = 2.0  # m, past which the offset saturates
ANGLE_SCALE, RATE_SCALE = 5.0, 2.5  # 1/rad and s/rad
HEIGHT_SCALE, CLIMB_SCALE = 0.3, 0.6  # 1/m and s/m


class Descent(Record):
    motion: MultirotorState
    grounded: Count = 0  # steps since contact, during which nothing flies
    soft: Flag = False  # whether that contact was gentle enough
    verdict: Count = 0  # the value of `grounded` at which it has crashed or landed


class Seen(NamedTuple):
    """The state on the original's axes."""

    x: Scalar
    x_speed: Scalar
    y: Scalar
    y_speed: Scalar
    z: Scalar
    z_speed: Scalar
    roll: Scalar
    roll_rate: Scalar
    pitch: Scalar
    pitch_rate: Scalar

    @property
    def turning(self) -> Vector:
        return Vector(self.roll, self.roll_rate, self.pitch, self.pitch_rate)


def scaled(offset: Vector, drift: Vector, height: Scalar, climb: Scalar, turning: Vector) -> Observation:
    """Finest near the pad, where the score is decided. `turning` has each angle, and then its rate."""
    offset = offset * (OFFSET_KNEE / offset.norm(OFFSET_KNEE))
    return Observation(
        offset=offset,
        drift=drift,
        turning=turning * ((ANGLE_SCALE, RATE_SCALE) * len(offset)),
        near_height=jnp.tanh(height),
        height=height * HEIGHT_SCALE,
        climb=climb * CLIMB_SCALE,
        unsettled=offset.norm(0.1) + 0.5 * drift.norm(0.1),
    )
