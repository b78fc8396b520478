"""Distillation: a student learns a trained teacher's answers, on flights that the student itself flies
(DAgger; Ross et al., 2011).
"""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jaxtyping import Bool, PyTree

from airschool.core.actions import Continuous, Discrete
from airschool.core.arrays import Count, Memory, Scalar
from airschool.core.errors import InputError
from airschool.core.random import Random
from airschool.core.settings import derived, group, setting
from airschool.learners.learner import Learner
from airschool.learners.optimiser import Adam, cosine
from airschool.nets.layers import Inputs, Network, Outputs
from airschool.nets.policy import Policy
from airschool.nets.recurrent import unroll
from airschool.rollout.fleet import Metrics, Slot, collect, empty_fleet, restarts
from airschool.tasks.task import Task

GROUPS = 4  # of sequences, one for each update


class DistillState(NamedTuple):
    policy: Policy
    moments: optax.OptState
    fleet: Slot


class Distill(Learner):
    iterations: int = setting(1000, "Rounds of flying and updating.", static=False, ge=1, le=10**8)
    envs: int = setting(32, "Episodes in each update; four times as many are flown.", ge=1, le=2**22)
    horizon: int = setting(64, "Steps that each flies in a round.", ge=1, le=10**5)
    epochs: int = setting(2, "Passes over each round's flights.", ge=1, le=1000)
    learning_rate: float = setting(0.01, "At the start; it falls to zero on a cosine.", gt=0, le=1)
    adam: Adam = group(Adam(beta2=0.99))
    teacher: Policy = derived()

    accepts: ClassVar[tuple[type, ...]] = (Continuous, Discrete)

    def init(self, task: Task, policy: Policy, generator: np.random.Generator) -> DistillState:
        if not self.teacher:
            raise InputError("The learner distill needs a teacher. Use `airschool distill RUN`.")
        return DistillState(
            policy,
            self.adam.init(policy.network),
            empty_fleet(task, self._memories(policy), GROUPS * self.envs, generator),
        )

    def _memories(self, student: Policy) -> tuple[Memory, Memory]:
        return student.network.initial_memory(), self.teacher.network.initial_memory()

    def iterate(self, task: Task, state: DistillState, progress: Scalar) -> tuple[DistillState, Metrics]:
        student = state.policy

        def explore(memory: Memory, features: Inputs, random: Random) -> tuple[Memory, Outputs, Outputs]:
            (own, output), (taught, answer) = student(memory[0], features), self.teacher(memory[1], features)
            # The teacher takes some steps at first, so that flights reach the places that matter.
            flown = jnp.where(random.uniform() < 1 - 5 * progress, answer, output)
            return (own, taught), flown, answer

        fleet, flown, metrics = collect(task, state.fleet, explore, self._memories(student), self.horizon)
        by_step = student.normalised(flown.features), restarts(state.fleet, flown), flown.choice
        sequences = state.fleet.memory[0], *(part.swapaxes(0, 1) for part in by_step)

        def loss(
            network: Network,
            memory: Memory,
            inputs: Inputs,
            fresh: Bool[Array, "envs steps"],
            answers: Outputs,
        ) -> Scalar:
            outputs, cost = unroll(network, memory, inputs, fresh)
            return _disagreement(task, outputs, answers) + cost

        def update(carried: tuple[Network, optax.OptState], index: Count) -> tuple[PyTree, Scalar]:
            batch = jax.tree.map(
                lambda part: jax.lax.dynamic_slice_in_dim(part, index % GROUPS * self.envs, self.envs),
                sequences,
            )
            network, moments = carried
            error, gradient = jax.value_and_grad(loss)(network, *batch)
            return self.adam.descend(network, gradient, moments, self.learning_rate * cosine(progress)), error

        (network, moments), errors = jax.lax.scan(
            update, (student.network, state.moments), jnp.arange(GROUPS * self.epochs)
        )
        policy = student.using(network).having_seen(flown.features)
        return DistillState(policy, moments, fleet), metrics | {"disagreement": jnp.mean(errors)}


def _disagreement(task: Task, outputs: Outputs, answers: Outputs) -> Scalar:
    if isinstance(task.actions, Discrete):
        pairs = zip(task.actions.heads(outputs), task.actions.heads(answers), strict=True)
        return jnp.mean(
            sum(
                optax.softmax_cross_entropy_with_integer_labels(own, taught.argmax(-1))
                for own, taught in pairs
            )
        )
    # A rounded length, not a square: the small errors of steady flight count as well as those of a recovery.
    return jnp.sqrt(((outputs - answers) ** 2).sum(axis=-1) + 1e-3).mean()
