"""What a multirotor's policy sees and how it acts, in terms that are the same for every vehicle.

All of it comes from what a flight controller knows. The scales were found by a search across the
presets and two sluggish vehicles; they bring each input to about 1 when it matters.
"""

import jax
import jax.numpy as jnp
import numpy as np

from airschool.core.actions import Continuous
from airschool.core.arrays import Scalar
from airschool.core.observation import Observation
from airschool.core.records import Record
from airschool.core.vector import UP, ZERO, Vector
from airschool.sensors.readings import DroneReadings
from airschool.vehicles.handling import Handling
from airschool.vehicles.multirotor import Multirotor

TOP_RATES = Vector(10.0, 10.0, 4.0)  # rad/s, for an action of 1
NEAR = 0.25  # m; larger errors stay out of the integral, so that a long way in does not wind it up

ERROR_SCALE, ERROR_KNEE = 1.2, 0.5  # The error saturates past the knee, in m, so a far target looks near.
VELOCITY_SCALE = 0.55  # s/m
TILT_SCALE = 1.4
EFFORT_SCALE = 0.37  # for a strong effort
DRIFT_SCALE = 4.0  # 1/(m s)
TURN_SCALE = 0.75  # 1/rad
HEADING_SCALE, HEADING_INTEGRAL_SCALE = 2.0, 4.0  # 1/rad, and 1/(rad s)
NEAR_HEADING = 0.4  # rad, as NEAR is for the position


class DroneRecall(Record):
    """What the flight computer keeps from step to step."""

    rotor_speeds: Vector  # expected from the commands so far, since nothing measures them
    drift: Vector = ZERO  # m s, body frame: the integral of small position errors
    turn: Scalar = 0.0  # the integral of small errors in heading or, with none to hold, of the yaw rate


def strong_efforts(handling: Handling) -> Vector:
    """What a network output of 1 asks for: m/s² upward, then rad/s² of roll, pitch and yaw."""
    return Vector(3.0, *Vector(40.0, 40.0, 7.0).map(min, handling.agility * 0.8))


def motor_actions(
    vehicle: Multirotor, handling: Handling, efforts: Vector, low: float, high: float
) -> Continuous:
    """One action for each rotor, from `low` (stopped) to `high` (top speed), steered by the four efforts."""
    # Slow motors have to be overdriven to answer as soon as quick ones.
    overdrive = 1 + (vehicle.lag_rising + vehicle.lag_falling) / 2 / 0.08
    speeds = [
        (row * effort / handling.thrust_slopes).parts
        for row, effort in zip(handling.mixer, efforts, strict=True)
    ]
    ones, span = np.ones(vehicle.rotors), high - low
    neutral = (low + handling.hover_speeds * span).parts
    return Continuous(low * ones, high * ones, neutral, span * overdrive * np.transpose(speeds))


def rate_actions(vehicle: Multirotor, handling: Handling) -> Continuous:
    """Thrust from none to full, then the rates of roll, pitch and yaw, all from -1 to 1."""
    hover = 2 / handling.thrust_to_weight
    steering = np.diag([hover * 4 / vehicle.gravity, 0.2, 0.2, 0.6])
    return Continuous(-np.ones(4), np.ones(4), [hover - 1, 0, 0, 0], steering)


def error_body(readings: DroneReadings) -> Vector:
    """From the target to the vehicle, in the body frame."""
    return readings.quaternion.to_body(readings.position - readings.target.position)


def motion(readings: DroneReadings) -> Observation:
    """Errors in position, velocity and tilt, and the rates: 12 numbers in the body frame."""
    attitude = readings.quaternion
    velocity = attitude.to_body(readings.velocity - readings.target.velocity)
    return scaled_motion(error_body(readings), velocity, attitude.vertical(), readings.body_rate)


def scaled_motion(error: Vector, velocity: Vector, vertical: Vector, body_rate: Vector) -> Observation:
    return Observation(
        error=error / error.norm(ERROR_KNEE) * ERROR_SCALE,
        velocity_error=velocity * VELOCITY_SCALE,
        tilt=(vertical - UP) * TILT_SCALE,
        body_rate=body_rate,
    )


def expected_efforts(vehicle: Multirotor, strong: Vector, rotor_speeds: Vector) -> Vector:
    """The lift beyond its weight and the three torques that these speeds should give, scaled."""
    thrusts = vehicle.thrusts(rotor_speeds)
    lift, turning = thrusts.sum() / vehicle.mass - vehicle.gravity, vehicle.torque(thrusts) / vehicle.inertia
    return Vector(lift, *turning) * (EFFORT_SCALE / strong)


def drifted(drift: Vector, readings: DroneReadings, period: float) -> Vector:
    """The integral of small position errors. It leaks, so it stays bounded however long the flight."""
    error = error_body(readings)
    nearness = jax.lax.stop_gradient(jnp.maximum(1 - error.dot(error) * NEAR**-2, 0.0))
    return drift * (1 - period / 10) + error * (nearness * period)


def heading_feature(off_heading: Scalar, integral: Scalar) -> Scalar:
    return HEADING_SCALE * jnp.tanh(off_heading) + HEADING_INTEGRAL_SCALE * integral


def turned(integral: Scalar, off_heading: Scalar, period: float) -> Scalar:
    """As `drifted`, for the heading."""
    nearness = jax.lax.stop_gradient(jnp.maximum(1 - (off_heading / NEAR_HEADING) ** 2, 0.0))
    return integral * (1 - period / 10) + off_heading * (nearness * period)
