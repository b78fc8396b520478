"""Deep deterministic policy gradient (Lillicrap et al., 2016), and its twin-delayed form, TD3
(Fujimoto et al., 2018).
"""

from typing import ClassVar, Literal

import jax
import jax.numpy as jnp

from airschool.core.random import Random
from airschool.core.settings import setting
from airschool.learners.actor_critic import Actor, ActorCritic, Weights, cautious_value
from airschool.nets.critic import Critic


class Deterministic(ActorCritic):
    """An actor that gives one action, and explores by adding noise to it."""

    noise: Literal["gaussian", "ornstein-uhlenbeck"] = setting("gaussian", "The kind of exploration noise.")
    spread: float = setting(0.2, "Standard deviation of that noise.", ge=0, le=10)
    reversion: float = setting(0.15, "Share of Ornstein-Uhlenbeck noise lost at each step.", gt=0, le=1)

    def explore(
        self, actor: Actor, noise: jax.Array, inputs: jax.Array, random: Random
    ) -> tuple[jax.Array, jax.Array]:
        kept = 0.0 if self.noise == "gaussian" else 1 - self.reversion
        noise = kept * noise + self.spread * jnp.sqrt(1 - kept**2) * random.normal(noise.shape)
        return noise, jnp.clip(_output(actor, inputs) + noise, -1, 1)

    def actor_loss(
        self, actor: Actor, critics: tuple[Critic, ...], inputs: jax.Array, random: Random
    ) -> tuple[jax.Array, Actor]:
        raw, network = actor.network.run(inputs, random)
        # Far out on the tanh there is no slope left to come back by, so the actor is kept off its ends.
        saturation = jnp.mean(jnp.maximum(abs(raw) - 1.5, 0.0) ** 2)
        return 0.1 * saturation - critics[0](inputs, jnp.tanh(raw))[0].mean(), Actor(network)


class DDPG(Deterministic):
    critic_count: ClassVar[int] = 1

    def next_value(self, actor: Actor, targets: Weights, inputs: jax.Array, random: Random) -> jax.Array:
        return cautious_value(targets.critics, inputs, _output(targets.actor, inputs))


class TD3(Deterministic):
    """Two critics, blurred target actions and a slower actor all keep the values from inflating."""

    blur: float = setting(0.1, "Noise on the target action, cut off at 2.5 times this.", ge=0, le=10)
    delay: int = setting(2, "Updates of the critics for each of the actor's.", ge=1, le=8)

    def critic_updates(self) -> int:
        return self.delay

    def next_value(self, actor: Actor, targets: Weights, inputs: jax.Array, random: Random) -> jax.Array:
        output = _output(targets.actor, inputs)
        blurred = output + self.blur * random.normal(output.shape).clip(-2.5, 2.5)
        return cautious_value(targets.critics, inputs, blurred.clip(-1, 1))


def _output(actor: Actor, inputs: jax.Array) -> jax.Array:
    return jnp.tanh(actor.network((), inputs)[1])
