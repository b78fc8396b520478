"""Random choices around a network's outputs, for learners that explore by sampling."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp

from airschool.core.actions import Actions, Discrete
from airschool.core.random import Random


class Gaussian(NamedTuple):
    mean: jax.Array
    log_spread: jax.Array

    def sample(self, random: Random) -> jax.Array:
        return self.mean + jnp.exp(self.log_spread) * random.normal(self.mean.shape)

    def log_probability(self, sample: jax.Array) -> jax.Array:
        standard = (sample - self.mean) * jnp.exp(-self.log_spread)
        return (-0.5 * standard**2 - self.log_spread - 0.5 * math.log(2 * math.pi)).sum(axis=-1)

    def entropy(self) -> jax.Array:
        return (self.log_spread + 0.5 * math.log(2 * math.pi * math.e)).sum(axis=-1)

    def squashed_sample(self, random: Random) -> tuple[jax.Array, jax.Array]:
        """A sample passed through tanh, and its log density there."""
        sample = self.sample(random)
        # log(1 - tanh²), in a form that stays finite for large samples.
        stretch = 2 * (math.log(2) - sample - jax.nn.softplus(-2 * sample))
        return jnp.tanh(sample), self.log_probability(sample) - stretch.sum(axis=-1)


class Categorical(NamedTuple):
    """A choice from each of several groups. A sample is one-hot in each, so it decodes as outputs do."""

    scores: list[jax.Array]  # for each group, the log probabilities up to a constant

    def sample(self, random: Random) -> jax.Array:
        def choose(scores: jax.Array) -> jax.Array:
            gumbel = -jnp.log(-jnp.log(random.uniform(shape=scores.shape)))
            return jax.nn.one_hot((scores + gumbel).argmax(axis=-1), scores.shape[-1])

        return jnp.concatenate([*map(choose, self.scores)], axis=-1)

    def log_probability(self, sample: jax.Array) -> jax.Array:
        return (sample * self._logs()).sum(axis=-1)

    def entropy(self) -> jax.Array:
        return -(jnp.exp(self._logs()) * self._logs()).sum(axis=-1)

    def _logs(self) -> jax.Array:
        return jnp.concatenate([*map(jax.nn.log_softmax, self.scores)], axis=-1)


def around(actions: Actions, output: jax.Array, log_spread: jax.Array) -> Gaussian | Categorical:
    """The distribution that suits a kind of action. Only the Gaussian has a spread of its own."""
    return (
        Categorical(actions.heads(output)) if isinstance(actions, Discrete) else Gaussian(output, log_spread)
    )
