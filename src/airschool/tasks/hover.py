"""Recover from a throw and hold a point."""

from typing import ClassVar

from airschool.core.random import Random
from airschool.core.records import MissingField
from airschool.core.settings import group
from airschool.core.vector import Vector
from airschool.drones.throw import Throw
from airschool.sensors.readings import Target
from airschool.tasks.drone_task import DroneTask, Flight
from airschool.tasks.recipes import drone_recipes
from airschool.tasks.task import Recipes
from airschool.vehicles.body import Body

POINT = Vector(0.0, 0.0, 5.0)  # m; high enough that an episode ends before the ground matters
REACH = 2.0  # m, which is a little more than the furthest that a throw starts from its centre


class Hover(DroneTask):
    """Starts tumbling within a metre of the point, its rotors at 50 to 100% of hover speed.

    Success is staying within 5 cm and 10° and calm for the whole last second, never having been 4 m away.
    """

    throw: Throw = group(Throw())

    # Under a second of learning, so compiling is most of the wait.
    recipes: ClassVar[Recipes] = drone_recipes(
        iterations=100, envs=32, window=100, restart=0.25, learning_rate=0.045, quick_compile=True
    )

    def reset(self, random: Random) -> Flight:
        body = self.throw.draw(random, POINT)
        rotor_speeds = self.drone.handling.hover_speeds * random.uniform(0.5, 1.0)
        return self._within_reach(Flight(drone=self.drone.reset(random, body, rotor_speeds)))

    def target(self, state: Flight) -> Target:
        return Target(POINT, heading=self.drone.heading())

    def _within_reach(self, state: Flight) -> Flight:
        """The throw follows a target that a subclass has moved so far that a start could count as strayed."""
        try:
            target = self.target(state)
        except MissingField:
            return state  # It depends on state that a subclass has yet to add, and to start near.
        if not isinstance(target, Target) or target.position is POINT:
            return state
        way = target.position - POINT
        far_side = Body(POINT - way * (REACH / way.norm()))
        try:
            strays = self.endings(state | {"body": far_side}).get("strayed", False)
        except MissingField:
            strays = way.norm() + REACH >= self.stray_distance()
        position = state.body.position + (way - way.limit(REACH)) * strays
        return state | {"body": state.body._replace(position=position)}
