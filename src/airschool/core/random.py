"""Random numbers for compiled code.

`jax.random` spends longer on one step's sensor noise than the physics spends on the step, and each
call adds loops to compile. A counter passed through an integer hash fuses into its neighbours.
"""

import inspect
import math
import numbers
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float, Int, UInt32

from airschool.core.arrays import Count
from airschool.core.errors import InputError
from airschool.core.vector import Vector

Word = UInt32[ArrayLike, "*shape"]
Shape = int | tuple[int, ...]

_LOOPS = ("scan", "while_loop", "vmap_f")  # JAX's functions that trace a body once for many passes
_GOLDEN = 0x9E3779B9  # 2^32 over the golden ratio: spreads consecutive counters evenly.


def _scramble(word: Any, salt: Word) -> UInt32[Array, "*shape"]:
    """Xor-shift-multiply hashing, with the constants of Wellons's public-domain `triple32`."""
    word = ((word ^ (word >> 17)) * np.uint32(0xED5AD4BB)) ^ salt
    word = (word ^ (word >> 11)) * np.uint32(0xAC4C1B51)
    word = (word ^ (word >> 15)) * np.uint32(0x31848BAB)
    return word ^ (word >> 14)


def generator_for(purpose: str, seed: int) -> np.random.Generator:
    """Streams for different purposes are unrelated, so training never sees an evaluation start."""
    return np.random.default_rng([*purpose.encode(), seed])


def check_seed(seed: object) -> int:
    if not isinstance(seed, numbers.Integral) or not 0 <= int(seed) < 2**32:
        raise InputError(f"The seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}.")
    return int(seed)


class Seed(NamedTuple):
    """64 bits that determine a stream of random numbers."""

    high: Word = np.uint32(0)
    low: Word = np.uint32(0)

    @staticmethod
    def drawn(generator: np.random.Generator, batch: tuple[int, ...] = ()) -> Seed:
        """The first seeds of a batch are the same whatever its size."""
        return Seed(*generator.integers(2**32, size=(*batch, 2), dtype=np.uint32).T)

    def child(self, index: Count) -> Seed:
        """An unrelated seed for each whole number `index`."""
        return _child(self, index)


@jax.jit
def _child(seed: Seed, index: Count) -> Seed:
    low = _scramble(seed.high ^ jnp.uint32(index), seed.low)
    return Seed(seed.high + _scramble(low, seed.low), low)


def _bits(seed: Seed, counter: Word) -> Int[Array, "*shape"]:
    return _scramble(seed.low + counter * np.uint32(_GOLDEN), seed.high).astype(jnp.int32)


@jax.jit
def _signed_uniform(seed: Seed, counter: Word) -> Float[Array, "*shape"]:
    # Odd multiples of 2^-23: exact in float32, symmetric, and never -1 or 1.
    return ((_bits(seed, counter) >> 8) | 1) * 2.0**-23


@jax.jit
def _bell(seed: Seed, counter: Word) -> Float[Array, "*shape"]:
    # The sum of 24 coin tosses, with the other 8 bits filling the gaps between whole numbers.
    bits = _bits(seed, counter)
    tosses = jax.lax.population_count(bits & 0xFFFFFF) - 12
    return (tosses * 512 + ((bits >> 23) | 1)) * (1 / 512 / math.sqrt(24 / 4 + 1 / 12))


class Random:
    """Gives new numbers at every call, like a NumPy generator.

    The calls are counted while the code is traced, and the body of a compiled loop is traced only once. So
    inside one, draw from `random.at(index)`.
    """

    def __init__(self, seed: Seed, stream: Count = 0) -> None:
        self._seed = Seed(seed.high + jnp.uint32(stream) * np.uint32(_GOLDEN), seed.low)
        self._drawn = 0
        self._loops = _loops_entered()

    def at(self, index: Count) -> Random:
        """A generator of its own for each whole number `index`, such as the pass of a `lax.scan`."""
        loops = _loops_entered() - self._loops
        if not jnp.issubdtype(jnp.result_type(index), jnp.integer):
            raise TypeError("`random.at` takes a whole number, such as the index of a loop's pass")
        if loops > 1 or (loops and not isinstance(index, jax.core.Tracer)):
            raise RuntimeError(
                "every pass would get the same numbers. In each loop or `vmap`, make a generator from that "
                "of the one around it, as in `inner = outer.at(index)`, with the index of its own pass"
            )
        self._drawn += 1
        return Random(self._seed.child(self._drawn).child(index))

    def signed(self, shape: Shape = ()) -> Float[Array, "*shape"]:
        """Uniform between -1 and 1."""
        return _signed_uniform(self._seed, self._count(shape))

    def uniform(self, low: Any = 0.0, high: Any = 1.0, shape: Shape = ()) -> Float[Array, "*shape"]:
        """Limits that are arrays or Vectors get a separate number for each of their elements."""
        low, high = _listed(low), _listed(high)
        shape = np.broadcast_shapes(shape, np.shape(low), np.shape(high))
        return (high + low) / 2 + (high - low) / 2 * self.signed(shape)

    def normal(self, shape: Shape = ()) -> Float[Array, "*shape"]:
        return math.sqrt(2) * jax.lax.erf_inv(self.signed(shape))

    def integer(self, count: Count, shape: Shape = ()) -> Int[Array, "*shape"]:
        """From 0 to `count` - 1."""
        return jnp.minimum(self.uniform(0, count, shape).astype(int), count - 1)

    def signed_vector(self, size: int = 3) -> Vector:
        return Vector(*(self.signed() for _ in range(size)))

    def noise_vector(self, size: int = 3) -> Vector:
        """Unit variance, and normal to within 0.3% in probability, at a fraction of `normal`'s cost."""
        return Vector(*(_bell(self._seed, self._count(())) for _ in range(size)))

    def _count(self, shape: Shape) -> Word:
        if _loops_entered() > self._loops:
            raise RuntimeError(
                "`random` is used inside a compiled loop or `vmap`, where every pass would get the same "
                "numbers. Use `random.at(index)` there, or draw all of them before it with `shape=`"
            )
        shape = (shape,) if isinstance(shape, int) else tuple(shape)
        first, size = np.uint32(self._drawn), math.prod(shape)
        self._drawn += size
        return first + jnp.arange(size, dtype=jnp.uint32).reshape(shape) if shape else first


def _listed(limit: Any) -> Any:
    return jnp.asarray([*limit]) if isinstance(limit, Vector | list | tuple) else limit


def _loops_entered() -> int:
    count, frame = 0, inspect.currentframe()
    while frame:
        count += frame.f_code.co_name in _LOOPS and frame.f_globals["__name__"].startswith("jax.")
        frame = frame.f_back
    return count
