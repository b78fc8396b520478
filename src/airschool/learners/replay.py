"""A ring of past steps to learn from."""

from __future__ import annotations

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from airschool.core.errors import InputError
from airschool.core.random import Random
from airschool.core.vector import Scalar


class Replay(NamedTuple):
    rows: Any  # a record of arrays, one row for each step
    cursor: Scalar  # where the next step goes
    filled: Scalar

    @staticmethod
    def empty(example: Any, capacity: int) -> Replay:
        rows = jax.tree.map(lambda leaf: np.broadcast_to(leaf, (capacity, *leaf.shape)), example)
        return Replay(rows, np.int32(0), np.int32(0))

    def added(self, steps: Any) -> Replay:
        """With a batch of steps in place of the oldest."""
        capacity, count = (len(jax.tree.leaves(rows)[0]) for rows in (self.rows, steps))
        places = (self.cursor + jnp.arange(count)) % capacity
        rows = jax.tree.map(lambda old, new: old.at[places].set(new, unique_indices=True), self.rows, steps)
        return Replay(rows, (self.cursor + count) % capacity, jnp.minimum(self.filled + count, capacity))

    def sample(self, random: Random, count: int) -> Any:
        places = jnp.minimum(random.uniform(0, self.filled, (count,)).astype(int), self.filled - 1)
        return jax.tree.map(lambda rows: rows[places], self.rows)


def check_capacity(capacity: int, round_steps: int) -> None:
    if capacity < round_steps:
        raise InputError("learner.capacity must hold at least one round: learner.envs times learner.horizon.")


def set_apart(state: Any) -> tuple[Any, Any]:
    """A learner's replay, which is written in place, and the rest of its state. `eqx.combine` joins them."""

    def is_replay(node: Any) -> bool:
        return isinstance(node, Replay)

    return eqx.partition(state, jax.tree.map(is_replay, state, is_leaf=is_replay))
