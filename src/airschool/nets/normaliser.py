"""Running mean and variance, to bring inputs of any size near zero and one."""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from airschool.core.arrays import AnyArray
from airschool.core.vector import clip


class Normaliser(NamedTuple):
    mean: Float[AnyArray, "*shape"]
    variance: Float[AnyArray, "*shape"]
    batches: Float[AnyArray, ""]

    @staticmethod
    def fresh(shape: tuple[int, ...]) -> Normaliser:
        return Normaliser(np.zeros(shape, np.float32), np.ones(shape, np.float32), np.zeros((), np.float32))

    @property
    def scale(self) -> Float[Array, "*shape"]:
        return jnp.sqrt(self.variance + 1e-6)

    def __call__(self, inputs: Float[AnyArray, "..."]) -> Float[Array, "..."]:
        return clip((inputs - self.mean) / self.scale, -10.0, 10.0)

    def restored(self, normalised: Float[Array, "..."]) -> Float[Array, "..."]:
        return self.scale * normalised + self.mean

    def updated(self, samples: Float[Array, "..."]) -> Normaliser:
        """Take in one more batch, which may have any leading axes. Batches count equally."""
        samples = samples.reshape(-1, *self.mean.shape)
        share = 1 / (self.batches + 1)
        shift = samples.mean(axis=0) - self.mean
        variance = (1 - share) * (self.variance + share * shift**2) + share * samples.var(axis=0)
        return Normaliser(self.mean + share * shift, variance, self.batches + 1)
