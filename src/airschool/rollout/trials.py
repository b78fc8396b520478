"""Many policies, each flown through the same whole episodes."""

from typing import Any

import jax
import jax.numpy as jnp

from airschool.core.random import Seed
from airschool.core.trees import select, settled
from airschool.nets.policy import Policy
from airschool.rollout import episode as episodes
from airschool.rollout.fleet import Metrics, Slot, follow, summarise
from airschool.tasks.task import Task


def try_out(
    task: Task, policy: Policy, networks: Any, seed: Seed, count: int
) -> tuple[jax.Array, jax.Array, Metrics]:
    """Fly each of a batch of networks in place of the policy's, on the same `count` starts.

    Returns their mean returns, the features that the first of them saw, and the metrics of all.
    """

    def fly(network: Any, index: jax.Array) -> tuple[jax.Array, Metrics, jax.Array]:
        def step(slot: Slot, _: None) -> tuple[Slot, Any]:
            after, reward, seen = follow(task, policy.using(network), slot)
            # An episode's last step is repeated, for nothing, until the time limit.
            return select(after.ended, slot._replace(ended=after.ended), after), (reward, *seen)

        first = Slot(episodes.start(task, seed.child(index)), policy.network.initial_memory(), False)
        _, (rewards, features, counts) = jax.lax.scan(step, settled(first), length=task.time_limit)
        return rewards.sum(), jax.tree.map(jnp.sum, counts), features

    returns, totals, features = jax.vmap(jax.vmap(fly, in_axes=(None, 0)), in_axes=(0, None))(
        networks, jnp.arange(count)
    )
    return returns.mean(axis=1), features[0], summarise(totals)
