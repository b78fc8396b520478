"""One episode of one aircraft, a step at a time. Every rollout is made of these."""

from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Int

from airschool.core.arrays import Command, Count, Recall, Scalar, Sensed, State
from airschool.core.observation import flat
from airschool.core.random import Random, Seed
from airschool.core.trees import any_of, blank, select, settled
from airschool.rollout.computer import Action, Percept, features_of
from airschool.tasks.arrival import arrivals
from airschool.tasks.task import Task

Truth = Bool[Array, "*batch"]


class Episode(NamedTuple):
    """Its seed fixes its start, noise and gusts, whoever flies it and whatever else is in the batch."""

    seed: Seed
    state: State
    recall: Recall
    steps: Int[Array, "*batch"]
    held: Int[Array, "*batch"]  # steps for which the goal has held
    total_reward: Float[Array, "*batch"]

    def random(self, use: Literal["sense", "step", "learner"]) -> Random:
        """This step's random numbers for one use."""
        return Random(self.seed, 3 * self.steps + {"sense": 1, "step": 2, "learner": 3}[use])


class Outcome(NamedTuple):
    rewards: dict[str, Scalar]
    endings: dict[str, Truth]  # the task's, "diverged" and "time_limit"
    terminated: Truth
    truncated: Truth  # never true along with `terminated`
    success: Truth  # false until the episode ends

    @property
    def reward(self) -> Scalar:
        return sum(self.rewards.values())

    @property
    def ended(self) -> Truth:
        return self.terminated | self.truncated


# Jitted so that its many callers share one trace.
@jax.jit
def start(task: Task, seed: Seed) -> Episode:
    none = jnp.zeros((), int)
    return settled(Episode(seed, task.reset(Random(seed)), task.initial_recall(), none, none, jnp.zeros(())))


def sense(task: Task, episode: Episode) -> Sensed:
    """The readings now. Asking twice gives the same noise."""
    return task.sense(episode.state, episode.random("sense"))


def perceive(task: Task, episode: Episode) -> Percept:
    return Percept.of(task, sense(task, episode), episode.recall)


def observe(task: Task, episode: Episode) -> Float[Array, " observation"]:
    return flat(perceive(task, episode).observation(task))


def privileged(task: Task, episode: Episode) -> Float[Array, " privileged"]:
    return flat(task.privileged(episode.state))


class Sizes(NamedTuple):
    observation: int
    features: int
    privileged: int


def sizes(task: Task) -> Sizes:
    def vectors(task: Task, seed: Seed) -> tuple[Float[Array, " _"], ...]:
        episode = start(task, seed)
        observation = perceive(task, episode).observation(task)
        return flat(observation), flat(features_of(task, observation)), privileged(task, episode)

    return Sizes(*(vector.size for vector in jax.eval_shape(vectors, task, Seed())))


def advance(task: Task, episode: Episode, command: Command) -> tuple[Episode, Outcome]:
    """Apply a command. The recall is left to whoever made that command."""
    state = task.step(episode.state, command, episode.random("step"))
    rewards = task.rewards(episode.state, command, state)
    # An episode whose numbers have blown up ends alone, and does not spoil the rest of its batch.
    sound = jnp.isfinite(sum(rewards.values()))
    rewards = {name: jnp.where(sound, term, 0.0) for name, term in rewards.items()}
    endings = {name: jnp.asarray(ending, bool) for name, ending in task.endings(state).items()}
    endings = _with(endings, "diverged", ~sound)
    terminated = any_of(endings)
    steps = episode.steps + 1
    truncated = (steps >= task.time_limit) & ~terminated
    held = jnp.where(jnp.logical_and(task.at_goal(state), sound), episode.held + 1, 0)
    success = _succeeded(task, state, endings, truncated, held)
    outcome = Outcome(rewards, _with(endings, "time_limit", truncated), terminated, truncated, success)
    total_reward = episode.total_reward + outcome.reward
    return episode._replace(state=state, steps=steps, held=held, total_reward=total_reward), outcome


def _succeeded(task: Task, state: State, endings: dict[str, Truth], truncated: Truth, held: Count) -> Truth:
    needed, terminated = max(1, round(task.hold / task.period)), any_of(endings)
    if needed == 1 and not task.goal_endings:
        return (terminated | truncated) & (held > 0)
    if not (arrival := arrivals(task, state)):
        return truncated & (held >= needed)
    failures = {name: ended & jnp.logical_not(arrival.get(name, False)) for name, ended in endings.items()}
    return (truncated & (held >= needed)) | (terminated & ~any_of(failures) & (held > 0))


def _with(endings: dict[str, Truth], name: str, ending: Truth) -> dict[str, Truth]:
    """One more, which joins any of the task's own that has the same name."""
    return endings | {name: endings[name] | ending if name in endings else ending}


def act(task: Task, episode: Episode, action: Action, percept: Percept) -> tuple[Episode, Outcome]:
    """Apply an action."""
    recall, command = percept.answered(task, action)
    return advance(task, episode._replace(recall=recall), command)


def hold(
    task: Task, episode: Episode, action: Action, percept: Percept, steps: int
) -> tuple[Episode, Outcome]:
    """Apply an action for `steps` steps, or until the episode ends. The rewards are added up."""
    if steps == 1:
        return act(task, episode, action, percept)

    def step(_: int, so_far: tuple[Episode, Outcome]) -> tuple[Episode, Outcome]:
        before, earlier = so_far
        after, outcome = act(task, before, action, perceive(task, before))
        rewards = jax.tree.map(jnp.add, earlier.rewards, outcome.rewards)
        return select(earlier.ended, so_far, (after, outcome._replace(rewards=rewards)))

    _, nothing_yet = blank(act, task, episode, action, percept)
    return jax.lax.fori_loop(0, steps, step, (episode, nothing_yet))
