"""Deep deterministic policy gradient (Lillicrap et al., 2016), and its twin-delayed form, TD3
(Fujimoto et al., 2018).
"""

from typing import ClassVar, Literal

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from airschool.core.arrays import Scalar
from airschool.core.random import Random
from airschool.core.settings import setting
from airschool.learners.actor_critic import Actor, ActorAndCritics, ActorCritic, min_value
from airschool.nets.critic import Critic
from airschool.nets.layers import Inputs, Outputs


class Deterministic(ActorCritic):
    """An actor that gives one action, and explores by adding noise to it."""

    noise: Literal["gaussian", "ornstein-uhlenbeck"] = setting("gaussian", "The kind of exploration noise.")
    noise_std: float = setting(0.2, "Standard deviation of that noise.", key="spread", ge=0, le=10)
    reversion: float = setting(
        0.15, "Theta: the share of Ornstein-Uhlenbeck noise lost at each step.", gt=0, le=1
    )

    def explore(
        self, actor: Actor, noise: Outputs, inputs: Inputs, random: Random
    ) -> tuple[Outputs, Outputs]:
        kept = 0.0 if self.noise == "gaussian" else 1 - self.reversion
        noise = kept * noise + self.noise_std * jnp.sqrt(1 - kept**2) * random.normal(noise.shape)
        return noise, jnp.clip(_output(actor, inputs) + noise, -1, 1)

    def actor_loss(
        self, actor: Actor, critics: tuple[Critic, ...], inputs: Inputs, random: Random
    ) -> tuple[Scalar, Actor]:
        raw, network = actor.network.run(inputs, random)
        # Far out on the tanh there is no gradient left to come back by, so the actor is kept off its ends.
        saturation = jnp.mean(jnp.maximum(abs(raw) - 1.5, 0.0) ** 2)
        return 0.1 * saturation - critics[0](inputs, jnp.tanh(raw))[0].mean(), Actor(network)


class DDPG(Deterministic):
    critic_count: ClassVar[int] = 1

    def next_value(
        self, actor: Actor, targets: ActorAndCritics, inputs: Inputs, random: Random
    ) -> Float[Array, " batch"]:
        return min_value(targets.critics, inputs, _output(targets.actor, inputs))


class TD3(Deterministic):
    """Two critics, smoothed target actions and a slower actor all keep the values from inflating."""

    target_noise: float = setting(
        0.1, "Target policy smoothing: noise, cut off at 2.5 times this.", key="blur", ge=0, le=10
    )
    delay: int = setting(2, "Policy delay: updates of the critics for each of the actor's.", ge=1, le=8)

    def critic_updates(self) -> int:
        return self.delay

    def next_value(
        self, actor: Actor, targets: ActorAndCritics, inputs: Inputs, random: Random
    ) -> Float[Array, " batch"]:
        output = _output(targets.actor, inputs)
        smoothed = output + self.target_noise * random.normal(output.shape).clip(-2.5, 2.5)
        return min_value(targets.critics, inputs, smoothed.clip(-1, 1))


def _output(actor: Actor, inputs: Inputs) -> Outputs:
    return jnp.tanh(actor.network((), inputs)[1])
