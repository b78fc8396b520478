"""Small operations on records of arrays."""

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import PyTree

from airschool.core.arrays import Flag


def select[Tree](condition: Flag | np.ndarray, if_true: Tree, if_false: Tree) -> Tree:
    """`jnp.where` over two records of the same form, for one instance."""
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), if_true, if_false)


def settled[Tree](tree: Tree) -> Tree:
    """Every leaf as an array of a definite type, as the state of a compiled loop must be."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), tree)


def blank[Tree](function: Callable[..., Tree], *arguments: Any, batch: tuple[int, ...] = ()) -> Tree:
    """Zeros in the form of `function`'s result, made without compiling or allocating anything."""
    shapes = jax.eval_shape(function, *arguments)
    return jax.tree.map(lambda leaf: np.broadcast_to(np.zeros((), leaf.dtype), (*batch, *leaf.shape)), shapes)


def is_real(leaf: Any) -> bool:
    return jnp.issubdtype(jnp.result_type(leaf), jnp.floating)


def numbers_by_path(tree: PyTree, most: float = np.inf) -> dict[str, Any]:
    """Each leaf of up to `most` numbers, by its dotted path."""
    return {
        jax.tree_util.keystr(path, simple=True, separator="."): leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
        if np.size(leaf) <= most
    }


def any_of(conditions: Mapping[str, Flag | np.ndarray]) -> Array:
    return jnp.asarray(functools.reduce(operator.or_, conditions.values()) if conditions else False)


def batch_last[Tree](function: Callable[..., Tree]) -> Callable[..., Tree]:
    """Under `vmap`, call `function` once with the batch as a last axis, which it must broadcast over.

    A CPU steps through (14, batch) arrays several times faster than through (batch, 14) ones.
    """
    wrapped = jax.custom_batching.custom_vmap(function)

    @wrapped.def_vmap
    def over_batch(size: int, batched: Any, *arguments: Any) -> tuple[Tree, Any]:
        def to_last(leaf: jax.Array, has_batch: bool) -> jax.Array:
            return jnp.moveaxis(leaf if has_batch else jnp.broadcast_to(leaf, (size, *leaf.shape)), 0, -1)

        result = function(*jax.tree.map(to_last, arguments, tuple(batched)))
        batch_first = jax.tree.map(lambda leaf: jnp.moveaxis(leaf, -1, 0), result)
        return batch_first, jax.tree.map(lambda _: True, result)

    return wrapped
