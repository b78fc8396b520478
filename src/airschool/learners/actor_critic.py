"""What DDPG, TD3 and SAC share: replay, critics with target copies, and an actor that climbs them.

Networks are feed-forward, because replayed steps have no history. Actions are learned as outputs
between -1 and 1, which `reach` scales.
"""

import abc
import dataclasses
import functools
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jaxtyping import Bool, Float, PyTree

from airschool.core.arrays import Count, Scalar
from airschool.core.random import Random, Seed
from airschool.core.settings import group, setting
from airschool.learners.learner import Learner
from airschool.learners.optimiser import Adam
from airschool.learners.replay import Replay, check_capacity
from airschool.nets.critic import Critic, CriticLayers
from airschool.nets.layers import Inputs, Network, Outputs
from airschool.nets.policy import Architecture, Policy
from airschool.rollout.episode import sizes
from airschool.rollout.fleet import Metrics, Slot, collect, empty_fleet
from airschool.tasks.task import Task


class Experience(NamedTuple):
    features: Float[Array, "*batch features"]
    output: Float[Array, "*batch outputs"]
    reward: Float[Array, "*batch"]
    terminated: Bool[Array, "*batch"]
    next_features: Float[Array, "*batch features"]


class Actor(NamedTuple):
    network: Network  # the policy's
    extra: PyTree = ()  # further weights, which only training uses


class ActorAndCritics(NamedTuple):
    actor: Actor
    critics: tuple[Critic, ...]


class ActorCriticState(NamedTuple):
    policy: Policy
    extra: PyTree
    critics: tuple[Critic, ...]
    targets: ActorAndCritics
    moments: tuple[optax.OptState, optax.OptState]  # the actor's and the critics'
    replay: Replay
    fleet: Slot
    seed: Seed


