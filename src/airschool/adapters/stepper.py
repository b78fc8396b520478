"""A batch of episodes, stepped from Python."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from airschool.core.errors import InputError
from airschool.core.random import Seed
from airschool.core.trees import blank, select
from airschool.rollout import episode as episodes
from airschool.rollout.episode import Episode
from airschool.runs import compiler
from airschool.tasks.task import Task


class Result(NamedTuple):
    observation: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    success: np.ndarray


class Stepper:
    """With `restarts`, the step after an episode's end ignores the action and starts a new episode.

    Every array that crosses into compiled code costs microseconds. So the task is built into the
    program, and all of the state travels as one array of 32-bit words, a row for each number.
    """

    def __init__(self, task: Task, size: int, restarts: bool) -> None:
        self._task, self._size, self._restarts = task, size, restarts
        self._example = blank(episodes.start, task, Seed()), np.bool(False)
        self._words: Any = None
        self._start, self._step = compiler.jit(self._start_all, "least"), compiler.jit(self._step_all)

    def reset(self, seeds: Seed, which: np.ndarray | None = None) -> np.ndarray:
        """Start new episodes, everywhere or where `which` is true. Returns all the observations."""
        keeping = which is not None and self._words is not None
        words = self._words if keeping else np.zeros((self._rows, self._size), np.uint32)
        self._words, observations = self._start(words, seeds, which if keeping else np.ones(self._size, bool))
        return np.array(observations)

    def step(self, actions: Any, shape: tuple[int, ...]) -> Result:
        """`actions` must have `shape`. Values past the limits are clipped; unusable ones change nothing."""
        if self._words is None:
            raise InputError("Call `reset()` before the first `step()`.")
        try:
            actions = np.asarray(actions, np.float32)
        except (TypeError, ValueError):
            raise InputError(f"The action must be an array of numbers with shape {shape}.") from None
        if actions.shape != shape:
            raise InputError(f"The action must have shape {shape}, not {actions.shape}.")
        if not np.isfinite(actions).all():
            raise InputError("The action holds a value that is not a finite number.")
        self._words, observations, rest = self._step(self._words, actions.reshape(self._size, -1))
        rest = np.array(rest)
        return Result(np.array(observations), rest[0], *(rest[1:] > 0))

    def _start_all(self, words: jax.Array, seeds: Seed, which: jax.Array) -> tuple[jax.Array, jax.Array]:
        def start(old: tuple[Episode, Any], seed: Seed, chosen: jax.Array) -> Any:
            episode, ended = select(chosen, (episodes.start(self._task, seed), False), old)
            return (episode, ended), episodes.observe(self._task, episode)

        flying, observations = jax.vmap(start)(self._unpack(words), seeds, which)
        return self._pack(flying), observations

    def _step_all(self, words: jax.Array, actions: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        task = self._task

        def step(flying: tuple[Episode, Any], action: jax.Array) -> Any:
            before, ended = flying
            action = action.clip(task.actions.low, task.actions.high)
            episode, outcome = episodes.act(task, before, action, episodes.sense(task, before))
            rest = [
                jnp.float32(part)
                for part in (outcome.reward, outcome.terminated, outcome.truncated, outcome.success)
            ]
            if self._restarts:
                episode, rest = select(
                    ended, (episodes.start(task, before.seed.child(0)), [0.0] * 4), (episode, rest)
                )
            return (episode, outcome.ended & ~ended), jnp.nan_to_num(episodes.observe(task, episode)), rest

        flying, observations, rest = jax.vmap(step)(self._unpack(words), actions)
        return self._pack(flying), observations, jnp.stack(rest)

    @property
    def _rows(self) -> int:
        return sum(leaf.size for leaf in jax.tree.leaves(self._example))

    def _pack(self, flying: Any) -> jax.Array:
        def rows(leaf: jax.Array) -> jax.Array:
            words = leaf.view(jnp.uint32) if leaf.dtype.itemsize == 4 else leaf.astype(jnp.uint32)
            return words.reshape(self._size, -1).T

        return jnp.concatenate([rows(leaf) for leaf in jax.tree.leaves(flying)])

    def _unpack(self, words: jax.Array) -> Any:
        examples, form = jax.tree.flatten(self._example)
        parts = jnp.split(words, np.cumsum([math.prod(leaf.shape) for leaf in examples[:-1]]))

        def leaf(rows: jax.Array, like: np.ndarray) -> jax.Array:
            words = rows.T.reshape(self._size, *like.shape)
            return words.view(like.dtype) if like.dtype.itemsize == 4 else words.astype(like.dtype)

        return jax.tree.unflatten(form, map(leaf, parts, examples))
