"""What DDPG, TD3 and SAC share: replay, critics with target copies, and an actor that climbs them.

Networks are feed-forward, because replayed steps have no history. Actions are learned as outputs
between -1 and 1.
"""

import abc
import functools
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from airschool.core.random import Random, Seed
from airschool.core.settings import group, setting
from airschool.core.vector import Scalar
from airschool.learners.learner import Learner
from airschool.learners.optimiser import Adam
from airschool.learners.replay import Replay, check_capacity
from airschool.nets.critic import Critic, CriticLayers
from airschool.nets.policy import Policy
from airschool.rollout.episode import sizes
from airschool.rollout.fleet import Metrics, Slot, collect, empty_fleet
from airschool.tasks.task import Task


class Step(NamedTuple):
    features: Any
    output: Any
    reward: Any
    terminated: Any
    next_features: Any


class Actor(NamedTuple):
    network: Any  # the policy's
    extra: Any = ()  # further weights, which only training uses


class Weights(NamedTuple):
    actor: Actor
    critics: tuple[Critic, ...]


class State(NamedTuple):
    policy: Policy
    extra: Any
    critics: tuple[Critic, ...]
    targets: Weights
    moments: tuple[Any, Any]  # the actor's and the critics'
    replay: Replay
    fleet: Slot
    seed: Seed


