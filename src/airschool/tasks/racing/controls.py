"""The three ways of commanding a racer: what the actions are, and which loop turns them into rotor speeds."""

import math
from collections.abc import Callable
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from airschool.control import mellinger
from airschool.control.gains import Gains
from airschool.control.rates import RateLoop
from airschool.core.actions import Continuous
from airschool.core.arrays import Scalar
from airschool.core.rotation import Quaternion
from airschool.core.vector import Vector
from airschool.drones.drone import PERIOD, Drone, InnerLoop, Physics
from airschool.vehicles.multirotor import MultirotorState

Control = Literal["motors", "rates", "attitude"]

MOST_TILT, MOST_YAW = math.pi / 2, 1.0  # rad
GAINS = Gains(yaw=0.4, yaw_share=0.3)
BASELINE = Gains(rate=1.5, tilt=0.5, tilt_limit=10.0, speed=0.42, boldness=20.0)
REACH = 3.0  # the argument of the hyperbolic tangent for an action of 1
MEANINGS: dict[Control, str] = {
    "rates": "the thrust as a share of full, from 0 to 1; then the body rates about x, y and z, in rad/s.",
    "attitude": "roll, pitch and yaw in rad; then the total thrust in N.",
}
COLUMNS: dict[Control, tuple[str, ...]] = {
    "rates": ("command_thrust", *(f"command_rate_{axis}_rad_per_s" for axis in "xyz")),
    "attitude": ("command_roll_rad", "command_pitch_rad", "command_yaw_rad", "command_thrust_n"),
}


def actions(control: Control, drone: Drone) -> Continuous:
    """A racer lives at its limits, so these reach past what is used: `command` bends them smoothly."""
    if control == "motors":
        own = drone.actions
        return Continuous(
            own.low, own.high, own.neutral, own.steering * np.float32([3, 2, 2, 1]), saturates=True
        )
    neutral = [0.0, 0.0, 0.0, 0.1] if control == "attitude" else [0.0, 0.0, 0.0, 0.0]
    return Continuous(-np.ones(4), np.ones(4), neutral, np.eye(4) / REACH, saturates=True)


def command(control: Control, drone: Drone, action: Float[Array, " actions"], top_rates: Vector) -> Vector:
    """Rotor speeds; or a share of full thrust and three rates; or roll, pitch, yaw and newtons of thrust."""
    if control == "motors":
        return Vector(*jnp.unstack((action + 1) / 2))
    *turns, effort = Vector(*jnp.unstack(jnp.tanh(action * REACH)))
    share = jnp.minimum(0.575 + 0.465 * effort, 1.0)  # Full thrust is reached at a finite output.
    if control == "rates":
        return Vector(share, *Vector(*turns) * top_rates)
    return Vector(*Vector(*turns) * Vector(MOST_TILT, MOST_TILT, MOST_YAW), share * full_thrust(drone))


def full_thrust(drone: Drone) -> Scalar:
    return drone.vehicle.thrust_curve.sum() * drone.vehicle.rotors


def thrust_of(control: Control, drone: Drone, command: Vector) -> Scalar:
    """The share of full thrust that a command asks for."""
    if control == "motors":
        return drone.vehicle.thrusts(command).sum() / full_thrust(drone)
    return command[0] if control == "rates" else command[3] / full_thrust(drone)


def inner_loop(control: Control, drone: Drone, top_rates: Vector) -> InnerLoop | None:
    """It runs on board, once in each step of the physics, and knows the true motion."""
    turns = math.ceil(drone.period / PERIOD - 1e-6)
    step = drone.period / turns

    def by_attitude(setpoint: Vector) -> Callable[[MultirotorState], Vector]:
        wanted = Quaternion.from_euler_angles(*setpoint[:3])
        return lambda now: mellinger.motors(drone.vehicle, now, wanted, setpoint[3], step)

    def by_rates(setpoint: Vector) -> Callable[[MultirotorState], Vector]:
        # With this delay, even motors that have no lag do not overshoot.
        loop = RateLoop(drone.vehicle, drone.handling, 1.5 * step, GAINS)
        lift, rates = loop.lift(setpoint[0]), setpoint[1:].map(jnp.clip, -top_rates, top_rates)
        return lambda now: loop.command(lift, rates - now.body.body_rate, now.rotor_speeds)

    def fly(motion: MultirotorState, setpoint: Vector, physics: Physics) -> MultirotorState:
        motors = by_attitude(setpoint) if control == "attitude" else by_rates(setpoint)

        @jax.checkpoint
        def turn(now: MultirotorState, _: None) -> tuple[MultirotorState, None]:
            return physics(now, motors(now), step), None

        return jax.lax.scan(turn, motion, length=turns)[0]

    return None if control == "motors" else fly


def turned(command: Vector, view: Quaternion) -> Vector:
    """An attitude command whose tilt was meant in a level `view`, as one for the world."""
    roll, pitch, yaw, thrust = command
    x, y, z = view.to_world(
        Vector(jnp.sin(pitch) * jnp.cos(roll), -jnp.sin(roll), jnp.cos(pitch) * jnp.cos(roll))
    )
    x, y = x * jnp.cos(yaw) + y * jnp.sin(yaw), y * jnp.cos(yaw) - x * jnp.sin(yaw)
    return Vector(jnp.arctan2(-y, Vector(x, z).norm(1e-3)), jnp.arctan2(x, z + 1e-3), yaw, thrust)


def ranges(control: Control, drone: Drone, top_rates: Vector) -> Vector:
    """About half the span of each part of a command."""
    if control == "motors":
        return drone.stopped + 0.5
    return (
        Vector(0.5, *top_rates)
        if control == "rates"
        else Vector(MOST_TILT, MOST_TILT, MOST_YAW, full_thrust(drone) / 2)
    )
