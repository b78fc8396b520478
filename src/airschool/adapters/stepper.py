"""A batch of episodes, stepped from Python."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, UInt32

from airschool.compiling import compiler, devices
from airschool.core import own_code
from airschool.core.actions import Discrete
from airschool.core.errors import InputError
from airschool.core.random import Seed
from airschool.core.scene import Scene
from airschool.core.trees import blank, settled
from airschool.rollout import episode as episodes
from airschool.rollout.computer import Action
from airschool.rollout.episode import Episode, Outcome
from airschool.tasks.task import Task

Words = UInt32[Array, "words envs"]
Observations = Float[np.ndarray, "envs observation"]
Mask = Bool[np.ndarray, " envs"]


class StepResult(NamedTuple):
    observation: Observations  # perhaps not finite, where `diverged`
    reward: Float[np.ndarray, " envs"]
    terminated: Mask
    truncated: Mask
    success: Mask
    diverged: Mask


class Stepper:
    """Each place in the batch has a seed, which fixes all of the episodes flown there.

    Every array that crosses into compiled code costs microseconds. So the task is built into the
    programs, and the episodes travel as one array of 32-bit words, a row for each number.
    """

    def __init__(self, task: Task, size: int, step_limit: int | None = None) -> None:
        """Episodes are cut off after `step_limit` steps, if the task's own limit has not come first."""
        self.task, self._size, self._step_limit = task, size, step_limit
        self.observation_size = episodes.sizes(task).observation
        self._words: Any = None
        self._actions = np.zeros((size, task.actions.low.size), np.float32)  # the latest
        self._seeds = np.zeros((2, size), np.uint32)
        self._begun = np.zeros(size, np.uint32)  # episodes so far in each place
        # Each place's next start. Drawing one costs as much as drawing all, so they are kept until used.
        self._spares: Any = None
        self._spare_used = np.ones(size, bool)
        self._set_up()

    def _set_up(self) -> None:
        """Makes what a copy does not take along."""
        self._example = blank(episodes.start, self.task, Seed())
        self._programs: dict[str, jax.stages.Compiled] = {}
        self._films: dict[int, Any] = {}

    def __getstate__(self) -> tuple[own_code.Reload, dict[str, Any]]:
        kept = {
            name: value
            for name, value in vars(self).items()
            if name not in ("_example", "_programs", "_films")
        }
        kept |= jax.device_get({"_words": self._words, "_spares": self._spares})
        return own_code.Reload(type(self.task)), kept

    def __setstate__(self, state: tuple[object, dict[str, Any]]) -> None:
        vars(self).update(state[1])
        self._set_up()

    def _run(self, function: Callable[..., Any], *arguments: Any, effort: compiler.Effort = "less") -> Any:
        if function.__name__ not in self._programs:
            device = devices.for_job("auto", self._size)
            compiled = compiler.prepare(function, *arguments, effort=effort, device=device)
            self._programs[function.__name__] = compiled.result()
        return self._programs[function.__name__](*arguments)

    def seed(self, seeds: Seed, which: Mask) -> None:
        self._seeds[:, which] = np.asarray(seeds)[:, which]
        self._begun[which], self._spare_used[which] = 0, True

    def restart(self, which: Mask) -> Observations:
        """Begin the next episode where `which` is true. Returns those episodes' first observations."""
        if (which & self._spare_used).any():
            words, observations = self._run(self._start_all, Seed(*self._seeds.copy()), self._begun.copy())
            self._spares, self._spare_used[:] = (words, np.asarray(observations)), False
        words, observations = self._spares
        self._words = words if which.all() else self._run(jnp.where, which.copy(), words, self._words)
        self._begun += which
        self._spare_used |= which
        return observations[which]

    def step(self, actions: Any, shape: tuple[int, ...]) -> StepResult:
        """`actions` must have `shape`. Continuous ones are clipped; unusable ones change nothing."""
        if self._words is None:
            raise InputError("Call `reset()` before the first `step()`.")
        try:
            actions = np.asarray(actions, np.float32)
        except TypeError, ValueError:
            raise InputError(f"The action must be an array of numbers with shape {shape}.") from None
        if actions.shape != shape:
            raise InputError(f"The action must have shape {shape}, not {actions.shape}.")
        if not np.isfinite(actions).all():
            raise InputError("The action holds a value that is not a finite number.")
        spec = self.task.actions
        if isinstance(spec, Discrete) and (actions != np.clip(actions.round(), 0, spec.high)).any():
            raise InputError(f"The action must be a whole number from 0 to {spec.high}.")
        self._actions = actions.reshape(self._size, -1)
        self._words, observations, rest = self._run(self._step_all, self._words, self._actions, effort="full")
        rest = np.array(rest)
        result = StepResult(np.array(observations), rest[0], *(rest[1:] > 0))
        # An observation can blow up while the reward is still finite.
        if not np.isfinite(result.observation).all():
            lost = ~np.isfinite(result.observation).all(axis=1)
            result.diverged[lost] = result.terminated[lost] = True
            result.truncated[lost] = result.success[lost] = False
        return result

    def frames(self) -> list[np.ndarray]:
        """A picture of each episode."""
        from airschool.adapters.rendering import Film

        if self._words is None:
            raise InputError("Call `reset()` before the first `render()`.")
        scenes, steps = jax.device_get(self._run(self._scene_all, self._words, self._actions))
        return [
            self._films.setdefault(place, Film()).frame(
                jax.tree.map(operator.itemgetter(place), scenes), steps[place], self.task.period
            )
            for place in range(self._size)
        ]

    def _scene_all(self, words: Words, actions: Action) -> tuple[Scene, Array]:
        def scene(episode: Episode, action: Action) -> Scene:
            _, command = episodes.perceive(self.task, episode).answered(self.task, self._usable(action))
            return settled(self.task.scene(episode.state, command))

        batch = self._unpack(words)
        return jax.vmap(scene)(batch, actions), batch.steps

    def _usable(self, action: Action) -> Action:
        low, high = self.task.actions.low, self.task.actions.high
        return action.reshape(low.shape).clip(low, high).astype(low.dtype)

    def _start_all(self, seeds: Seed, begun: UInt32[Array, " envs"]) -> tuple[Words, Float[Array, "envs _"]]:
        batch = jax.vmap(lambda seed, count: episodes.start(self.task, seed.child(count)))(seeds, begun)
        return self._pack(batch), self._observe(batch)

    def _step_all(
        self, words: Words, actions: Action
    ) -> tuple[Words, Float[Array, "envs _"], Float[Array, "5 envs"]]:
        def step(episode: Episode, action: Action) -> tuple[Episode, Outcome]:
            return episodes.act(
                self.task, episode, self._usable(action), episodes.perceive(self.task, episode)
            )

        batch, outcome = jax.vmap(step)(self._unpack(words), actions)
        truncated = outcome.truncated
        if self._step_limit:
            truncated |= (batch.steps >= self._step_limit) & ~outcome.terminated
        rest = outcome.reward, outcome.terminated, truncated, outcome.success, outcome.endings["diverged"]
        return self._pack(batch), self._observe(batch), jnp.stack(rest, dtype=jnp.float32)

    def _observe(self, batch: Episode) -> Float[Array, "envs _"]:
        return jax.vmap(episodes.observe, in_axes=(None, 0))(self.task, batch)

    def _pack(self, batch: Episode) -> Words:
        def rows(leaf: Array) -> Array:
            words = leaf.view(jnp.uint32) if leaf.dtype.itemsize == 4 else leaf.astype(jnp.uint32)
            return words.reshape(self._size, -1).T

        return jnp.concatenate([rows(leaf) for leaf in jax.tree.leaves(batch)])

    def _unpack(self, words: Words) -> Episode:
        examples, form = jax.tree.flatten(self._example)
        parts = jnp.split(words, np.cumsum([leaf.size for leaf in examples[:-1]]))

        def leaf(rows: Array, like: np.ndarray) -> Array:
            words = rows.T.reshape(self._size, *like.shape)
            return words.view(like.dtype) if like.dtype.itemsize == 4 else words.astype(like.dtype)

        return jax.tree.unflatten(form, map(leaf, parts, examples, strict=True))
