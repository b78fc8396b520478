"""Fly to a far point and face a given way."""

from typing import ClassVar

import jax.numpy as jnp

from airschool.control import tunings
from airschool.control.gains import Gains
from airschool.core.arrays import Scalar
from airschool.core.errors import InputError
from airschool.core.observation import Observation, others
from airschool.core.random import Random
from airschool.core.settings import group, setting
from airschool.core.vector import Vector
from airschool.drones import onboard
from airschool.drones.drone import Drone
from airschool.drones.onboard import DroneRecall
from airschool.drones.rewards import RewardWeights
from airschool.drones.throw import Throw
from airschool.sensors.readings import DroneReadings, Target
from airschool.tasks.drone_task import DroneTask, Flight
from airschool.tasks.recipes import drone_recipes
from airschool.tasks.task import Recipes

START = Vector(0.0, 0.0, 4.0)  # m
FAR_SCALE, FAR_KNEE = 3.0, 4.0  # The coarse error saturates past the knee, in m.

GAINS = Gains(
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


class GotoState(Flight):
    goal: Vector  # m
    heading: Scalar  # rad


class Goto(DroneTask):
    """Starts 4 m above the ground. The target is up to 20 m away and 1.5 to 8 m up, with any heading.

    Success is staying within 5 cm and 5° and calm for the whole last second, without a crash.
    """

    duration = 10.0
    heading_tolerance = 0.0873
    heading_cost = 0.3
    reward = RewardWeights(spin=0.07)
    drone = Drone(ground=True, gains=GAINS, real_gains=tunings.GOTO)
    throw: Throw = group(Throw(position=0.0, tilt=0.5))
    distance: float = setting(20.0, "The furthest target.", "m", ge=5, le=200)
    cruise: float = setting(5.0, "Speed that the reward asks for on the way.", "m/s", gt=0, le=50)

    hand_made: ClassVar[tuple[str, ...]] = (*DroneTask.hand_made, "far_error")
    recipes: ClassVar[Recipes] = drone_recipes(iterations=1000, restart=0.1)

    def reset(self, random: Random) -> GotoState:
        rise, bearing = random.uniform(-2.5, 4.0), jnp.pi * random.signed()
        reach = random.uniform() * jnp.sqrt(self.distance**2 - rise**2)
        goal = START + Vector(reach * jnp.cos(bearing), reach * jnp.sin(bearing), rise)
        body, heading = self.throw.draw(random, START), jnp.pi * random.signed()
        return GotoState(drone=self.drone.reset(random, body), goal=goal, heading=heading)

    def target(self, state: GotoState) -> Target:
        return Target(state.goal, heading=state.heading)

    def stray_distance(self) -> Scalar:
        return self.distance + 5

    def rewards(self, before: GotoState, command: Vector, after: GotoState) -> dict[str, Scalar]:
        # A cost that grew with the distance would make an early crash the better choice. So it is capped,
        # and the way there is paid for by matching a speed that falls off near the target.
        error = self.error(after)
        approach = -error * (self.cruise / error.norm(self.cruise / 1.5))
        return super().rewards(before, command, after) | {
            "position": -self.reward.position * jnp.tanh(error.norm(0.006)),
            "velocity": -2 * self.reward.velocity * (after.body.velocity - approach).norm(0.1),
        }

    def observation(self, readings: DroneReadings, recall: DroneRecall) -> Observation:
        """Adds the error on a coarser scale, to brake by."""
        if readings.target.heading is None:
            raise InputError("The `target` of a Goto needs a heading, as in `Target(position, heading=0.0)`.")
        error = onboard.error_body(readings)
        usual, far = super().observation(readings, recall), error / error.norm(FAR_KNEE) * FAR_SCALE
        if self.drone.hold_heading:
            return usual | {"far_error": far}
        # With no integral to hold it by, the plain error in heading takes that input's place.
        turn = onboard.HEADING_SCALE * jnp.tanh(readings.quaternion.turn_to(readings.target.heading))
        return Observation(**others(usual, "turn"), far_error=far, heading_error=turn)
