"""Backpropagation through time: follow the reward's own gradient through the physics.

Episodes carry on from one short window to the next, so both the recovery and the steady flight
after it are seen.
"""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from airschool.core.arrays import Scalar
from airschool.core.settings import group, setting
from airschool.learners.learner import Learner
from airschool.learners.optimiser import Adam, cosine
from airschool.nets.policy import Policy
from airschool.rollout.adjoint import reward_gradient
from airschool.rollout.fleet import Metrics, Slot, empty_fleet
from airschool.tasks.task import Task


class BPTTState(NamedTuple):
    policy: Policy
    moments: optax.OptState
    fleet: Slot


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
    adam: Adam = group(Adam(beta1=0.7, beta2=0.95, max_norm=0.5))

    needs_gradients: ClassVar[bool] = True

    def init(self, task: Task, policy: Policy, generator: np.random.Generator) -> BPTTState:
        fleet = empty_fleet(task, policy.network.initial_memory(), self.envs, generator)
        return BPTTState(policy, self.adam.init(policy.network), fleet)

    def iterate(self, task: Task, state: BPTTState, progress: Scalar) -> tuple[BPTTState, Metrics]:
        policy = state.policy
        fleet, gradient, features, metrics = reward_gradient(
            task, policy, state.fleet, self.window, self.gradient_decay, self.gradient_limit, self.restart
        )
        downhill = jax.tree.map(jnp.negative, gradient)
        rate = self.learning_rate * cosine(progress)
        network, moments = self.adam.descend(policy.network, downhill, state.moments, rate)
        return BPTTState(policy.using(network).having_seen(features), moments, fleet), metrics
