"""Learners that need nothing but each episode's return: they perturb the weights and see what happens."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import Float

from airschool.core.actions import Continuous, Discrete
from airschool.core.arrays import AnyArray, Scalar
from airschool.core.random import Random, Seed
from airschool.core.settings import group, setting
from airschool.learners.learner import Learner
from airschool.learners.optimiser import Adam, cosine
from airschool.nets.policy import Policy
from airschool.rollout.fleet import Metrics
from airschool.rollout.trials import try_out
from airschool.tasks.task import Task


class Climb(NamedTuple):
    policy: Policy
    std: Float[AnyArray, ""]
    seed: Seed


class HillClimb(Learner):
    """The course's policy search, with a batch of candidates in place of one.

    The best so far is flown again beside them, so a lucky start cannot keep it on top. The
    deviations are smaller than the course's, in step with the weights, which are near 1 here and 25 there.
    """

    iterations: int = setting(300, "Rounds of candidates.", static=False, ge=1, le=10**8)
    population: int = setting(32, "Policies in a round, the best so far among them.", ge=2, le=2**20)
    episodes: int = setting(8, "Episodes that score each.", ge=1, le=2**20)
    std: float = setting(
        0.05,
        "Standard deviations of the changes go up to twice this, at the start.",
        key="spread",
        gt=0,
        le=100,
    )
    min_std: float = setting(
        0.01, "It halves after a success, down to this.", key="least_spread", gt=0, le=100
    )
    max_std: float = setting(0.1, "It doubles after a failure, up to this.", key="most_spread", gt=0, le=100)

    accepts: ClassVar[tuple[type, ...]] = (Continuous, Discrete)
    suggests: ClassVar[dict[str, Any]] = {"network.kind": "linear"}

    @property
    def side_by_side(self) -> int:
        return self.population * self.episodes

    def init(self, task: Task, policy: Policy, generator: np.random.Generator) -> Climb:
        return Climb(policy, np.array(self.std, np.float32), Seed.drawn(generator))

    def iterate(self, task: Task, state: Climb, progress: Scalar) -> tuple[Climb, Metrics]:
        weights, unflatten = ravel_pytree(state.policy.network)
        # Some candidates stay close however far the std has grown, so small gains can still be found.
        scales = jnp.geomspace(self.min_std, 2 * state.std, self.population).at[0].set(0)
        candidates = weights + scales[:, None] * Random(state.seed).normal((self.population, len(weights)))
        returns, seen, metrics = try_out(
            task, state.policy, jax.vmap(unflatten)(candidates), state.seed.child(1), self.episodes
        )
        best = returns.argmax()
        std = jnp.clip(state.std * jnp.where(best > 0, 0.5, 2.0), self.min_std, self.max_std)
        policy = state.policy.using(unflatten(candidates[best])).having_seen(seen)
        return Climb(policy, std, state.seed.child(0)), metrics | {"spread": std}


class Evolution(NamedTuple):
    policy: Policy
    moments: optax.OptState
    seed: Seed


class EvolutionStrategy(Learner):
    """Mirrored perturbations, weighted by rank, estimate a gradient for Adam (Salimans et al., 2017)."""

    iterations: int = setting(300, "Generations.", static=False, ge=1, le=10**8)
    pairs: int = setting(64, "Mirrored pairs of policies in a generation.", ge=1, le=2**20)
    episodes: int = setting(4, "Episodes that score each.", ge=1, le=2**20)
    std: float = setting(0.03, "Standard deviation of the change to each weight.", key="spread", gt=0, le=100)
    learning_rate: float = setting(0.02, "At the start; it falls to zero on a cosine.", gt=0, le=1)
    adam: Adam = group(Adam())

    accepts: ClassVar[tuple[type, ...]] = (Continuous, Discrete)
    suggests: ClassVar[dict[str, Any]] = {"network.widths": (16,)}

    @property
    def side_by_side(self) -> int:
        return 2 * self.pairs * self.episodes

    def init(self, task: Task, policy: Policy, generator: np.random.Generator) -> Evolution:
        return Evolution(policy, self.adam.init(policy.network), Seed.drawn(generator))

    def iterate(self, task: Task, state: Evolution, progress: Scalar) -> tuple[Evolution, Metrics]:
        weights, unflatten = ravel_pytree(state.policy.network)
        half = Random(state.seed).normal((self.pairs, len(weights)))
        changes = jnp.concatenate([half, -half])
        networks = jax.vmap(unflatten)(weights + self.std * changes)
        returns, seen, metrics = try_out(task, state.policy, networks, state.seed.child(1), self.episodes)
        # Equal returns share a rank, so a generation that tells them nothing moves nothing.
        ranks = jax.scipy.stats.rankdata(returns) / len(returns)
        downhill = unflatten((ranks.mean() - ranks) @ changes / len(returns))
        network, moments = self.adam.descend(
            state.policy.network, downhill, state.moments, self.learning_rate * cosine(progress)
        )
        return Evolution(state.policy.using(network).having_seen(seen), moments, state.seed.child(0)), metrics
