"""What a real multirotor has, and its file leaves out."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp

from airschool.core.arrays import Scalar
from airschool.core.random import Random
from airschool.core.settings import Span, setting, span
from airschool.core.vector import Vector
from airschool.sensors.estimator import ESTIMATORS, FLAWLESS, Estimator, Positioning
from airschool.vehicles.multirotor import Multirotor

SAG_TIME = 5.0  # s, the time constant with which the thrust falls to its lowest
LEGS = 0.7  # arms: how far the rotors stand above the ground


class Condition(NamedTuple):
    """The state of one episode's airframe."""

    sag: Scalar  # the share of the thrust that is lost now
    final_sag: Scalar
    torque: Vector  # in the units of the settings `torque` and `yaw_imbalance`


class Imperfections(eqx.Module):
    """They are static, so that one that is switched off costs nothing."""

    sag: Span = setting(
        (0.0, 0.1), "Share of the thrust that a falling battery takes.", static=True, within=(0, 0.9)
    )
    dead_band: float = setting(
        0.17,
        "A rotor that is asked for less than this share of its hover thrust stops.",
        static=True,
        ge=0,
        lt=1,
    )
    ground_effect: float = setting(
        0.12, "Share of thrust that is gained on the ground, if there is one.", static=True, ge=0, le=1
    )
    torque: float = setting(
        0.005, "The most steady torque in roll and pitch, over weight times arm.", static=True, ge=0, le=0.5
    )
    yaw_imbalance: float = setting(
        0.06, "The most steady torque in yaw, over that of all rotors.", static=True, ge=0, le=0.5
    )
    added_lag: float = setting(
        0.0, "Added to the estimator's lag in every episode.", "s", static=True, ge=0, le=1
    )
    added_vibration: float = setting(
        0.0, "Added to the gyro's vibration in every episode.", "rad/s", static=True, ge=0, le=10
    )
    spare_lag: float = setting(
        0.0,
        "A quarter of the episodes get up to this much more lag, unless ideal.",
        "s",
        static=True,
        ge=0,
        le=1,
    )
    spare_delay: float = setting(
        0.0, "Added to the upper end of the commands' delay, unless ideal.", "s", static=True, ge=0, le=0.2
    )

    def __post_init__(self) -> None:
        self.sag = span(self.sag)

    def estimator(self, positioning: Positioning) -> Estimator | None:
        """Nothing, if the readings are the truth and white noise."""
        if positioning != "ideal":
            usual = eqx.tree_at(lambda each: each.spare_lag, ESTIMATORS[positioning], self.spare_lag)
            return usual.worsened(self.added_lag, self.added_vibration)
        if self.added_lag or self.added_vibration:
            return FLAWLESS.worsened(self.added_lag, self.added_vibration)
        return None

    def start(self, random: Random) -> Condition | None:
        if not (self.sag[1] or self.torque or self.yaw_imbalance):
            return None
        final_sag = random.uniform(*self.sag)
        torque = random.signed_vector() * Vector(self.torque, self.torque, self.yaw_imbalance)
        return Condition(final_sag * random.uniform(), final_sag, torque)

    def step(self, condition: Condition | None, period: float) -> Condition | None:
        if condition is None:
            return None
        return condition._replace(
            sag=condition.sag + (condition.final_sag - condition.sag) * (period / SAG_TIME)
        )

    def apply(self, vehicle: Multirotor, condition: Condition | None, height: Scalar | None) -> Multirotor:
        """The vehicle as it is now. `height` is above the ground, if there is one."""
        if self.ground_effect and height is not None:
            # Cheeseman and Bennett (1955): the gain falls with the square of the rotors' height.
            gain = self.ground_effect / (1 + jnp.maximum(height, 0.0) / (LEGS * vehicle.arm)) ** 2
            vehicle = vehicle.replace(thrust_scale=vehicle.thrust_scale * (1 + gain))
        if condition is None:
            return vehicle
        condition = jax.lax.stop_gradient(condition)
        levers = Vector(vehicle.arm, vehicle.arm, abs(vehicle.yaw_per_thrust.x))
        return vehicle.replace(
            thrust_scale=vehicle.thrust_scale * (1 - condition.sag),
            outside_torque=condition.torque * levers * (vehicle.mass * vehicle.gravity),
        )

    def past_dead_band(self, vehicle: Multirotor, motors: Vector) -> Vector:
        if not self.dead_band:
            return motors
        least = self.dead_band * vehicle.mass * vehicle.gravity / vehicle.rotors
        return motors.map(
            lambda speed, thrust: jnp.where(thrust < least, 0.0, speed), vehicle.thrusts(motors)
        )


NO_IMPERFECTIONS = Imperfections(
    sag=(0.0, 0.0), dead_band=0.0, ground_effect=0.0, torque=0.0, yaw_imbalance=0.0
)
