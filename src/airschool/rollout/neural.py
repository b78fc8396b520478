"""A trained policy as a controller: what is scored is what flies."""

from typing import Any, NamedTuple

from airschool.control.controller import Controller
from airschool.core.actions import Continuous
from airschool.core.measure import Measure
from airschool.core.scene import Panel
from airschool.core.vector import Scalar
from airschool.nets.policy import Policy
from airschool.tasks.task import Task


class NeuralMemory(NamedTuple):
    recall: Any
    network: Any


class NeuralController(Controller):
    task: Task  # as trained; only its on-board functions are used
    policy: Policy

    def initial_memory(self) -> NeuralMemory:
        return NeuralMemory(self.task.initial_recall(), self.policy.network.initial_memory())

    def act(self, memory: NeuralMemory, readings: Any) -> tuple[NeuralMemory, Any]:
        return self.decide(memory, readings)[:2]

    def decide(self, memory: NeuralMemory, readings: Any) -> tuple[NeuralMemory, Any, Any]:
        """The new memory, the command, and the action that it came from."""
        network, action = self.predict(memory.network, self.task.observation(readings, memory.recall))
        command = self.task.command(action, readings, memory.recall)
        return NeuralMemory(self.task.remember(memory.recall, readings, command), network), command, action

    def panels(self, memory: NeuralMemory, dynamics: dict[str, Scalar]) -> dict[str, Panel]:
        return self.policy.network.panels(memory.network, dynamics)

    def predict(self, memory: Any, observation: Any) -> tuple[Any, Any]:
        """The network's new memory, and the action for an observation."""
        memory, output = self.policy(memory, self.task.features(observation))
        return memory, self.task.actions.from_output(output)


class Watched(Controller):
    """The same, with an eye on its actions: how many are at a limit, and how far they jump."""

    inner: NeuralController

    def initial_memory(self) -> Any:
        actions = self.inner.task.actions
        return self.inner.initial_memory(), actions.neutral if isinstance(actions, Continuous) else (), 0.0

    def act(self, memory: Any, readings: Any) -> tuple[Any, Any]:
        (inner, command, action), actions = self.inner.decide(memory[0], readings), self.inner.task.actions
        if not isinstance(actions, Continuous):
            return (inner, *memory[1:]), command
        return (inner, action, (abs(action - memory[1]) / (actions.high - actions.low)).mean()), command

    def probes(self, memory: Any, dynamics: dict[str, Scalar]) -> dict[str, Measure]:
        (inner, action, jump), actions = memory, self.inner.task.actions
        probes = {
            f"network.{name}": probe
            for name, probe in self.inner.policy.network.probes(inner.network, dynamics).items()
        }
        if isinstance(actions, Continuous):
            limited = ((action <= actions.low) | (action >= actions.high)).mean()
            probes |= {"saturation": Measure(limited, "", "mean"), "jump": Measure(jump, "", "mean")}
        return probes
