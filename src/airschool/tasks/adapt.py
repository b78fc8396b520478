"""Fly a Crazyflie whose dynamics are unknown, and may change in flight (Cho et al., 2023)."""

import dataclasses
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp

from airschool.control.gains import Gains
from airschool.core.measure import Measure
from airschool.core.random import Random
from airschool.core.rotation import Quaternion
from airschool.core.settings import group, setting
from airschool.core.vector import ZERO, Scalar, Vector
from airschool.sensors.readings import Noise, Readings, Target
from airschool.tasks import onboard
from airschool.tasks.multirotor import Flight, MultirotorTask, Weights
from airschool.tasks.onboard import Recall
from airschool.tasks.recipes import recipe, recipes
from airschool.vehicles.body import Body
from airschool.vehicles.faults import Fault, Faults
from airschool.vehicles.multirotor import Multirotor, MultirotorState
from airschool.vehicles.variation import Variation
from airschool.vehicles.wind import Wind

WIDEST = 0.3  # the relative change that `dynamics` reports as 1, whatever the range
RECOVERED = 0.05  # m
SCALES = (6.0, 3.0, 2 * jnp.pi)  # the thesis divides position, velocity and rate by these


class Ranges(eqx.Module):
    """The thesis's 15 quantities, each drawn uniformly once an episode."""

    range: float = setting(0.3, "Share by which mass, inertias, lag, thrusts and torques vary.", ge=0, le=0.9)
    centre_of_mass: float = setting(
        1 / 3, "Its shift in x and y over a rotor's, as a share of the range.", ge=0, le=1
    )

    def draw(self, random: Random, vehicle: Multirotor) -> Variation:
        x, y, z = vehicle.inertia * (1 + self.range * random.signed_vector())
        return Variation(
            mass=self.range * random.signed(),
            # No rigid body has more inertia about one axis than about the other two together.
            inertia=Vector(x, y, jnp.minimum(z, x + y)) / vehicle.inertia - 1,
            centre_of_mass=self.range * self.centre_of_mass * 0.5**0.5 * random.signed_vector(2),
            lag=self.range * random.signed(),
            thrust=self.range * random.signed_vector(vehicle.rotors),
            drag=0.0,
            torque=self.range * random.signed_vector(vehicle.rotors),
        )


class Course(NamedTuple):
    time: Scalar
    fault: Fault
    gyro_bias: Vector


_BPTT = {"window": 100, "restart": 0.15, "learning_rate": 0.01, "slope_limit": 5.0, "fade": 0.99}
_RECURRENT = {"network.kind": "gru", "network.widths": (32,)}


