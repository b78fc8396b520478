"""Adam with a clipped gradient, as every gradient-based learner uses it."""

from typing import Any, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree

from airschool.core.settings import setting
from airschool.core.trees import blank
from airschool.core.vector import Scalar

Weights = TypeVar("Weights")


class Adam(eqx.Module):
    """Works on the weights as one flat vector, which leaves far fewer kernels to compile."""

    momentum: float = setting(0.9, "Adam's first beta.", ge=0, lt=1)
    smoothing: float = setting(0.999, "Adam's second beta.", ge=0, lt=1)
    max_norm: float = setting(1.0, "Longer gradients are shortened to this.", gt=0)
    weight_decay: float = setting(0.0, "Decoupled weight decay, relative to the learning rate.", ge=0, le=1)

    def init(self, weights: Any) -> optax.OptState:
        return blank(lambda weights: self._transform(0.0).init(ravel_pytree(weights)[0]), weights)

    def descend(self, weights: Weights, gradient: Weights, moments: Any, rate: Scalar) -> tuple[Weights, Any]:
        flat, unflatten = ravel_pytree(weights)
        change, moments = self._transform(rate).update(ravel_pytree(gradient)[0], moments, flat)
        return unflatten(flat + change), moments

    def _transform(self, rate: Scalar) -> optax.GradientTransformation:
        return optax.chain(
            optax.clip_by_global_norm(self.max_norm),
            optax.adamw(rate, self.momentum, self.smoothing, weight_decay=self.weight_decay),
        )


def cosine(progress: Scalar) -> jax.Array:
    """Falls smoothly from 1 to 0."""
    return (1 + jnp.cos(jnp.pi * progress)) / 2