class ActorCritic(Learner):
    iterations: int = setting(400, "Rounds of flying and updating.", static=False, ge=1, le=10**8)
    envs: int = setting(64, "Episodes flown side by side.", ge=1, le=2**24)
    horizon: int = setting(8, "Steps that each flies in a round.", ge=1, le=10**5)
    repeat: int = setting(1, "Periods for which each action is held, in training.", ge=1, le=1000)
    updates: int = setting(64, "Updates of the actor in a round.", ge=1, le=10**6)
    batch: int = setting(128, "Replayed steps in each update.", ge=2, le=2**24)
    capacity: int = setting(100_000, "Steps kept for replay.", ge=1, le=2**23)
    learning_rate: float = setting(1e-3, "The actor's; both rates fall to zero in a line.", gt=0, le=1)
    critic_learning_rate: float = setting(2e-3, "The critics'.", gt=0, le=1)
    discount: float = setting(0.98, "Gamma: the worth of a reward one step later.", ge=0, le=1)
    target_rate: float = setting(
        0.02, "Tau: the share by which the target networks catch up in an update.", gt=0, le=1
    )
    reward_scale: float = setting(0.1, "Rewards are multiplied by this, to keep values near 1.", gt=0)
    reward_limit: float = setting(1e9, "Larger rewards and costs are cut to this size first.", gt=0)
    reach: float = setting(
        1.0, "The policy's largest output, where 1 is a strong manoeuvre.", static=True, gt=0, le=100
    )
    critic: CriticLayers = group(CriticLayers(widths=(64, 64), activation="relu"))
    adam: Adam = group(Adam())

    remembers: ClassVar[bool] = False
    squashes: ClassVar[bool] = True
    trains_in_batches: ClassVar[bool] = True
    critic_count: ClassVar[int] = 2

    def __check_init__(self) -> None:
        check_capacity(self.capacity, self.envs * self.horizon)

    def untrained(self, task: Task, network: Architecture, generator: np.random.Generator) -> Policy:
        return dataclasses.replace(super().untrained(task, network, generator), reach=self.reach)

    def extra_weights(self, inputs: int, outputs: int, generator: np.random.Generator) -> PyTree:
        return ()

    def critic_updates(self) -> int:
        """For each of the actor's."""
        return 1

    @abc.abstractmethod
    def explore(
        self, actor: Actor, noise: Outputs, inputs: Inputs, random: Random
    ) -> tuple[Outputs, Outputs]:
        """The noise to carry to the next step, and the output to fly."""

    @abc.abstractmethod
    def next_value(
        self, actor: Actor, targets: ActorAndCritics, inputs: Inputs, random: Random
    ) -> Float[Array, " batch"]:
        """What the critics should expect to follow these inputs."""

    @abc.abstractmethod
    def actor_loss(
        self, actor: Actor, critics: tuple[Critic, ...], inputs: Inputs, random: Random
    ) -> tuple[Scalar, Actor]:
        """The loss, and the actor with its batch statistics brought up to date."""

    def init(self, task: Task, policy: Policy, generator: np.random.Generator) -> ActorCriticState:
        inputs, outputs = sizes(task).features, task.actions.outputs
        actor = Actor(policy.network, self.extra_weights(inputs, outputs, generator))
        critics = tuple(self.critic.build(inputs, outputs, generator) for _ in range(self.critic_count))
        features, output = np.zeros(inputs, np.float32), np.zeros(outputs, np.float32)
        example = Experience._make([features, output, np.float32(0), np.False_, features])
        return ActorCriticState(
            policy=policy,
            extra=actor.extra,
            critics=critics,
            targets=ActorAndCritics(actor, critics),
            moments=(self.adam.init(actor), self.adam.init(critics)),
            replay=Replay.empty(example, self.capacity),
            fleet=empty_fleet(task, output, self.envs, generator),
            seed=Seed.drawn(generator),
        )

    def iterate(
        self, task: Task, state: ActorCriticState, progress: Scalar
    ) -> tuple[ActorCriticState, Metrics]:
        actor = Actor(state.policy.network, state.extra)

        def explore(noise: Outputs, features: Inputs, random: Random) -> tuple[Outputs, Outputs, Outputs]:
            noise, output = self.explore(actor, noise, state.policy.normalised(features), random)
            return noise, output * self.reach, output

        fleet, flown, metrics = collect(
            task, state.fleet, explore, jnp.zeros(task.actions.outputs), self.horizon, self.repeat
        )
        steps = Experience(flown.features, flown.choice, flown.reward, flown.terminated, flown.next_features)
        replay = state.replay.added(jax.tree.map(lambda part: part.reshape(-1, *part.shape[2:]), steps))
        policy = state.policy.having_seen(flown.features)

        def draw(random: Random) -> Experience:
            batch = replay.sample(random, self.batch)
            return batch._replace(
                features=policy.normalised(batch.features),
                next_features=policy.normalised(batch.next_features),
            )

        def update(
            carried: tuple[ActorAndCritics, ActorAndCritics, PyTree], index: Count
        ) -> tuple[PyTree, Scalar]:
            return self._update(*carried, draw, Random(state.seed, index), 1 - progress)

        carried = ActorAndCritics(actor, state.critics), state.targets, state.moments
        ((actor, critics), targets, moments), errors = jax.lax.scan(update, carried, jnp.arange(self.updates))
        state = ActorCriticState(
            policy.using(actor.network),
            actor.extra,
            critics,
            targets,
            moments,
            replay,
            fleet,
            state.seed.child(0),
        )
        return state, metrics | {"value_error": jnp.mean(errors)}

    def _update(
        self,
        weights: ActorAndCritics,
        targets: ActorAndCritics,
        moments: PyTree,
        draw: Callable[[Random], Experience],
        random: Random,
        annealing: Scalar,
    ) -> tuple[PyTree, Scalar]:
        (actor, critics), (actor_moments, critic_moments) = weights, moments
        for _ in range(self.critic_updates()):
            batch = draw(random)
            ahead = jnp.where(
                batch.terminated, 0.0, self.next_value(actor, targets, batch.next_features, random)
            )
            td_target = (
                batch.reward.clip(-self.reward_limit, self.reward_limit) * self.reward_scale
                + self.discount * ahead
            )
            (error, critics), gradient = jax.value_and_grad(_critic_loss, has_aux=True)(
                critics, batch, td_target, random
            )
            critics, critic_moments = self.adam.descend(
                critics, gradient, critic_moments, self.critic_learning_rate * annealing
            )
        gradient, actor = jax.grad(self.actor_loss, has_aux=True)(actor, critics, batch.features, random)
        actor, actor_moments = self.adam.descend(
            actor, gradient, actor_moments, self.learning_rate * annealing
        )
        weights = ActorAndCritics(actor, critics)
        targets = optax.incremental_update(weights, targets, self.target_rate)
        return (weights, targets, (actor_moments, critic_moments)), error


def min_value(critics: tuple[Critic, ...], inputs: Inputs, output: Outputs) -> Float[Array, " batch"]:
    """The lowest of the critics' values."""
    return functools.reduce(jnp.minimum, (critic(inputs, output)[0] for critic in critics))


def _critic_loss(
    critics: tuple[Critic, ...], batch: Experience, td_target: Float[Array, " batch"], random: Random
) -> tuple[Scalar, tuple[Critic, ...]]:
    values, updated = zip(*(critic(batch.features, batch.output, random) for critic in critics), strict=True)
    return jnp.mean((jnp.stack(values) - td_target) ** 2), updated
