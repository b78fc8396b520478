"""Short vectors held as separate scalars.

Under `vmap` each component becomes one contiguous array, which a CPU steps through several times
faster than the rows of an (n, 3) array.
"""

import functools
import inspect
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, cast, overload

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float

from airschool.core.arrays import Scalar

type Operand = Vector | ArrayLike | Sequence[ArrayLike]


# What a Vector leaves to the array of its components.
_OF_ARRAYS = (
    "shape",
    "size",
    "at",
    "T",
    "argmax",
    "argmin",
    "argsort",
    "astype",
    "reshape",
    "ravel",
    "flatten",
)


def _binary(function: Callable[[Any, Any], Any], shifts: bool = False) -> Callable[[Vector, Operand], Vector]:
    def apply(self: Vector, other: Operand) -> Any:
        if shifts and getattr(other, "ndim", 0) == 1 and not self._is_plain():
            other = [*other]  # type: ignore[misc]  # One offset, for all of the vectors.
        if self._is_plain() and getattr(other, "ndim", 0) > 1:
            return function(self.array(), jnp.asarray(other))  # A table of points, one to a row.
        return self.map(function, other)

    return apply


def _reflected(
    function: Callable[[Any, Any], Any], shifts: bool = False
) -> Callable[[Vector, Operand], Vector]:
    return _binary(lambda own, other: function(other, own), shifts)


