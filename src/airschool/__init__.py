"""Teach aircraft to fly by reinforcement learning.

Importing this package is instant: JAX loads when one of the names below is first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from airschool.core.actions import Continuous, Discrete
    from airschool.core.errors import AirschoolError, InputError, TrainingError
    from airschool.core.measure import Measure
    from airschool.core.settings import setting
    from airschool.core.vector import Vector
    from airschool.runs.distilling import distill
    from airschool.runs.run import Run, load, train
    from airschool.sensors.readings import Target
    from airschool.sweeps.study import resume_sweep, sweep
    from airschool.tasks.task import Task

__all__ = [
    "AirschoolError",
    "Continuous",
    "Discrete",
    "InputError",
    "Measure",
    "Run",
    "Target",
    "Task",
    "TrainingError",
    "Vector",
    "distill",
    "load",
    "resume_sweep",
    "setting",
    "sweep",
    "train",
]

_MODULES = (
    "core.errors",
    "core.actions",
    "core.measure",
    "core.settings",
    "core.vector",
    "sensors.readings",
    "tasks.task",
    "runs.run",
    "runs.distilling",
    "sweeps.study",
)


def __getattr__(name: str) -> Any:
    for module in _MODULES if name in __all__ else ():
        if found := getattr(importlib.import_module(f"airschool.{module}"), name, None):
            return found
    raise AttributeError(f"module 'airschool' has no attribute {name!r}")
