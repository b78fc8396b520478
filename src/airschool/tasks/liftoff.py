"""Leave the ground and hold a point above it."""

from typing import ClassVar

import jax.numpy as jnp

from airschool.core.random import Random
from airschool.core.rotation import Quaternion
from airschool.core.vector import UP, Vector
from airschool.drones.drone import Drone
from airschool.drones.onboard import DroneRecall
from airschool.sensors.readings import Target
from airschool.tasks.drone_task import DroneTask, Flight
from airschool.tasks.recipes import drone_recipes
from airschool.tasks.task import Recipes
from airschool.vehicles.body import Body


class LiftoffState(Flight):
    goal: Vector  # m


class Liftoff(DroneTask):
    """Starts standing at any heading with its motors off. The target is 0.5 to 2 m up, and within
    0.5 m on each level axis.

    Success is staying within 5 cm and 10° and calm for the whole last second, without a crash.
    """

    drone = Drone(ground=True)

    recipes: ClassVar[Recipes] = drone_recipes(iterations=500, restart=0.15)

    def __check_init__(self) -> None:
        self._require_ground()

    def reset(self, random: Random) -> LiftoffState:
        standing = Body(quaternion=Quaternion.about(UP, jnp.pi * random.signed()))
        goal = Vector(*random.signed_vector(2) * 0.5, random.uniform(0.5, 2.0))
        stopped = self.drone.stopped
        return LiftoffState(drone=self.drone.reset(random, standing, stopped, stopped), goal=goal)

    def target(self, state: LiftoffState) -> Target:
        return Target(state.goal, heading=self.drone.heading())

    def initial_recall(self) -> DroneRecall:
        return DroneRecall(rotor_speeds=self.drone.stopped)
