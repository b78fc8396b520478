"""A batch of episodes that a learner flies, and the tally of how they went."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, PyTree

from airschool.core.arrays import AnyArray, Count, Memory, Scalar
from airschool.core.random import Random, Seed
from airschool.core.trees import blank, select, settled
from airschool.nets.policy import Policy
from airschool.rollout import episode as episodes
from airschool.rollout.computer import Action
from airschool.rollout.episode import Episode, Outcome
from airschool.tasks.task import Task

Metrics = dict[str, Scalar]


class Slot(NamedTuple):
    """One place in the batch. A fleet is this record with a leading axis on every leaf."""

    episode: Episode
    memory: Memory  # the learner's own: a network's memory, or exploration noise
    ended: Bool[AnyArray, "*envs"]

    def restarted(self, fresh: Episode, memory: Memory) -> Slot:
        """With `fresh` and `memory` in place of an episode that has ended. Nothing of that one is left."""
        kept = select(self.ended, (fresh, settled(memory)), (self.episode, self.memory))
        return Slot(*kept, ended=jnp.asarray(False))


def empty_fleet(task: Task, memory: Memory, size: int, generator: np.random.Generator) -> Slot:
    """Every slot is marked as ended, so the compiled code that first flies it also fills it."""
    episode = blank(episodes.start, task, Seed(), batch=(size,))
    seeds = Seed.drawn(generator, (size,))
    return Slot(
        episode._replace(seed=seeds), blank(lambda: settled(memory), batch=(size,)), np.ones(size, bool)
    )


class Transition(NamedTuple):
    """One step. It never spans two episodes: the `next_` fields come from before any reset."""

    features: Float[Array, "*steps features"]
    privileged: Float[Array, "*steps privileged"]
    choice: PyTree  # whatever the learner wants to keep of how it acted
    reward: Float[Array, "*steps"]
    terminated: Bool[Array, "*steps"]
    truncated: Bool[Array, "*steps"]
    next_features: Float[Array, "*steps features"]
    next_privileged: Float[Array, "*steps privileged"]


# (memory, features, random) -> (memory, output or action, choice)
Explorer = Callable[[Memory, Float[Array, " features"], Random], tuple[Memory, Action, PyTree]]


def collect(
    task: Task, fleet: Slot, explore: Explorer, memory: Memory, steps: int, repeat: int = 1
) -> tuple[Slot, Transition, Metrics]:
    """Fly `steps` steps, restarting episodes as they end. Transitions are indexed by step, then slot.

    `explore` gives outputs as a policy does, and they are decoded as they will be when it is scored. Each is
    held for `repeat` of the task's periods, which count here as one step.
    """

    def decoded(memory: Memory, features: Float[Array, " features"], random: Random) -> PyTree:
        memory, output, choice = explore(memory, features, random)
        return memory, task.actions.from_output(output), choice

    return collect_actions(task, fleet, decoded, memory, steps, repeat)


def collect_actions(
    task: Task, fleet: Slot, explore: Explorer, memory: Memory, steps: int, repeat: int = 1
) -> tuple[Slot, Transition, Metrics]:
    """As `collect`, for an explorer that gives the actions themselves."""

    def step(slot: Slot, spare: Episode) -> tuple[Slot, tuple[Transition, Metrics]]:
        before, kept, _ = slot.restarted(spare._replace(seed=slot.episode.seed.child(0)), memory)
        percept = episodes.perceive(task, before)
        features = percept.features(task)
        kept, action, choice = explore(kept, features, before.random("learner"))
        after, outcome = episodes.hold(task, before, action, percept, repeat)
        ahead = episodes.perceive(task, after).features(task), episodes.privileged(task, after)
        transition = Transition(
            features,
            episodes.privileged(task, before),
            choice,
            jnp.asarray(outcome.reward),
            outcome.terminated,
            outcome.truncated,
            *(jnp.where(outcome.endings["diverged"], 0.0, vector) for vector in ahead),
        )
        return Slot(after, kept, outcome.ended), (transition, tally(after, outcome))

    # Drawing a start costs more than a step, and a batch pays for it whether or not an episode has ended.
    # So starts are drawn once, and slide along by one slot at every step.
    size, first = len(fleet.ended), jax.tree.map(lambda leaf: leaf[0], fleet.episode)
    seeds = jax.vmap(lambda index: first.seed.child(first.steps + 1).child(index))(jnp.arange(size + steps))
    spares = jax.vmap(episodes.start, in_axes=(None, 0))(task, seeds)

    def step_all(fleet: Slot, index: Count) -> tuple[Slot, tuple[Transition, Metrics]]:
        nearby = jax.tree.map(lambda leaf: jax.lax.dynamic_slice_in_dim(leaf, index, size), spares)
        return jax.vmap(step)(fleet, nearby)

    fleet, flown = jax.lax.scan(step_all, fleet, jnp.arange(steps))
    transitions, counts = flown
    return fleet, transitions, summarise(counts)


def restarts(fleet: Slot, flown: Transition) -> Bool[Array, "steps envs"]:
    """Which of the steps that `fleet` went on to fly began an episode."""
    return jnp.concatenate([fleet.ended[None], (flown.terminated | flown.truncated)[:-1]])


def follow(
    task: Task, policy: Policy, slot: Slot
) -> tuple[Slot, Scalar, tuple[Float[Array, " features"], Metrics]]:
    """One step of the policy, with no exploring. Also returns the reward, the features and the tally.

    Nothing restarts the episode. Once it has ended, it earns and counts nothing. The reward is net of
    the network's own cost.
    """
    percept = episodes.perceive(task, slot.episode)
    features = percept.features(task)
    memory, output = policy(slot.memory, features)
    episode, outcome = episodes.act(task, slot.episode, task.actions.from_output(output), percept)
    reward, counts = jax.tree.map(
        lambda value: jnp.where(slot.ended, 0.0, value),
        (outcome.reward - policy.network.cost(memory), tally(episode, outcome)),
    )
    return Slot(episode, memory, slot.ended | outcome.ended), reward, (features, counts)


def tally(episode: Episode, outcome: Outcome) -> Metrics:
    """What one step adds to the metrics."""
    counts = {
        "steps": 1.0,
        "successes": outcome.success,
        "episodes": outcome.ended,
        "return": jnp.where(outcome.ended, episode.total_reward, 0.0),
        **{f"reward.{name}": term for name, term in outcome.rewards.items()},
        **{f"ending.{name}": ending for name, ending in outcome.endings.items()},
    }
    return {name: jnp.float32(count) for name, count in counts.items()}


def summarise(counts: Metrics) -> Metrics:
    """Reward terms as means over steps, the return as a mean over episodes, and the rest as sums."""
    stacked = jnp.stack([jnp.ravel(count) for count in counts.values()])
    sums = dict(zip(counts, stacked.sum(axis=1), strict=True))
    means = {name: total / sums["steps"] for name, total in sums.items() if name.startswith("reward.")}
    return {**sums, **means, "return": sums["return"] / jnp.maximum(sums["episodes"], 1)}
