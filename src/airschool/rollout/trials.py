"""Many policies, each flown through the same whole episodes."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, PyTree

from airschool.core.arrays import Count, Scalar
from airschool.core.random import Seed
from airschool.core.trees import select, settled
from airschool.nets.layers import Network
from airschool.nets.policy import Policy
from airschool.rollout import episode as episodes
from airschool.rollout.fleet import Metrics, Slot, follow, summarise
from airschool.tasks.task import Task


def try_out(
    task: Task, policy: Policy, networks: Network, seed: Seed, count: int
) -> tuple[Float[Array, " networks"], Float[Array, "count steps features"], Metrics]:
    """Fly each of a batch of networks in place of the policy's, on the same `count` starts.

    Returns their mean returns, the features that the first of them saw, and the metrics of all.
    """

    def fly(network: Network, index: Count) -> tuple[Scalar, Metrics, Float[Array, "steps features"]]:
        def step(slot: Slot, _: None) -> tuple[Slot, PyTree]:
            after, reward, seen = follow(task, policy.using(network), slot)
            # An episode's last step is repeated, for nothing, until the time limit.
            return select(after.ended, slot._replace(ended=after.ended), after), (reward, *seen)

        first = Slot(
            episodes.start(task, seed.child(index)), policy.network.initial_memory(), jnp.asarray(False)
        )
        _, (rewards, features, counts) = jax.lax.scan(step, settled(first), length=task.time_limit)
        return rewards.sum(), jax.tree.map(jnp.sum, counts), features

    fly_all = jax.vmap(jax.vmap(fly, in_axes=(None, 0)), in_axes=(0, None))
    returns, totals, features = fly_all(networks, jnp.arange(count))
    return jnp.mean(returns, axis=1), features[0], summarise(totals)
