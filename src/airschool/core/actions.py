"""The actions a task accepts, and how a network's outputs become one."""

import numbers
from collections.abc import Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from airschool.core.arrays import AnyArray, Scalar
from airschool.core.errors import InputError
from airschool.core.vector import clip

Numbers = ArrayLike | Sequence[Scalar]


class Continuous(eqx.Module):
    """Real numbers between `low` and `high`.

    A network does not give them directly. An output of zero means `neutral`, and each output pushes
    along one column of `steering`, sized so that 1 is a strong manoeuvre. That is what lets one
    recipe suit vehicles of very different agility. By default outputs of -1 and 1 are the limits.
    """

    low: Float[AnyArray, " actions"]
    high: Float[AnyArray, " actions"]
    neutral: Float[AnyArray, " actions"]
    steering: Float[AnyArray, "actions outputs"]
    saturates: bool = eqx.field(static=True)  # whether good flying keeps them at their limits

    def __init__(
        self,
        low: Numbers,
        high: Numbers,
        neutral: Numbers | None = None,
        steering: ArrayLike | None = None,
        saturates: bool = False,
    ) -> None:
        low, high = _reals(low).reshape(-1), _reals(high).reshape(-1)
        self.low, self.high, self.saturates = low, high, saturates
        self.neutral = (low + high) / 2 if neutral is None else _reals(neutral)
        self.steering = _reals(np.eye(len(low)) * (high - low) / 2 if steering is None else steering)

    def __add__(self, other: Continuous) -> Continuous:
        """These actions and then the other's, as for two vehicles."""
        numpy = jnp if isinstance(self.low, Array) else np
        corner = np.zeros((len(self.low), other.outputs)), np.zeros((len(other.low), self.outputs))
        return Continuous(
            numpy.concatenate([self.low, other.low]),
            numpy.concatenate([self.high, other.high]),
            numpy.concatenate([self.neutral, other.neutral]),
            numpy.block([[self.steering, corner[0]], [corner[1], other.steering]]),
            self.saturates or other.saturates,
        )

    @property
    def outputs(self) -> int:
        return self.steering.shape[1]

    def from_output(self, output: Float[Array, " outputs"]) -> Float[Array, " actions"]:
        return clip(self.neutral + jnp.dot(self.steering, output, precision="highest"), self.low, self.high)


class Discrete(eqx.Module):
    """One choice among each of `counts` options. The action is a whole number, or one for each count.

    A network scores every option, and the best of each group is taken.
    """

    counts: tuple[int, ...] = eqx.field(static=True)

    def __init__(self, *counts: int) -> None:
        if not counts or not all(isinstance(count, numbers.Integral) and count > 0 for count in counts):
            raise InputError(
                f"Give Discrete the number of options for each choice, as in Discrete(6, 15), not {counts}."
            )
        self.counts = tuple(map(int, counts))

    @property
    def outputs(self) -> int:
        return sum(self.counts)

    @property
    def high(self) -> np.ndarray:
        return (np.array(self.counts, np.int32) - 1).squeeze()

    @property
    def low(self) -> np.ndarray:
        return np.zeros_like(self.high)

    def heads(self, output: Float[Array, "*batch outputs"]) -> list[Float[Array, "*batch _"]]:
        return jnp.split(output, np.cumsum(self.counts[:-1], dtype=int), axis=-1)

    def from_output(self, output: Float[Array, " outputs"]) -> Int[Array, "*choices"]:
        return jnp.stack([head.argmax() for head in self.heads(output)]).reshape(self.low.shape)


Actions = Continuous | Discrete


def _reals(values: Numbers) -> AnyArray:
    """In NumPy, unless they are worked out from a task's settings inside compiled code."""
    traced = any(isinstance(leaf, Array) for leaf in jax.tree.leaves(values))
    return jnp.asarray(values, jnp.float32) if traced else np.asarray(values, np.float32)
