"""An observation whose parts have names, and the flat array that it stands for."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float, PyTree

from airschool.core.records import Record, keyed
from airschool.core.rotation import Quaternion
from airschool.core.vector import Vector

type Parts = Mapping[str, Vector | Quaternion | ArrayLike]


def _as_array(method: str) -> Callable[..., Any]:
    return lambda self, *arguments: getattr(flat(self), method)(*arguments)


class Observation(Record):
    """Its parts lie end to end, in the order given. Add one with `observation | {"name": value}`.

    Wherever an array is expected it acts as that flat array, as in `jnp.append(observation, height)`.
    """

    def __init__(self, **parts: Any) -> None:
        Record.__init__(self, **parts)

    __jax_array__ = _as_array("ravel")
    __getitem__, __iter__, __len__ = map(_as_array, ("__getitem__", "__iter__", "__len__"))
    __add__, __sub__, __mul__, __truediv__ = map(_as_array, ("__add__", "__sub__", "__mul__", "__truediv__"))
    __radd__, __rsub__, __rmul__, __neg__ = map(_as_array, ("__radd__", "__rsub__", "__rmul__", "__neg__"))

    def __getattr__(self, name: str) -> Any:
        if hasattr(Array, name) and not name.startswith("_"):
            return getattr(flat(self), name)
        return super().__getattr__(name)  # type: ignore[misc]

    def _flatten(self) -> tuple[Iterable[tuple[Any, Any]], Hashable]:
        return keyed(self, vars(self)), tuple(vars(self))


type Observed = Observation | Parts | Vector | Float[Array, " numbers"]


def settled_observation(observed: Observed) -> Observation | Float[Array, " numbers"]:
    """Whatever a task returned, in one of two forms, and as real numbers."""
    if isinstance(observed, Vector):
        observed = observed.array()
    if isinstance(observed, Mapping):
        observed = Observation(**observed)
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.float32), observed)


def flat(observed: Observed | PyTree) -> Float[Array, " numbers"]:
    pieces = [jnp.zeros(0)] if not jax.tree.leaves(observed) else []
    leaves = jax.tree.leaves(settled_observation(observed))
    # Runs of single numbers are stacked at once, which makes far fewer operations.
    for single, group in itertools.groupby(leaves, key=lambda leaf: leaf.ndim == 0):
        run = list(group)
        pieces += [jnp.stack(run)] if single else [leaf.ravel() for leaf in run]
    return pieces[0] if len(pieces) == 1 else jnp.concatenate(pieces)


def unflat(numbers: Float[Array, " numbers"], like: Any) -> Any:
    """Undo `flat`. `like` need only hold the shapes."""
    shapes, form = jax.tree.flatten(like)
    pieces = jnp.split(numbers, np.cumsum([math.prod(leaf.shape) for leaf in shapes[:-1]], dtype=int))
    leaves = [piece.reshape(leaf.shape) for piece, leaf in zip(pieces, shapes, strict=True)]
    return jax.tree.unflatten(form, leaves)


def part_sizes(observed: Any, whole: str) -> dict[str, int]:
    """How many numbers each part has. One that has no parts is named `whole`."""
    parts = vars(observed) if isinstance(observed, Observation) else {whole: observed}
    return {name: sum(leaf.size for leaf in jax.tree.leaves(part)) for name, part in parts.items()}


def others(observation: Observation, *known: str) -> dict[str, Any]:
    """All of its parts but those `known`. `features` passes on a subclass's own parts in this way."""
    return {name: part for name, part in vars(observation).items() if name not in known}
