"""The one function that every export computes: the controller's step, with its guard."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from airschool.core.actions import Continuous
from airschool.core.trees import settled
from airschool.export import graph
from airschool.rollout import episode as episodes
from airschool.rollout.neural import NeuralController
from airschool.runs import compiler
from airschool.runs.interface import STATE, Channel, Interface, state_of

LARGEST = 1e9  # No usable input is larger.


class Step:
    def __init__(self, controller: NeuralController) -> None:
        self.controller, self._interface = controller, Interface(controller)
        self.takes_state, self.fresh = self._interface.takes_state, self._interface.fresh
        task: Any = controller.task
        self.inputs: dict[str, Channel] = (
            STATE if self.takes_state else {"observation": self._interface.observation}
        )
        if self.takes_state:
            self.fallback = np.zeros(task.vehicle.rotors, np.float32)
        else:
            self.fallback = np.ravel(
                task.actions.neutral if isinstance(task.actions, Continuous) else task.actions.low
            ).astype(np.float32)
        # C has no empty arrays, so a policy that remembers nothing still has one number.
        self.fresh = self.fresh if self.fresh.size else np.zeros(1, np.float32)

    def __call__(self, given: Mapping[str, jax.Array]) -> dict[str, jax.Array]:
        """From the `memory` and the inputs to the `next_memory`, the `command` and whether it is `usable`."""
        memory = given["memory"][: self._interface.fresh.size]
        if self.takes_state:
            following, command = self._interface.act(memory, given)
            length = (given["quaternion"] ** 2).sum()
            usable = (length > 0.25) & (length < 2.25)
        else:
            (following, command), usable = (
                self._interface.predict(memory, given["observation"]),
                jnp.asarray(True),
            )
        following = following if following.size else given["memory"]
        # A NaN fails every comparison, so this one test catches it too.
        for values in *(given[name] for name in self.inputs), following, command:
            usable &= (abs(values) < LARGEST).all()
        return {
            "next_memory": jnp.where(usable, following, given["memory"]),
            "command": jnp.where(usable, command, self.fallback),
            "usable": usable[None],
        }

    def sizes(self) -> dict[str, int]:
        return {name: channel.size for name, channel in self.inputs.items()} | {"memory": self.fresh.size}

    def graph(self) -> dict[str, graph.Node]:
        return graph.trace(self, self.sizes())

    def given(self, readings: Any, recall: Any) -> dict[str, jax.Array]:
        """The inputs, from the simulator's readings."""
        return (
            state_of(readings)
            if self.takes_state
            else {"observation": self.controller.task.observation(readings, recall)}
        )

    def flight(self, seed: Any, steps: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The inputs and commands of the start of an episode, flown by the original controller."""
        task, controller = self.controller.task, self.controller

        def step(flying: Any, _: None) -> tuple[Any, Any]:
            episode, memory = flying
            readings = episodes.sense(task, episode)
            following, command, action = controller.decide(memory, readings)
            answer = command.array() if self.takes_state else action.ravel().astype(jnp.float32)
            return (episodes.advance(task, episode, command)[0], following), (
                self.given(readings, memory.recall),
                answer,
            )

        def fly(seed: Any) -> Any:
            return jax.lax.scan(
                step, (episodes.start(task, seed), settled(controller.initial_memory())), length=steps
            )[1]

        return jax.device_get(compiler.jit(fly, "none")(seed))
