"""A rigid body with any number of rotors, all thrusting along its z axis."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from airschool.core.arrays import Scalar
from airschool.core.vector import Vector
from airschool.vehicles.body import GRAVITY, Body, advance


class MultirotorState(NamedTuple):
    body: Body
    rotor_speeds: Vector  # fractions of top speed


class Spinning(NamedTuple):
    """The rotors during one step."""

    speeds: Vector  # fractions of top speed, halfway through
    gains: Vector  # 1/s, at which those rise


class Multirotor(eqx.Module):
    """Physical parameters. Those marked "each" hold one value for each rotor."""

    mass: Scalar  # kg
    inertia: Vector  # kg m², about the body's axes
    rotor_x: Vector  # m ahead of the centre of mass, each
    rotor_y: Vector  # m to the left of it, each
    thrust_curve: Vector  # N: c0 + c1 r + c2 r²
    thrust_scale: Vector  # 1 for a rotor as specified, each
    yaw_per_thrust: Vector  # m, negative for a rotor that turns anticlockwise, each
    lag_rising: Scalar  # s
    lag_falling: Scalar  # s
    linear_drag: Vector  # N s/m, along the body's axes
    quadratic_drag: Vector  # N s²/m²
    # Few vehicles have these, and leaving them out keeps their arithmetic out of the program.
    angular_drag: Vector | None = None  # N m s²/rad²
    inflow: Vector | None = None  # a and b: air entering a rotor at V m/s costs a r V + b V² newtons
    drag_height: Scalar | None = None  # m above the centre of mass, where drag acts
    rotor_share: Vector | None = None  # of the linear drag in a hover, that goes with the rotors' speed
    flapping: Scalar | None = None  # N m s/m in a hover, tipping the rotors away from the oncoming air
    spin_up: Scalar | None = None  # N m s: a rotor's angular momentum at full speed
    push: Vector | None = None  # m/s², world: a steady outside force, over the mass
    outside_torque: Vector | None = None  # N m, about the body's axes
    gravity: Scalar = GRAVITY  # m/s²

    @property
    def rotors(self) -> int:
        return len(self.rotor_x)

    @property
    def arm(self) -> Scalar:
        """The root-mean-square distance from the centre of mass to a rotor."""
        return (self.rotor_x * self.rotor_x + self.rotor_y * self.rotor_y).mean() ** 0.5

    def layout(self) -> list[list[float]]:
        """The signs of each rotor's x, y and yaw torque."""
        return np.sign([[*self.rotor_x], [*self.rotor_y], [*self.yaw_per_thrust]]).tolist()

    def replace(self, **changes: Scalar | Vector | None) -> Multirotor:
        return dataclasses.replace(self, **changes)  # type: ignore[arg-type]

    def hardships(self) -> dict[str, Callable[[float], Multirotor]]:
        """For `airschool stress`: heavier by a share, slower by seconds, or with one motor or all weaker."""
        first, *others = self.thrust_scale
        return {
            "mass_error": lambda level: self.replace(mass=self.mass * (1 + level)),
            "motor_lag": lambda level: self.replace(
                lag_rising=self.lag_rising + level, lag_falling=self.lag_falling + level
            ),
            "motor_loss": lambda level: self.replace(thrust_scale=Vector(first * (1 - level), *others)),
            "sag": lambda level: self.replace(thrust_scale=self.thrust_scale * (1 - level)),
        }

    def thrusts(self, rotor_speeds: Vector) -> Vector:
        constant, linear, square = self.thrust_curve
        return (rotor_speeds * (rotor_speeds * square + linear) + constant) * self.thrust_scale

    def torque(self, thrusts: Vector) -> Vector:
        return Vector(thrusts.dot(self.rotor_y), -thrusts.dot(self.rotor_x), thrusts.dot(self.yaw_per_thrust))

    def drag(self, airflow: Vector) -> Vector:
        """Both are in the body frame."""
        return airflow * (self.linear_drag + self.quadratic_drag * abs(airflow))

    def spin(self, rotor_speeds: Vector, command: Vector, duration: Scalar) -> tuple[Vector, Vector]:
        """Rotor speeds halfway through `duration` and at its end, by the exact first-order response."""
        lags = Vector(self.lag_rising, self.lag_falling)
        rising, falling = lags.map(lambda lag: jnp.exp(-duration / (2 * lag + 1e-12)))
        gap = rotor_speeds - command
        decay = gap.map(lambda part: jnp.where(part < 0, rising, falling))
        halfway_gap = gap * decay
        return command + halfway_gap, command + halfway_gap * decay

    def fly(
        self,
        state: MultirotorState,
        command: Vector,
        wind: Vector,
        duration: Scalar,
        substeps: int,
        force: Vector | None = None,
    ) -> MultirotorState:
        """Advance by `duration` seconds in equal steps."""

        def substep(_: int, state: MultirotorState) -> MultirotorState:
            return self.step(state, command, wind, duration / substeps, force)

        return substep(0, state) if substeps == 1 else jax.lax.fori_loop(0, substeps, substep, state)

    def step(
        self,
        state: MultirotorState,
        command: Vector,
        wind: Vector,
        duration: Scalar,
        force: Vector | None = None,
    ) -> MultirotorState:
        """Advance by `duration` seconds. `command` is the wanted rotor speeds, from 0 to 1.

        `force` is an outside one, in newtons in the world, that acts at the centre of mass.
        """
        halfway, rotor_speeds = self.spin(state.rotor_speeds, command, duration)
        rotors = Spinning(halfway, (rotor_speeds - state.rotor_speeds) / duration)
        return MultirotorState(self.moved(state.body, rotors, wind, duration, force), rotor_speeds)

    def moved(
        self, body: Body, rotors: Spinning, wind: Vector, duration: Scalar, force: Vector | None = None
    ) -> Body:
        """The part of `step` that follows once the rotors' motion is known."""
        own_force, torque = self.loads(body, rotors, wind)
        acceleration = body.quaternion.to_world(own_force / self.mass)
        if self.push is not None:
            acceleration = acceleration + self.push
        if force is not None:
            acceleration = acceleration + force / self.mass
        x, y, z = acceleration
        return advance(body, Vector(x, y, z - self.gravity), torque, self.inertia, duration)

    def loads(self, body: Body, rotors: Spinning, wind: Vector) -> tuple[Vector, Vector]:
        """The force of the rotors and the air, and the torque, both in the body's frame."""
        airflow = body.quaternion.to_body(wind - body.velocity)
        thrusts = self.thrusts(rotors.speeds)
        if self.inflow is not None:
            rising = self.rotor_y * body.body_rate.x - self.rotor_x * body.body_rate.y - airflow.z
            entering = rising.map(jnp.maximum, 0.0)
            loss = entering * (rotors.speeds * self.inflow.x + entering * self.inflow.y)
            thrusts = (thrusts - loss).map(jnp.maximum, 0.0)
        torque = self.torque(thrusts)
        if self.outside_torque is not None:
            torque = torque + self.outside_torque
        if self.angular_drag is not None:
            torque = torque - self.angular_drag * body.body_rate * abs(body.body_rate)
        if self.spin_up is not None:
            reaction = rotors.gains.dot(self.yaw_per_thrust.map(jnp.sign)) * self.spin_up
            torque = torque + Vector(0.0, 0.0, reaction)
        if self.flapping is not None:
            torque = torque + Vector(-airflow.y, airflow.x, 0.0) * (self.flapping * self._pace(thrusts))
        drag = self.drag(airflow)
        if self.rotor_share is not None:
            drag = drag + airflow * self.linear_drag * self.rotor_share * (self._pace(thrusts) - 1)
        if self.drag_height is not None:
            torque = torque + Vector(-drag.y, drag.x, 0.0) * self.drag_height
        return Vector(drag.x, drag.y, drag.z + thrusts.sum()), torque

    def _pace(self, thrusts: Vector) -> Scalar:
        """The rotors' true speed over that in a hover, which is the root of the same ratio of thrusts."""
        return jnp.sqrt(jnp.maximum(thrusts.sum() / (self.mass * self.gravity), 1e-4))
