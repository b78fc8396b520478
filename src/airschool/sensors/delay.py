"""The time between a measurement and the motors' hearing of it."""

import math
from typing import NamedTuple

from airschool.core.arrays import Scalar
from airschool.core.vector import Vector, clip


class DelayLine(NamedTuple):
    """Holds commands back. In a closed loop that equals late readings, and there is less to remember."""

    steps: Scalar  # the delay in control periods; need not be whole
    history: tuple[Vector, ...]  # commands, newest first; never empty

    @staticmethod
    def filled(command: Vector, steps: Scalar, longest: float) -> DelayLine:
        return DelayLine(steps, (command,) * max(1, math.ceil(longest - 1e-9)))

    def push(self, command: Vector) -> tuple[DelayLine, Vector]:
        """Add a command, and return the mean of what reaches the motors during this period."""
        line = (command, *self.history)
        arriving = command
        for age, older in enumerate(self.history):
            arriving = arriving + (older - line[age]) * clip(self.steps - age, 0.0, 1.0)
        return DelayLine(self.steps, line[:-1]), arriving
