"""Proximal policy optimisation (Schulman et al., 2017), with generalised advantage estimation.

The critic is a separate feed-forward network that also sees the task's privileged inputs. It
predicts normalised returns, so rewards of any size work. A minibatch is a set of whole sequences,
or of single steps where the sequences cannot be shared out evenly.
"""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jaxtyping import Bool, Float, Int, PyTree

from airschool.core.actions import Actions, Continuous, Discrete
from airschool.core.arrays import AnyArray, Memory, Scalar
from airschool.core.errors import InputError
from airschool.core.random import Random, Seed
from airschool.core.settings import group, setting
from airschool.learners.learner import Learner
from airschool.learners.optimiser import Adam
from airschool.nets.distributions import around
from airschool.nets.layers import Inputs, Network, Outputs, Widths
from airschool.nets.normaliser import Normaliser
from airschool.nets.policy import Architecture, Policy
from airschool.nets.recurrent import unroll
from airschool.nets.sets import SetNetwork
from airschool.rollout.episode import sizes
from airschool.rollout.fleet import Metrics, Slot, Transition, collect, empty_fleet, restarts
from airschool.tasks.task import Task


class PPOWeights(NamedTuple):
    actor: Network
    log_std: Float[AnyArray, " outputs"]
    critic: Network


class PPOState(NamedTuple):
    policy: Policy
    log_std: Float[AnyArray, " outputs"]
    critic: Policy
    returns: Normaliser
    moments: optax.OptState
    fleet: Slot
    seed: Seed


class Trajectories(NamedTuple):
    """What each slot saw and did, step by step."""

    restarts: Bool[Array, "envs steps"]
    actor_inputs: Float[Array, "envs steps features"]
    critic_inputs: Float[Array, "envs steps inputs"]
    sample: Float[Array, "envs steps outputs"]
    log_probability: Float[Array, "envs steps"]
    advantage: Float[Array, "envs steps"]
    value_target: Float[Array, "envs steps"]


