"""A network that values an action in a state."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from airschool.core.random import Random
from airschool.core.settings import setting
from airschool.nets.layers import MLP, Hidden, Layers, Widths, through


class Critic(eqx.Module):
    state_branch: tuple[Hidden, ...]
    action_branch: tuple[Hidden, ...]
    trunk: MLP

    def __call__(
        self,
        state: Float[Array, "*batch features"],
        action: Float[Array, "*batch actions"],
        training: Random | None = None,
    ) -> tuple[Float[Array, "*batch"], Critic]:
        """The value, and the critic with its batch statistics brought up to date."""
        state, state_branch = through(self.state_branch, state, training)
        action, action_branch = through(self.action_branch, action, training)
        joined = state + action if self.state_branch else jnp.concatenate([state, action], axis=-1)
        value, trunk = self.trunk.run(joined, training)
        return value[..., 0], Critic(state_branch, action_branch, trunk)


class CriticLayers(Layers):
    branches: Widths = setting(
        (), "Layers that state and action each pass before being added.", max_length=16
    )

    def build(self, states: int, actions: int, generator: np.random.Generator) -> Critic:
        state_branch, action_branch = (
            self.stack((size, *self.branches), generator) for size in (states, actions)
        )
        joined = self.branches[-1] if self.branches else states + actions
        return Critic(state_branch, action_branch, self.mlp(joined, 1, generator))
