"""Proximal policy optimisation (Schulman et al., 2017), with generalised advantage estimation.

The critic is a separate feed-forward network that also sees the task's privileged inputs. It
predicts normalised returns, so rewards of any size work. A minibatch is a set of whole sequences,
or of single steps where the sequences cannot be shared out evenly.
"""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from airschool.core.actions import Actions, Continuous, Discrete
from airschool.core.errors import InputError
from airschool.core.random import Random, Seed
from airschool.core.settings import group, setting
from airschool.core.vector import Scalar
from airschool.learners.learner import Learner
from airschool.learners.optimiser import Adam
from airschool.nets.distributions import around
from airschool.nets.layers import Network, Widths
from airschool.nets.normaliser import Normaliser
from airschool.nets.policy import Architecture, Policy
from airschool.nets.recurrent import unroll
from airschool.nets.sets import SetNetwork
from airschool.rollout.episode import sizes
from airschool.rollout.fleet import Metrics, Slot, Transition, collect, empty_fleet, restarts
from airschool.tasks.task import Task


class Weights(NamedTuple):
    actor: Network
    log_spread: Any
    critic: Network


class State(NamedTuple):
    policy: Policy
    log_spread: Any
    critic: Policy
    returns: Normaliser
    moments: Any
    fleet: Slot
    seed: Seed


class Sequence(NamedTuple):
    """What one slot saw and did, step by step."""

    restarts: jax.Array
    actor_inputs: jax.Array
    critic_inputs: jax.Array
    sample: jax.Array
    log_probability: jax.Array
    advantage: jax.Array
    value_target: jax.Array


