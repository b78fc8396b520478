"""The lander of Levy's paper, in a plane."""

from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from airschool.core.arrays import Count, Flag, Recall, Scalar
from airschool.core.observation import Observation, others
from airschool.core.rotation import Quaternion
from airschool.core.scene import Scene, Shape, rows
from airschool.core.settings import aid
from airschool.core.vector import Vector
from airschool.tasks.landers.descent import Descent, Seen, scaled
from airschool.tasks.landers.lander import LEVELLING, PAD, Lander
from airschool.tasks.landers.recipes import PPO_RECIPE, RECIPES
from airschool.tasks.task import Recipes
from airschool.vehicles.body import Body


class Lander2D(Lander):
    """Starts 10 m up and about 1.5 m to one side, held in the plane of y and height."""

    resting: int = aid(50)

    axes: ClassVar[int] = 1
    floor: ClassVar[float] = 0.85
    recipes: ClassVar[Recipes] = {"ppo": PPO_RECIPE} | RECIPES
    # Spikes make the gradient noisy. At a lower rate, whether a short run lands softly is down to its seed.
    recipes["bptt+spiking"] = RECIPES["bptt+spiking"] | {
        "learner.iterations": 1000,
        "learner.learning_rate": 0.015,
    }

    def start(self, deviates: Vector) -> Vector:
        return Vector(0.0, 1.5 * deviates.y, 10.0)

    def confined(self, body: Body) -> Body:
        position, attitude, velocity, rate = body
        return Body(
            Vector(0.0, position.y, position.z),
            Quaternion(attitude.w, attitude.x, 0.0, 0.0),
            Vector(0.0, velocity.y, velocity.z),
            Vector(rate.x, 0.0, 0.0),
        )

    def potential(self, seen: Seen) -> Scalar:
        return -12 * Vector(seen.y, seen.y_speed, seen.z, seen.z_speed).norm()

    def touching(self, seen: Seen) -> Flag:
        return -seen.z <= self.floor

    def verdict(self, seen: Seen, soft: Flag) -> Count:
        return 1 + jnp.where(soft, jnp.abs(seen.roll) / LEVELLING, 0).astype(int)

    def levelled(self, seen: Seen, attitude: Quaternion) -> Quaternion:
        return attitude.turned(Vector(-jnp.sign(seen.roll) * LEVELLING, 0.0, 0.0))

    def heuristic_throttle(self, seen: Seen) -> Scalar:
        return 7.5 * (0.08 * jnp.abs(seen.y) + seen.z / 6.67) + 1.33 * seen.z_speed

    def observation(self, seen: Seen, recall: Recall) -> Observation:
        return Observation(
            y=seen.y,
            y_speed=seen.y_speed,
            height=-seen.z,
            climb=-seen.z_speed,
            roll=seen.roll,
            roll_rate=seen.roll_rate,
        )

    def features(self, observation: Observation) -> Observation:
        offset, drift = Vector(observation.y), Vector(observation.y_speed)
        turning = Vector(observation.roll, observation.roll_rate)
        features = scaled(offset, drift, observation.height - self.floor, observation.climb, turning)
        return features | others(observation, *Seen._fields, "height", "climb")

    def scene(self, state: Descent, command: Vector) -> Scene:
        """The same, seen from behind."""
        _, *shapes = jax.tree.map(
            lambda points: points[..., 1:] * np.array([-1, 1]), super().scene(state, command).shapes
        )
        ground = (
            Shape(rows((-6, 0), (6, 0)), width=3.0),
            Shape(rows((-PAD, 0), (PAD, 0)), colour="yellow", width=6.0),
        )
        return Scene((*ground, *shapes), ("y (m)", "height (m)"), rows((0, 10)))
