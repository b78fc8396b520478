"""The classical racer: a minimum-snap path, followed by the geometric controller against the clock."""

import dataclasses
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from airschool.control.controller import Controller
from airschool.control.geometric import Geometric, GeometricMemory
from airschool.core.arrays import Scalar
from airschool.core.vector import UP, ZERO, Vector
from airschool.sensors.readings import DroneReadings, Target
from airschool.tasks.racing.controls import Control
from airschool.tasks.racing.features import ahead
from airschool.tasks.racing.planning import Plan
from airschool.tasks.racing.records import RaceReadings
from airschool.worlds.course import RaceCourse
from airschool.worlds.layout import Arrangement
from airschool.worlds.obstacles import Gates

PACES = np.geomspace(0.3, 1.3, 14)  # that are tried
SHIFT_TIME = 0.12  # s in which the path moves over to a gate that has been sighted
# The attitude loop trails its setpoint by a fixed time, so the acceleration is asked for that much sooner.
LEAD, POSITION_GAIN, SPEED_GAIN, PUSH_GAIN = 0.14, 20.0, 7.0, 25.0  # s, 1/s², 1/s and 1/s³


class PathMemory(NamedTuple):
    time: Scalar  # s of the plan
    shift: Vector  # m
    follower: GeometricMemory


class PathRacer(Controller):
    plan: Plan
    follower: Geometric
    course: RaceCourse = eqx.field(static=True)
    control: Control = eqx.field(static=True)
    pace: Scalar = 1.0  # the plan's seconds in each real one

    def variants(self) -> list[Controller]:
        return [dataclasses.replace(self, pace=float(pace)) for pace in PACES]

    def initial_memory(self) -> PathMemory:
        return PathMemory(0.0, ZERO, self.follower.initial_memory())

    def act(self, memory: PathMemory, readings: RaceReadings) -> tuple[PathMemory, Vector]:
        period, time = self.follower.period, memory.time
        position, velocity, acceleration, jerk = self._planned(time)
        gates = Gates(
            readings.gate_positions - Arrangement.written(self.course).gates, readings.gate_quaternions
        )
        wanted = ahead(self.course.model_copy(update={"stop": None}), gates, readings.next_gate).position
        # It keeps the last gate's shift until it is clear of that gate.
        last = ahead(self.course.model_copy(update={"stop": None}), gates, readings.next_gate - 1).position
        begun = jnp.sum(self.plan.durations * (np.arange(len(self.plan.durations)) < readings.next_gate))
        share = jnp.clip((time - begun) * 3 - 0.6, 0.0, 1.0)
        shifting = (last + (wanted - last) * share - memory.shift) / SHIFT_TIME
        target = Target(position + memory.shift, velocity + shifting * 0.5, acceleration, jerk, 0.0)
        if self.control == "attitude":
            follower, command = self._attitude(
                memory.follower, readings, target, self._planned(time + LEAD * self.pace)
            )
        else:
            own = DroneReadings(
                **{
                    name: vars(readings)[name] for name in ("position", "quaternion", "velocity", "body_rate")
                },
                target=target,
            )
            follower, command = self.follower.act(memory.follower, own)
        return PathMemory(time + period * self.pace, memory.shift + shifting * period, follower), command

    def _planned(self, time: Scalar) -> list[Vector]:
        ends = jnp.cumsum(self.plan.durations)
        leg = jnp.minimum(jnp.sum(ends <= time), len(ends) - 1)
        found = self.plan.at(leg, time - ends[leg] + jnp.asarray(self.plan.durations)[leg])
        return [
            each * (self.pace**order * ((order < 2) | (time < ends[-1]))) for order, each in enumerate(found)
        ]

    def _attitude(
        self, memory: GeometricMemory, readings: RaceReadings, target: Target, later: list[Vector]
    ) -> tuple[GeometricMemory, Vector]:
        vehicle, error = self.follower.inner.vehicle, target.position - readings.position
        feedback = error * POSITION_GAIN + (target.velocity - readings.velocity) * SPEED_GAIN + memory.push

        def needed(velocity: Vector, acceleration: Vector) -> Vector:
            return (
                acceleration + vehicle.linear_drag * velocity / vehicle.mass + UP * vehicle.gravity + feedback
            )

        assert target.acceleration is not None and target.jerk is not None
        x, y, z = needed(*later[1:3])
        z = jnp.maximum(z, 0.2 * vehicle.gravity)
        soon = needed(target.velocity, target.acceleration + target.jerk * vehicle.lag_rising)
        lift = jax.lax.clamp(0.0, soon.dot(readings.quaternion.axes()[2]), self.follower.inner.lift(1.0))
        command = Vector(jnp.arctan2(-y, Vector(x, z).norm()), jnp.arctan2(x, z), 0.0, lift * vehicle.mass)
        push = memory.push + UP * (jnp.clip(error.z, -0.1, 0.1) * PUSH_GAIN * self.follower.period)
        return memory._replace(push=push), command