class PPO(Learner):
    iterations: int = setting(200, "Rounds of flying and updating.", static=False, ge=1, le=10**8)
    envs: int = setting(256, "Episodes flown side by side.", ge=1, le=2**24)
    horizon: int = setting(32, "Steps that each flies between updates.", ge=1, le=10**5)
    repeat: int = setting(1, "Periods for which a network without memory holds each action.", ge=1, le=1000)
    epochs: int = setting(4, "Passes over each round's flights.", ge=1, le=1000)
    minibatches: int = setting(8, "Updates in each pass.", ge=1, le=2**24)
    learning_rate: float = setting(3e-3, "At the start; it falls to zero in a straight line.", gt=0, le=1)
    discount: float = setting(0.99, "Gamma: the worth of a reward one step later.", ge=0, le=1)
    gae_lambda: float = setting(
        0.95, "GAE lambda, of generalised advantage estimation.", key="trace", ge=0, le=1
    )
    clip: float = setting(
        0.2, "Clip range: how far a probability ratio may move from 1 and still gain.", gt=0, le=1
    )
    entropy: float = setting(0.0, "Weight of the bonus for exploring.", ge=0, le=10)
    initial_std: float = setting(
        0.5, "Standard deviation of the exploration, at the start.", key="spread", gt=0, le=10
    )
    critic_widths: Widths = setting((64, 64), "Units in each hidden layer of the critic.", max_length=16)
    adam: Adam = group(Adam())

    accepts: ClassVar[tuple[type, ...]] = (Continuous, Discrete)

    def check(self, name: str, task: Task, network: Architecture) -> None:
        super().check(name, task, network)
        pieces = self.envs * (1 if network.remembers else self.horizon)
        if pieces % self.minibatches:
            whole = "learner.envs" if network.remembers else "learner.envs times learner.horizon"
            raise InputError(f"learner.minibatches ({self.minibatches}) must divide {whole} ({pieces}).")

    def init(self, task: Task, policy: Policy, generator: np.random.Generator) -> PPOState:
        _, features, privileged = sizes(task)
        inputs = features + privileged
        shape, items = Architecture(self.critic_widths), None
        if isinstance(policy.network, SetNetwork):
            shape = Architecture(self.critic_widths, policy.network.activation, kind="set")
            items = policy.network.items._replace(outputs=0)
        critic = shape.build(inputs, 1, generator, items=items)
        log_std = np.full(task.actions.outputs, np.log(self.initial_std), np.float32)
        moments = self.adam.init(PPOWeights(policy.network, log_std, critic.network))
        fleet = empty_fleet(task, policy.network.initial_memory(), self.envs, generator)
        return PPOState(policy, log_std, critic, Normaliser.fresh(()), moments, fleet, Seed.drawn(generator))

    def iterate(self, task: Task, state: PPOState, progress: Scalar) -> tuple[PPOState, Metrics]:
        def explore(memory: Memory, features: Inputs, random: Random) -> tuple[Memory, Outputs, PyTree]:
            memory, output = state.policy(memory, features)
            distribution = around(task.actions, output, state.log_std)
            sample = distribution.sample(random)
            return memory, sample, (sample, distribution.log_probability(sample))

        # A memory must be trained at the rate at which it will fly.
        memory = state.policy.network.initial_memory()
        repeat = 1 if jax.tree.leaves(memory) else self.repeat
        fleet, flown, metrics = collect(task, state.fleet, explore, memory, self.horizon, repeat)
        seen = jnp.concatenate([flown.features, flown.privileged], axis=-1)
        ahead = jnp.concatenate([flown.next_features, flown.next_privileged], axis=-1)
        values, next_values = (
            state.returns.restored(state.critic((), inputs)[1][..., 0]) for inputs in (seen, ahead)
        )
        advantage = advantages(flown, values, next_values, self.discount, self.gae_lambda)
        returns = state.returns.updated(values + advantage)
        sample, log_probability = flown.choice
        sequences = Trajectories(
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
        state = PPOState(policy, weights.log_std, critic, returns, moments, fleet, state.seed.child(0))
        return state, metrics | losses

    def _update(
        self, actions: Actions, state: PPOState, sequences: Trajectories, progress: Scalar
    ) -> tuple[PPOWeights, optax.OptState, Metrics]:
        def descend(
            carried: tuple[PPOWeights, optax.OptState], slots: Int[Array, " minibatch"]
        ) -> tuple[tuple[PPOWeights, optax.OptState], Metrics]:
            weights, moments = carried
            gradient, losses = jax.grad(self._loss, has_aux=True)(
                weights, actions, *jax.tree.map(lambda part: part[slots], (state.fleet.memory, sequences))
            )
            return self.adam.descend(weights, gradient, moments, self.learning_rate * (1 - progress)), losses

        if self.envs % self.minibatches:
            sequences = jax.tree.map(lambda part: part.reshape(-1, 1, *part.shape[2:]), sequences)
        keys = Random(state.seed).signed((self.epochs, len(sequences.advantage)))
        order = jnp.argsort(keys).reshape(self.epochs * self.minibatches, -1)
        weights = PPOWeights(state.policy.network, state.log_std, state.critic.network)
        (weights, moments), losses = jax.lax.scan(descend, (weights, state.moments), order)
        return weights, moments, jax.tree.map(jnp.mean, losses)

    def _loss(
        self, weights: PPOWeights, actions: Actions, memory: Memory, batch: Trajectories
    ) -> tuple[Scalar, Metrics]:
        outputs, cost = unroll(weights.actor, memory, batch.actor_inputs, batch.restarts)
        outputs, batch = jax.tree.map(lambda part: part.reshape(-1, *part.shape[2:]), (outputs, batch))
        distribution = around(actions, outputs, weights.log_std)
        log_ratio = distribution.log_probability(batch.sample) - batch.log_probability
        ratio = jnp.exp(log_ratio)
        surrogate = jnp.minimum(
            ratio * batch.advantage, ratio.clip(1 - self.clip, 1 + self.clip) * batch.advantage
        ).mean()
        value_error = jnp.mean((weights.critic((), batch.critic_inputs)[1][..., 0] - batch.value_target) ** 2)
        entropy = distribution.entropy().mean()
        losses: Metrics = {
            "value_error": value_error,
            "entropy": entropy,
            "approx_kl": jnp.mean(ratio - 1 - log_ratio),
        }
        return value_error / 2 - surrogate - self.entropy * entropy + cost, losses


def advantages(
    flown: Transition,
    values: Float[Array, "steps ..."],
    next_values: Float[Array, "steps ..."],
    discount: Scalar,
    gae_lambda: Scalar,
) -> Float[Array, "steps ..."]:
    """A time limit still looks ahead to the next value, a termination does not, and neither looks past."""
    td_errors = flown.reward + discount * jnp.where(flown.terminated, 0.0, next_values) - values
    carries = jnp.where(flown.terminated | flown.truncated, 0.0, discount * gae_lambda)

    def step_back(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        td_error, carry = step
        advantage = td_error + carry * later
        return advantage, advantage

    return jax.lax.scan(step_back, jnp.zeros_like(values[0]), (td_errors, carries), reverse=True)[1]
