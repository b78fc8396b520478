"""Running mean and variance, to bring inputs of any size near zero and one."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from airschool.core.arrays import AnyArray
from airschool.core.vector import clip

LIMIT = 10.0  # standard deviations, at which an input is cut off
WEAKEST = 1e-4  # A mixture of inputs with less than this share of their variance is not scaled up in full.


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
        return clip((inputs - self.mean) / self.scale, -LIMIT, LIMIT)

    def restored(self, normalised: Float[Array, "..."]) -> Float[Array, "..."]:
        return self.scale * normalised + self.mean

    def updated(self, samples: Float[Array, "..."]) -> Normaliser:
        """Take in one more batch, which may have any leading axes. Batches count equally."""
        samples = samples.reshape(-1, *self.mean.shape)
        share = 1 / (self.batches + 1)
        shift = samples.mean(axis=0) - self.mean
        variance = (1 - share) * (self.variance + share * shift**2) + share * samples.var(axis=0)
        return Normaliser(self.mean + share * shift, variance, self.batches + 1)


class Whitener(NamedTuple):
    """Also takes out the inputs' correlations, so that small differences between them stand out (ZCA)."""

    mean: Float[AnyArray, " inputs"]
    covariance: Float[AnyArray, "inputs inputs"]
    matrix: Float[AnyArray, "inputs inputs"]  # worked out from the covariance
    batches: Float[AnyArray, ""]

    @staticmethod
    def fresh(size: int) -> Whitener:
        identity = np.eye(size, dtype=np.float32)
        return Whitener(np.zeros(size, np.float32), identity, identity, np.zeros((), np.float32))

    def __call__(self, inputs: Float[AnyArray, "... inputs"]) -> Float[Array, "... inputs"]:
        return clip(jnp.dot(inputs - self.mean, self.matrix, precision="highest"), -LIMIT, LIMIT)

    def updated(self, samples: Float[Array, "... inputs"]) -> Whitener:
        samples = samples.reshape(-1, len(self.mean))
        # Later batches count for more, so that the wild flights at the start do not set the scale for good.
        share = 3 / (self.batches + 3)
        shift, centred = samples.mean(axis=0) - self.mean, samples - samples.mean(axis=0)
        latest = jnp.dot(centred.T, centred, precision="highest") / len(samples)
        covariance = (1 - share) * (self.covariance + share * jnp.outer(shift, shift)) + share * latest
        scale = jnp.sqrt(jnp.diag(covariance) + 1e-6)
        strengths, axes = jnp.linalg.eigh(covariance / jnp.outer(scale, scale))
        matrix = jnp.dot(axes * jnp.maximum(strengths, WEAKEST) ** -0.5, axes.T, precision="highest")
        return Whitener(self.mean + share * shift, covariance, matrix / scale[:, None], self.batches + 1)
