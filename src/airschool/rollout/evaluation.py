"""Whole episodes under a controller, on starts that no learner sees."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from airschool.control.controller import Controller
from airschool.core.measure import Measure
from airschool.core.random import Seed, generator_for
from airschool.core.trees import any_of, blank, select, settled
from airschool.core.vector import Scalar
from airschool.rollout import episode as episodes
from airschool.rollout.episode import Episode, Outcome
from airschool.tasks.task import Task

# How a measure's running value starts, and takes in one more step.
_OVER_EPISODE: dict[str, tuple[float, Any]] = {
    "last": (0.0, lambda _, value: value),
    "mean": (0.0, jnp.add),
    "rms": (0.0, lambda total, value: total + value * value),
    "max": (-np.inf, jnp.maximum),
    "min": (np.inf, jnp.minimum),
}


class Results(NamedTuple):
    """One value for each episode."""

    success: Scalar
    total_reward: Scalar
    last_reward: Scalar
    steps: Scalar
    endings: dict[str, Scalar]
    measures: dict[str, Measure]
    probes: dict[str, Measure]  # of the controller


def seeds(seed: int, count: int) -> Seed:
    return Seed.drawn(generator_for("evaluation", seed), (count,))


def seed_of(seed: int, episode: int) -> Seed:
    return Seed(*(words[episode] for words in seeds(seed, episode + 1)))


def begin(task: Task, seeds: Seed) -> Episode:
    return jax.vmap(episodes.start, in_axes=(None, 0))(task, seeds)


@jax.jit
def controlled_step(
    task: Task, controller: Controller, episode: Episode, memory: Any
) -> tuple[Episode, Any, Any, Outcome, Any]:
    memory, command = controller.act(memory, episodes.sense(task, episode))
    after, outcome = episodes.advance(task, episode, command)
    measures = task.measures(episode.state, command, after.state)
    return (
        after,
        memory,
        command,
        outcome,
        (measures, controller.probes(memory, task.dynamics(episode.state))),
    )


def fly(task: Task, controller: Controller, starts: Episode) -> Results:
    """Fly a batch of episodes to their ends."""

    def step(episode: Episode, memory: Any, results: Results) -> tuple[Episode, Any, Results]:
        episode, memory, _, outcome, measures = controlled_step(task, controller, episode, memory)
        measures = jax.tree.map(_taken_in, (results.measures, results.probes), measures, is_leaf=_is_measure)
        latest = Results(
            outcome.success, episode.total_reward, outcome.reward, episode.steps, outcome.endings, *measures
        )
        return episode, memory, select(any_of(results.endings), results, latest)

    size = starts.steps.shape
    memory = settled(controller.initial_memory())
    *_, outcome, measures = blank(
        controlled_step, task, controller, jax.tree.map(lambda leaf: leaf[0], starts), memory, batch=size
    )
    measures = jax.tree.map(_begun, measures, is_leaf=_is_measure)
    results = Results(
        outcome.success, starts.total_reward, starts.total_reward, starts.steps, outcome.endings, *measures
    )
    memory = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, size + leaf.shape), memory)
    return jax.lax.while_loop(
        lambda flying: ~any_of(flying[2].endings).all(),
        lambda flying: jax.vmap(step)(*flying),
        (starts, memory, results),
    )[2]


def measure_names(task: Task) -> list[str]:
    def measures(task: Task) -> dict[str, Measure]:
        episode = episodes.start(task, Seed())
        action = jnp.asarray(task.actions.low)
        command = task.command(action, episodes.sense(task, episode), episode.recall)
        return task.measures(episode.state, command, episode.state)

    return [*jax.eval_shape(measures, task)]


def _is_measure(node: Any) -> bool:
    return isinstance(node, Measure)


def _begun(measure: Measure) -> Measure:
    first = jnp.full(measure.value.shape, _OVER_EPISODE[measure.over_episode][0], jnp.float32)
    return dataclasses.replace(measure, value=first, counts=jnp.zeros_like(first))


def _taken_in(running: Measure, step: Measure) -> Measure:
    value = jnp.where(
        step.counts, _OVER_EPISODE[step.over_episode][1](running.value, step.value), running.value
    )
    return dataclasses.replace(running, value=value, counts=running.counts + step.counts)
