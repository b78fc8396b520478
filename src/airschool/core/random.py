"""Random numbers for compiled code.

`jax.random` spends longer on one step's sensor noise than the physics spends on the step, and each
call adds loops to compile. A counter passed through an integer hash fuses into its neighbours.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from airschool.core.vector import Scalar, Vector

_GOLDEN = 0x9E3779B9  # 2^32 over the golden ratio: spreads consecutive counters evenly.


def _scramble(word: Scalar, salt: Scalar) -> Scalar:
    """Xor-shift-multiply hashing, with the constants of Wellons's public-domain `triple32`."""
    word = ((word ^ (word >> 17)) * np.uint32(0xED5AD4BB)) ^ salt
    word = (word ^ (word >> 11)) * np.uint32(0xAC4C1B51)
    word = (word ^ (word >> 15)) * np.uint32(0x31848BAB)
    return word ^ (word >> 14)


def generator_for(purpose: str, seed: int) -> np.random.Generator:
    """Streams for different purposes are unrelated, so training never sees an evaluation start."""
    return np.random.default_rng([*purpose.encode(), seed])


class Seed(NamedTuple):
    """64 bits that determine a stream of random numbers."""

    high: Scalar = np.uint32(0)
    low: Scalar = np.uint32(0)

    @staticmethod
    def drawn(generator: np.random.Generator, batch: tuple[int, ...] = ()) -> Seed:
        """The first seeds of a batch are the same whatever its size."""
        return Seed(*generator.integers(2**32, size=(*batch, 2), dtype=np.uint32).T)

    def child(self, index: Scalar) -> Seed:
        """An unrelated seed for each whole number `index`."""
        return _child(self, index)


@jax.jit
def _child(seed: Seed, index: Scalar) -> Seed:
    low = _scramble(seed.high ^ jnp.uint32(index), seed.low)
    return Seed(seed.high + _scramble(low, seed.low), low)


def _bits(seed: Seed, counter: Scalar) -> jax.Array:
    return _scramble(seed.low + counter * np.uint32(_GOLDEN), seed.high).astype(jnp.int32)


@jax.jit
def _signed_uniform(seed: Seed, counter: Scalar) -> jax.Array:
    # Odd multiples of 2^-23: exact in float32, symmetric, and never -1 or 1.
    return ((_bits(seed, counter) >> 8) | 1) * 2.0**-23


@jax.jit
def _bell(seed: Seed, counter: Scalar) -> jax.Array:
    # The sum of 24 coin tosses, with the other 8 bits filling the gaps between whole numbers.
    bits = _bits(seed, counter)
    tosses = jax.lax.population_count(bits & 0xFFFFFF) - 12
    return (tosses * 512 + ((bits >> 23) | 1)) * (1 / 512 / math.sqrt(24 / 4 + 1 / 12))


class Random:
    """Gives new numbers at every call, like a NumPy generator.

    The calls are counted while the code is traced. Inside a `lax.scan` or other compiled loop, make
    a new one for each pass, with another `stream`.
    """

    def __init__(self, seed: Seed, stream: Scalar = 0) -> None:
        self._seed = Seed(seed.high + jnp.uint32(stream) * np.uint32(_GOLDEN), seed.low)
        self._drawn = 0

    def signed(self, shape: tuple[int, ...] = ()) -> jax.Array:
        """Uniform between -1 and 1."""
        return _signed_uniform(self._seed, self._count(shape))

    def uniform(self, low: Scalar = 0.0, high: Scalar = 1.0, shape: tuple[int, ...] = ()) -> jax.Array:
        return (high + low) / 2 + (high - low) / 2 * self.signed(shape)

    def normal(self, shape: tuple[int, ...] = ()) -> jax.Array:
        return math.sqrt(2) * jax.lax.erf_inv(self.signed(shape))

    def signed_vector(self, size: int = 3) -> Vector:
        return Vector(*(self.signed() for _ in range(size)))

    def noise_vector(self, size: int = 3) -> Vector:
        """Unit variance, and normal to within 0.3% in probability, at a fraction of `normal`'s cost."""
        return Vector(*(_bell(self._seed, self._count(())) for _ in range(size)))

    def _count(self, shape: tuple[int, ...]) -> Scalar:
        first, size = np.uint32(self._drawn), math.prod(shape)
        self._drawn += size
        return first + jnp.arange(size, dtype=jnp.uint32).reshape(shape) if shape else first
