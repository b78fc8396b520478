"""Backpropagation through time: follow the reward's own gradient through the physics.

Episodes carry on from one short window to the next, so both the recovery and the steady flight
after it are seen.
"""

from typing import ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from airschool.core.arrays import Scalar
from airschool.core.errors import InputError
from airschool.core.settings import group, setting
from airschool.core.trees import settled
from airschool.learners.learner import Learner
from airschool.learners.optimiser import Adam, cosine
from airschool.learners.retries import Retries
from airschool.learners.soap import Soap
from airschool.nets.layers import Network
from airschool.nets.policy import Architecture, Policy
from airschool.rollout.adjoint import episode_gradient, reward_gradient
from airschool.rollout.episode import start
from airschool.rollout.evaluation import first_step
from airschool.rollout.fleet import Metrics, Slot, empty_fleet
from airschool.tasks.task import Task


class BPTTState(NamedTuple):
    policy: Policy
    moments: optax.OptState
    fleet: Slot
    retries: Retries | None = None


class BPTT(Learner):
    iterations: int = setting(300, "Updates, one for each window.", static=False, ge=1, le=10**8)
    envs: int = setting(32, "Episodes flown side by side.", ge=1, le=2**24)
    window: int = setting(80, "Steps that each gradient looks through.", ge=1, le=10**5)
    learning_rate: float = setting(0.01, "At the start; it falls to zero on a cosine.", gt=0, le=1)
    gradient_decay: float = setting(
        0.995, "Gradient decay: it is scaled by this at each step back in time.", key="fade", gt=0, le=1
    )
    gradient_limit: float = setting(
        0.0,
        "Gradient clipping, for each episode at each step; 0 for none.",
        key="slope_limit",
        static=True,
        ge=0,
        le=1e6,
    )
    restart: float = setting(0.3, "Share of unfinished episodes replaced before each window.", ge=0, le=1)
    whole_episodes: bool = setting(False, "Each gradient looks through whole episodes, and not a window.")
    time_gain: float = setting(
        0.0,
        "With whole episodes, how firmly the reward's term `time` is given a gradient.",
        static=True,
        ge=0,
        le=1,
    )
    retry: float = setting(
        0.0,
        "With whole episodes, the share of them that repeat a start that has failed.",
        static=True,
        ge=0,
        le=0.9,
    )
    optimiser: Literal["adam", "soap"] = setting("adam", "SOAP needs fewer updates, and each costs more.")
    adam: Adam = group(Adam(beta1=0.7, beta2=0.95, max_norm=0.5))

    needs_gradients: ClassVar[bool] = True

    @property
    def _descent(self) -> Adam | Soap:
        return self.adam if self.optimiser == "adam" else Soap()

    def check(self, name: str, task: Task, network: Architecture) -> None:
        super().check(name, task, network)
        if (self.time_gain or self.retry) and not self.whole_episodes:
            raise InputError("learner.time_gain and learner.retry need learner.whole_episodes=true.")
        if self.time_gain and "time" not in jax.eval_shape(
            lambda task: task.rewards(*first_step(task)), task
        ):
            raise InputError('learner.time_gain needs a reward with a term such as `"time": -self.period`.')

    def init(self, task: Task, policy: Policy, generator: np.random.Generator) -> BPTTState:
        fleet = empty_fleet(task, policy.network.initial_memory(), self.envs, generator)
        return BPTTState(
            policy, self._descent.init(policy.network), fleet, Retries.none() if self.retry else None
        )

    def iterate(self, task: Task, state: BPTTState, progress: Scalar) -> tuple[BPTTState, Metrics]:
        policy = state.policy
        if self.whole_episodes:
            state, gradient, features, metrics = self._through_episodes(task, state)
        else:
            fleet, gradient, features, metrics = reward_gradient(
                task, policy, state.fleet, self.window, self.gradient_decay, self.gradient_limit, self.restart
            )
            state = state._replace(fleet=fleet)
        downhill = jax.tree.map(jnp.negative, gradient)
        rate = self.learning_rate * cosine(progress)
        network, moments = self._descent.descend(policy.network, downhill, state.moments, rate)
        return state._replace(policy=policy.using(network).having_seen(features), moments=moments), metrics

    def _through_episodes(self, task: Task, state: BPTTState) -> tuple[BPTTState, Network, Array, Metrics]:
        seeds = jax.vmap(lambda seed: seed.child(0))(state.fleet.episode.seed)
        origins, again = state.retries.among(seeds, self.retry) if state.retries else (seeds, False)
        memory = settled(state.policy.network.initial_memory())
        # A start that is flown again gets new noise.
        fleet = jax.vmap(
            lambda origin, seed: Slot(start(task, origin)._replace(seed=seed), memory, jnp.asarray(False))
        )(origins, seeds)
        succeeded, gradient, features, metrics = episode_gradient(
            task, state.policy, fleet, self.gradient_decay, self.gradient_limit, self.time_gain or None
        )
        retries = state.retries and state.retries.with_failures(origins, ~(succeeded | again))
        return state._replace(fleet=fleet, retries=retries), gradient, features, metrics
