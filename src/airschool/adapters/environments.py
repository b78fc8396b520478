"""Any task as a Gymnasium environment, single or batched."""

import copy
import numbers
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self, cast

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from airschool.adapters.remote import Remote
from airschool.adapters.stepper import Mask, Observations, Stepper, StepResult
from airschool.compiling import forks
from airschool.config.config import Table
from airschool.config.resolving import resolve_task
from airschool.config.sources import TaskLike
from airschool.core.actions import Continuous
from airschool.core.errors import InputError, unknown
from airschool.core.random import Seed
from airschool.tasks.task import Task

MAX_ENVS = 2**20

Info = dict[str, Any]


def _stepper(
    task: TaskLike, vehicle: str | Path | None, settings: Table | None, size: int, limit: int | None
) -> Stepper:
    if forks.jax_is_lost():
        return cast(Stepper, Remote(_stepper, task, vehicle, settings, size, limit))
    return Stepper(resolve_task(task, vehicle, settings or {}), size, limit)


def _check_render_mode(render_mode: str | None) -> None:
    if render_mode not in (None, "rgb_array"):
        raise InputError(f"There is no render mode {render_mode!r}. Use 'rgb_array'.")


def _spaces(stepper: Stepper) -> tuple[Box, gymnasium.Space]:
    """No observation is clipped, so none has bounds."""
    observations, actions = Box(-np.inf, np.inf, (stepper.observation_size,)), stepper.task.actions
    if isinstance(actions, Continuous):
        return observations, Box(np.asarray(actions.low), np.asarray(actions.high))
    if len(actions.counts) == 1:
        return observations, Discrete(*actions.counts)
    return observations, MultiDiscrete(np.array(actions.counts))


