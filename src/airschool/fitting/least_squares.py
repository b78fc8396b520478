"""Robust least squares that knows which of its parameters the data do not determine."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from airschool.compiling import compiler
from airschool.core.errors import InputError

ROUNDS = 40
PULL = 1.0  # of a weak prior that holds each parameter within about 1 of its start, which is 0


class Estimate(NamedTuple):
    values: dict[str, float]
    errors: dict[str, float | None]  # standard errors; None for a parameter that was left at 0


def solve(
    residuals: Callable[..., jax.Array], limits: Mapping[str, float], groups: np.ndarray, *data: Any
) -> Estimate:
    """`residuals(parameters, *data)` has a row for each window and a column for each kind of error.

    A parameter whose standard error passes its limit is left at its start. Windows that overlap or lie
    close are not independent, so the errors are worked out from the scatter between `groups` of them.
    """
    names, data = [*limits], jax.device_put(data)
    program = _with_slopes(residuals, tuple(names))

    def evaluate(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slopes, found = program(np.float32(values), *data)
        return np.asarray(slopes, float), np.asarray(found, float)

    values, free = np.zeros(len(names)), np.ones(len(names), bool)
    while True:
        values, slopes, found = _descend(evaluate, values * free, free)
        before = free.copy()
        # The last in `limits` goes first. Fixing it often lets the data determine the others.
        while (
            unsure := (errors := _standard_errors(slopes, found, free, groups)) > [*limits.values()]
        ).any():
            free[np.flatnonzero(unsure)[-1]] = False
        if (free == before).all():
            sure = [float(error) if kept else None for error, kept in zip(errors, free, strict=True)]
            return Estimate(
                dict(zip(names, values.tolist(), strict=True)), dict(zip(names, sure, strict=True))
            )


@functools.lru_cache(maxsize=16)
def _with_slopes(residuals: Callable[..., jax.Array], names: tuple[str, ...]) -> Any:
    def both(values: jax.Array, *data: Any) -> tuple[jax.Array, jax.Array]:
        found = residuals(dict(zip(names, values, strict=True)), *data)
        return found, found

    return compiler.jit(jax.jacfwd(both, has_aux=True), "none")


def _descend(
    evaluate: Callable[[np.ndarray], Any], values: np.ndarray, free: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Levenberg-Marquardt on Student's t loss. Returns the weighted slopes and residuals at the end."""
    damping, (slopes, found) = 1e-2, evaluate(values)
    if not (np.isfinite(found).all() and np.isfinite(slopes).all()):
        raise InputError(
            "The starting vehicle is too far from the log to fit. Check its mass and rotors, and the "
            "log's units."
        )
    for _ in range(ROUNDS):
        scale = 1.5 * np.median(abs(found), axis=0) + 1e-6

        def loss(found: np.ndarray, values: np.ndarray, scale: np.ndarray = scale) -> float:
            return 4 * np.log1p((found / scale) ** 2 / 4).sum() + PULL * values @ values

        weights = 1 / (scale * np.sqrt(1 + (found / scale) ** 2 / 4))
        weighted = (slopes * weights[..., None]).reshape(-1, len(values))[:, free]
        curvature = weighted.T @ weighted + PULL * np.eye(free.sum())
        step = np.linalg.solve(
            curvature + damping * np.diag(curvature.diagonal()),
            weighted.T @ (found * weights).ravel() + PULL * values[free],
        )
        trial = values.copy()
        trial[free] -= step / max(1.0, 2 * abs(step).max(initial=0))
        tried = evaluate(trial)
        if np.isfinite(tried[0]).all() and loss(tried[1], trial) < loss(found, values):
            values, (slopes, found), damping = trial, tried, damping / 10
        else:
            damping = max(10 * damping, 1e-3)
        if abs(step).max(initial=0) < 3e-4:
            break
    weights = 1 / (scale * np.sqrt(1 + (found / scale) ** 2 / 4))
    return values, slopes * weights[..., None], found * weights


def _standard_errors(
    slopes: np.ndarray, found: np.ndarray, free: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """The sandwich estimate, with the prior's share: a parameter that nothing depends on gets 1."""
    slopes, errors = slopes[..., free], np.zeros(len(free))
    flat = slopes.reshape(found.size, -1)
    inverse = np.linalg.inv(flat.T @ flat + PULL * np.eye(free.sum()))
    pulls = np.zeros((groups.max() + 1, free.sum()))
    np.add.at(pulls, groups, np.einsum("wkp,wk->wp", slopes, found))
    errors[free] = np.sqrt((inverse @ (pulls.T @ pulls + PULL * np.eye(free.sum())) @ inverse).diagonal())
    return np.where(free, np.maximum(errors, 1e-4), 0.0)
