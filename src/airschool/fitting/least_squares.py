"""Robust least squares that knows which of its parameters the data do not determine.

`scipy.optimize.least_squares` cannot rescale its loss as the residuals shrink, and is slower here.
"""

import functools
from collections.abc import Callable, Mapping
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PyTree

from airschool.compiling import compiler
from airschool.core.errors import InputError

MAX_ITERATIONS = 40
MAX_STEP, FINAL_STEP = 0.5, 2e-3  # in any one parameter
PRIOR_PRECISION = 1.0  # of a weak Gaussian prior that holds each parameter near its start, which is 0
DEGREES_OF_FREEDOM = 4  # of the Student's t distribution that the residuals are taken to follow

FOLDS = 5  # stretches of the log, each of which is held out in turn
LEAST_GAIN = 0.04  # the share of one kind of squared error that an optional term must save there

type Point = Float[np.ndarray, " parameters"]
type Free = Bool[np.ndarray, " parameters"]
type Residuals = Float[np.ndarray, "windows kinds"]
type Jacobian = Float[np.ndarray, "windows kinds parameters"]


class Unknown(NamedTuple):
    """A parameter to be found."""

    limit: float  # the largest standard error at which it counts as determined
    least: float = -np.inf
    most: float = np.inf
    optional: bool = False  # It stays at 0 unless it helps to predict windows that it was not fitted to.
    first: float = 0.0  # where the search for it begins


class Solution(NamedTuple):
    values: dict[str, float]
    standard_errors: dict[str, float | None]  # None for a parameter that was left at 0
    residuals: Residuals
    gains: dict[str, float]  # what each optional parameter that was taken saved, as a share of squared error


class _Linearisation(NamedTuple):
    jacobian: Jacobian
    residuals: Residuals

    def finite(self) -> bool:
        return bool(np.isfinite(self.jacobian).all() and np.isfinite(self.residuals).all())

    def scale(self) -> Float[np.ndarray, " kinds"]:
        """A standard deviation for each kind of residual, which outliers do not move."""
        return 1.5 * np.median(abs(self.residuals), axis=0) + 1e-6

    def weighted(self, free: Free) -> "_Linearisation":
        """The ordinary least-squares problem, in the free parameters, with the robust loss's gradient."""
        scale = self.scale()
        weights = 1 / (scale * np.sqrt(1 + (self.residuals / scale) ** 2 / DEGREES_OF_FREEDOM))
        return _Linearisation(self.jacobian[..., free] * weights[..., None], self.residuals * weights)

    def hessian(self) -> Float[np.ndarray, "parameters parameters"]:
        """Gauss-Newton's, with the prior's."""
        rows = self.jacobian.reshape(self.residuals.size, self.jacobian.shape[-1])
        return rows.T @ rows + PRIOR_PRECISION * np.eye(rows.shape[1])

    def gradients(self) -> Float[np.ndarray, "windows parameters"]:
        return np.einsum("wkp,wk->wp", self.jacobian, self.residuals)


def solve(
    residuals: Callable[..., Float[Array, "windows kinds"]],
    unknowns: Mapping[str, Unknown],
    groups: Int[np.ndarray, " windows"],
    *data: PyTree,
) -> Solution:
    """Minimises `residuals(parameters, *data)` over the parameters that `unknowns` names.

    A parameter whose standard error passes its limit is left at its start. Windows that overlap or lie
    close are not independent, so the errors are worked out from the scatter between `groups` of them.
    """
    names = tuple(unknowns)
    limits, least, most, optional, first = map(np.array, zip(*unknowns.values(), strict=True))
    program, data = _with_jacobian(residuals, names), jax.device_put(data)

    def linearise(values: Point) -> _Linearisation:
        jacobian, found = program(values.astype(np.float32), *data)
        return _Linearisation(np.asarray(jacobian, float), np.asarray(found, float))

    def settled(values: Point, free: Free) -> tuple[Point, _Linearisation, Point]:
        """The optimum and its errors. It takes out of `free` what cannot be determined."""
        while True:
            values, optimum = _levenberg_marquardt(linearise, np.where(free, values, 0.0), free, least, most)
            errors = _standard_errors(optimum, free, groups)
            if (errors <= limits).all():
                return values, optimum, errors
            # The last of the unknowns is fixed first, which often lets the data determine the others.
            while (errors > limits).any():
                free[np.flatnonzero(errors > limits)[-1]] = False
                errors = _standard_errors(optimum, free, groups)

    free, gains = ~optional, {}
    values, optimum, errors = settled(first, free)
    for place in np.flatnonzero(optional).tolist():
        if (gain := _held_out_gain(optimum, free, place)) > LEAST_GAIN:
            free[place], gains[names[place]] = True, gain
            values, optimum, errors = settled(values, free)
    return Solution(
        dict(zip(names, values.tolist(), strict=True)),
        {name: float(errors[place]) if free[place] else None for place, name in enumerate(names)},
        optimum.residuals,
        {name: gain for name, gain in gains.items() if values[names.index(name)]},
    )


