"""Come down softly on a pad."""

from typing import ClassVar

import jax.numpy as jnp

from airschool.control.controller import Controller, Guided
from airschool.core.arrays import Flag, Scalar
from airschool.core.measure import Measure
from airschool.core.observation import Observation
from airschool.core.random import Random
from airschool.core.scene import Scene
from airschool.core.settings import group, setting
from airschool.core.trees import any_of
from airschool.core.vector import UP, ZERO, Vector, clip
from airschool.drones import onboard
from airschool.drones.drone import Drone
from airschool.drones.onboard import DroneRecall
from airschool.drones.rewards import RewardWeights
from airschool.drones.throw import Throw
from airschool.sensors.readings import DroneReadings, Target
from airschool.tasks.drone_task import DroneTask, Flight
from airschool.tasks.recipes import drone_recipes
from airschool.tasks.task import Recipes
from airschool.vehicles import outlines


def off_centre(error: Vector) -> Scalar:
    return Vector(error.x, error.y).norm(0.006)


def descent(error: Vector, off_heading: Scalar) -> Scalar:
    """The vertical speed of a good approach: down a funnel over the pad, slowing to 0.15 m/s.

    It waits for the heading too.
    """
    funnel = jnp.minimum(1.5 * off_centre(error) + jnp.maximum(jnp.abs(off_heading) - 0.05, 0.0), 1.0)
    return clip(-0.15 - 1.5 * (error.z - funnel), -1.0, 1.0)


def approaching(readings: DroneReadings) -> DroneReadings:
    """What the baseline is told to do: be over the pad, at the speed of a good approach."""
    error = readings.position - readings.target.position
    level_with_us = readings.target.position + UP * error.z
    heading = readings.target.heading
    sink = descent(error, 0.0 if heading is None else readings.quaternion.turn_to(heading))
    return readings._replace(target=Target(level_with_us, UP * sink, heading=heading))


class Land(DroneTask):
    """Starts 1.5 to 3.5 m above the pad and within 1 m of it on each level axis. The first contact
    ends the episode.

    Success is touching down at under 0.3 m/s, within 10 cm of the pad's centre, on its heading and calm.
    """

    duration = 8.0
    tolerance = 0.1
    reward = RewardWeights(alive=0.0, spin=0.05)
    drone = Drone(ground=True)
    throw: Throw = group(Throw(tilt=0.5))
    soft_speed: float = setting(0.3, "The fastest touchdown that counts.", "m/s", gt=0, le=10)

    hold: ClassVar[float] = 0.0
    hand_made: ClassVar[tuple[str, ...]] = (*DroneTask.hand_made, "level_error")
    recipes: ClassVar[Recipes] = drone_recipes(iterations=800, restart=0.05, slope_limit=5.0)

    def __check_init__(self) -> None:
        self._require_ground()

    def reset(self, random: Random) -> Flight:
        return Flight(drone=self.drone.reset(random, self.throw.draw(random, UP * 2.5)))

    def target(self, state: Flight) -> Target:
        return Target(ZERO, heading=self.drone.heading())

    def stray_distance(self) -> Scalar:
        return 6.0

    def rewards(self, before: Flight, command: Vector, after: Flight) -> dict[str, Scalar]:
        error, velocity = self.error(after), after.body.velocity
        missed = any_of(self.endings(after))
        sinking = Vector(velocity.z - descent(error, self.heading_error(after))).norm(0.03)
        return super().rewards(before, command, after) | {
            "position": -self.reward.position * off_centre(error),
            # A cost, where other tasks pay: hanging just above the pad must not earn anything.
            "near": self.reward.near * (0.1 / (0.1 + off_centre(error)) - 1),
            "velocity": -self.reward.velocity * (Vector(velocity.x, velocity.y).norm(0.1) + 4 * sinking),
            # More than a whole episode of poor flying costs, so that ending it early does not pay.
            "touchdown": jnp.where(self.at_goal(after), 100.0, jnp.where(missed, -1000.0, 0.0)),
        }

    def endings(self, state: Flight) -> dict[str, Flag]:
        landed = self.at_goal(state)
        return super().endings(state) | {
            "landed": landed,
            "crashed": (state.drone.impact > 0) & jnp.logical_not(landed),
        }

    def at_goal(self, state: Flight) -> Flag:
        return (state.drone.impact > 0) & (state.drone.impact < self.soft_speed) & super().at_goal(state)

    def measures(self, before: Flight, command: Vector, after: Flight) -> dict[str, Measure]:
        speed = jnp.maximum(after.drone.impact, after.body.velocity.norm())
        usual = super().measures(before, command, after)
        del usual["mean_error"]
        return usual | {"touchdown_speed": Measure(speed, "m/s")}

    def observation(self, readings: DroneReadings, recall: DroneRecall) -> Observation:
        """Adds the level part of the error, which the height would otherwise drown, and the height."""
        x, y, height = readings.position - readings.target.position
        level = readings.quaternion.to_body(Vector(x, y, 0.0))
        return super().observation(readings, recall) | {
            "level_error": level / level.norm(onboard.ERROR_KNEE) * onboard.ERROR_SCALE,
            "height": jnp.tanh(height),
            "climb": readings.velocity.z,
        }

    def scene(self, state: Flight, command: Vector) -> Scene:
        return super().scene(state, command).adding(outlines.pad(self.tolerance))

    def baseline(self) -> Controller:
        return Guided(self.drone.baseline(), approaching)
