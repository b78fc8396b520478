"""The classical racer: a minimum-snap path, followed by the geometric controller against the clock."""

import dataclasses
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from airschool.control.controller import Controller
from airschool.control.geometric import Geometric, GeometricMemory
from airschool.core.arrays import Flag, Scalar
from airschool.core.trees import select
from airschool.core.vector import UP, ZERO, Vector
from airschool.sensors.readings import DroneReadings, Target
from airschool.tasks.racing.controls import Control
from airschool.tasks.racing.features import ahead
from airschool.tasks.racing.planning import RacePlan
from airschool.tasks.racing.records import RaceReadings
from airschool.vehicles.body import Body
from airschool.worlds.course import RaceCourse
from airschool.worlds.layout import Arrangement
from airschool.worlds.obstacles import Gates

PACES = np.geomspace(0.35, 1.4, 22)  # that are tried
SPIN_UP, WAIT = 0.1, 0.06  # s: before it sets off, and past a gate
LIFT, NUDGE = 0.06, 0.1  # m
SHIFT_TIME = 0.12  # s in which the path moves over to a gate that has been sighted
# The attitude loop trails its setpoint by a fixed time, so the acceleration is asked for that much sooner.
LEAD, POSITION_GAIN, SPEED_GAIN, PUSH_GAIN = 0.14, 20.0, 7.0, 25.0  # s, 1/s², 1/s and 1/s³


class PathMemory(NamedTuple):
    time: Scalar  # s of the plan
    shift: Vector  # m
    follower: GeometricMemory


class PathRacer(Controller):
    plan: RacePlan
    follower: Geometric
    course: RaceCourse = eqx.field(static=True)
    control: Control = eqx.field(static=True)
    pace: Scalar = 1.0  # the plan's seconds in each real one

    def variants(self) -> list[Controller]:
        return [dataclasses.replace(self, pace=float(pace)) for pace in PACES]

    def initial_memory(self) -> PathMemory:
        return PathMemory(-SPIN_UP, ZERO, self.follower.initial_memory())

    def act(self, memory: PathMemory, readings: RaceReadings) -> tuple[PathMemory, Vector]:
        period, time = self.follower.period, memory.time
        legs = np.arange(len(self.plan.durations))
        begun, due = (jnp.sum(self.plan.durations * (legs < readings.next_gate + more)) for more in (0, 1))
        shifting = (
            self._shift(readings, (time - begun) / (due - begun + 1e-6), time > due) - memory.shift
        ) / SHIFT_TIME
        position, velocity, acceleration, jerk = self._planned(time)
        target = Target(position + memory.shift, velocity + shifting * 0.5, acceleration, jerk, 0.0)
        if self.control == "attitude":
            later = self._planned(time + LEAD * self.pace)
            follower, command = self._attitude(memory.follower, readings, target, later)
        else:
            body = Body(readings.position, readings.quaternion, readings.velocity, readings.body_rate)
            follower, command = self.follower.act(memory.follower, DroneReadings.of(body, target))
        # It waits for a framed gate that it has not quite passed.
        time = jnp.minimum(time + period * self.pace, due + WAIT if self.course.square else np.inf)
        return PathMemory(time, memory.shift + shifting * period, follower), command

    def _shift(self, readings: RaceReadings, along: Scalar, late: Flag) -> Vector:
        """How far the path should be moved: as the gates have, up off the floor, and on through a gate."""
        written = Arrangement.written(self.course).gates
        gates = Gates(readings.gate_positions - written, readings.gate_quaternions)
        without_stop = self.course.model_copy(update={"stop": None})
        last, next_ = (ahead(without_stop, gates, readings.next_gate - back) for back in (1, 0))
        # It keeps the last gate's shift until it is clear of that gate.
        share = jnp.clip(2.2 * along - 0.3, 0.0, 1.0)
        behind = select(readings.next_gate == 0, UP * LIFT, last.position)
        onward = next_.quaternion.axes()[0] * (NUDGE * late * bool(self.course.square))
        return behind + (next_.position - behind) * share + onward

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
