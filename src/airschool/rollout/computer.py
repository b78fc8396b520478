"""The flight computer: filters, features, the policy and the decoding of its output.

Training, scoring, the pilot and every export all go through this, so what is scored is what flies.
"""

from typing import NamedTuple

from jax import Array
from jaxtyping import Float, Real

from airschool.control.controller import Controller
from airschool.core.arrays import Command, Memory, Recall, Scalar, Sensed
from airschool.core.measure import Measure
from airschool.core.observation import Observation, Observed, flat, others, settled_observation
from airschool.core.scene import Panel
from airschool.nets.policy import Policy
from airschool.tasks.task import Task

Action = Real[Array, "*actions"]


def features_of(task: Task, observation: Observation | Float[Array, " observation"]) -> Observed:
    """What the network is given."""
    if not task.plain_inputs:
        return task.features(observation)
    return others(observation, *task.hand_made) if isinstance(observation, Observation) else observation


class Percept(NamedTuple):
    """What the flight computer has to go on in one step."""

    readings: Sensed  # filtered
    recall: Recall

    @staticmethod
    def of(task: Task, readings: Sensed, recall: Recall) -> "Percept":
        return Percept(task.filter_readings(readings, recall), recall)

    def observation(self, task: Task) -> Observation | Float[Array, " observation"]:
        return settled_observation(task.observation(self.readings, self.recall))

    def features(self, task: Task) -> Float[Array, " features"]:
        return flat(features_of(task, self.observation(task)))

    def answered(self, task: Task, action: Action) -> tuple[Recall, Command]:
        """The recall for the next step, and the command for an action."""
        command = task.command(action, self.readings, self.recall)
        return task.remember(self.recall, self.readings, command), command


class ComputerMemory(NamedTuple):
    recall: Recall
    network: Memory


class FlightComputer(Controller):
    task: Task  # as trained; only its on-board hooks are used
    policy: Policy

    def initial_memory(self) -> ComputerMemory:
        return ComputerMemory(self.task.initial_recall(), self.policy.network.initial_memory())

    def act(self, memory: ComputerMemory, readings: Sensed) -> tuple[ComputerMemory, Command]:
        return self.decide(memory, readings)[:2]

    def decide(self, memory: ComputerMemory, readings: Sensed) -> tuple[ComputerMemory, Command, Action]:
        """The new memory, the command, and the action that it came from."""
        percept = Percept.of(self.task, readings, memory.recall)
        network, action = self.predict(memory.network, percept.observation(self.task))
        recall, command = percept.answered(self.task, action)
        return ComputerMemory(recall, network), command, action

    def predict(
        self, memory: Memory, observation: Observation | Float[Array, " observation"]
    ) -> tuple[Memory, Action]:
        """The network's new memory, and the action for an observation."""
        memory, output = self.policy(memory, flat(features_of(self.task, observation)))
        return memory, self.task.actions.from_output(output)

    def panels(self, memory: ComputerMemory, dynamics: dict[str, Scalar]) -> dict[str, Panel]:
        return self.policy.network.panels(memory.network, dynamics)

    def probes(self, memory: ComputerMemory, dynamics: dict[str, Scalar]) -> dict[str, Measure]:
        probes = self.policy.network.probes(memory.network, dynamics)
        return {f"network.{name}": probe for name, probe in probes.items()}
