"""Recover from a throw and hold a point."""

from typing import Any, ClassVar

from airschool.core.random import Random
from airschool.core.settings import group
from airschool.core.vector import Vector
from airschool.sensors.readings import Target
from airschool.tasks.multirotor import Flight, MultirotorTask
from airschool.tasks.recipes import recipes
from airschool.tasks.throw import Throw
from airschool.vehicles.multirotor import MultirotorState

POINT = Vector(0.0, 0.0, 5.0)  # m; high enough that an episode ends before the ground matters


class Hover(MultirotorTask):
    """Starts tumbling within a metre of the point, its rotors at 50 to 100% of hover speed.

    Success is staying within 5 cm for the whole last second, never having been 4 m away.
    """

    throw: Throw = group(Throw())

    # Half a second of learning, so compiling is most of the wait.
    recipes: ClassVar[dict[str, dict[str, Any]]] = recipes(
        iterations=100, envs=32, learning_rate=0.03, quick_compile=True
    )

    def start(self, random: Random) -> tuple[MultirotorState, None]:
        body = self.throw.draw(random, POINT)
        return MultirotorState(body, self.handling.hover_speeds * random.uniform(0.5, 1.0)), None

    def target(self, state: Flight) -> Target:
        return Target(POINT)
