"""One episode, with all that there is to show of each step."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, PyTree

from airschool.control.controller import Controller
from airschool.core.arrays import Memory
from airschool.core.random import Seed
from airschool.core.scene import Panel, Scene
from airschool.core.trees import settled
from airschool.rollout import episode as episodes
from airschool.rollout.episode import Episode, Outcome
from airschool.rollout.evaluation import controlled_step
from airschool.tasks.task import Task


class Recording(NamedTuple):
    """In NumPy. Arrays are indexed first by step. Scenes have one more, for the state at the end."""

    columns: dict[str, Float[np.ndarray, " steps"]]
    scenes: Scene
    panels: dict[str, Panel]
    ending: str
    success: bool

    @staticmethod
    def of(recorded: PyTree, period: float) -> "Recording":
        """From what `record` returns, cut off where the episode ended."""
        columns, scenes, panels, outcome = jax.device_get(recorded)
        steps = int(outcome.ended.argmax()) + 1
        flat = {"time_s": (np.arange(steps) * period).round(9)}
        for name, values in (item for column in columns for item in column.items()):
            parts = values[:steps].reshape(steps, values[0].size).T
            flat |= {
                name if values.ndim == 1 else f"{name}.{index}": part for index, part in enumerate(parts)
            }
        return Recording(
            flat,
            jax.tree.map(lambda leaf: leaf[: steps + 1], scenes),
            jax.tree.map(lambda leaf: leaf[:steps], panels),
            next(name for name, ending in outcome.endings.items() if ending[steps - 1]),
            bool(outcome.success[steps - 1]),
        )


def record(task: Task, controller: Controller, seed: Seed) -> tuple[PyTree, Scene, dict[str, Panel], Outcome]:
    def step(flying: tuple[Episode, Memory], _: None) -> tuple[tuple[Episode, Memory], PyTree]:
        after, memory, command, outcome, *_ = controlled_step(task, controller, *flying)
        state = flying[0].state
        columns = task.columns(state, command) | {"reward": outcome.reward}
        columns |= {f"reward_{name}": term for name, term in outcome.rewards.items()}
        panels = task.panels(state) | controller.panels(memory, task.dynamics(state))
        # A list keeps the columns in their order, where a dictionary would be sorted.
        ordered = [{name: value} for name, value in columns.items()]
        return (after, memory), (ordered, task.scene(state, command), panels, outcome)

    flying = episodes.start(task, seed), settled(controller.initial_memory())
    return jax.lax.scan(step, flying, length=task.time_limit + 1)[1]
