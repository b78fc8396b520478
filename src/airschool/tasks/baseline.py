"""Classical controllers that share the flight computer's filters with the policy."""

import abc

from airschool.control.controller import Controller
from airschool.core.arrays import Command, Memory, Recall, Sensed
from airschool.tasks.task import Task


class Baseline(Controller):
    """It runs the task's `filter_readings` and `remember`, and puts its own rule in the policy's place."""

    task: Task

    @abc.abstractmethod
    def command(self, readings: Sensed, recall: Recall) -> Command:
        """What `step` is to receive."""

    def initial_memory(self) -> Recall:
        return self.task.initial_recall()

    def act(self, memory: Recall, readings: Sensed) -> tuple[Recall, Command]:
        readings = self.task.filter_readings(readings, memory)
        command = self.command(readings, memory)
        return self.task.remember(memory, readings, command), command


class Filtered(Controller):
    """Another controller, with a memory of its own, that is given what the task's `filter_readings` gives."""

    task: Task
    inner: Controller

    def initial_memory(self) -> tuple[Recall, Memory]:
        return self.task.initial_recall(), self.inner.initial_memory()

    def act(self, memory: tuple[Recall, Memory], readings: Sensed) -> tuple[tuple[Recall, Memory], Command]:
        recall, inner = memory
        readings = self.task.filter_readings(readings, recall)
        inner, command = self.inner.act(inner, readings)
        return (self.task.remember(recall, readings, command), inner), command
