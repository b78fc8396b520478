"""Deep Q-learning (Mnih et al., 2015) with double targets (van Hasselt et al., 2016), a duelling head
(Wang et al., 2016) and returns of several steps.
"""

import math
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jaxtyping import Float, Int, PyTree

from airschool.core.actions import Discrete
from airschool.core.arrays import AnyArray, Count, Memory, Scalar
from airschool.core.random import Random, Seed
from airschool.core.settings import group, setting
from airschool.core.trees import select
from airschool.learners.learner import Learner
from airschool.learners.optimiser import Adam
from airschool.learners.replay import Replay, check_capacity
from airschool.nets.layers import Inputs, Network, Outputs, Probed
from airschool.nets.policy import Architecture, Policy
from airschool.nets.sets import BARRED
from airschool.rollout.computer import Action
from airschool.rollout.episode import sizes
from airschool.rollout.fleet import Metrics, Slot, Transition, collect_actions, empty_fleet
from airschool.tasks.task import Task


class Duelling(Network):
    """Values every combination of choices. The last output of `body` is the value of the best."""

    body: Network
    counts: tuple[int, ...] = eqx.field(static=True)

    def values(self, inputs: Inputs) -> Float[Array, "*batch combinations"]:
        advantages, best = jnp.split(self.body((), inputs)[1], [math.prod(self.counts)], axis=-1)
        return best + advantages - _taken(advantages, advantages.argmax(axis=-1))[..., None]

    def __call__(self, memory: Memory, inputs: Inputs) -> tuple[Memory, Outputs]:
        """Scores 1 for each choice in the best combination, and 0 for the others."""
        choices = jnp.unravel_index(self.values(inputs).argmax(), self.counts)
        return memory, jnp.concatenate([*map(jax.nn.one_hot, choices, self.counts, strict=True)])

    def findings(self, probed: Probed) -> dict[str, Any]:
        return self.body.findings(probed)


class NStep(NamedTuple):
    features: Float[AnyArray, "*batch features"]
    choice: Int[AnyArray, "*batch"]
    reward: Float[AnyArray, "*batch"]  # discounted, over the steps up to `later_features`
    discount: Float[AnyArray, "*batch"]  # of the value there; 0 if the episode terminated on the way
    later_features: Float[AnyArray, "*batch features"]


class DQNState(NamedTuple):
    policy: Policy
    target: Duelling
    moments: optax.OptState
    replay: Replay
    fleet: Slot
    seed: Seed


