"""Short vectors held as separate scalars.

Under `vmap` each component becomes one contiguous array, which a CPU steps through several times
faster than the rows of an (n, 3) array.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp

# A Python number while a task is being set up, and a traced array once it is compiled.
Scalar: TypeAlias = Any


@jax.tree_util.register_pytree_with_keys_class
class Vector:
    """A position, a rate or one value for each rotor. Arithmetic is component by component."""

    __slots__ = ("parts",)
    __array_ufunc__ = None  # Makes `numpy_scalar * vector` use our operators.

    def __init__(self, *parts: Scalar) -> None:
        self.parts = parts

    @property
    def x(self) -> Scalar:
        return self.parts[0]

    @property
    def y(self) -> Scalar:
        return self.parts[1]

    @property
    def z(self) -> Scalar:
        return self.parts[2]

    def map(self, function: Callable[..., Scalar], *others: Vector | Scalar) -> Vector:
        """Apply `function` to each component. A scalar among `others` is used for all of them."""
        columns = (other if isinstance(other, Vector) else [other] * len(self) for other in others)
        return Vector(*(function(*row) for row in zip(self, *columns, strict=True)))

    def sum(self) -> Scalar:
        return functools.reduce(operator.add, self.parts)

    def mean(self) -> Scalar:
        return self.sum() * (1 / len(self))

    def dot(self, other: Vector) -> Scalar:
        return (self * other).sum()

    def cross(self, other: Vector) -> Vector:
        return Vector(
            self.y * other.z - self.z * other.y,
            self.z * other.x - self.x * other.z,
            self.x * other.y - self.y * other.x,
        )

    def norm(self, softness: Scalar = 1e-9) -> Scalar:
        """The length, rounded off within `softness` of zero so that its slope is finite there."""
        return jnp.sqrt(self.dot(self) + softness * softness)

    def limit(self, length: Scalar) -> Vector:
        """The same direction, no longer than `length`."""
        return self * (length / jnp.maximum(self.norm(), length))

    def clip(self, low: Vector | Scalar, high: Vector | Scalar) -> Vector:
        return self.map(clip, low, high)

    def array(self) -> jax.Array:
        return jnp.stack(self.parts, axis=-1)

    def __add__(self, other: Vector | Scalar) -> Vector:
        return self.map(operator.add, other)

    def __sub__(self, other: Vector | Scalar) -> Vector:
        return self.map(operator.sub, other)

    def __rsub__(self, other: Scalar) -> Vector:
        return self.map(lambda part: other - part)

    def __mul__(self, other: Vector | Scalar) -> Vector:
        return self.map(operator.mul, other)

    def __truediv__(self, other: Vector | Scalar) -> Vector:
        return self.map(operator.truediv, other)

    def __neg__(self) -> Vector:
        return self.map(operator.neg)

    __radd__ = __add__
    __rmul__ = __mul__

    def __iter__(self) -> Iterator[Scalar]:
        return iter(self.parts)

    def __len__(self) -> int:
        return len(self.parts)

    def __repr__(self) -> str:
        return f"Vector{self.parts}"

    def tree_flatten(self) -> tuple[tuple[Scalar, ...], None]:
        return self.parts, None

    def tree_flatten_with_keys(self) -> tuple[list[tuple[Any, Scalar]], None]:
        return [(jax.tree_util.SequenceKey(index), part) for index, part in enumerate(self)], None

    @classmethod
    def tree_unflatten(cls, _: None, parts: tuple[Scalar, ...]) -> Vector:
        return cls(*parts)


ZERO = Vector(0.0, 0.0, 0.0)
UP = Vector(0.0, 0.0, 1.0)


@jax.custom_jvp
def clip(value: Scalar, low: Scalar, high: Scalar) -> Scalar:
    """`jnp.clip` with fixed limits, whose gradient takes a third of the operations."""
    return jnp.minimum(jnp.maximum(value, low), high)


@clip.defjvp
def _clip_slope(primals: tuple[Scalar, ...], tangents: tuple[Scalar, ...]) -> tuple[Scalar, Scalar]:
    clipped = clip(*primals)
    return clipped, jnp.where(clipped == primals[0], tangents[0], 0.0)
