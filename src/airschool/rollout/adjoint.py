"""The gradient of a flight's reward through the physics, by a sweep backwards in time.

Differentiating the loop with `jax.grad` gives the same numbers, but traces the step several times
over and offers no place to damp the gradient as it travels back.
"""

import functools

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, PyTree

from airschool.core.arrays import Scalar
from airschool.core.trees import blank, is_real
from airschool.nets.layers import Network
from airschool.nets.policy import Policy
from airschool.rollout.episode import start
from airschool.rollout.fleet import Metrics, Slot, follow, summarise
from airschool.tasks.task import Task

SLOW = 0.01  # m in a step, below which the motion says little of which way is onward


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

    sweep = _Sweep(task, policy, jax.vmap(renewed)(fleet), decay, limit)

    def forward(moving: Slot, _: None) -> tuple[Slot, PyTree]:
        after, seen = sweep.forward(moving)
        return after, (moving, seen)

    final, (path, (features, counts)) = jax.lax.scan(forward, sweep.first, length=steps)
    backward = lambda carried, moving: (sweep.backward(carried, moving, steps), None)  # noqa: E731
    (gradient, _), _ = jax.lax.scan(backward, sweep.zeros(), path, reverse=True)
    return sweep.whole(final), gradient, features, summarise(counts)


def episode_gradient(
    task: Task, policy: Policy, fleet: Slot, decay: Scalar, limit: float, time_gain: Scalar | None
) -> tuple[Bool[Array, " envs"], Network, Float[Array, "steps envs features"], Metrics]:
    """Fly a fleet of fresh episodes until all have ended. Returns their successes, and then as above.

    The gradient is that of the mean return. A `time_gain` gives one to the reward's term `time`.
    """
    sweep, steps = _Sweep(task, policy, fleet, decay, limit), task.time_limit

    def forward(flown: tuple[Array, Slot, PyTree]) -> tuple[Array, Slot, PyTree]:
        step, moving, record = flown
        after, seen = sweep.forward(moving)
        return step + 1, after, jax.tree.map(lambda rows, row: rows.at[step].set(row), record, (moving, seen))

    record = blank(lambda moving: (moving, sweep.forward(moving)[1]), sweep.first, batch=(steps,))
    flown, _, (path, (features, counts)) = jax.lax.while_loop(
        lambda flown: ~flown[1].ended.all(),
        forward,
        (jnp.int32(0), sweep.first, jax.tree.map(jnp.zeros_like, record)),
    )

    # An episode that never arrives has no finishing time, and hurrying it would only lead it further astray.
    arrivals = [counts[f"ending.{name}"].any(axis=0) for name in task.goal_endings]
    arrived = jnp.any(jnp.array(arrivals), axis=0) if arrivals else True

    def backward(back: Array, carried: tuple[Network, Slot]) -> tuple[Network, Slot]:
        step = flown - 1 - back
        moving, earlier = (
            jax.tree.map(lambda rows, at=at: rows[at], path) for at in (step, jnp.maximum(step - 1, 0))
        )
        gradient, adjoint = sweep.backward(carried, moving, 1)
        if time_gain is not None:
            cost = -counts["reward.time"][step] / len(fleet.ended)
            gain = time_gain * arrived * jnp.minimum(-counts["reward.time"][step] / task.period, 1.0)
            adjoint = jax.vmap(functools.partial(_timed, task))(adjoint, earlier, moving, cost, gain)
        return gradient, adjoint

    gradient, _ = jax.lax.fori_loop(0, flown, backward, sweep.zeros())
    return counts["successes"].any(axis=0), gradient, features[jnp.arange(steps) % flown], summarise(counts)


class _Sweep:
    """One step of a whole fleet, forwards or backwards."""

    def __init__(self, task: Task, policy: Policy, fleet: Slot, decay: Scalar, limit: float) -> None:
        changes: list[Slot] = []

        def step(network: Network, slot: Slot) -> tuple[Slot, Scalar, PyTree]:
            after, reward, seen = follow(task, policy.using(network), slot)
            changes.append(jax.tree.map(lambda old, new: old is not new, slot, after))
            return after, reward, seen

        # Traced once, here, which also shows what stays fixed through an episode and need not be stored.
        self._step = jax.jit(jax.vmap(step, in_axes=(None, 0)))
        jax.eval_shape(self._step, policy.network, fleet)
        self._network, self._changes, self._decay = policy.network, changes[0], decay
        self._limit = limit / len(fleet.ended)
        self.first, self._fixed = eqx.partition(fleet, changes[0])

    def whole(self, moving: Slot) -> Slot:
        return eqx.combine(moving, self._fixed)

    def zeros(self) -> tuple[Network, Slot]:
        return jax.tree.map(jnp.zeros_like, (self._network, eqx.filter(self.first, is_real)))

    def forward(self, moving: Slot) -> tuple[Slot, PyTree]:
        after, _, seen = self._step(self._network, self.whole(moving))
        return eqx.filter(after, self._changes), seen

    def backward(self, carried: tuple[Network, Slot], moving: Slot, steps: int) -> tuple[Network, Slot]:
        """Carries the weights' gradient and the state's, of the mean reward over `steps`, one step back."""
        gradient, adjoint = carried
        reals, rest = eqx.partition(moving, is_real)

        def smooth(network: Network, reals: Slot) -> tuple[Slot, Scalar]:
            after, rewards, _ = self._step(network, eqx.combine(reals, rest, self._fixed))
            return eqx.filter(eqx.filter(after, self._changes), is_real), rewards.mean() / steps

        _, pull_back = jax.vjp(smooth, self._network, reals)
        addition, adjoint = pull_back((adjoint, jnp.float32(1)))
        adjoint = jax.tree.map(lambda part: part * self._decay, adjoint)
        if self._limit:
            adjoint = jax.vmap(_clipped, in_axes=(0, None))(adjoint, self._limit)
        return jax.tree.map(jnp.add, gradient, addition), adjoint


def _timed(task: Task, adjoint: Slot, earlier: Slot, now: Slot, cost: Scalar, gain: Scalar) -> Slot:
    """Being one step further along the same flight must be worth just what a step's time costs.

    No reward's own gradient says so, and clipping and sudden events spoil it. So this nudges the gradient
    with respect to the position, along the motion, by the share `gain` of what it lacks.
    """
    flow = jax.tree.map(jnp.subtract, *eqx.filter((now, earlier), is_real))
    worth = sum(
        jnp.sum(part * moved) for part, moved in zip(*map(jax.tree.leaves, (adjoint, flow)), strict=True)
    )

    def place(slot: Slot) -> PyTree:
        return task.whereabouts(slot.episode.state)

    push = (
        gain * (cost - worth) / (sum(jnp.sum(part * part) for part in jax.tree.leaves(place(flow))) + SLOW**2)
    )
    return eqx.tree_at(
        place, adjoint, jax.tree.map(lambda part, moved: part + push * moved, place(adjoint), place(flow))
    )


def _clipped(adjoint: Slot, limit: float) -> Slot:
    """An unstable flight's gradient grows exponentially, and would drown out the rest of its batch."""
    length = jnp.sqrt(sum(jnp.sum(part * part) for part in jax.tree.leaves(adjoint)))
    return jax.tree.map(lambda part: part * (limit / jnp.maximum(length, limit)), adjoint)
