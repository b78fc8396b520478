"""A built-in task with another goal and one more reward term.

airschool train examples/high_hover.py:HighHover --set task.height=6.5
"""

import jax.numpy as jnp

from airschool import Hover, Target, Vector


class HighHover(Hover):
    """Climb to a point above the throw, and never hurry."""

    height: float = 6.0  # m; the throw is around 5 m
    duration = 6.0

    def target(self, state):
        return Target(Vector(0.0, 0.0, self.height), heading=0.0)

    def rewards(self, before, command, after):
        speeding = jnp.maximum(after.body.velocity.norm() - 1.0, 0.0)
        return super().rewards(before, command, after) | {"speeding": -0.5 * speeding}
