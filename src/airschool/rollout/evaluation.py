"""Whole episodes under a controller, on starts that no learner sees."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Int

from airschool.control.controller import Controller
from airschool.core.arrays import Command, Memory, Scalar, State
from airschool.core.measure import Measure
from airschool.core.random import Seed, generator_for
from airschool.core.trees import any_of, blank, select, settled
from airschool.rollout import episode as episodes
from airschool.rollout.episode import Episode, Outcome
from airschool.tasks.task import Task

# How a measure's running value starts, and takes in one more step.
_OVER_EPISODE: dict[str, tuple[float, Callable[[Scalar, Scalar], Scalar]]] = {
    "last": (0.0, lambda _, value: value),
    "mean": (0.0, jnp.add),
    "rms": (0.0, lambda total, value: total + value * value),
    "max": (-np.inf, jnp.maximum),
    "min": (np.inf, jnp.minimum),
}


class Results(NamedTuple):
    """One value for each episode."""

    success: Bool[np.ndarray, " episodes"]
    total_reward: Float[np.ndarray, " episodes"]
    last_reward: Float[np.ndarray, " episodes"]
    steps: Int[np.ndarray, " episodes"]
    held: Int[np.ndarray, " episodes"]  # steps for which the goal had held at the end
    endings: dict[str, Bool[np.ndarray, " episodes"]]
    measures: dict[str, Measure]
    probes: dict[str, Measure]  # of the controller


class Stepped(NamedTuple):
    episode: Episode
    memory: Memory
    command: Command
    outcome: Outcome
    measures: dict[str, Measure]
    probes: dict[str, Measure]

    def results(self, measures: dict[str, Measure], probes: dict[str, Measure]) -> Results:
        episode, outcome = self.episode, self.outcome
        values: Any = outcome.success, episode.total_reward, outcome.reward, episode.steps, episode.held
        return Results._make([*values, outcome.endings, measures, probes])


def seeds(seed: int, count: int) -> Seed:
    return Seed.drawn(generator_for("evaluation", seed), (count,))


def seed_of(seed: int, episode: int) -> Seed:
    return Seed(*np.asarray(seeds(seed, episode + 1))[:, episode])


def begin(task: Task, seeds: Seed) -> Episode:
    return jax.vmap(episodes.start, in_axes=(None, 0))(task, seeds)


@jax.jit
def controlled_step(task: Task, controller: Controller, episode: Episode, memory: Memory) -> Stepped:
    memory, command = controller.act(memory, episodes.sense(task, episode))
    after, outcome = episodes.advance(task, episode, command)
    left = (task.time_limit - after.steps) * task.period
    measures = {
        name: dataclasses.replace(measure, counts=measure.counts & (left < measure.last))
        if measure.last
        else measure
        for name, measure in task.measures(episode.state, command, after.state).items()
    }
    probes = controller.probes(memory, task.dynamics(episode.state))
    return Stepped(after, memory, command, outcome, measures, probes)


def fly(task: Task, controller: Controller, starts: Episode) -> Results:
    """Fly a batch of episodes to their ends."""

    def step(episode: Episode, memory: Memory, results: Results) -> tuple[Episode, Memory, Results]:
        now = controlled_step(task, controller, episode, memory)
        running = (results.measures, results.probes), (now.measures, now.probes)
        latest = now.results(*jax.tree.map(_taken_in, *running, is_leaf=_is_measure))
        return now.episode, now.memory, select(any_of(results.endings), results, latest)

    size, first = starts.steps.shape, jax.tree.map(lambda leaf: leaf[0], starts)
    memory = settled(controller.initial_memory())
    nothing = blank(controlled_step, task, controller, first, memory, batch=size)
    results = nothing.results(*jax.tree.map(_begun, (nothing.measures, nothing.probes), is_leaf=_is_measure))
    memory = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, size + leaf.shape), memory)
    return jax.lax.while_loop(
        lambda flying: ~any_of(flying[2].endings).all(),
        lambda flying: jax.vmap(step)(*flying),
        (starts, memory, results),
    )[2]


def first_step(task: Task) -> tuple[State, Command, State]:
    """A state, a command and the next state, to trace the judge's hooks on."""
    episode = episodes.start(task, Seed())
    _, command = episodes.perceive(task, episode).answered(task, jnp.asarray(task.actions.low))
    return episode.state, command, episode.state


def measure_names(task: Task) -> list[str]:
    return [*jax.eval_shape(lambda task: task.measures(*first_step(task)), task)]


def _is_measure(node: Any) -> bool:
    return isinstance(node, Measure)


def _begun(measure: Measure) -> Measure:
    first = jnp.full(np.shape(measure.value), _OVER_EPISODE[measure.over_episode][0], jnp.float32)
    return dataclasses.replace(measure, value=first, counts=jnp.zeros_like(first))


def _taken_in(running: Measure, step: Measure) -> Measure:
    value = jnp.where(
        step.counts, _OVER_EPISODE[step.over_episode][1](running.value, step.value), running.value
    )
    return dataclasses.replace(running, value=value, counts=running.counts + step.counts)
