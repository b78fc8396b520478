"""Operations that the exports lack, written in terms of those that they have."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
from jax import Array, lax


def _erf(x: Array) -> Array:
    """Abramowitz and Stegun's 7.1.26, which is right to 2e-7."""
    t = 1 / (1 + 0.3275911 * abs(x))
    series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))))
    return jnp.sign(x) * (1 - series * jnp.exp(-x * x))


def _round(x: Array, rounding_method: Any) -> Array:
    nearest = jnp.floor(abs(x) + 0.5)
    if rounding_method == lax.RoundingMethod.TO_NEAREST_EVEN:
        nearest -= (nearest - abs(x) == 0.5) * lax.rem(nearest, 2.0)
    return jnp.sign(x) * nearest


def _select(which: Array, *cases: Array) -> Array:
    chosen = cases[0]
    for number, case in enumerate(cases[1:], 1):
        chosen = jnp.where(which == number, case, chosen)
    return chosen


def _cond(which: Array, *operands: Array, branches: Sequence[Any], **_: Any) -> list[Array]:
    results = (jax.extend.core.jaxpr_as_fun(branch)(*operands) for branch in branches)
    return [_select(which, *cases) for cases in zip(*results, strict=True)]


def _running(combine: Callable[[Array, Array], Array]) -> Callable[..., Array]:
    def accumulated(x: Array, axis: int, reverse: bool) -> Array:
        order = slice(None, None, -1 if reverse else 1)
        return jnp.stack([*itertools.accumulate(jnp.unstack(x, axis=axis)[order], combine)][order], axis)

    return accumulated


def _product(x: Array, axes: tuple[int, ...]) -> Array:
    for axis in sorted(axes, reverse=True):
        x = math.prod(jnp.unstack(x, axis=axis))  # type: ignore[assignment]
    return x


def _in_order(keys: Array, *values: Array) -> list[Array]:
    """Each of `values`, sorted by `keys` along the last axis. An element's rank is how many precede it."""
    places = np.arange(keys.shape[-1])
    own, other = keys[..., :, None], keys[..., None, :]
    ranks = ((other < own) | ((other == own) & (places < places[:, None]))).sum(axis=-1)
    return [
        jnp.where(ranks[..., None, :] == places[:, None], each[..., None, :], 0).sum(-1) for each in values
    ]


def _sort(*operands: Array, dimension: int, num_keys: int, **_: Any) -> list[Array]:
    if num_keys != 1:
        raise NotImplementedError
    last = [jnp.moveaxis(operand, dimension, -1) for operand in operands]
    return [jnp.moveaxis(each, -1, dimension) for each in _in_order(last[0], *last)]


def _top_k(x: Array, k: int, axis: int = -1, **_: Any) -> list[Array]:
    x = jnp.moveaxis(x, axis, -1)
    return [jnp.moveaxis(each[..., :k], -1, axis) for each in _in_order(-x, x, jnp.arange(x.shape[-1]))]


def _for_each_start(
    starts: Sequence[Any], lasts: Sequence[int], at: Callable[[tuple[int, ...]], Array]
) -> Array:
    """`at(starts)` where some of those are not known until it runs: try them all, and keep the right one."""
    known = [not isinstance(start, jax.core.Tracer) and np.ndim(start) == 0 for start in starts]
    choices = [
        [int(start)] if fixed else range(last + 1)
        for start, last, fixed in zip(starts, lasts, known, strict=True)
    ]
    result = None
    for tried in itertools.product(*choices):
        reached = [
            start >= value for start, value, fixed in zip(starts, tried, known, strict=True) if not fixed
        ]
        here = jnp.stack(jnp.broadcast_arrays(*reached)).all(axis=0)
        result = at(tried) if result is None else jnp.where(here, at(tried), result)
    assert result is not None
    return result


def _dynamic_slice(x: Array, *starts: Any, slice_sizes: tuple[int, ...]) -> Array:
    lasts = np.subtract(x.shape, slice_sizes).tolist()
    return _for_each_start(starts, lasts, lambda tried: lax.dynamic_slice(x, tried, slice_sizes))


def _dynamic_update_slice(x: Array, update: Array, *starts: Any) -> Array:
    lasts = np.subtract(x.shape, update.shape).tolist()
    return _for_each_start(starts, lasts, lambda tried: lax.dynamic_update_slice(x, update, tried))


def _gather(x: Array, indices: Array, **options: Any) -> Array:
    numbers = options["dimension_numbers"]
    starts = [jnp.expand_dims(start, numbers.offset_dims) for start in jnp.unstack(indices, axis=-1)]
    lasts = [x.shape[axis] - options["slice_sizes"][axis] for axis in numbers.start_index_map]

    def at(tried: tuple[int, ...]) -> Array:
        return lax.gather_p.bind(x, np.broadcast_to(np.array(tried, indices.dtype), indices.shape), **options)

    return _for_each_start(starts, lasts, at)


def batched_product(left: Array, right: Array, dimension_numbers: Any, **_: Any) -> Array:
    """One product for each element of the first batch axis."""
    (left_axes, right_axes), (left_batch, right_batch) = dimension_numbers

    def without(axes: Sequence[int], gone: int) -> tuple[int, ...]:
        return tuple(axis - (axis > gone) for axis in axes if axis != gone)

    first, second = left_batch[0], right_batch[0]
    summed = without(left_axes, first), without(right_axes, second)
    batched = without(left_batch, first), without(right_batch, second)
    pairs = zip(jnp.unstack(left, axis=first), jnp.unstack(right, axis=second), strict=True)
    return jnp.stack([lax.dot_general(*pair, (summed, batched)) for pair in pairs])


# Each takes its primitive's operands and parameters.
REWRITES: dict[str, Callable[..., Any]] = {
    "acos": lambda x, **_: jnp.arctan2(jnp.sqrt((1 - x) * (1 + x)), x),
    "asin": lambda x, **_: jnp.arctan2(x, jnp.sqrt((1 - x) * (1 + x))),
    "atan": lambda x, **_: jnp.arctan2(x, 1.0),
    "tan": lambda x, **_: jnp.sin(x) / jnp.cos(x),
    "sinh": lambda x, **_: (jnp.exp(x) - jnp.exp(-x)) / 2,
    "cosh": lambda x, **_: (jnp.exp(x) + jnp.exp(-x)) / 2,
    "log1p": lambda x, **_: jnp.log(1 + x),
    "expm1": lambda x, **_: jnp.exp(x) - 1,
    "exp2": lambda x, **_: jnp.exp(x * math.log(2)),
    "cbrt": lambda x, **_: jnp.sign(x) * abs(x) ** (1 / 3),
    "erf": _erf,
    "erfc": lambda x: 1 - _erf(x),
    "rsqrt": lambda x, **_: 1 / jnp.sqrt(x),
    "square": lambda x: x * x,
    "ceil": lambda x: -jnp.floor(-x),
    "round": _round,
    "clamp": lambda low, x, high: jnp.minimum(jnp.maximum(x, low), high),
    "is_finite": lambda x: abs(x) < np.inf,
    "argmin": lambda x, axes, index_dtype: lax.argmax(-1.0 * x, axes[0], index_dtype),
    "reduce_prod": lambda x, axes, **_: _product(x, axes),
    "cumsum": _running(jnp.add),
    "cumprod": _running(jnp.multiply),
    "cummax": _running(jnp.maximum),
    "cummin": _running(jnp.minimum),
    "select_n": _select,
    "cond": _cond,
    "sort": _sort,
    "top_k": _top_k,
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update_slice,
    "gather": _gather,
}
