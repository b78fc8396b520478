"""The lander in three dimensions, which the paper leaves open."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from airschool.core.rotation import Quaternion
from airschool.core.vector import Scalar, Vector
from airschool.tasks.lander import PPO_RECIPE, RECIPES, Lander, Seen, scaled


class Lander3D(Lander):
    """Starts 5 m up and about 3 m off centre on each axis. A tilt of 45° also loses the episode."""

    axes: ClassVar[int] = 2
    floor: ClassVar[float] = 0.0
    resting: ClassVar[int] = 0
    recipes: ClassVar[dict[str, dict[str, Any]]] = RECIPES | {
        "ppo": PPO_RECIPE | {"learner.iterations": 1200}
    }

    def start(self, deviates: Vector) -> Vector:
        return Vector(*(3 * deviates), 5.0)

    def potential(self, seen: Seen) -> Scalar:
        return -25 * Vector(*seen[:6]).norm() - 250 * Vector(*seen[6:]).norm()

    def touching(self, seen: Seen) -> Scalar:
        return (seen.z > 0) & (seen.z_speed > 0)

    def verdict(self, seen: Seen, soft: Scalar) -> Scalar:
        return jnp.where(soft, 3, 2)

    def levelled(self, seen: Seen, attitude: Quaternion) -> Quaternion:
        return attitude.levelled()

    def lost(self, seen: Seen) -> dict[str, Scalar]:
        return super().lost(seen) | {"tilted": jnp.maximum(abs(seen.roll), abs(seen.pitch)) >= jnp.pi / 4}

    def heuristic_throttle(self, seen: Seen) -> Scalar:
        return 1.15 * seen.z + 1.33 * seen.z_speed

    def observation(self, seen: Seen, recall: Any) -> jax.Array:
        return Vector(*seen).array()

    def features(self, observation: jax.Array) -> jax.Array:
        x, x_speed, y, y_speed, z, z_speed, *angles = jnp.unstack(observation)
        return scaled(Vector(x, y), Vector(x_speed, y_speed), -z, -z_speed, Vector(*angles))
