"""The classical baseline for multirotors: geometric position control with integral action.

After Lee, Leok and McClamroch (2010), with tilt put ahead of heading. Every gain is a fixed ratio of
the rate loop's, so the controller suits a new vehicle untouched.
"""

from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp

from airschool.control.controller import Controller
from airschool.control.rates import RateLoop
from airschool.core.arrays import Scalar
from airschool.core.vector import UP, ZERO, Vector
from airschool.sensors.readings import DroneReadings

TUMBLING_LIFT = 0.7  # of gravity, at least, which keeps the rotors able to right the vehicle
FILTERS = 0.02  # s that an estimator's filters add to its lag


class GeometricMemory(NamedTuple):
    rotor_speeds: Vector  # expected from the commands so far
    push: Vector  # m/s², world: the integral that answers a wrong mass or a steady wind
    trim: Vector  # rad/s, body: the integral that answers an unbalanced vehicle


class Geometric(Controller):
    inner: RateLoop
    period: Scalar
    lag: Scalar | None = None  # s, by which the position and velocity are usually late
    offboard: bool = eqx.field(static=True, default=False)  # whether it gives thrust and body rates

    def initial_memory(self) -> GeometricMemory:
        return GeometricMemory(self.inner.handling.hover_speeds, ZERO, ZERO)

    def act(self, memory: GeometricMemory, readings: DroneReadings) -> tuple[GeometricMemory, Vector]:
        vehicle, handling, attitude = self.inner.vehicle, self.inner.handling, readings.quaternion
        target, gains = readings.target, self.inner.gains
        agility = jnp.minimum(handling.agility.x, handling.agility.y)
        tilt_gain = jnp.minimum(self.inner.gain * gains.tilt, gains.tilt_limit * jnp.sqrt(agility))
        speed_gain = tilt_gain * gains.speed
        error = target.position - readings.position
        if self.lag is not None:
            speed_gain = jnp.minimum(speed_gain, gains.patience / (self.lag + FILTERS))
            error = error - readings.velocity * self.lag
        position_gain = speed_gain * gains.position
        spare = vehicle.gravity * jnp.minimum(handling.thrust_to_weight - 1, gains.boldness)

        # Approach no faster than the spare thrust can brake.
        approach = error * jnp.minimum(position_gain, jnp.sqrt(gains.braking * spare / error.norm()))
        speed_error = approach + target.velocity - readings.velocity
        drag = vehicle.linear_drag * readings.velocity / vehicle.mass
        feed_forward = ZERO if target.acceleration is None else target.acceleration
        x, y, z = speed_error * speed_gain + memory.push + drag + feed_forward
        sideways = Vector(x, y, 0.0).limit(spare * 1.1)
        thrust = sideways + UP * (vehicle.gravity + jnp.clip(z, -0.8 * vehicle.gravity, spare))

        thrust_body = attitude.to_body(thrust)
        x, y, z = thrust_body / thrust.norm()
        tilt_error = Vector(-y, x, 0.0) * jnp.sqrt(2 / (1.001 + z))
        rate_error = tilt_error * tilt_gain - readings.body_rate
        if target.acceleration is not None and target.jerk is not None:
            x, y, _ = attitude.to_body(target.jerk + vehicle.linear_drag * target.acceleration / vehicle.mass)
            rate_error = rate_error + Vector(-y, x, 0.0) / thrust.norm()
        if target.heading is not None:
            # Turn no faster than the weak yaw torque can stop.
            turn = attitude.turn_to(target.heading)
            stoppable = jnp.sqrt(gains.yaw_share * handling.agility.z / (jnp.abs(turn) + 1e-6))
            rate_error = rate_error + UP * (
                turn * jnp.minimum(self.inner.gain * gains.yaw * gains.heading, stoppable)
            )
        upright = jnp.maximum(1 - 3 * tilt_error.norm(), 0.0)
        least = TUMBLING_LIFT + (gains.least_lift - TUMBLING_LIFT) * upright
        lift = jnp.maximum(thrust_body.z, least * vehicle.gravity)
        command = self.inner.command(lift, rate_error + memory.trim, memory.rotor_speeds)

        # Both integrals take in small errors only, so that a manoeuvre does not wind them up.
        push = memory.push + speed_error.limit(0.28) * (gains.push * speed_gain * position_gain * self.period)
        trim = memory.trim + rate_error.limit(1.3) * Vector(1.0, 1.0, gains.yaw_trim) * (
            gains.trim * tilt_gain * self.period
        )
        rotor_speeds = vehicle.spin(memory.rotor_speeds, command, self.period)[1]
        if self.offboard:
            thrust_share = jnp.minimum(lift / self.inner.lift(1.0), 1.0)
            command = Vector(thrust_share, *(rate_error + memory.trim + readings.body_rate))
        return GeometricMemory(rotor_speeds, push.limit(vehicle.gravity / 2), trim.limit(5.0)), command
