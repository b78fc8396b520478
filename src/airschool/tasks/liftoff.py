"""Leave the ground and hold a point above it."""

from typing import Any, ClassVar

import jax.numpy as jnp

from airschool.core.random import Random
from airschool.core.rotation import Quaternion
from airschool.core.vector import UP, ZERO, Vector
from airschool.sensors.readings import Target
from airschool.tasks.multirotor import Flight, MultirotorTask
from airschool.tasks.onboard import Recall
from airschool.tasks.recipes import recipes
from airschool.vehicles.body import Body
from airschool.vehicles.multirotor import MultirotorState


class Liftoff(MultirotorTask):
    """Starts standing at any heading with its motors off. The target is 0.5 to 2 m up, and within
    0.5 m on each level axis.

    Success is staying within 5 cm for the whole last second, without a crash.
    """

    has_ground: ClassVar[bool] = True
    recipes: ClassVar[dict[str, dict[str, Any]]] = recipes(iterations=300)

    def start(self, random: Random) -> tuple[MultirotorState, Vector]:
        standing = Body(quaternion=Quaternion.about(UP, jnp.pi * random.signed()))
        point = Vector(*random.signed_vector(2) * 0.5, random.uniform(0.5, 2.0))
        return MultirotorState(standing, self.initial_recall().rotor_speeds), point

    def target(self, state: Flight) -> Target:
        return Target(state.goal)

    def initial_recall(self) -> Recall:
        return Recall(Vector(*[0.0] * self.vehicle.rotors), ZERO, 0.0)
