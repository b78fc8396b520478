"""Any task as a Gymnasium environment, single or batched."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from airschool.adapters.stepper import Stepper
from airschool.core.actions import Continuous
from airschool.core.errors import InputError
from airschool.core.random import Seed
from airschool.rollout.episode import sizes
from airschool.runs.config import Config
from airschool.runs.sources import TaskLike
from airschool.tasks.task import Task

MAX_ENVS = 2**20


def _build(
    task: TaskLike, vehicle: str | Path | None, settings: Mapping[str, Any] | None, render_mode: str | None
) -> Task:
    if render_mode not in (None, "rgb_array"):
        raise InputError(f"There is no render mode {render_mode!r}. Use 'rgb_array'.")
    config = Config.resolve(task, None, vehicle, 0, settings or {}, None)
    config.check_task()
    return config.task


def _spaces(task: Task) -> tuple[Box, gymnasium.Space]:
    largest, actions = np.finfo(np.float32).max, task.actions
    observations = Box(-largest, largest, (sizes(task).observation,))
    if isinstance(actions, Continuous):
        return observations, Box(actions.low, actions.high)
    return observations, Discrete(*actions.counts) if len(actions.counts) == 1 else MultiDiscrete(
        np.array(actions.counts)
    )


class Env(gymnasium.Env):
    """The arguments are as in `airschool.train`. An episode's last info has `is_success`."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"]}  # noqa: RUF012 (Gymnasium reads it off the class)

    def __init__(
        self,
        task: TaskLike,
        vehicle: str | Path | None = None,
        settings: Mapping[str, Any] | None = None,
        render_mode: str | None = None,
    ) -> None:
        self.task = _build(task, vehicle, settings, render_mode)
        self.render_mode, self.metadata = render_mode, self.metadata | {"render_fps": 1 / self.task.period}
        self.observation_space, self.action_space = _spaces(self.task)
        self._stepper = Stepper(self.task, 1)
        self._action_shape = self.task.actions.low.shape

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        only = np.ones(1, bool)
        self._stepper.seed(Seed.drawn(self.np_random, (1,)), only)
        return self._stepper.restart(only)[0], {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        result = self._stepper.step(action, self._action_shape)
        terminated, truncated = result.terminated.item(), result.truncated.item()
        info = {"is_success": result.success.item()} if terminated or truncated else {}
        return result.observation[0], result.reward.item(), terminated, truncated, info

    def render(self) -> Any:
        return self._stepper.frames()[0] if self.render_mode else None


class VectorEnv(gymnasium.vector.VectorEnv):
    """All the episodes step in one compiled call. The step after an ending resets, ignoring its action."""

    def __init__(
        self,
        task: TaskLike,
        num_envs: int = 1,
        vehicle: str | Path | None = None,
        settings: Mapping[str, Any] | None = None,
        render_mode: str | None = None,
    ) -> None:
        if not 1 <= num_envs <= MAX_ENVS:
            raise InputError(f"`num_envs` must be from 1 to {MAX_ENVS:,}, not {num_envs}.")
        self.task, self.num_envs = _build(task, vehicle, settings, render_mode), num_envs
        self.render_mode = render_mode
        self.metadata = Env.metadata | {
            "autoreset_mode": AutoresetMode.NEXT_STEP,
            "render_fps": 1 / self.task.period,
        }
        self.single_observation_space, self.single_action_space = _spaces(self.task)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._stepper = Stepper(self.task, num_envs)
        self._observation_size = sizes(self.task).observation
        self._ended = np.zeros(num_envs, bool)
        self._observations: np.ndarray | None = None
        self._action_shape = (num_envs, *self.task.actions.low.shape)

    def reset(
        self, *, seed: int | Sequence[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """With a list of seeds, each starts the episode that it would start in a single environment."""
        which = (options or {}).get("reset_mask")
        given: dict[str, Any] = {"seed": seed, "reset_mask": which}
        for name, value in given.items():
            if np.ndim(value) and np.shape(value) != (self.num_envs,):
                raise InputError(
                    f"`{name}` must have one entry for each of the {self.num_envs} environments."
                )
        if isinstance(seed, Sequence):
            seeds = Seed(*np.transpose([Seed.drawn(seeding.np_random(each)[0]) for each in seed]))
        else:
            super().reset(seed=seed)
            seeds = Seed.drawn(self.np_random, (self.num_envs,))
        if which is None or self._observations is None:
            which = np.ones(self.num_envs, bool)
            self._observations = np.empty((self.num_envs, self._observation_size), np.float32)
        which = np.asarray(which, bool)
        self._stepper.seed(seeds, which)
        self._observations = self._observations.copy()
        if which.any():
            self._observations[which], self._ended[which] = self._stepper.restart(which), False
        return self._observations, {}

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        result = self._stepper.step(actions, self._action_shape)
        if self._ended.any():
            result.observation[self._ended] = self._stepper.restart(self._ended)
            for part in result[1:]:
                part[self._ended] = 0
        self._observations, self._ended = result.observation, result.terminated | result.truncated
        info = {"is_success": result.success, "_is_success": self._ended.copy()} if self._ended.any() else {}
        return result.observation, result.reward, result.terminated, result.truncated, info

    def render(self) -> Any:
        return tuple(self._stepper.frames()) if self.render_mode else None