class Adapt(MultirotorTask):
    """Starts at any attitude with its rotors stopped, within 1 m, 1 m/s and pi rad/s on each axis.

    Success is staying within 20 cm for the whole last second.
    """

    duration = 8.0
    tolerance = 0.2
    reward = Weights(alive=6.0, near=0.5, tilt=0.2, spin=0.02, velocity=0.1, jitter=0.05)
    noise = Noise(position=0.005, attitude=0.0, velocity=0.01, body_rate=0.0105)
    wind = Wind(speed=0.0)
    delay = 0.0
    randomise: Ranges = group(Ranges())  # type: ignore[assignment]
    fault: Faults = group(Faults())
    rehearsed_faults: float = setting(0.5, "Share of training episodes given a fault.", ge=0, le=1)
    motor_noise: float = setting(0.0025, "Added to each rotor's speed at each step.", ge=0, le=0.1)
    gyro_drift: float = setting(1.75e-4, "Added to the gyro's bias at each step.", "rad/s", ge=0, le=0.1)
    stray: float = setting(30.0, "Distance at which a flight is given up.", "m", gt=2, le=1e4)
    sparse: bool = setting(False, "Pay 1 for each step at the goal, and nothing else.")

    default_vehicle: ClassVar[str] = "crazyflie-thesis"
    gains: ClassVar[Gains] = Gains(
        response=0.0215,
        rate=2.16,
        yaw=0.158,
        yaw_share=1.12,
        heading=0.0646,
        tilt=0.109,
        tilt_limit=0.906,
        speed=1.13,
        position=0.333,
        braking=0.367,
        push=0.677,
        trim=0.528,
        yaw_trim=0.966,
    )
    recipes: ClassVar[dict[str, dict[str, Any]]] = recipes(iterations=2500, **_BPTT)
    recipes["bptt"] |= _RECURRENT
    recipes["extractor"] = recipe(iterations=2500, **{f"bptt.{key}": value for key, value in _BPTT.items()})
    recipes["extractor"] |= {"learner.bptt.envs": 64}

    @property
    def differentiable(self) -> bool:  # type: ignore[override]
        return not self.sparse

    def practice(self) -> "Adapt":
        """Faults are rehearsed at any moment, and hopeless flights are given up sooner."""
        rehearsed = dataclasses.replace(
            self.fault, kind="any", chance=self.rehearsed_faults, time=3.0, scatter=3.0
        )
        fault = rehearsed if self.fault.kind == "none" else self.fault
        return dataclasses.replace(self, fault=fault, stray=min(self.stray, 10.0))

    def showcase(self) -> "Adapt":
        kind = "propeller" if self.fault.kind == "none" else self.fault.kind
        return dataclasses.replace(self, fault=dataclasses.replace(self.fault, kind=kind))

    def start(self, random: Random) -> tuple[MultirotorState, Course]:
        body = Body(
            position=random.signed_vector(),
            quaternion=Quaternion.from_euler_angles(*random.signed_vector() * (2 * jnp.pi)),
            velocity=random.signed_vector(),
            body_rate=random.signed_vector() * jnp.pi,
        )
        course = Course(0.0, self.fault.draw(random, self.vehicle.rotors), ZERO)
        return MultirotorState(body, self.initial_recall().rotor_speeds), course

    def target(self, state: Flight) -> Target:
        return Target(ZERO)

    def changes(self, state: Flight) -> Variation:
        """How the vehicle differs from its file now, with any fault."""
        return jax.lax.stop_gradient(state.goal.fault.worsen(state.variation, state.goal.time))

    def flown(self, state: Flight) -> Multirotor:
        return self.changes(state).apply(self.vehicle)

    def step(self, state: Flight, command: Vector, random: Random) -> Flight:
        state = super().step(state, command, random)
        bias = state.goal.gyro_bias * (1 - self.period / 1000) + random.noise_vector() * self.gyro_drift
        return state._replace(
            rotor_speeds=state.rotor_speeds + random.noise_vector(self.vehicle.rotors) * self.motor_noise,
            goal=state.goal._replace(time=state.goal.time + self.period, gyro_bias=bias),
        )

    def sense(self, state: Flight, random: Random) -> Readings:
        readings = super().sense(state, random)
        return readings._replace(body_rate=readings.body_rate + state.goal.gyro_bias)

    def stray_distance(self) -> Scalar:
        return self.stray

    def rewards(self, before: Flight, command: Vector, after: Flight) -> dict[str, Scalar]:
        if self.sparse:
            return {"goal": jnp.where(self.at_goal(after), 1.0, 0.0)}
        return super().rewards(before, command, after)

    def measures(self, before: Flight, command: Vector, after: Flight) -> dict[str, Measure]:
        measures = super().measures(before, command, after)
        if self.fault.kind == "none":
            return measures
        since = jnp.maximum(after.goal.time - after.goal.fault.time, 0.0)
        late = jnp.where(self.error(after).norm() > RECOVERED, since, 0.0)
        return measures | {"recovery_time": Measure(late, "s", over_episode="max")}

    def initial_recall(self) -> Recall:
        """Only the last command is kept, so that all other memory is the network's own."""
        return Recall(self.handling.hover_speeds * 0.0, ZERO, 0.0)

    def remember(self, recall: Recall, readings: Readings, command: Vector) -> Recall:
        return recall._replace(rotor_speeds=command)

    def observed(self, readings: Readings, recall: Recall) -> Vector:
        """The thesis's 18 numbers, then the last action."""
        attitude, target = readings.quaternion, readings.target
        return Vector(
            *(attitude.to_body(readings.position - target.position) / SCALES[0]),
            *(part for row in zip(*attitude.axes(), strict=True) for part in row),
            *(attitude.to_body(readings.velocity - target.velocity) / SCALES[1]),
            *(readings.body_rate / SCALES[2]),
            *(recall.rotor_speeds * 2 - 1),
        )

    def features(self, observation: jax.Array) -> jax.Array:
        """Leaves out the heading, which does not matter, and rescales the rest."""
        parts = jnp.unstack(observation)
        error, vertical, velocity, rate = (Vector(*parts[first : first + 3]) for first in (0, 9, 12, 15))
        motion = onboard.scaled_motion(
            error * SCALES[0], velocity * SCALES[1], vertical, rate * (SCALES[2] * 0.3)
        )
        return Vector(*motion, *(Vector(*parts[18:]) + 1 - 2 * self.handling.hover_speeds)).array()

    def privileged(self, state: Flight) -> jax.Array:
        return Vector(self.error(state).norm(), *self.dynamics(state).values(), *state.rotor_speeds).array()

    def dynamics(self, state: Flight) -> dict[str, Scalar]:
        changes = self.changes(state)
        assert changes.torque
        named = {
            "mass": changes.mass,
            **{
                f"centre_{axis}": part * 2**0.5
                for axis, part in zip("xy", changes.centre_of_mass, strict=True)
            },
            **{f"inertia_{axis}": part for axis, part in zip("xyz", changes.inertia, strict=True)},
            "lag": changes.lag,
            **{f"thrust_{number}": part for number, part in enumerate(changes.thrust, 1)},
            **{f"torque_{number}": part for number, part in enumerate(changes.torque, 1)},
        }
        return {name: change / WIDEST for name, change in named.items()}
