"""A batch of episodes, stepped from Python."""

import operator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from airschool.core.actions import Discrete
from airschool.core.errors import InputError
from airschool.core.random import Seed
from airschool.core.scene import Scene
from airschool.core.trees import blank, settled
from airschool.rollout import episode as episodes
from airschool.rollout.episode import Episode
from airschool.runs import compiler, devices
from airschool.tasks.task import Task


class Result(NamedTuple):
    observation: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    success: np.ndarray


class Stepper:
    """Each place in the batch has a seed, which fixes all of the episodes flown there.

    Every array that crosses into compiled code costs microseconds. So the task is built into the
    programs, and the episodes travel as one array of 32-bit words, a row for each number.
    """

    def __init__(self, task: Task, size: int) -> None:
        self._task, self._size = task, size
        self._example = blank(episodes.start, task, Seed())
        self._device = devices.for_job("auto", size)
        self._start = compiler.jit(self._start_all, "least", device=self._device)
        self._where = compiler.jit(jnp.where, device=self._device)
        self._step: Any = None
        self._scenes = compiler.jit(self._scene_all, "least", device=self._device)
        self._words: Any = None
        self._actions = np.zeros((size, task.actions.low.size), np.float32)  # the latest
        self._films: dict[int, Any] = {}
        self._seeds = np.zeros((2, size), np.uint32)
        self._begun = np.zeros(size, np.uint32)  # episodes so far in each place
        # Each place's next start. Drawing one costs as much as drawing all, so they are kept until used.
        self._spares: Any = None
        self._spare_used = np.ones(size, bool)

    def seed(self, seeds: Seed, which: np.ndarray) -> None:
        self._seeds[:, which] = np.asarray(seeds)[:, which]
        self._begun[which], self._spare_used[which] = 0, True

    def restart(self, which: np.ndarray) -> np.ndarray:
        """Begin the next episode where `which` is true. Returns those episodes' first observations."""
        if (which & self._spare_used).any():
            words, observations = self._start(Seed(*self._seeds.copy()), self._begun.copy())
            self._spares, self._spare_used[:] = (words, np.asarray(observations)), False
        words, observations = self._spares
        self._words = words if which.all() else self._where(which.copy(), words, self._words)
        self._begun += which
        self._spare_used |= which
        return observations[which]

    def step(self, actions: Any, shape: tuple[int, ...]) -> Result:
        """`actions` must have `shape`. Continuous ones are clipped; unusable ones change nothing."""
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
        spec = self._task.actions
        if isinstance(spec, Discrete) and (actions != np.clip(actions.round(), 0, spec.high)).any():
            raise InputError(f"The action must be a whole number from 0 to {spec.high}.")
        self._actions = actions.reshape(self._size, -1)
        if not self._step:
            self._step = compiler.prepare(
                self._step_all, self._words, self._actions, device=self._device
            ).result()
        self._words, observations, rest = self._step(self._words, self._actions)
        rest = np.array(rest)
        return Result(np.array(observations), rest[0], *(rest[1:] > 0))

    def frames(self) -> list[np.ndarray]:
        """A picture of each episode."""
        from airschool.adapters.rendering import Film

        if self._words is None:
            raise InputError("Call `reset()` before the first `render()`.")
        scenes, steps = jax.device_get(self._scenes(self._words, self._actions))
        return [
            self._films.setdefault(place, Film()).frame(
                jax.tree.map(operator.itemgetter(place), scenes), steps[place], self._task.period
            )
            for place in range(self._size)
        ]

    def _scene_all(self, words: jax.Array, actions: jax.Array) -> tuple[Scene, jax.Array]:
        def scene(episode: Episode, action: jax.Array) -> Scene:
            command = self._task.command(
                self._usable(action), episodes.sense(self._task, episode), episode.recall
            )
            return settled(self._task.scene(episode.state, command))

        batch = self._unpack(words)
        return jax.vmap(scene)(batch, actions), batch.steps

    def _usable(self, action: jax.Array) -> jax.Array:
        low, high = self._task.actions.low, self._task.actions.high
        return action.reshape(low.shape).clip(low, high).astype(low.dtype)

    def _start_all(self, seeds: Seed, begun: jax.Array) -> tuple[jax.Array, jax.Array]:
        batch = jax.vmap(lambda seed, count: episodes.start(self._task, seed.child(count)))(seeds, begun)
        return self._pack(batch), self._observe(batch)

    def _step_all(self, words: jax.Array, actions: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        task = self._task

        def step(episode: Episode, action: jax.Array) -> Any:
            return episodes.act(task, episode, self._usable(action), episodes.sense(task, episode))

        batch, outcome = jax.vmap(step)(self._unpack(words), actions)
        rest = jnp.stack(
            [outcome.reward, outcome.terminated, outcome.truncated, outcome.success], dtype=jnp.float32
        )
        return self._pack(batch), jnp.nan_to_num(self._observe(batch)), rest

    def _observe(self, batch: Episode) -> jax.Array:
        return jax.vmap(episodes.observe, in_axes=(None, 0))(self._task, batch).astype(jnp.float32)

    def _pack(self, batch: Episode) -> jax.Array:
        def rows(leaf: jax.Array) -> jax.Array:
            words = leaf.view(jnp.uint32) if leaf.dtype.itemsize == 4 else leaf.astype(jnp.uint32)
            return words.reshape(self._size, -1).T

        return jnp.concatenate([rows(leaf) for leaf in jax.tree.leaves(batch)])

    def _unpack(self, words: jax.Array) -> Episode:
        examples, form = jax.tree.flatten(self._example)
        parts = jnp.split(words, np.cumsum([leaf.size for leaf in examples[:-1]]))

        def leaf(rows: jax.Array, like: np.ndarray) -> jax.Array:
            words = rows.T.reshape(self._size, *like.shape)
            return words.view(like.dtype) if like.dtype.itemsize == 4 else words.astype(like.dtype)

        return jax.tree.unflatten(form, map(leaf, parts, examples))