class ActorCritic(Learner):
    iterations: int = setting(400, "Rounds of flying and updating.", static=False, ge=1, le=10**8)
    envs: int = setting(64, "Episodes flown side by side.", ge=1, le=2**24)
    horizon: int = setting(8, "Steps that each flies in a round.", ge=1, le=10**5)
    updates: int = setting(64, "Updates of the actor in a round.", ge=1, le=10**6)
    batch: int = setting(128, "Replayed steps in each update.", ge=2, le=2**24)
    capacity: int = setting(100_000, "Steps kept for replay.", ge=1, le=2**23)
    learning_rate: float = setting(1e-3, "The actor's; both rates fall to zero in a line.", gt=0, le=1)
    critic_learning_rate: float = setting(2e-3, "The critics'.", gt=0, le=1)
    discount: float = setting(0.98, "Worth of a reward one step later.", ge=0, le=1)
    target_rate: float = setting(
        0.02, "Share by which the target networks catch up in an update.", gt=0, le=1
    )
    reward_scale: float = setting(0.1, "Rewards are multiplied by this, to keep values near 1.", gt=0)
    reward_limit: float = setting(1e9, "Larger rewards and costs are cut to this size first.", gt=0)
    critic: CriticLayers = group(CriticLayers(widths=(64, 64), activation="relu"))
    adam: Adam = group(Adam())

    remembers: ClassVar[bool] = False
    squashes: ClassVar[bool] = True
    trains_in_batches: ClassVar[bool] = True
    critic_count: ClassVar[int] = 2

    def __check_init__(self) -> None:
        check_capacity(self.capacity, self.envs * self.horizon)

    def extra_weights(self, inputs: int, outputs: int, generator: np.random.Generator) -> Any:
        return ()

    def critic_updates(self) -> int:
        """For each of the actor's."""
        return 1

    @abc.abstractmethod
    def explore(
        self, actor: Actor, noise: jax.Array, inputs: jax.Array, random: Random
    ) -> tuple[jax.Array, jax.Array]:
        """The noise to carry to the next step, and the output to fly."""

    @abc.abstractmethod
    def next_value(self, actor: Actor, targets: Weights, inputs: jax.Array, random: Random) -> jax.Array:
        """What the critics should expect to follow these inputs."""

    @abc.abstractmethod
    def actor_loss(
        self, actor: Actor, critics: tuple[Critic, ...], inputs: jax.Array, random: Random
    ) -> tuple[jax.Array, Actor]:
        """The loss, and the actor with its batch statistics brought up to date."""

    def init(self, task: Task, policy: Policy, generator: np.random.Generator) -> State:
        inputs, outputs = sizes(task).features, task.actions.outputs
        actor = Actor(policy.network, self.extra_weights(inputs, outputs, generator))
        critics = tuple(self.critic.build(inputs, outputs, generator) for _ in range(self.critic_count))
        features, output = np.zeros(inputs, np.float32), np.zeros(outputs, np.float32)
        return State(
            policy=policy,
            extra=actor.extra,
            critics=critics,
            targets=Weights(actor, critics),
            moments=(self.adam.init(actor), self.adam.init(critics)),
            replay=Replay.empty(
                Step(features, output, np.float32(0), np.bool(False), features), self.capacity
            ),
            fleet=empty_fleet(task, output, self.envs, generator),
            seed=Seed.drawn(generator),
        )

    def iterate(self, task: Task, state: State, progress: Scalar) -> tuple[State, Metrics]:
        actor = Actor(state.policy.network, state.extra)

        def explore(noise: jax.Array, features: jax.Array, random: Random) -> tuple[Any, jax.Array, Any]:
            noise, output = self.explore(actor, noise, state.policy.normalised(features), random)
            return noise, task.actions.from_output(output), output

        fleet, flown, metrics = collect(
            task, state.fleet, explore, jnp.zeros(task.actions.outputs), self.horizon
        )
        steps = Step(flown.features, flown.choice, flown.reward, flown.terminated, flown.next_features)
        replay = state.replay.added(jax.tree.map(lambda part: part.reshape(-1, *part.shape[2:]), steps))
        policy = state.policy.having_seen(flown.features)

        def draw(random: Random) -> Step:
            batch = replay.sample(random, self.batch)
            return batch._replace(
                features=policy.normalised(batch.features),
                next_features=policy.normalised(batch.next_features),
            )

        def update(carried: tuple[Weights, Weights, Any], index: jax.Array) -> tuple[Any, jax.Array]:
            return self._update(*carried, draw, Random(state.seed, index), 1 - progress)

        carried = Weights(actor, state.critics), state.targets, state.moments
        ((actor, critics), targets, moments), errors = jax.lax.scan(update, carried, jnp.arange(self.updates))
        state = State(
            policy.using(actor.network),
            actor.extra,
            critics,
            targets,
            moments,
            replay,
            fleet,
            state.seed.child(0),
        )
        return state, metrics | {"value_error": errors.mean()}

    def _update(
        self, weights: Weights, targets: Weights, moments: Any, draw: Any, random: Random, fade: Scalar
    ) -> tuple[Any, jax.Array]:
        (actor, critics), (actor_moments, critic_moments) = weights, moments
        for _ in range(self.critic_updates()):
            batch = draw(random)
            ahead = jnp.where(
                batch.terminated, 0.0, self.next_value(actor, targets, batch.next_features, random)
            )
            wanted = (
                batch.reward.clip(-self.reward_limit, self.reward_limit) * self.reward_scale
                + self.discount * ahead
            )
            (error, critics), gradient = jax.value_and_grad(_critic_loss, has_aux=True)(
                critics, batch, wanted, random
            )
            critics, critic_moments = self.adam.descend(
                critics, gradient, critic_moments, self.critic_learning_rate * fade
            )
        gradient, actor = jax.grad(self.actor_loss, has_aux=True)(actor, critics, batch.features, random)
        actor, actor_moments = self.adam.descend(actor, gradient, actor_moments, self.learning_rate * fade)
        weights = Weights(actor, critics)
        targets = optax.incremental_update(weights, targets, self.target_rate)
        return (weights, targets, (actor_moments, critic_moments)), error


def cautious_value(critics: tuple[Critic, ...], inputs: jax.Array, output: jax.Array) -> jax.Array:
    """The lowest of the critics' values."""
    return functools.reduce(jnp.minimum, (critic(inputs, output)[0] for critic in critics))


def _critic_loss(
    critics: tuple[Critic, ...], batch: Step, wanted: jax.Array, random: Random
) -> tuple[jax.Array, tuple[Critic, ...]]:
    values, updated = zip(*(critic(batch.features, batch.output, random) for critic in critics), strict=True)
    return jnp.mean((jnp.stack(values) - wanted) ** 2), updated
