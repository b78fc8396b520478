"""The interface between a learner and the training driver."""

import abc
from typing import Any, ClassVar, Literal

import numpy as np
from jaxtyping import PyTree

from airschool.core.actions import Continuous
from airschool.core.arrays import Scalar
from airschool.core.configurable import Configurable
from airschool.core.errors import InputError
from airschool.core.settings import setting
from airschool.nets.policy import Architecture, Policy
from airschool.rollout.episode import sizes
from airschool.rollout.fleet import Metrics
from airschool.tasks.task import Task


class Learner(Configurable):
    """Its fields are the `learner.…` settings. Its state is a record whose `policy` field is the result."""

    quick_compile: bool = setting(False, "Compile sooner and run a little slower; suits short runs.")
    device: Literal["auto", "cpu", "gpu"] = setting("auto", "Where to train; auto uses a GPU for large jobs.")
    iterations: int = setting(300, "Times that it flies and updates.", static=False, ge=1, le=10**8)
    needs_gradients: ClassVar[bool] = False
    accepts: ClassVar[tuple[type, ...]] = (Continuous,)  # kinds of action
    remembers: ClassVar[bool] = True  # whether it can train a network that has memory
    squashes: ClassVar[bool] = False  # whether its policies end in a tanh
    trains_in_batches: ClassVar[bool] = False  # which dropout and batch normalisation need
    suggests: ClassVar[dict[str, Any]] = {}  # `network.…` settings, unless the task's recipe says otherwise

    @property
    def side_by_side(self) -> int:
        """How many episodes it flies at once."""
        return getattr(self, "envs", 1)

    def check(self, name: str, task: Task, network: Architecture) -> None:
        """Raise `InputError` for a task or network that this learner cannot train."""
        if not isinstance(task.actions, self.accepts):
            kind = type(task.actions).__name__.lower()
            raise InputError(f"The learner {name} cannot learn this task's {kind} actions. Use ppo.")
        if self.needs_gradients and not task.differentiable:
            raise InputError(
                f"The learner {name} needs gradients through the task, which is not marked "
                "`differentiable`. Use ppo."
            )
        if network.remembers and not self.remembers:
            raise InputError(
                f"The learner {name} replays single steps, so it cannot train a {network.name} network, "
                "which has memory. Use ppo, bptt or es."
            )
        if network.kind == "set" and not task.items():
            raise InputError("A set network needs a task with several things alike, such as herd. Use mlp.")
        if network.channels and not task.image():
            raise InputError("network.channels needs a task with an image, such as pursuit. Set it to 0.")
        if (network.dropout or network.normalisation == "batch") and not self.trains_in_batches:
            raise InputError(f"Dropout and batch normalisation work with ddpg, td3 and sac, not {name}.")

    def untrained(self, task: Task, network: Architecture, generator: np.random.Generator) -> Policy:
        return network.build(
            sizes(task).features, task.actions.outputs, generator, self.squashes, task.items(), task.image()
        )

    def student_network(self) -> dict[str, Any]:
        """`network.…` settings for copying its policy, where those that it was given do not describe that."""
        return {}

    @abc.abstractmethod
    def init(self, task: Task, policy: Policy, generator: np.random.Generator) -> PyTree:
        """Everything that a resume needs, starting from an untrained policy. Runs in NumPy."""

    @abc.abstractmethod
    def iterate(self, task: Task, state: PyTree, progress: Scalar) -> tuple[PyTree, Metrics]:
        """Fly and update once. `progress` runs from 0 to 1 over the whole of training."""
