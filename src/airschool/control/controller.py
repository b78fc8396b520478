"""The interface that classical and learned controllers share."""

import abc
from typing import Any

import equinox as eqx


class Controller(eqx.Module):
    """A deterministic map from readings to commands, for one vehicle."""

    def initial_memory(self) -> Any:
        return ()

    @abc.abstractmethod
    def act(self, memory: Any, readings: Any) -> tuple[Any, Any]:
        """The new memory and the command."""
