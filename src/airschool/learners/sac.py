"""Soft actor-critic with a learned temperature (Haarnoja et al., 2018).

The actions' standard deviation has a small network of its own, so the saved policy holds only their mean.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from airschool.core.arrays import AnyArray, Scalar
from airschool.core.random import Random
from airschool.core.settings import setting
from airschool.learners.actor_critic import Actor, ActorAndCritics, ActorCritic, min_value
from airschool.nets.critic import Critic
from airschool.nets.distributions import Gaussian
from airschool.nets.layers import MLP, Inputs, Layers, Outputs


class SACWeights(NamedTuple):
    log_std: MLP
    log_temperature: Float[AnyArray, ""]


class SAC(ActorCritic):
    temperature: float = setting(0.02, "Alpha: the weight of the entropy, at the start.", gt=0, le=100)
    entropy: float = setting(-1.0, "Target entropy, for each action.", ge=-10, le=0.6)

    def extra_weights(self, inputs: int, outputs: int, generator: np.random.Generator) -> SACWeights:
        return SACWeights(
            Layers(widths=(32,)).mlp(inputs, outputs, generator),
            np.array(np.log(self.temperature), np.float32),
        )

    def explore(
        self, actor: Actor, noise: Outputs, inputs: Inputs, random: Random
    ) -> tuple[Outputs, Outputs]:
        return noise, _sample(actor, actor.network((), inputs)[1], inputs, random)[0]

    def next_value(
        self, actor: Actor, targets: ActorAndCritics, inputs: Inputs, random: Random
    ) -> Float[Array, " batch"]:
        output, log_density = _sample(actor, actor.network((), inputs)[1], inputs, random)
        return min_value(targets.critics, inputs, output) - jnp.exp(actor.extra.log_temperature) * log_density

    def actor_loss(
        self, actor: Actor, critics: tuple[Critic, ...], inputs: Inputs, random: Random
    ) -> tuple[Scalar, Actor]:
        mean, network = actor.network.run(inputs, random)
        output, log_density = _sample(actor, mean, inputs, random)
        temperature = jnp.exp(actor.extra.log_temperature)
        soft_value = min_value(critics, inputs, output) - jax.lax.stop_gradient(temperature) * log_density
        excess_entropy = jax.lax.stop_gradient(-log_density.mean() - self.entropy * output.shape[-1])
        return temperature * excess_entropy - soft_value.mean(), Actor(network, actor.extra)


def _sample(
    actor: Actor, mean: Outputs, inputs: Inputs, random: Random
) -> tuple[Outputs, Float[Array, "*batch"]]:
    log_std = -2 + 3 * jnp.tanh(actor.extra.log_std((), inputs)[1] + 0.4)  # from -5 to 1, starting near -1
    return Gaussian(mean, log_std).squashed_sample(random)