class PPO(Learner):
    iterations: int = setting(200, "Rounds of flying and updating.", static=False, ge=1, le=10**8)
    envs: int = setting(256, "Episodes flown side by side.", ge=1, le=2**24)
    horizon: int = setting(32, "Steps that each flies between updates.", ge=1, le=10**5)
    repeat: int = setting(1, "Periods for which a network without memory holds each action.", ge=1, le=1000)
    epochs: int = setting(4, "Passes over each round's flights.", ge=1, le=1000)
    minibatches: int = setting(8, "Updates in each pass.", ge=1, le=2**24)
    learning_rate: float = setting(3e-3, "At the start; it falls to zero in a straight line.", gt=0, le=1)
    discount: float = setting(0.99, "Worth of a reward one step later.", ge=0, le=1)
    trace: float = setting(0.95, "The lambda of generalised advantage estimation.", ge=0, le=1)
    clip: float = setting(0.2, "How far a probability ratio may move from 1 and still gain.", gt=0, le=1)
    entropy: float = setting(0.0, "Weight of the bonus for exploring.", ge=0, le=10)
    spread: float = setting(0.5, "Standard deviation of the exploration, at the start.", gt=0, le=10)
    critic_widths: Widths = setting((64, 64), "Units in each hidden layer of the critic.", max_length=16)
    adam: Adam = group(Adam())

    accepts: ClassVar[tuple[type, ...]] = (Continuous, Discrete)

    def check(self, name: str, task: Task, network: Architecture) -> None:
        super().check(name, task, network)
        pieces = self.envs * (1 if network.remembers else self.horizon)
        if pieces % self.minibatches:
            whole = "learner.envs" + " times learner.horizon" * (not network.remembers)
            raise InputError(f"learner.minibatches ({self.minibatches}) must divide {whole} ({pieces}).")

    def init(self, task: Task, policy: Policy, generator: np.random.Generator) -> State:
        _, features, privileged = sizes(task)
        inputs = features + privileged
        shape, items = Architecture(self.critic_widths), None
        if isinstance(policy.network, SetNetwork):
            shape = Architecture(self.critic_widths, policy.network.activation, kind="set")
            items = policy.network.items._replace(outputs=0)
        critic = shape.build(inputs, 1, generator, items=items)
        log_spread = np.full(task.actions.outputs, np.log(self.spread), np.float32)
        moments = self.adam.init(Weights(policy.network, log_spread, critic.network))
        fleet = empty_fleet(task, policy.network.initial_memory(), self.envs, generator)
        return State(policy, log_spread, critic, Normaliser.fresh(()), moments, fleet, Seed.drawn(generator))

    def iterate(self, task: Task, state: State, progress: Scalar) -> tuple[State, Metrics]:
        def explore(memory: Any, features: jax.Array, random: Random) -> tuple[Any, jax.Array, Any]:
            memory, output = state.policy(memory, features)
            distribution = around(task.actions, output, state.log_spread)
            sample = distribution.sample(random)
            return memory, task.actions.from_output(sample), (sample, distribution.log_probability(sample))

        # A memory must be trained at the rate at which it will fly.
        memory = state.policy.network.initial_memory()
        repeat = 1 if jax.tree.leaves(memory) else self.repeat
        fleet, flown, metrics = collect(task, state.fleet, explore, memory, self.horizon, repeat)
        seen = jnp.concatenate([flown.features, flown.privileged], axis=-1)
        ahead = jnp.concatenate([flown.next_features, flown.next_privileged], axis=-1)
        values, next_values = (
            state.returns.restored(state.critic((), inputs)[1][..., 0]) for inputs in (seen, ahead)
        )
        advantage = advantages(flown, values, next_values, self.discount, self.trace)
        returns = state.returns.updated(values + advantage)
        sample, log_probability = flown.choice
        sequences = Sequence(
            restarts(state.fleet, flown),
            state.policy.normalised(flown.features),
            state.critic.normalised(seen),
            sample,
            log_probability,
            (advantage - advantage.mean()) / (advantage.std() + 1e-8),
            returns(values + advantage),
        )
        weights, moments, losses = self._update(
            task.actions, state, jax.tree.map(lambda part: part.swapaxes(0, 1), sequences), progress
        )
        policy = state.policy.using(weights.actor).having_seen(flown.features)
        critic = state.critic.using(weights.critic).having_seen(seen)
        return State(
            policy, weights.log_spread, critic, returns, moments, fleet, state.seed.child(0)
        ), metrics | losses

    def _update(
        self, actions: Actions, state: State, sequences: Sequence, progress: Scalar
    ) -> tuple[Weights, Any, Metrics]:
        def descend(carried: tuple[Weights, Any], slots: jax.Array) -> tuple[tuple[Weights, Any], Metrics]:
            weights, moments = carried
            gradient, losses = jax.grad(self._loss, has_aux=True)(
                weights, actions, *jax.tree.map(lambda part: part[slots], (state.fleet.memory, sequences))
            )
            return self.adam.descend(weights, gradient, moments, self.learning_rate * (1 - progress)), losses

        if self.envs % self.minibatches:
            sequences = jax.tree.map(lambda part: part.reshape(-1, 1, *part.shape[2:]), sequences)
        lots = Random(state.seed).signed((self.epochs, len(sequences.advantage)))
        order = jnp.argsort(lots).reshape(self.epochs * self.minibatches, -1)
        weights = Weights(state.policy.network, state.log_spread, state.critic.network)
        (weights, moments), losses = jax.lax.scan(descend, (weights, state.moments), order)
        return weights, moments, jax.tree.map(jnp.mean, losses)

    def _loss(
        self, weights: Weights, actions: Actions, memory: Any, batch: Sequence
    ) -> tuple[jax.Array, Metrics]:
        outputs, cost = unroll(weights.actor, memory, batch.actor_inputs, batch.restarts)
        outputs, batch = jax.tree.map(lambda part: part.reshape(-1, *part.shape[2:]), (outputs, batch))
        distribution = around(actions, outputs, weights.log_spread)
        log_ratio = distribution.log_probability(batch.sample) - batch.log_probability
        ratio = jnp.exp(log_ratio)
        gain = jnp.minimum(
            ratio * batch.advantage, ratio.clip(1 - self.clip, 1 + self.clip) * batch.advantage
        ).mean()
        value_error = jnp.mean((weights.critic((), batch.critic_inputs)[1][..., 0] - batch.value_target) ** 2)
        entropy = distribution.entropy().mean()
        losses = {
            "value_error": value_error,
            "entropy": entropy,
            "divergence": jnp.mean(ratio - 1 - log_ratio),
        }
        return value_error / 2 - gain - self.entropy * entropy + cost, losses


def advantages(
    flown: Transition, values: jax.Array, next_values: jax.Array, discount: Scalar, trace: Scalar
) -> jax.Array:
    """A time limit still looks ahead to the next value, a termination does not, and neither looks past."""
    surprises = flown.reward + discount * jnp.where(flown.terminated, 0.0, next_values) - values
    carries = jnp.where(flown.terminated | flown.truncated, 0.0, discount * trace)

    def step_back(later: jax.Array, step: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        advantage = step[0] + step[1] * later
        return advantage, advantage

    return jax.lax.scan(step_back, jnp.zeros_like(values[0]), (surprises, carries), reverse=True)[1]
