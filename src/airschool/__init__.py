"""Teach aircraft to fly by reinforcement learning.

Importing this package is instant: JAX loads when one of the names below is first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from airschool.core.errors import AirschoolError, InputError, TrainingError
    from airschool.runs.run import Run, load, train

__all__ = ["AirschoolError", "InputError", "Run", "TrainingError", "load", "train"]

_MODULES = ("core.errors", "runs.run")


def __getattr__(name: str) -> Any:
    for module in _MODULES if name in __all__ else ():
        if found := getattr(importlib.import_module(f"airschool.{module}"), name, None):
            return found
    raise AttributeError(f"module 'airschool' has no attribute {name!r}")
