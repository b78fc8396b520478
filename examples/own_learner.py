"""A network and a learner of your own: a small residual network, trained by the cross-entropy method.

airschool train lander-2d --learner examples/own_learner.py:CrossEntropy \
    --set network.kind=examples/own_learner.py:Residual
"""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree

import airschool


class Residual(airschool.Network):
    """A linear controller, with one hidden layer beside it for what a line cannot do."""

    direct: eqx.nn.Linear
    hidden: eqx.nn.Linear
    head: eqx.nn.Linear

    def __init__(self, inputs, outputs, widths, key):
        keys = jax.random.split(key, 3)
        self.direct = eqx.nn.Linear(inputs, outputs, key=keys[0])
        self.hidden = eqx.nn.Linear(inputs, widths[0], key=keys[1])
        self.head = eqx.nn.Linear(widths[0], outputs, key=keys[2])

    def __call__(self, memory, inputs):
        """It remembers nothing, so `memory` goes back as it came."""
        return memory, self.direct(inputs) + 0.3 * self.head(jnp.tanh(self.hidden(inputs)))


class Search(NamedTuple):
    """All that a resumed run needs. The field `policy` is the result."""

    policy: airschool.Policy
    std: jax.Array  # of the next change to each weight
    seed: airschool.Seed


class CrossEntropy(airschool.Learner):
    """Draws weights around the present ones, and moves to the mean of those that fly best."""

    iterations = 100
    population: int = 128
    elite: int = 16
    episodes: int = 8  # that score each candidate
    std: float = 0.3  # at the start
    suggests = {"network.widths": (8,)}

    def init(self, task, policy, generator):
        weights, _ = ravel_pytree(policy.network)
        return Search(policy, jnp.full_like(weights, self.std), airschool.Seed.drawn(generator))

    def iterate(self, task, state, progress):
        weights, as_network = ravel_pytree(state.policy.network)
        candidates = weights + state.std * airschool.Random(state.seed).normal(
            (self.population, len(weights))
        )
        returns, seen, metrics = airschool.try_out(
            task, state.policy, jax.vmap(as_network)(candidates), state.seed.child(1), self.episodes
        )
        best = candidates[jnp.argsort(-returns)[: self.elite]]
        policy = state.policy.using(as_network(best.mean(axis=0))).having_seen(seen)
        std = best.std(axis=0) + 0.05 * self.std * (1 - progress)  # The floor keeps it exploring.
        return Search(policy, std, state.seed.child(0)), metrics
