"""A trained policy as a controller: what is scored is what flies."""

from typing import Any, NamedTuple

from airschool.control.controller import Controller
from airschool.core.measure import Measure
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
        network, action = self.predict(memory.network, self.task.observation(readings, memory.recall))
        command = self.task.command(action, readings, memory.recall)
        return NeuralMemory(self.task.remember(memory.recall, readings, command), network), command

    def probes(self, memory: NeuralMemory, dynamics: dict[str, Scalar]) -> dict[str, Measure]:
        return self.policy.network.probes(memory.network, dynamics)

    def predict(self, memory: Any, observation: Any) -> tuple[Any, Any]:
        """The network's new memory, and the action for an observation."""
        memory, output = self.policy(memory, self.task.features(observation))
        return memory, self.task.actions.from_output(output)
