"""Soft actor-critic with a learned temperature (Haarnoja et al., 2018).

The spread of the actions has a small network of its own, so the saved policy holds only their mean.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from airschool.core.random import Random
from airschool.core.settings import setting
from airschool.learners.actor_critic import Actor, ActorCritic, Weights, cautious_value
from airschool.nets.critic import Critic
from airschool.nets.distributions import Gaussian
from airschool.nets.layers import MLP, Layers


class Softness(NamedTuple):
    spread: MLP
    log_temperature: Any


class SAC(ActorCritic):
    temperature: float = setting(0.02, "Weight of the entropy, at the start.", gt=0, le=100)
    entropy: float = setting(-1.0, "Entropy to aim for, for each action.", ge=-10, le=0.6)

    def extra_weights(self, inputs: int, outputs: int, generator: np.random.Generator) -> Softness:
        return Softness(
            Layers(widths=(32,)).mlp(inputs, outputs, generator), np.log(np.float32(self.temperature))
        )

    def explore(
        self, actor: Actor, noise: jax.Array, inputs: jax.Array, random: Random
    ) -> tuple[jax.Array, jax.Array]:
        return noise, _sample(actor, actor.network((), inputs)[1], inputs, random)[0]

    def next_value(self, actor: Actor, targets: Weights, inputs: jax.Array, random: Random) -> jax.Array:
        output, log_density = _sample(actor, actor.network((), inputs)[1], inputs, random)
        return (
            cautious_value(targets.critics, inputs, output)
            - jnp.exp(actor.extra.log_temperature) * log_density
        )

    def actor_loss(
        self, actor: Actor, critics: tuple[Critic, ...], inputs: jax.Array, random: Random
    ) -> tuple[jax.Array, Actor]:
        mean, network = actor.network.run(inputs, random)
        output, log_density = _sample(actor, mean, inputs, random)
        temperature = jnp.exp(actor.extra.log_temperature)
        soft_value = (
            cautious_value(critics, inputs, output) - jax.lax.stop_gradient(temperature) * log_density
        )
        excess_entropy = jax.lax.stop_gradient(-log_density.mean() - self.entropy * output.shape[-1])
        return temperature * excess_entropy - soft_value.mean(), Actor(network, actor.extra)


def _sample(actor: Actor, mean: jax.Array, inputs: jax.Array, random: Random) -> tuple[jax.Array, jax.Array]:
    log_spread = -2 + 3 * jnp.tanh(actor.extra.spread((), inputs)[1] + 0.4)  # from -5 to 1, starting near -1
    return Gaussian(mean, log_spread).squashed_sample(random)
