"""The interface that classical and learned controllers share."""

import abc
from collections.abc import Callable
from typing import Any

import equinox as eqx

from airschool.core.measure import Measure
from airschool.core.scene import Panel
from airschool.core.vector import Scalar


class Controller(eqx.Module):
    """A deterministic map from readings to commands, for one vehicle."""

    def initial_memory(self) -> Any:
        return ()

    def probes(self, memory: Any, dynamics: dict[str, Scalar]) -> dict[str, Measure]:
        """Its inner workings, for evaluation to follow. `dynamics` is the task's hidden truth."""
        return {}

    def panels(self, memory: Any, dynamics: dict[str, Scalar]) -> dict[str, Panel]:
        """Pictures of those workings for the report, by title."""
        return {}

    @abc.abstractmethod
    def act(self, memory: Any, readings: Any) -> tuple[Any, Any]:
        """The new memory and the command."""


class Prepared(Controller):
    """Another controller, whose readings first pass through a function."""

    inner: Controller
    prepare: Callable[[Any], Any] = eqx.field(static=True)

    def initial_memory(self) -> Any:
        return self.inner.initial_memory()

    def act(self, memory: Any, readings: Any) -> tuple[Any, Any]:
        return self.inner.act(memory, self.prepare(readings))
