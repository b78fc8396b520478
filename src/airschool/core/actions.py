"""The actions a task accepts, and how a network's outputs become one."""

import numbers
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from airschool.core.errors import InputError
from airschool.core.vector import clip


class Continuous(eqx.Module):
    """Real numbers between `low` and `high`.

    A network does not give them directly. An output of zero means `neutral`, and each output pushes
    along one column of `steering`, sized so that 1 is a strong manoeuvre. That is what lets one
    recipe suit vehicles of very different agility. By default outputs of -1 and 1 are the limits.
    """

    low: Any
    high: Any
    neutral: Any
    steering: Any

    def __init__(self, low: Any, high: Any, neutral: Any = None, steering: Any = None) -> None:
        self.low, self.high = np.float32(low), np.float32(high)
        self.neutral = np.float32((self.low + self.high) / 2 if neutral is None else neutral)
        self.steering = np.float32(np.diag(self.high - self.low) / 2 if steering is None else steering)

    @property
    def outputs(self) -> int:
        return self.steering.shape[1]

    def from_output(self, output: jax.Array) -> jax.Array:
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

    def heads(self, output: jax.Array) -> list[jax.Array]:
        return jnp.split(output, np.cumsum(self.counts[:-1], dtype=int), axis=-1)

    def from_output(self, output: jax.Array) -> jax.Array:
        return jnp.stack([head.argmax() for head in self.heads(output)]).reshape(self.low.shape)


Actions = Continuous | Discrete
