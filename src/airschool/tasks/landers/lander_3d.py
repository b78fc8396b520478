"""The lander in three dimensions, which the paper leaves open."""

from typing import ClassVar

import jax.numpy as jnp

from airschool.core.arrays import Count, Flag, Recall, Scalar
from airschool.core.observation import Observation, others
from airschool.core.rotation import Quaternion
from airschool.core.vector import Vector
from airschool.tasks.landers.descent import Seen, scaled
from airschool.tasks.landers.lander import Lander
from airschool.tasks.landers.recipes import PPO_RECIPE, RECIPES
from airschool.tasks.task import Recipes


class Lander3D(Lander):
    """Starts 5 m up and about 3 m off centre on each axis. A tilt of 45° also loses the episode."""

    axes: ClassVar[int] = 2
    floor: ClassVar[float] = 0.0
    recipes: ClassVar[Recipes] = RECIPES | {"ppo": PPO_RECIPE | {"learner.iterations": 1200}}

    def start(self, deviates: Vector) -> Vector:
        return Vector(*(3 * deviates), 5.0)

    def potential(self, seen: Seen) -> Scalar:
        moving = Vector(seen.x, seen.x_speed, seen.y, seen.y_speed, seen.z, seen.z_speed)
        return -25 * moving.norm() - 250 * seen.turning.norm()

    def touching(self, seen: Seen) -> Flag:
        return (seen.z > 0) & (seen.z_speed > 0)

    def verdict(self, seen: Seen, soft: Flag) -> Count:
        return jnp.where(soft, 3, 2)

    def levelled(self, seen: Seen, attitude: Quaternion) -> Quaternion:
        return attitude.levelled()

    def lost(self, seen: Seen) -> dict[str, Flag]:
        return super().lost(seen) | {
            "tilted": jnp.maximum(jnp.abs(seen.roll), jnp.abs(seen.pitch)) >= jnp.pi / 4
        }

    def heuristic_throttle(self, seen: Seen) -> Scalar:
        return 1.15 * seen.z + 1.33 * seen.z_speed

    def observation(self, seen: Seen, recall: Recall) -> Observation:
        return Observation(**seen._asdict())

    def features(self, observation: Observation) -> Observation:
        seen = Seen(*(getattr(observation, name) for name in Seen._fields))
        offset, drift = Vector(seen.x, seen.y), Vector(seen.x_speed, seen.y_speed)
        return scaled(offset, drift, -seen.z, -seen.z_speed, seen.turning) | others(
            observation, *Seen._fields
        )
