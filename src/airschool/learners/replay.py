"""A ring of past steps to learn from."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Int, PyTree

from airschool.core.arrays import AnyArray
from airschool.core.errors import InputError
from airschool.core.random import Random


class Replay(NamedTuple):
    rows: PyTree  # a record of arrays, one row for each step
    cursor: Int[AnyArray, ""]  # where the next step goes
    filled: Int[Array, ""]

    @staticmethod
    def empty(example: PyTree, capacity: int) -> Replay:
        rows = jax.tree.map(lambda leaf: np.broadcast_to(leaf, (capacity, *leaf.shape)), example)
        return Replay._make([rows, np.zeros((), np.int32), np.zeros((), np.int32)])

    def added(self, steps: PyTree) -> Replay:
        """With a batch of steps in place of the oldest."""
        capacity, count = (len(jax.tree.leaves(rows)[0]) for rows in (self.rows, steps))
        places = (self.cursor + jnp.arange(count)) % capacity
        rows = jax.tree.map(lambda old, new: old.at[places].set(new, unique_indices=True), self.rows, steps)
        return Replay(rows, (self.cursor + count) % capacity, jnp.minimum(self.filled + count, capacity))

    def sample(self, random: Random, count: int) -> PyTree:
        places = random.integer(self.filled, count)
        return jax.tree.map(lambda rows: rows[places], self.rows)


def check_capacity(capacity: int, round_steps: int) -> None:
    if capacity < round_steps:
        raise InputError("learner.capacity must hold at least one round: learner.envs times learner.horizon.")


def set_apart(state: PyTree) -> tuple[PyTree, PyTree]:
    """A learner's replay, which is written in place, and the rest of its state. `eqx.combine` joins them."""

    def is_replay(node: object) -> bool:
        return isinstance(node, Replay)

    return eqx.partition(state, jax.tree.map(is_replay, state, is_leaf=is_replay))
