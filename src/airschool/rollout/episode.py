"""One episode of one aircraft, a step at a time. Every rollout is made of these."""

from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp

from airschool.core.random import Random, Seed
from airschool.core.trees import any_of, blank, select, settled
from airschool.core.vector import Scalar
from airschool.tasks.task import Task


class Episode(NamedTuple):
    """Its seed fixes its start, noise and gusts, whoever flies it and whatever else is in the batch."""

    seed: Seed
    state: Any
    recall: Any
    steps: Scalar
    held: Scalar  # steps for which the goal has held
    total_reward: Scalar

    def random(self, use: Literal["sense", "step", "learner"]) -> Random:
        """This step's random numbers for one use."""
        return Random(self.seed, 3 * self.steps + {"sense": 1, "step": 2, "learner": 3}[use])


class Outcome(NamedTuple):
    rewards: dict[str, Scalar]
    endings: dict[str, Scalar]  # the task's, "diverged" and "time_limit"
    terminated: Scalar
    truncated: Scalar  # never true along with `terminated`
    success: Scalar  # false until the episode ends

    @property
    def reward(self) -> Scalar:
        return sum(self.rewards.values())

    @property
    def ended(self) -> Scalar:
        return self.terminated | self.truncated


# Jitted so that its many callers share one trace.
@jax.jit
def start(task: Task, seed: Seed) -> Episode:
    return settled(Episode(seed, task.reset(Random(seed)), task.initial_recall(), 0, 0, 0.0))


def sense(task: Task, episode: Episode) -> Any:
    """The readings now. Asking twice gives the same noise."""
    return task.sense(episode.state, episode.random("sense"))


def observe(task: Task, episode: Episode) -> jax.Array:
    return task.observation(sense(task, episode), episode.recall)


def privileged(task: Task, episode: Episode) -> jax.Array:
    return task.privileged(episode.state)


class Sizes(NamedTuple):
    observation: int
    features: int
    privileged: int


def sizes(task: Task) -> Sizes:
    def vectors(task: Task, seed: Seed) -> tuple[jax.Array, ...]:
        episode = start(task, seed)
        observation = observe(task, episode)
        return observation, task.features(observation), privileged(task, episode)

    return Sizes(*(vector.size for vector in jax.eval_shape(vectors, task, Seed())))


def advance(task: Task, episode: Episode, command: Any) -> tuple[Episode, Outcome]:
    """Apply a command. The recall is left to whoever made that command."""
    state = task.step(episode.state, command, episode.random("step"))
    rewards = task.rewards(episode.state, command, state)
    # An episode whose numbers have blown up ends alone, and does not spoil the rest of its batch.
    sound = jnp.isfinite(sum(rewards.values()))
    rewards = {name: jnp.where(sound, term, 0.0) for name, term in rewards.items()}
    endings = {name: jnp.asarray(ending, bool) for name, ending in task.endings(state).items()}
    endings["diverged"] = ~sound
    terminated = any_of(endings)
    steps = episode.steps + 1
    truncated = (steps >= task.time_limit) & ~terminated
    held = jnp.where(task.at_goal(state) & sound, episode.held + 1, 0)
    success = (terminated | truncated) & (held >= max(1, round(task.hold / task.period)))
    outcome = Outcome(rewards, endings | {"time_limit": truncated}, terminated, truncated, success)
    total_reward = episode.total_reward + outcome.reward
    return episode._replace(state=state, steps=steps, held=held, total_reward=total_reward), outcome


def act(task: Task, episode: Episode, action: jax.Array, readings: Any) -> tuple[Episode, Outcome]:
    """Apply an action."""
    command = task.command(action, readings, episode.recall)
    recall = task.remember(episode.recall, readings, command)
    return advance(task, episode._replace(recall=recall), command)


def hold(
    task: Task, episode: Episode, action: jax.Array, readings: Any, steps: int
) -> tuple[Episode, Outcome]:
    """Apply an action for `steps` steps, or until the episode ends. The rewards are added up."""
    if steps == 1:
        return act(task, episode, action, readings)

    def step(_: int, so_far: tuple[Episode, Outcome]) -> tuple[Episode, Outcome]:
        after, outcome = act(task, so_far[0], action, sense(task, so_far[0]))
        rewards = jax.tree.map(jnp.add, so_far[1].rewards, outcome.rewards)
        return select(so_far[1].ended, so_far, (after, outcome._replace(rewards=rewards)))

    return jax.lax.fori_loop(0, steps, step, (episode, blank(act, task, episode, action, readings)[1]))
