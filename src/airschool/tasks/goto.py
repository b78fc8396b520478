"""Fly to a far point and face a given way."""

from typing import Any, ClassVar

import jax.numpy as jnp

from airschool.control.gains import Gains
from airschool.core.measure import Measure
from airschool.core.random import Random
from airschool.core.settings import group, setting
from airschool.core.vector import Scalar, Vector
from airschool.sensors.readings import Readings, Target
from airschool.tasks.multirotor import Flight, MultirotorTask
from airschool.tasks.onboard import Recall
from airschool.tasks.recipes import recipes
from airschool.tasks.throw import Throw
from airschool.vehicles.multirotor import MultirotorState

START = Vector(0.0, 0.0, 4.0)  # m


class Goto(MultirotorTask):
    """Starts 4 m above the ground. The target is up to 20 m away and 1.5 to 8 m up, with any heading.

    Success is staying within 5 cm and 5° for the whole last second, without a crash.
    """

    duration = 10.0
    throw: Throw = group(Throw(position=0.0, tilt=0.5))
    distance: float = setting(20.0, "The furthest target.", "m", ge=5, le=200)
    cruise: float = setting(5.0, "Speed that the reward asks for on the way.", "m/s", gt=0, le=50)
    heading_cost: float = setting(0.3, "Cost of the error in heading.", "1/rad", ge=0, le=1000)
    heading_tolerance: float = setting(0.0873, "How near the heading counts.", "rad", gt=0, le=3.1416)

    gains: ClassVar[Gains] = Gains(
        response=0.0255,
        rate=0.88,
        yaw=0.1,
        yaw_share=0.47,
        heading=0.47,
        tilt=0.34,
        speed=0.5,
        position=0.54,
        braking=1.08,
        push=0.39,
        trim=0.19,
        yaw_trim=0.68,
    )
    has_ground: ClassVar[bool] = True
    recipes: ClassVar[dict[str, dict[str, Any]]] = recipes(iterations=1000, restart=0.1)

    def start(self, random: Random) -> tuple[MultirotorState, Target]:
        rise, bearing = random.uniform(-2.5, 4.0), jnp.pi * random.signed()
        reach = random.uniform() * jnp.sqrt(self.distance**2 - rise**2)
        point = START + Vector(reach * jnp.cos(bearing), reach * jnp.sin(bearing), rise)
        flying = MultirotorState(self.throw.draw(random, START), self.handling.hover_speeds)
        return flying, Target(point, heading=jnp.pi * random.signed())

    def target(self, state: Flight) -> Target:
        return state.goal

    def stray_distance(self) -> Scalar:
        return self.distance + 5

    def heading_error(self, state: Flight) -> Scalar:
        return state.body.quaternion.turn_to(state.goal.heading)

    def rewards(self, before: Flight, command: Vector, after: Flight) -> dict[str, Scalar]:
        # A cost that grew with the distance would make an early crash the better choice. So it is capped,
        # and the way there is paid for by matching a speed that falls off near the target.
        error = self.error(after)
        approach = -error * (self.cruise / error.norm(self.cruise / 1.5))
        return super().rewards(before, command, after) | {
            "position": -self.reward.position * jnp.tanh(error.norm(0.006)),
            "velocity": -2 * self.reward.velocity * (after.body.velocity - approach).norm(0.1),
            "heading": -self.heading_cost * Vector(self.heading_error(after)).norm(0.02),
        }

    def at_goal(self, state: Flight) -> Scalar:
        return super().at_goal(state) & (abs(self.heading_error(state)) <= self.heading_tolerance)

    def measures(self, before: Flight, command: Vector, after: Flight) -> dict[str, Measure]:
        heading = Measure(abs(self.heading_error(after)), "rad")
        return super().measures(before, command, after) | {"heading_error": heading}

    def observed(self, readings: Readings, recall: Recall) -> Vector:
        """Adds the error on a coarser scale, to brake by. The heading replaces the yaw integral."""
        error = readings.quaternion.to_body(readings.position - readings.target.position)
        turn = readings.quaternion.turn_to(readings.target.heading)
        *usual, _ = super().observed(readings, recall)
        return Vector(*usual, *(error / error.norm(4.0) * 3), 2 * jnp.tanh(turn))
