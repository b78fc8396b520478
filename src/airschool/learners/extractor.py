"""The dynamics extractor (Cho et al., 2023).

A teacher learns to fly with the task's true dynamics among its inputs. Beside it, a recurrent network
learns by supervision to estimate them from what the aircraft has sensed and done. The policy that is
saved is the teacher fed with that estimate.
"""

from typing import Any, Literal, NamedTuple, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jaxtyping import Float, PyTree

from airschool.core.arrays import Command, Memory, Recall, Scalar, Sensed, State
from airschool.core.errors import InputError
from airschool.core.random import Random, Seed
from airschool.core.settings import group, setting
from airschool.core.trees import blank, select
from airschool.learners.bptt import BPTT
from airschool.learners.learner import Learner
from airschool.learners.optimiser import Adam, cosine
from airschool.learners.sac import SAC
from airschool.nets.estimating import Estimating
from airschool.nets.layers import Inputs, Network, Outputs, Widths
from airschool.nets.policy import Architecture, Policy
from airschool.nets.recurrent import unroll
from airschool.rollout import episode as episodes
from airschool.rollout.computer import Action, Percept
from airschool.rollout.fleet import Metrics, Slot, collect, empty_fleet, restarts
from airschool.tasks.task import Task

_SHARED = ("iterations", "quick_compile", "device")


class ToldReadings(NamedTuple):
    own: Sensed
    truth: Float[Array, " quantities"]


class Told(eqx.Module):
    """A task whose features end with its true dynamics. For teachers only: no aircraft knows them."""

    task: Task
    noise: Scalar = 0.0

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "task"), name)

    def sense(self, state: State, random: Random) -> ToldReadings:
        readings, truth = self.task.sense(state, random), jnp.stack([*self.task.dynamics(state).values()])
        return ToldReadings(readings, truth + self.noise * random.noise_vector(len(truth)).array())

    def filter_readings(self, readings: ToldReadings, recall: Recall) -> ToldReadings:
        return readings._replace(own=self.task.filter_readings(readings.own, recall))

    def observation(self, readings: ToldReadings, recall: Recall) -> Inputs:
        return jnp.concatenate([Percept(readings.own, recall).features(self.task), readings.truth])

    def features(self, observation: Inputs) -> Inputs:
        return observation

    def command(self, action: Action, readings: ToldReadings, recall: Recall) -> Command:
        return self.task.command(action, readings.own, recall)

    def remember(self, recall: Recall, readings: ToldReadings, command: Command) -> Recall:
        return self.task.remember(recall, readings.own, command)


def told(task: Task, noise: Scalar = 0.0) -> Task:
    return cast(Task, Told(task, noise))


class ExtractorState(NamedTuple):
    policy: Policy
    teaching: PyTree  # the state of the teacher's learner
    moments: optax.OptState
    fleet: Slot


class Extractor(Learner):
    iterations: int = setting(2000, "Rounds of teaching and estimating.", static=False, ge=1, le=10**8)
    teacher: Literal["bptt", "sac"] = setting("bptt", "The learner that is given the true dynamics.")
    bptt: BPTT = group(BPTT(), without=_SHARED)
    sac: SAC = group(SAC(discount=0.99), without=_SHARED)
    truth_noise: float = setting(0.1, "Noise on the dynamics that the teacher is given.", ge=0, le=10)
    widths: Widths = setting((48,), "The estimator's layers; the last is a GRU.", min_length=1, max_length=16)
    envs: int = setting(32, "Episodes that the estimator learns from at once.", ge=1, le=2**24)
    window: int = setting(100, "Steps in each of its sequences.", ge=1, le=10**5)
    learning_rate: float = setting(0.01, "The estimator's; it falls to zero on a cosine.", gt=0, le=1)
    dither: float = setting(0.05, "Noise on the outputs in its flights.", ge=0, le=10)
    adam: Adam = group(Adam(beta2=0.99))

    @property
    def teaching(self) -> Learner:
        return self.bptt if self.teacher == "bptt" else self.sac

    def check(self, name: str, task: Task, network: Architecture) -> None:
        self.teaching.check(f"{name}, taught by {self.teacher},", task, network)
        if not _quantities(task):
            raise InputError(f"The learner {name} needs a task with `dynamics` to estimate, such as adapt.")

    def untrained(self, task: Task, network: Architecture, generator: np.random.Generator) -> Policy:
        shape = Architecture(
            self.widths, kind="gru", scale_inputs=network.scale_inputs, whiten=network.whiten
        )
        quantities = _quantities(task)
        estimator = shape.build(episodes.sizes(task).features, quantities, generator)
        actor = self.teaching.untrained(told(task), network, generator)
        return Policy(Estimating(estimator, actor, quantities), None)

    def student_network(self) -> dict[str, Any]:
        return {"network.kind": "gru", "network.widths": self.widths}

    def init(self, task: Task, policy: Policy, generator: np.random.Generator) -> ExtractorState:
        joined = cast(Estimating, policy.network)
        return ExtractorState(
            policy,
            self.teaching.init(told(task), joined.actor, generator),
            self.adam.init(joined.estimator.network),
            empty_fleet(task, joined.initial_memory(), self.envs, generator),
        )

    def iterate(self, task: Task, state: ExtractorState, progress: Scalar) -> tuple[ExtractorState, Metrics]:
        teaching, taught = self.teaching.iterate(told(task, self.truth_noise), state.teaching, progress)
        joined: Estimating = eqx.tree_at(lambda network: network.actor, state.policy.network, teaching.policy)
        estimator, known = joined.estimator, episodes.sizes(task).features

        def explore(memory: Memory, features: Inputs, random: Random) -> tuple[Memory, Outputs, None]:
            # The teacher steers at first. From a third of the way, the estimate meets its own mistakes.
            memory, output = joined(memory, features[:known])
            output = select(progress < 1 / 3, joined.actor(memory.actor, features)[1], output)
            dither = self.dither * (1 - progress) * random.normal(output.shape)
            return memory, output + dither, None

        fleet, flown, metrics = collect(
            told(task), state.fleet, explore, joined.initial_memory(), self.window
        )
        sensed, truth = jnp.split(flown.features.swapaxes(0, 1), [known], axis=-1)
        history, fresh = state.fleet.memory.estimator, restarts(state.fleet, flown).T

        def error(network: Network) -> Scalar:
            return jnp.mean((unroll(network, history, estimator.normalised(sensed), fresh)[0] - truth) ** 2)

        loss, gradient = jax.value_and_grad(error)(estimator.network)
        rate = self.learning_rate * cosine(progress)
        network, moments = self.adam.descend(estimator.network, gradient, state.moments, rate)
        joined = eqx.tree_at(
            lambda both: both.estimator, joined, estimator.using(network).having_seen(sensed)
        )
        metrics |= {"steps": metrics["steps"] + taught["steps"], "estimate_error": jnp.sqrt(loss)}
        return ExtractorState(state.policy.using(joined), teaching, moments, fleet), metrics


def _quantities(task: Task) -> int:
    return len(blank(lambda: task.dynamics(episodes.start(task, Seed()).state)))