class Env(gymnasium.Env):
    """The arguments are as in `airschool.train`. An episode's last info has `is_success` and `diverged`."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"]}  # noqa: RUF012 (Gymnasium reads it off the class)

    def __init__(
        self,
        task: TaskLike,
        vehicle: str | Path | None = None,
        settings: Table | None = None,
        render_mode: str | None = None,
    ) -> None:
        _check_render_mode(render_mode)
        self._stepper = _stepper(task, vehicle, settings, 1, None)
        self.render_mode, self.metadata = render_mode, self.metadata | {"render_fps": 1 / self.task.period}
        self.observation_space, self.action_space = _spaces(self._stepper)
        self._action_shape = self.task.actions.low.shape

    @property
    def task(self) -> Task:
        return self._stepper.task

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[np.ndarray, Info]:
        super().reset(seed=seed)
        only = np.ones(1, bool)
        self._stepper.seed(Seed.drawn(self.np_random, (1,)), only)
        self._observation = self._stepper.restart(only)[0]
        return self._observation.copy(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, Info]:
        result = self._stepper.step(action, self._action_shape)
        terminated, truncated, diverged = (
            result.terminated.item(),
            result.truncated.item(),
            result.diverged.item(),
        )
        if not diverged:
            self._observation = result.observation[0]
        info = {"is_success": result.success.item(), "diverged": diverged} if terminated or truncated else {}
        return self._observation.copy(), result.reward.item(), terminated, truncated, info

    def render(self) -> Any:
        return self._stepper.frames()[0] if self.render_mode else None


class VectorEnv(gymnasium.vector.VectorEnv):
    """All the episodes step in one compiled call. By default, the step after an ending resets."""

    def __init__(
        self,
        task: TaskLike,
        num_envs: int = 1,
        vehicle: str | Path | None = None,
        settings: Table | None = None,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    ) -> None:
        _check_render_mode(render_mode)
        if not 1 <= num_envs <= MAX_ENVS:
            raise InputError(f"`num_envs` must be from 1 to {MAX_ENVS:,}, not {num_envs}.")
        limit = None if max_episode_steps == -1 else max_episode_steps  # Gymnasium's word for no limit
        if limit is not None and not (isinstance(limit, numbers.Integral) and 0 < limit < 2**31):
            raise InputError(f"`max_episode_steps` must be a whole number above zero, not {limit!r}.")
        try:
            self.autoreset_mode = AutoresetMode(autoreset_mode)
        except ValueError:
            raise unknown(
                "autoreset_mode", str(autoreset_mode), (mode.value for mode in AutoresetMode)
            ) from None
        self._stepper = _stepper(task, vehicle, settings, num_envs, limit)
        self.num_envs, self.render_mode = num_envs, render_mode
        self.metadata = Env.metadata | {
            "autoreset_mode": self.autoreset_mode,
            "render_fps": 1 / self.task.period,
        }
        self.single_observation_space, self.single_action_space = _spaces(self._stepper)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._ended = np.zeros(num_envs, bool)
        self._observations: Observations | None = None
        self._generators: list[np.random.Generator] | None = None  # one for each, after a list of seeds
        self._action_shape = (num_envs, *self.task.actions.low.shape)

    @property
    def task(self) -> Task:
        return self._stepper.task

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Observations, Info]:
        """With a list of seeds, each starts the episodes that it would start in a single environment."""
        which = (options or {}).get("reset_mask")
        given: Info = {"seed": seed, "reset_mask": which}
        for name, value in given.items():
            if np.ndim(value) and np.shape(value) != (self.num_envs,):
                raise InputError(
                    f"`{name}` must have one entry for each of the {self.num_envs} environments."
                )
        if which is None or self._observations is None:
            which = np.ones(self.num_envs, bool)
            self._observations = np.empty((self.num_envs, self._stepper.observation_size), np.float32)
        which = np.broadcast_to(np.asarray(which, bool), self.num_envs)
        self._stepper.seed(self._seeds(seed, which), which)
        self._observations = self._observations.copy()
        if which.any():
            self._observations[which], self._ended[which] = self._stepper.restart(which), False
        return self._observations, {}

    def _seeds(self, seed: Any, which: Mask) -> Seed:
        if np.ndim(seed):
            generators = self._generators or self.np_random.spawn(self.num_envs)
            self._generators = [
                seeding.np_random(int(each))[0] if each is not None and chosen else generator
                for each, chosen, generator in zip(seed, which, generators, strict=True)
            ]
        elif seed is not None:
            super().reset(seed=seed)
            self._generators = None
        if not self._generators:
            return Seed.drawn(self.np_random, (self.num_envs,))
        pairs = zip(self._generators, which, strict=True)
        return Seed(
            *np.transpose([Seed.drawn(generator) if chosen else Seed() for generator, chosen in pairs])
        )

    def step(self, actions: Any) -> tuple[Observations, np.ndarray, Mask, Mask, Info]:
        waiting = self._ended.any()
        if waiting and self.autoreset_mode is AutoresetMode.DISABLED:
            raise InputError(
                'An episode has ended. Call `reset(options={"reset_mask": mask})` before `step`.'
            )
        result = self._stepper.step(actions, self._action_shape)
        if waiting:
            result.observation[self._ended] = self._stepper.restart(self._ended)
            for part in result[1:]:
                part[self._ended] = 0
        self._ended = result.terminated | result.truncated
        info = self._ending(result) if self._ended.any() else {}
        self._observations = result.observation
        return result.observation, result.reward, result.terminated, result.truncated, info

    def _ending(self, result: StepResult) -> Info:
        """The info of a step that ends some episodes. In the same-step mode, it also begins their next."""
        assert self._observations is not None
        ended = self._ended
        result.observation[result.diverged] = self._observations[result.diverged]
        info = {"is_success": result.success, "diverged": result.diverged}
        info |= {f"_{name}": ended.copy() for name in info}
        if self.autoreset_mode is not AutoresetMode.SAME_STEP:
            return info
        final = np.full(self.num_envs, None, object)
        for place in np.flatnonzero(ended):
            final[place] = result.observation[place].copy()
        result.observation[ended], self._ended = self._stepper.restart(ended), np.zeros_like(ended)
        return {"final_obs": final, "_final_obs": ended, "final_info": info, "_final_info": ended.copy()}

    def render(self) -> Any:
        return tuple(self._stepper.frames()) if self.render_mode else None
