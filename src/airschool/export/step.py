"""The one function that every export computes: the flight computer's step, with its guard."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, PyTree

from airschool.compiling import compiler
from airschool.core.arrays import Memory
from airschool.core.observation import flat
from airschool.core.random import Seed
from airschool.core.trees import settled
from airschool.export import graph
from airschool.export.inputs import Arrays
from airschool.export.interface import ByName, Interface
from airschool.rollout import episode as episodes
from airschool.rollout.episode import Episode

LARGEST = 1e9  # No usable input is larger.


class Sample(NamedTuple):
    """The start of an episode, as the scored policy flew it."""

    inputs: dict[str, Float[np.ndarray, "steps _"]]
    memory: Float[np.ndarray, "steps memory"]  # before each step
    commands: Float[np.ndarray, "steps outputs"]


class Step:
    def __init__(self, interface: Interface) -> None:
        self.interface, self.task, self.inputs = interface, interface.task, interface.ports
        self.by_name, self.fallback = isinstance(interface, ByName), interface.fallback
        # C has no empty arrays, so a policy that remembers nothing still has one number.
        self.fresh = interface.fresh if interface.fresh.size else np.zeros(1, np.float32)

    def __call__(self, given: Arrays) -> dict[str, Array]:
        """From the `memory` and the inputs to the `next_memory`, the `command` and whether it is `usable`."""
        following, command = self.interface.step(given["memory"][: self.interface.fresh.size], given)
        following = following if following.size else given["memory"]
        usable = jnp.asarray(True)
        for name in (name for name, port in self.inputs.items() if port.is_quaternion):
            squares = (given[name].reshape(-1, 4) ** 2).sum(axis=1)
            usable &= ((squares > 0.25) & (squares < 2.25)).all()
        # A NaN fails every comparison, so this one test catches it too.
        for values in *(given[name] for name in self.inputs), following, command:
            usable &= (abs(values) < LARGEST).all()
        return {
            "next_memory": jnp.where(usable, following, given["memory"]),
            "command": jnp.where(usable, command, self.fallback),
            "usable": usable[None],
        }

    def sizes(self) -> dict[str, int]:
        return {name: port.size for name, port in self.inputs.items()} | {"memory": self.fresh.size}

    def graph(self) -> dict[str, graph.Node]:
        return graph.trace(self, self.sizes())

    def sample(self, seed: Seed, steps: int) -> Sample:
        """It stops where the episode does."""
        task, computer = self.task, self.interface.computer

        def step(flying: tuple[Episode, Memory], _: None) -> tuple[tuple[Episode, Memory], PyTree]:
            episode, memory = flying
            readings = episodes.sense(task, episode)
            following, command, action = computer.decide(memory, readings)
            after, outcome = episodes.advance(task, episode, command)
            given, answer = self.interface.given(readings, memory.recall), command if self.by_name else action
            return (after, following), ((given, flat(memory), flat(answer)), outcome.ended)

        def fly(seed: Seed) -> PyTree:
            first = episodes.start(task, seed), settled(computer.initial_memory())
            return jax.lax.scan(step, first, length=min(steps, task.time_limit))[1]

        flown, ended = jax.device_get(compiler.jit(fly, "none")(seed))
        length = ended.argmax() + 1 if ended.any() else len(ended)
        return Sample(*jax.tree.map(lambda values: values[:length], flown))
