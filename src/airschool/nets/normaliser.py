"""Running mean and variance, to bring inputs of any size near zero and one."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from airschool.core.vector import clip


class Normaliser(NamedTuple):
    mean: Any
    variance: Any
    batches: Any

    @staticmethod
    def fresh(shape: tuple[int, ...]) -> Normaliser:
        return Normaliser(np.zeros(shape, np.float32), np.ones(shape, np.float32), np.float32(0))

    @property
    def scale(self) -> jax.Array:
        return jnp.sqrt(self.variance + 1e-6)

    def __call__(self, inputs: jax.Array) -> jax.Array:
        return clip((inputs - self.mean) / self.scale, -10.0, 10.0)

    def restored(self, normalised: jax.Array) -> jax.Array:
        return self.mean + self.scale * normalised

    def updated(self, samples: jax.Array) -> Normaliser:
        """Take in one more batch, which may have any leading axes. Batches count equally."""
        samples = samples.reshape(-1, *self.mean.shape)
        share = 1 / (self.batches + 1)
        shift = samples.mean(axis=0) - self.mean
        variance = (1 - share) * (self.variance + share * shift**2) + share * samples.var(axis=0)
        return Normaliser(self.mean + share * shift, variance, self.batches + 1)
