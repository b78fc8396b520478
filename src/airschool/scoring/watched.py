"""A flight computer with an eye on its actions: how many are at a limit, and how far they jump."""

from typing import NamedTuple

from jax import Array
from jaxtyping import Float

from airschool.control.controller import Controller
from airschool.core.actions import Continuous
from airschool.core.arrays import AnyArray, Command, Scalar, Sensed
from airschool.core.measure import Measure
from airschool.rollout.computer import ComputerMemory, FlightComputer


class WatchedMemory(NamedTuple):
    inner: ComputerMemory
    action: Float[AnyArray, " actions"]  # the last
    jump: Scalar  # the mean share of their range that the actions crossed


class Watched(Controller):
    inner: FlightComputer
    actions: Continuous

    def initial_memory(self) -> WatchedMemory:
        return WatchedMemory(self.inner.initial_memory(), self.actions.neutral, 0.0)

    def act(self, memory: WatchedMemory, readings: Sensed) -> tuple[WatchedMemory, Command]:
        inner, command, action = self.inner.decide(memory.inner, readings)
        jumps: Array = abs(action - memory.action) / (self.actions.high - self.actions.low)
        return WatchedMemory(inner, action, jumps.mean()), command

    def probes(self, memory: WatchedMemory, dynamics: dict[str, Scalar]) -> dict[str, Measure]:
        limited = (memory.action <= self.actions.low) | (memory.action >= self.actions.high)
        own = {"saturation": Measure(limited.mean(), "", "mean"), "jump": Measure(memory.jump, "", "mean")}
        return self.inner.probes(memory.inner, dynamics) | own


def watched(computer: FlightComputer) -> Controller:
    """Choices have no limits to watch."""
    actions = computer.task.actions
    return Watched(computer, actions) if isinstance(actions, Continuous) else computer
