"""What a flight computer takes and gives, as flat arrays. The pilot and every export go through this."""

import abc
import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree
from jaxtyping import Float

from airschool.control.controller import Controller
from airschool.core import tracing
from airschool.core.actions import Continuous
from airschool.core.arrays import Command, Recall, Sensed
from airschool.core.inputs import Channel
from airschool.core.observation import flat, part_sizes, settled_observation, unflat
from airschool.core.random import Seed
from airschool.core.trees import blank, settled
from airschool.core.vector import Vector
from airschool.export.inputs import Arrays, NamedInputs, Port, declared_inputs
from airschool.rollout import episode as episodes
from airschool.rollout.computer import FlightComputer, Percept, features_of
from airschool.rollout.evaluation import first_step

Kept = Float[Array, " memory"]
Output = Float[Array, " outputs"]


class Interface(abc.ABC):
    ports: dict[str, Port]
    like: np.ndarray  # has the shape and type of the pilot's answer
    fallback: Float[np.ndarray, " outputs"]  # an export's answer to unusable input

    def __init__(self, computer: FlightComputer, controller: Controller | None = None) -> None:
        """`controller` flies in the computer's place, with the same inputs."""
        self.computer, self.task, self.controller = computer, computer.task, controller or computer
        fresh, self._unflatten = ravel_pytree(settled(self.controller.initial_memory()))
        self.fresh = np.asarray(fresh, np.float32)
        self.recall_size = sum(map(np.size, jax.tree.leaves(self.task.initial_recall())))  # It comes first.

    @abc.abstractmethod
    def step(self, memory: Kept, arrays: Arrays) -> tuple[Kept, Output]: ...

    @abc.abstractmethod
    def given(self, readings: Sensed, recall: Recall) -> Arrays:
        """The inputs, from the simulator. `recall` serves whatever is left outside the interface."""

    @abc.abstractmethod
    def command(self, output: Output, readings: Sensed, recall: Recall) -> tuple[Recall, Command]:
        """The simulator's command for an output, and the next `recall`."""


class ByName(Interface):
    """The whole flight computer: from the task's named inputs to its command."""

    def __init__(
        self, computer: FlightComputer, inputs: NamedInputs, controller: Controller | None = None
    ) -> None:
        super().__init__(computer, controller)
        self._inputs = inputs
        self._command = jax.eval_shape(lambda task: settled(first_step(task)[1]), self.task)
        self.ports = {
            name: port
            for name, port in inputs.ports.items()
            if not port.channel.on_demand or self._reads(name)
        }
        single = isinstance(self._command, jax.ShapeDtypeStruct)
        size = sum(leaf.size for leaf in jax.tree.leaves(self._command))
        self.like = (
            np.zeros(self._command.shape, self._command.dtype) if single else np.zeros(size, np.float32)
        )
        self.fallback = np.zeros(size, np.float32)

    def step(self, memory: Kept, arrays: Arrays) -> tuple[Kept, Output]:
        following, command = self.controller.act(self._unflatten(memory), self._inputs.readings(arrays))
        return flat(following), flat(command)

    def given(self, readings: Sensed, recall: Recall) -> Arrays:
        return {name: values for name, values in self._inputs.arrays(readings).items() if name in self.ports}

    def command(self, output: Output, readings: Sensed, recall: Recall) -> tuple[Recall, Command]:
        command = unflat(output, self._command)
        return recall, jax.tree.map(lambda part, like: part.astype(like.dtype), command, self._command)

    def relative_axes(self) -> list[int]:
        """The axes on which it reads `position` and `target` only as their difference."""
        if not all(isinstance(self._inputs.nodes.get(name), Vector) for name in ("position", "target")):
            return []
        jaxpr, variables = self._trace
        axes = []
        for axis, pair in enumerate(zip(variables["position"], variables["target"], strict=False)):
            ours = {*map(id, pair)}
            users = [equation for equation in jaxpr.eqns if ours & {*map(id, equation.invars)}]
            subtracted = all(
                each.primitive.name == "sub" and {*map(id, each.invars)} == ours for each in users
            )
            if subtracted and not ours & {*map(id, jaxpr.outvars)}:
                axes.append(axis)
        return axes

    def _reads(self, name: str) -> bool:
        jaxpr, variables = self._trace
        read = {id(variable) for equation in jaxpr.eqns for variable in equation.invars}
        return any(id(variable) in read | {*map(id, jaxpr.outvars)} for variable in variables[name])

    @functools.cached_property
    def _trace(self) -> tuple[tracing.Jaxpr, dict[str, list[object]]]:
        """One step's operations, and the variables that stand for each input."""
        memory = blank(lambda: settled(self.controller.initial_memory()))
        jaxpr = tracing.pruned(
            lambda readings, memory: self.controller.act(memory, readings), self._inputs.example, memory
        )
        variables = iter(jaxpr.invars)
        nodes = self._inputs.nodes.items()
        return jaxpr, {name: [next(variables) for _ in jax.tree.leaves(node)] for name, node in nodes}


class ByObservation(Interface):
    """The policy alone: from the Gymnasium observation to the action."""

    def __init__(self, computer: FlightComputer) -> None:
        super().__init__(computer)
        self._example = jax.eval_shape(
            lambda task: episodes.perceive(task, episodes.start(task, Seed())).observation(task), self.task
        )
        sizes = part_sizes(self._example, "observation")
        self.parts = _listed(sizes)
        meaning = f"as the task's Gymnasium environment gives it: {self.parts}"
        self.ports = {"observation": Port((sum(sizes.values()),), Channel(meaning=meaning))}
        actions = self.task.actions
        self.like = np.asarray(actions.low)
        self.fallback = np.ravel(actions.neutral if isinstance(actions, Continuous) else actions.low).astype(
            "f"
        )

    @property
    def features(self) -> str:
        """What the network is given, in the same words as `parts`."""
        features = jax.eval_shape(
            lambda seen: settled_observation(features_of(self.task, seen)), self._example
        )
        return _listed(part_sizes(features, "observation"))

    def step(self, memory: Kept, arrays: Arrays) -> tuple[Kept, Output]:
        kept = self._unflatten(memory)
        network, action = self.computer.predict(kept.network, unflat(arrays["observation"], self._example))
        return flat(kept._replace(network=network)), flat(action)

    def given(self, readings: Sensed, recall: Recall) -> Arrays:
        return {"observation": flat(Percept.of(self.task, readings, recall).observation(self.task))}

    def command(self, output: Output, readings: Sensed, recall: Recall) -> tuple[Recall, Command]:
        action = jnp.reshape(output, self.like.shape).astype(self.like.dtype)
        return Percept.of(self.task, readings, recall).answered(self.task, action)


def _listed(sizes: dict[str, int]) -> str:
    if [*sizes] == ["observation"]:
        return f"{sizes['observation']} numbers"
    return ", ".join(name if size == 1 else f"{name} ({size})" for name, size in sizes.items())


def interface_of(computer: FlightComputer, controller: Controller | None = None) -> Interface:
    """A task that names no inputs has one: its observation."""
    inputs = declared_inputs(computer.task)
    return ByName(computer, inputs, controller) if inputs else ByObservation(computer)