@jax.tree_util.register_pytree_with_keys_class
class Vector:
    """A position, a rate or one value for each rotor. It behaves as a one-dimensional array does.

    Components may themselves be arrays of one shape, which makes many vectors at once. An array that is
    added to those is one offset for all, and one that multiplies them holds a factor for each.
    """

    __slots__ = ("parts",)
    __array_ufunc__ = None  # Makes `numpy_value * vector` use our operators.

    def __init__(self, *parts: ArrayLike) -> None:
        if len(parts) == 1 and (
            isinstance(parts[0], Vector | list | tuple) or getattr(parts[0], "ndim", 0) == 1
        ):
            parts = tuple(parts[0])  # type: ignore[arg-type]
        self.parts = cast(tuple[Array, ...], parts)

    @classmethod
    def _of(cls, parts: Iterable[Any]) -> Vector:
        """With exactly these components, even if that is one array."""
        vector = object.__new__(cls)
        vector.parts = tuple(parts)
        return vector

    @property
    def x(self) -> Array:
        return self.parts[0]

    @property
    def y(self) -> Array:
        return self.parts[1]

    @property
    def z(self) -> Array:
        return self.parts[2]

    def map(self, function: Callable[..., Any], *others: Operand) -> Vector:
        """Apply `function` to each component, and to the matching component of each of `others`."""
        rows = zip(self.parts, *map(self._components, others), strict=True)
        return Vector._of(function(*row) for row in rows)

    def outer(self, factors: ArrayLike) -> Vector:
        """Many vectors at once: this one times each of `factors`."""
        return Vector._of(part * factors for part in self.parts)

    def sum(self) -> Array:
        return functools.reduce(operator.add, self.parts)

    def mean(self) -> Array:
        return self.sum() * (1 / len(self))

    def max(self) -> Array:
        return functools.reduce(jnp.maximum, self.parts)

    def min(self) -> Array:
        return functools.reduce(jnp.minimum, self.parts)

    def all(self) -> Array:
        return functools.reduce(jnp.logical_and, self.parts)

    def any(self) -> Array:
        return functools.reduce(jnp.logical_or, self.parts)

    def dot(self, other: Operand) -> Array:
        return self.map(operator.mul, other).sum()

    def cross(self, other: Operand) -> Vector:
        x, y, z = self._components(other)
        return Vector(self.y * z - self.z * y, self.z * x - self.x * z, self.x * y - self.y * x)

    def norm(self, softness: Scalar = 1e-9) -> Array:
        """The length, rounded off within `softness` of zero so that its gradient is finite there."""
        return jnp.sqrt(self.dot(self) + softness * softness)

    def limit(self, length: Scalar) -> Vector:
        """The same direction, no longer than `length`."""
        return self * (length / jnp.maximum(self.norm(), length))

    def clip(self, low: Operand, high: Operand) -> Vector:
        return self.map(clip, low, high)

    def array(self) -> Float[Array, "*vectors components"]:
        return jnp.stack(self.parts, axis=-1)

    __add__ = __radd__ = _binary(operator.add, shifts=True)
    __mul__ = __rmul__ = _binary(operator.mul)
    __sub__, __rsub__ = _binary(operator.sub, shifts=True), _reflected(operator.sub, shifts=True)
    __truediv__, __rtruediv__ = _binary(operator.truediv), _reflected(operator.truediv)
    __pow__, __rpow__ = _binary(operator.pow), _reflected(operator.pow)
    __mod__, __rmod__ = _binary(operator.mod), _reflected(operator.mod)
    __floordiv__ = _binary(operator.floordiv)
    __and__, __or__ = _binary(operator.and_), _binary(operator.or_)
    __lt__, __le__ = _binary(operator.lt), _binary(operator.le)
    __gt__, __ge__ = _binary(operator.gt), _binary(operator.ge)
    __hash__ = object.__hash__

    def __eq__(self, other: Any) -> Any:
        return self.map(operator.eq, other)

    def __ne__(self, other: Any) -> Any:
        return self.map(operator.ne, other)

    def __neg__(self) -> Vector:
        return self.map(operator.neg)

    def __invert__(self) -> Vector:
        return self.map(jnp.logical_not)

    if not TYPE_CHECKING:  # Type checkers would take this to mean that any attribute exists.

        def __getattr__(self, name: str) -> Any:
            if name in _OF_ARRAYS:
                return getattr(self.array(), name)
            raise AttributeError(f"'Vector' object has no attribute {name!r}")

    def __abs__(self) -> Vector:
        return self.map(abs)

    def __matmul__(self, other: Operand) -> Array:
        return jnp.matmul(self.array(), jnp.asarray(other), precision="highest")

    def __rmatmul__(self, other: ArrayLike) -> Array:
        return jnp.matmul(jnp.asarray(other), self.array(), precision="highest")

    def __bool__(self) -> bool:
        raise TypeError("A Vector is neither true nor false. Use its `.all()` or `.any()`.")

    @overload
    def __getitem__(self, index: slice) -> Vector: ...
    @overload
    def __getitem__(self, index: ArrayLike) -> Array: ...
    def __getitem__(self, index: slice | ArrayLike) -> Vector | Array:
        if isinstance(index, slice):
            return Vector._of(self.parts[index])
        return self.parts[index] if isinstance(index, int) else jnp.stack(self.parts)[index]

    def __iter__(self) -> Iterator[Array]:
        return iter(self.parts)

    def __len__(self) -> int:
        return len(self.parts)

    def __repr__(self) -> str:
        return f"Vector{self.parts}"

    @property
    def __jax_array__(self) -> Callable[[], Array] | None:
        """Lets `jnp` functions take a Vector.

        An array's own operators ask for this too, and would make `speed * direction` a plain array. They
        are refused, so that Python turns to our operators.
        """
        frame = inspect.currentframe()
        asker = frame.f_back.f_globals["__name__"] if frame and frame.f_back else ""
        return None if asker.endswith("array_methods") else self.array

    def tree_flatten(self) -> tuple[tuple[Array, ...], None]:
        return self.parts, None

    def tree_flatten_with_keys(self) -> tuple[list[tuple[Any, Array]], None]:
        return [(jax.tree_util.SequenceKey(index), part) for index, part in enumerate(self)], None

    @classmethod
    def tree_unflatten(cls, _: None, parts: tuple[Array, ...]) -> Vector:
        return cls._of(parts)

    def _is_plain(self) -> bool:
        """Whether it is one vector, and not many."""
        return not any(getattr(part, "ndim", 0) for part in self.parts)

    def _components(self, other: Any) -> Iterable[Any]:
        """What each of our components is to be combined with."""
        if not isinstance(other, Vector | tuple | list):
            if not getattr(other, "ndim", 0) or not self._is_plain():
                return [other] * len(self)
            if other.ndim > 1:
                raise ValueError(f"A Vector meets an array of shape {other.shape}. Use its `.array()`.")
        if hasattr(other, "position"):
            raise TypeError(
                f"A Vector cannot be combined with a whole {type(other).__name__}. Take its `.position`."
            )
        if len(other) == len(self):
            return jnp.unstack(other) if isinstance(other, Array) else other
        if len(other) == 1:
            return [other[0]] * len(self)
        raise ValueError(
            f"A Vector of {len(self)} numbers cannot be combined with {len(other)}. Take a slice of the "
            "longer, such as `position[:2]`."
        )


ZERO = Vector(0.0, 0.0, 0.0)
UP = Vector(0.0, 0.0, 1.0)


@jax.custom_jvp
def clip(value: ArrayLike, low: ArrayLike, high: ArrayLike) -> Array:
    """`jnp.clip` with fixed limits, whose gradient takes a third of the operations."""
    return jnp.minimum(jnp.maximum(value, low), high)


@clip.defjvp
def _clip_jvp(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    clipped = clip(*primals)
    return clipped, jnp.where(clipped == primals[0], tangents[0], 0.0)