class DQN(Learner):
    iterations: int = setting(1000, "Rounds of flying and updating.", static=False, ge=1, le=10**8)
    envs: int = setting(64, "Episodes flown side by side.", ge=1, le=2**24)
    horizon: int = setting(16, "Steps that each flies in a round.", ge=1, le=10**5)
    repeat: int = setting(1, "Periods for which each action is held, in training.", ge=1, le=1000)
    lookahead: int = setting(3, "The n of n-step returns: steps of real reward in each target.", ge=1, le=100)
    updates: int = setting(16, "Updates in a round.", ge=1, le=10**6)
    batch: int = setting(256, "Replayed steps in each update.", ge=2, le=2**24)
    capacity: int = setting(200_000, "Steps kept for replay.", ge=1, le=2**23)
    learning_rate: float = setting(2e-3, "At the start; it falls to zero in a straight line.", gt=0, le=1)
    discount: float = setting(0.99, "Gamma: the worth of a reward one step later.", ge=0, le=1)
    target_rate: float = setting(
        0.02, "Tau: the share by which the target network catches up in an update.", gt=0, le=1
    )
    first_epsilon: float = setting(1.0, "Chance of a random action, at the start.", ge=0, le=1)
    last_epsilon: float = setting(0.02, "The same, once it has fallen.", ge=0, le=1)
    annealing: float = setting(0.4, "Share of training over which it falls.", gt=0, le=1)
    adam: Adam = group(Adam())

    accepts: ClassVar[tuple[type, ...]] = (Discrete,)
    remembers: ClassVar[bool] = False
    suggests: ClassVar[dict[str, Any]] = {"network.widths": (64, 64), "network.activation": "relu"}

    def __check_init__(self) -> None:
        check_capacity(self.capacity, self.envs * self.horizon)

    def untrained(self, task: Task, network: Architecture, generator: np.random.Generator) -> Policy:
        assert isinstance(task.actions, Discrete)
        counts = task.actions.counts
        policy = network.build(sizes(task).features, math.prod(counts) + 1, generator, items=task.items())
        return policy.using(Duelling(policy.network, counts))

    def init(self, task: Task, policy: Policy, generator: np.random.Generator) -> DQNState:
        assert isinstance(policy.network, Duelling)
        features, number = np.zeros(sizes(task).features, np.float32), np.zeros((), np.float32)
        replay = Replay.empty(
            NStep(features, np.zeros((), np.int32), number, number, features), self.capacity
        )
        fleet = empty_fleet(task, (), self.envs, generator)
        return DQNState(
            policy, policy.network, self.adam.init(policy.network), replay, fleet, Seed.drawn(generator)
        )

    def epsilon(self, progress: Scalar) -> Scalar:
        left = jnp.maximum(1 - progress / self.annealing, 0.0)
        return self.last_epsilon + (self.first_epsilon - self.last_epsilon) * left

    def iterate(self, task: Task, state: DQNState, progress: Scalar) -> tuple[DQNState, Metrics]:
        online = state.policy.network
        assert isinstance(online, Duelling)

        def explore(memory: Memory, features: Inputs, random: Random) -> tuple[Memory, Action, Count]:
            values = online.values(state.policy.normalised(features))
            any_allowed = jnp.where(values - values.max() > BARRED / 2, random.signed(values.shape), -1.0)
            choice = jnp.where(random.uniform() < self.epsilon(progress), any_allowed, values).argmax()
            action = jnp.stack(jnp.unravel_index(choice, online.counts)).reshape(task.actions.low.shape)
            return memory, action, choice

        fleet, flown, metrics = collect_actions(task, state.fleet, explore, (), self.horizon, self.repeat)
        steps = n_step_returns(flown, self.discount, self.lookahead)
        replay = state.replay.added(jax.tree.map(lambda part: part.reshape(-1, *part.shape[2:]), steps))
        policy = state.policy.having_seen(flown.features)

        def update(carried: tuple[Duelling, Duelling, optax.OptState], index: Count) -> tuple[PyTree, Scalar]:
            network, target, moments = carried
            batch = replay.sample(Random(state.seed, index), self.batch)
            later = policy.normalised(batch.later_features)
            td_target = batch.reward + batch.discount * _taken(
                target.values(later), network.values(later).argmax(axis=-1)
            )

            def error(network: Duelling) -> Scalar:
                return optax.huber_loss(
                    _taken(network.values(policy.normalised(batch.features)), batch.choice), td_target
                ).mean()

            loss, gradient = jax.value_and_grad(error)(network)
            network, moments = self.adam.descend(
                network, gradient, moments, self.learning_rate * (1 - progress)
            )
            return (network, optax.incremental_update(network, target, self.target_rate), moments), loss

        (network, target, moments), losses = jax.lax.scan(
            update, (online, state.target, state.moments), jnp.arange(self.updates)
        )
        state = DQNState(policy.using(network), target, moments, replay, fleet, state.seed.child(0))
        return state, metrics | {"value_error": jnp.mean(losses), "epsilon": self.epsilon(progress)}


def n_step_returns(flown: Transition, discount: Scalar, steps: int) -> NStep:
    """Returns over up to `steps` steps. They stop short at the end of an episode or of what was flown."""
    one = NStep(
        flown.features,
        flown.choice,
        flown.reward,
        jnp.where(flown.terminated, 0.0, discount),
        flown.next_features,
    )
    stops, longer = (flown.terminated | flown.truncated).at[-1].set(True), one
    for _ in range(steps - 1):
        then = jax.tree.map(lambda part: jnp.roll(part, -1, axis=0), longer)
        joined = one._replace(
            reward=one.reward + discount * then.reward,
            discount=discount * then.discount,
            later_features=then.later_features,
        )
        longer = jax.vmap(jax.vmap(select))(stops, one, joined)
    return longer


def _taken(
    values: Float[Array, "*batch options"], choices: Int[AnyArray, "*batch"]
) -> Float[Array, "*batch"]:
    return (values * jax.nn.one_hot(choices, values.shape[-1])).sum(axis=-1)
