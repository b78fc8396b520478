"""Small operations on records of arrays."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from airschool.core.vector import Scalar

Tree = TypeVar("Tree")


def select(condition: Scalar, if_true: Tree, if_false: Tree) -> Tree:
    """`jnp.where` over two records of the same form, for one instance."""
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), if_true, if_false)


def settled(tree: Tree) -> Tree:
    """Every leaf as an array of a definite type, as the state of a compiled loop must be."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), tree)


def blank(function: Callable[..., Tree], *arguments: Any, batch: tuple[int, ...] = ()) -> Tree:
    """Zeros in the form of `function`'s result, made without compiling or allocating anything."""
    shapes = jax.eval_shape(function, *arguments)
    return jax.tree.map(lambda leaf: np.broadcast_to(np.zeros((), leaf.dtype), (*batch, *leaf.shape)), shapes)


def is_real(leaf: Any) -> bool:
    return jnp.issubdtype(jnp.result_type(leaf), jnp.floating)