def _held_out_gain(optimum: _Linearisation, free: Free, added: int) -> float:
    """By cross-validation of the linearised problem. It is 0 unless a positive term helps most folds."""
    wider = free.copy()
    wider[added] = True
    count = len(optimum.residuals)
    folds = np.arange(count) * FOLDS // count
    losses = np.zeros((2, FOLDS, optimum.residuals.shape[1]))
    for model, chosen in enumerate((free, wider)):
        jacobian, residuals = optimum.weighted(chosen)
        for fold in range(FOLDS):
            held = folds == fold
            rest = _Linearisation(jacobian[~held], residuals[~held])
            step = -np.linalg.solve(rest.hessian(), rest.gradients().sum(axis=0))
            if chosen is wider and step[wider[:added].sum()] <= 0:
                return 0.0
            losses[model, fold] = ((residuals[held] + jacobian[held] @ step) ** 2).sum(axis=0)
    without, with_it = losses
    if (with_it.sum(axis=1) < without.sum(axis=1)).mean() < 0.5 or with_it.sum() > without.sum():
        return 0.0
    return float((1 - with_it.sum(axis=0) / (without.sum(axis=0) + 1e-30)).max())


@functools.lru_cache(maxsize=16)
def _with_jacobian(
    residuals: Callable[..., Array], names: tuple[str, ...]
) -> Callable[..., tuple[Array, Array]]:
    def twice(values: Float[Array, " parameters"], *data: PyTree) -> tuple[Array, Array]:
        found = residuals(dict(zip(names, values, strict=True)), *data)
        return found, found

    return compiler.jit(jax.jacfwd(twice, has_aux=True), "less")


def _levenberg_marquardt(
    linearise: Callable[[Point], _Linearisation], values: Point, free: Free, least: Point, most: Point
) -> tuple[Point, _Linearisation]:
    damping, here = 1e-2, linearise(values)
    if not here.finite():
        raise InputError(
            "The starting vehicle is too far from the log to fit. Check its mass and rotors, and the "
            "log's units."
        )
    for _ in range(MAX_ITERATIONS):
        slopes = here.weighted(np.ones_like(free)).gradients().sum(axis=0) + PRIOR_PRECISION * values
        # One that presses against its bound sits this step out.
        moving = free & ~((values <= least) & (slopes > 0) | (values >= most) & (slopes < 0))
        hessian, gradient, scale = here.weighted(moving).hessian(), slopes[moving], here.scale()
        step = np.linalg.solve(hessian + damping * np.diag(hessian.diagonal()), gradient)
        length = abs(step).max(initial=0)
        trial = values.copy()
        trial[moving] -= step / max(1.0, length / MAX_STEP)
        trial = trial.clip(least, most)
        there = linearise(trial)
        if there.finite() and _loss(there.residuals / scale, trial) < _loss(here.residuals / scale, values):
            values, here, damping = trial, there, damping / 10
        else:
            damping = max(10 * damping, 1e-3)
        if length < FINAL_STEP:
            break
    return values, here


def _loss(scaled: Residuals, values: Point) -> float:
    misfit = DEGREES_OF_FREEDOM * np.log1p(scaled**2 / DEGREES_OF_FREEDOM).sum()
    return misfit + PRIOR_PRECISION * values @ values


def _standard_errors(optimum: _Linearisation, free: Free, groups: Int[np.ndarray, " windows"]) -> Point:
    """The sandwich estimate, with the prior's share: a parameter that nothing depends on gets 1."""
    weighted = optimum.weighted(free)
    gradients = np.zeros((groups.max() + 1, free.sum()))
    np.add.at(gradients, groups, weighted.gradients())
    inverse = np.linalg.inv(weighted.hessian())
    covariance = inverse @ (gradients.T @ gradients + PRIOR_PRECISION * np.eye(free.sum())) @ inverse
    errors = np.zeros(len(free))
    errors[free] = np.maximum(np.sqrt(covariance.diagonal()), 1e-4)
    return errors
