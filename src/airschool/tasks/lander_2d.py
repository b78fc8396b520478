"""The lander of Levy's paper, in a plane."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from airschool.core.rotation import Quaternion
from airschool.core.scene import Scene, Shape, rows
from airschool.core.vector import Scalar, Vector
from airschool.tasks.lander import LEVELLING, PAD, PPO_RECIPE, RECIPES, Descent, Lander, Seen, scaled
from airschool.vehicles.body import Body


class Lander2D(Lander):
    """Starts 10 m up and about 1.5 m to one side, held in the plane of y and height."""

    axes: ClassVar[int] = 1
    floor: ClassVar[float] = 0.85
    resting: ClassVar[int] = 50
    recipes: ClassVar[dict[str, dict[str, Any]]] = {"ppo": PPO_RECIPE} | RECIPES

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
        return -12 * Vector(*seen[2:6]).norm()

    def touching(self, seen: Seen) -> Scalar:
        return -seen.z <= self.floor

    def verdict(self, seen: Seen, soft: Scalar) -> Scalar:
        return 1 + jnp.where(soft, abs(seen.roll) / LEVELLING, 0).astype(int)

    def levelled(self, seen: Seen, attitude: Quaternion) -> Quaternion:
        return attitude.turned(Vector(-jnp.sign(seen.roll) * LEVELLING, 0.0, 0.0))

    def heuristic_throttle(self, seen: Seen) -> Scalar:
        return 7.5 * (0.08 * abs(seen.y) + seen.z / 6.67) + 1.33 * seen.z_speed

    def observation(self, seen: Seen, recall: Any) -> jax.Array:
        return Vector(seen.y, seen.y_speed, -seen.z, -seen.z_speed, seen.roll, seen.roll_rate).array()

    def features(self, observation: jax.Array) -> jax.Array:
        y, y_speed, height, climb, roll, rate = jnp.unstack(observation)
        return scaled(Vector(y), Vector(y_speed), height - self.floor, climb, Vector(roll, rate))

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
