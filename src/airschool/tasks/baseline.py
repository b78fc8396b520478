"""A classical controller that shares the flight computer's filters with the policy."""

import abc

from airschool.control.controller import Controller
from airschool.core.arrays import Command, Recall, Sensed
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
