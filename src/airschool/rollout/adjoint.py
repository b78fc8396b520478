"""The gradient of a flight's reward through the physics, by a sweep backwards in time.

Differentiating the loop with `jax.grad` gives the same numbers, but traces the step several times
over and offers no place to damp the gradient as it travels back.
"""

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, PyTree

from airschool.core.arrays import Scalar
from airschool.core.trees import is_real
from airschool.nets.layers import Network
from airschool.nets.policy import Policy
from airschool.rollout.episode import start
from airschool.rollout.fleet import Metrics, Slot, follow, summarise
from airschool.tasks.task import Task


def reward_gradient(
    task: Task,
    policy: Policy,
    fleet: Slot,
    steps: int,
    decay: Scalar = 1.0,
    limit: float = 0.0,
    restart: Scalar = 0.0,
) -> tuple[Slot, Network, Float[Array, "steps envs features"], Metrics]:
    """Fly `steps` steps. Returns the fleet, the gradient of the mean reward, features and metrics.

    Episodes that have ended are first started afresh, as is the share `restart` of the others. One that ends
    inside the window earns nothing for the rest of it. The gradient is scaled by `decay` at each step back.
    A `limit` above zero caps the gradient of each episode's reward with respect to its state.
    """

    def renewed(slot: Slot) -> Slot:
        chosen = slot.episode.random("learner").uniform() < restart
        fresh = start(task, slot.episode.seed.child(0))
        return slot._replace(ended=slot.ended | chosen).restarted(fresh, policy.network.initial_memory())

    fleet = jax.vmap(renewed)(fleet)
    changes: list[Slot] = []

    def step(network: Network, slot: Slot) -> tuple[Slot, Scalar, PyTree]:
        after, reward, seen = follow(task, policy.using(network), slot)
        changes.append(jax.tree.map(lambda old, new: old is not new, slot, after))
        return after, reward, seen

    # Traced once, here, which also shows what stays fixed through an episode and need not be stored.
    step_all = jax.jit(jax.vmap(step, in_axes=(None, 0)))
    jax.eval_shape(step_all, policy.network, fleet)
    moving, fixed = eqx.partition(fleet, changes[0])

    def forward(moving: Slot, _: None) -> tuple[Slot, PyTree]:
        after, _, seen = step_all(policy.network, eqx.combine(moving, fixed))
        return eqx.filter(after, changes[0]), (moving, seen)

    final, (path, (features, counts)) = jax.lax.scan(forward, moving, length=steps)

    def backward(carried: tuple[Network, Slot], moving: Slot) -> tuple[tuple[Network, Slot], None]:
        gradient, adjoint = carried
        reals, rest = eqx.partition(moving, is_real)

        def smooth(network: Network, reals: Slot) -> tuple[Slot, Scalar]:
            after, rewards, _ = step_all(network, eqx.combine(reals, rest, fixed))
            return eqx.filter(eqx.filter(after, changes[0]), is_real), rewards.mean() / steps

        _, pull_back = jax.vjp(smooth, policy.network, reals)
        addition, adjoint = pull_back((adjoint, jnp.float32(1)))
        adjoint = jax.tree.map(lambda part: part * decay, adjoint)
        if limit:
            adjoint = jax.vmap(_clipped, in_axes=(0, None))(adjoint, limit / len(fleet.ended))
        return (jax.tree.map(jnp.add, gradient, addition), adjoint), None

    zeros = jax.tree.map(jnp.zeros_like, (policy.network, eqx.filter(final, is_real)))
    (gradient, _), _ = jax.lax.scan(backward, zeros, path, reverse=True)
    return eqx.combine(final, fixed), gradient, features, summarise(counts)


def _clipped(adjoint: Slot, limit: float) -> Slot:
    """An unstable flight's gradient grows exponentially, and would drown out the rest of its batch."""
    length = jnp.sqrt(sum(jnp.sum(part * part) for part in jax.tree.leaves(adjoint)))
    return jax.tree.map(lambda part: part * (limit / jnp.maximum(length, limit)), adjoint)
