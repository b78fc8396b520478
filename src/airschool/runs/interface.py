"""What a trained policy takes and gives, as flat arrays. The pilot and every export go through this."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from airschool.core.rotation import Quaternion
from airschool.core.trees import settled
from airschool.core.vector import Vector
from airschool.rollout.episode import sizes
from airschool.rollout.neural import NeuralController
from airschool.sensors.readings import Readings, Target
from airschool.tasks.multirotor import MultirotorTask


class Channel(NamedTuple):
    size: int
    meaning: str


STATE = {
    "position": Channel(3, "m, in the world, whose z is up"),
    "quaternion": Channel(4, "w, x, y, z; turns body vectors (forward, left, up) into world vectors"),
    "velocity": Channel(3, "m/s, in the world"),
    "body_rate": Channel(3, "rad/s, about the body's axes, as a gyro gives it"),
    "target": Channel(3, "m, in the world"),
    "target_velocity": Channel(3, "m/s, in the world"),
    "target_heading": Channel(1, "rad, anticlockwise from the world's x axis; most policies ignore it"),
}


class Interface:
    def __init__(self, controller: NeuralController) -> None:
        self.controller, task = controller, controller.task
        self.takes_state = isinstance(task, MultirotorTask) and task.takes_state
        self.observation = Channel(sizes(task).observation, "as the task's Gymnasium environment gives it")
        fresh, self._unflatten = ravel_pytree(settled(controller.initial_memory()))
        self.fresh = np.asarray(fresh, np.float32)

    def act(self, memory: jax.Array, state: Mapping[str, jax.Array]) -> tuple[jax.Array, jax.Array]:
        """The new memory and the motor commands, for arrays named as in `STATE`."""
        position, quaternion, velocity, body_rate, target, target_velocity, heading = (
            Vector(*jnp.unstack(state[name])) for name in STATE
        )
        goal = Target(target, target_velocity, heading=heading.x)
        readings = Readings(position, Quaternion(*quaternion).normalised(), velocity, body_rate, goal)
        following, command = self.controller.act(self._unflatten(memory), readings)
        return ravel_pytree(following)[0], command.array()

    def predict(self, memory: jax.Array, observation: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The new memory and the action, as real numbers."""
        kept = self._unflatten(memory)
        network, action = self.controller.predict(kept.network, observation)
        return ravel_pytree(kept._replace(network=network))[0], action.ravel().astype(jnp.float32)


def state_of(readings: Any) -> dict[str, jax.Array]:
    """A multirotor's readings as the arrays of `STATE`."""
    position, quaternion, velocity, body_rate, target = readings[:5]
    heading = (0.0 if target.heading is None else target.heading,)
    parts = position, quaternion, velocity, body_rate, target.position, target.velocity, heading
    return {name: jnp.array([*part], jnp.float32) for name, part in zip(STATE, parts, strict=True)}
