"""Adam with a clipped gradient, as every gradient-based learner uses it."""

import equinox as eqx
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import PyTree

from airschool.core.arrays import Scalar
from airschool.core.settings import setting
from airschool.core.trees import blank


class Adam(eqx.Module):
    """Works on the weights as one flat vector, which leaves far fewer kernels to compile."""

    beta1: float = setting(0.9, "Adam's beta 1.", key="momentum", ge=0, lt=1)
    beta2: float = setting(0.999, "Adam's beta 2.", key="smoothing", ge=0, lt=1)
    max_norm: float = setting(1.0, "The gradient's norm is clipped to this.", gt=0)
    weight_decay: float = setting(0.0, "Decoupled weight decay, relative to the learning rate.", ge=0, le=1)

    def init(self, weights: PyTree) -> optax.OptState:
        return blank(lambda weights: self._transform(0.0).init(ravel_pytree(weights)[0]), weights)

    def descend[Tree](
        self, weights: Tree, gradient: Tree, moments: optax.OptState, rate: Scalar
    ) -> tuple[Tree, optax.OptState]:
        flat, unflatten = ravel_pytree(weights)
        change, moments = self._transform(rate).update(ravel_pytree(gradient)[0], moments, flat)
        return unflatten(flat + change), moments

    def _transform(self, rate: Scalar) -> optax.GradientTransformation:
        return optax.chain(
            optax.clip_by_global_norm(self.max_norm),
            optax.adamw(rate, self.beta1, self.beta2, weight_decay=self.weight_decay),
        )


def cosine(progress: Scalar) -> Scalar:
    """Falls smoothly from 1 to 0."""
    return (1 + jnp.cos(jnp.pi * progress)) / 2
