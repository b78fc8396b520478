"""Random choices around a network's outputs, for learners that explore by sampling."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from airschool.core.actions import Actions, Discrete
from airschool.core.arrays import AnyArray
from airschool.core.random import Random
from airschool.nets.layers import Outputs


class Gaussian(NamedTuple):
    mean: Outputs
    log_std: Float[AnyArray, "*#batch outputs"]

    def sample(self, random: Random) -> Outputs:
        return self.mean + jnp.exp(self.log_std) * random.normal(self.mean.shape)

    def log_probability(self, sample: Outputs) -> Float[Array, "*batch"]:
        standard = (sample - self.mean) * jnp.exp(-self.log_std)
        return (-0.5 * standard**2 - self.log_std - 0.5 * math.log(2 * math.pi)).sum(axis=-1)

    def entropy(self) -> Float[Array, "*batch"]:
        return jnp.sum(self.log_std + 0.5 * math.log(2 * math.pi * math.e), axis=-1)

    def squashed_sample(self, random: Random) -> tuple[Outputs, Float[Array, "*batch"]]:
        """A sample passed through tanh, and its log density there."""
        sample = self.sample(random)
        # log(1 - tanh²), in a form that stays finite for large samples.
        log_jacobian = 2 * (math.log(2) - sample - jax.nn.softplus(-2 * sample))
        return jnp.tanh(sample), self.log_probability(sample) - log_jacobian.sum(axis=-1)


class Categorical(NamedTuple):
    """A choice from each of several groups. A sample is one-hot in each, so it decodes as outputs do."""

    logits: list[Float[Array, "*batch _"]]  # for each group, the log probabilities up to a constant

    def sample(self, random: Random) -> Outputs:
        def choose(logits: Float[Array, "*batch options"]) -> Float[Array, "*batch options"]:
            gumbel = -jnp.log(-jnp.log(random.uniform(shape=logits.shape)))
            return jax.nn.one_hot((logits + gumbel).argmax(axis=-1), logits.shape[-1])

        return jnp.concatenate([*map(choose, self.logits)], axis=-1)

    def log_probability(self, sample: Outputs) -> Float[Array, "*batch"]:
        return (sample * self._log_probabilities()).sum(axis=-1)

    def entropy(self) -> Float[Array, "*batch"]:
        return -(jnp.exp(self._log_probabilities()) * self._log_probabilities()).sum(axis=-1)

    def _log_probabilities(self) -> Outputs:
        return jnp.concatenate([*map(jax.nn.log_softmax, self.logits)], axis=-1)


def around(
    actions: Actions, output: Outputs, log_std: Float[AnyArray, "*#batch outputs"]
) -> Gaussian | Categorical:
    """The distribution that suits a kind of action. Only the Gaussian has a standard deviation."""
    return Categorical(actions.heads(output)) if isinstance(actions, Discrete) else Gaussian(output, log_std)
