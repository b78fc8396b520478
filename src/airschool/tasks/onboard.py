"""What a multirotor's policy sees and how it acts, in terms that are the same for every vehicle.

All of it comes from what a flight controller knows. The scales were found by a search across the
presets and two sluggish vehicles; they bring each input to about 1 when it matters.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from airschool.core.actions import Continuous
from airschool.core.vector import UP, Scalar, Vector
from airschool.sensors.readings import Readings
from airschool.vehicles.handling import Handling
from airschool.vehicles.multirotor import Multirotor

TOP_RATES = Vector(10.0, 10.0, 4.0)  # rad/s, for an action of 1
NEAR = 0.25  # m; larger errors stay out of the integral, so that a long way in does not wind it up


class Recall(NamedTuple):
    rotor_speeds: Vector  # expected from the commands so far, since nothing measures them
    drift: Vector  # m s, body frame: the integral of small position errors
    turn: Scalar  # rad: the integral of the yaw rate
    extra: Any = ()  # for a task that needs more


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
    return Continuous(
        low * ones,
        high * ones,
        (low + handling.hover_speeds * span).parts,
        span * overdrive * np.transpose(speeds),
    )


def rate_actions(vehicle: Multirotor, handling: Handling) -> Continuous:
    """Thrust from none to full, then the rates of roll, pitch and yaw, all from -1 to 1."""
    hover = 2 / handling.thrust_to_weight
    return Continuous(
        -np.ones(4), np.ones(4), [hover - 1, 0, 0, 0], np.diag([hover * 4 / vehicle.gravity, 0.2, 0.2, 0.6])
    )


def motion(readings: Readings) -> Vector:
    """Errors in position, velocity and tilt, and the rates: 12 numbers in the body frame."""
    attitude, target = readings.quaternion, readings.target
    error, velocity = readings.position - target.position, readings.velocity - target.velocity
    return scaled_motion(
        attitude.to_body(error), attitude.to_body(velocity), attitude.vertical(), readings.body_rate
    )


def scaled_motion(error: Vector, velocity: Vector, vertical: Vector, body_rate: Vector) -> Vector:
    # Saturating keeps a far target inside the range that was trained on.
    return Vector(*(error / error.norm(0.5) * 1.2), *(velocity * 0.55), *((vertical - UP) * 1.4), *body_rate)


def observed(vehicle: Multirotor, efforts: Vector, readings: Readings, recall: Recall) -> Vector:
    """The motion, the efforts that the rotors should be making, and the two integrals."""
    thrusts = vehicle.thrusts(recall.rotor_speeds)
    making = Vector(
        thrusts.sum() / vehicle.mass - vehicle.gravity, *(vehicle.torque(thrusts) / vehicle.inertia)
    )
    return Vector(
        *motion(readings),
        *(making * (efforts.map(lambda effort: 0.37 / effort))),
        *(recall.drift * 4),
        recall.turn * 0.75,
    )


def drifted(drift: Vector, readings: Readings, period: float) -> Vector:
    """The integral of small position errors. It leaks, so it stays bounded however long the flight."""
    error = readings.quaternion.to_body(readings.position - readings.target.position)
    nearness = jax.lax.stop_gradient(jnp.maximum(1 - error.dot(error) * NEAR**-2, 0.0))
    return drift * (1 - period / 10) + error * (nearness * period)


def remembered(
    vehicle: Multirotor, period: float, recall: Recall, readings: Readings, command: Vector
) -> Recall:
    return Recall(
        rotor_speeds=vehicle.spin(recall.rotor_speeds, command, period)[1],
        drift=drifted(recall.drift, readings, period),
        turn=recall.turn * (1 - period / 2) + readings.body_rate.z * period,
    )
