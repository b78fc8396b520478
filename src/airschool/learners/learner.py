"""The interface between a learner and the training driver."""

import abc
from typing import Any, ClassVar

import equinox as eqx
import numpy as np

from airschool.core.settings import setting
from airschool.core.vector import Scalar
from airschool.nets.policy import Policy
from airschool.rollout.fleet import Metrics
from airschool.tasks.task import Task


class Learner(eqx.Module):
    """Its fields are the `learner.…` settings. Its state is a record whose `policy` field is the result."""

    quick_compile: bool = setting(False, "Compile sooner and run a little slower; suits short runs.")
    iterations: eqx.AbstractVar[int]
    needs_gradients: ClassVar[bool] = False
    squashes: ClassVar[bool] = False  # whether its policies end in a tanh
    trains_in_batches: ClassVar[bool] = False  # which dropout and batch normalisation need
    suggests: ClassVar[dict[str, Any]] = {}  # `network.…` settings, unless the task's recipe says otherwise

    @abc.abstractmethod
    def init(self, task: Task, policy: Policy, generator: np.random.Generator) -> Any:
        """Everything that a resume needs, starting from an untrained policy. Runs in NumPy."""

    @abc.abstractmethod
    def iterate(self, task: Task, state: Any, progress: Scalar) -> tuple[Any, Metrics]:
        """Fly and update once. `progress` runs from 0 to 1 over the whole of training."""
