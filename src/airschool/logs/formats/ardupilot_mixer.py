"""Fills in ArduPilot's motor commands, which it logs at 10 Hz, from the demands that it mixes into them."""

import numpy as np

from airschool.logs.formats.common import nearest
from airschool.logs.raw import Signal, Stream

_SAME_LOOP = 0.0026  # s
_FEWEST = 50  # commands to compare with
_TOLERANCE = 0.2  # of the motors' variation about their mean


def remix(commands: Stream, demands: Stream, shape: tuple[float, float, float]) -> Stream | None:
    """Commands at the times of the demands of roll, pitch, yaw and throttle. None if those do not give them.

    Until a motor saturates, its thrust is linear in the demands. The weights are fitted to the commands that
    were logged, since they depend on the frame, the version and the air's density.
    """
    constant, linear, square = shape
    inputs = np.column_stack([demands.values, np.ones(len(demands.times))])
    thrusts = constant + linear * commands.values + square * commands.values**2
    running = ((thrusts > 0.01) & (linear + 2 * square * commands.values > 0)).all(axis=1)
    rows = nearest(demands.times, commands.times)
    finite = np.isfinite(inputs).all(axis=1)
    paired = running & (np.abs(demands.times[rows] - commands.times) < _SAME_LOOP)
    paired &= (thrusts < 0.99).all(axis=1) & (rows > 0) & finite[rows] & finite[rows - 1]
    if paired.sum() < max(_FEWEST, running.sum() / 2):
        return None
    # The output that is logged may be that of the loop before.
    fits = [_fit(inputs[rows[paired] - loops], thrusts[paired]) for loops in (0, 1)]
    unexplained, weights, errors = min(fits, key=lambda fit: fit[0])
    if not unexplained < _TOLERANCE:
        return None
    mixed = inputs @ weights
    # What is left is mostly the slow compensation for the battery's voltage, so it can be interpolated.
    for motor, error in enumerate(errors.T):
        mixed[:, motor] += np.interp(demands.times, commands.times[paired], error)
    grid = np.linspace(0, 1, 1001)
    grid = grid[linear + 2 * square * grid > 0]
    filled = np.interp(mixed, constant + linear * grid + square * grid**2, grid)
    filled[((mixed < 0) | (mixed > 1)).any(axis=1)] = np.nan  # One motor's limit changes all the others.
    # On the ground the demands do not reach the motors.
    beside = nearest(commands.times, demands.times)
    return Stream(demands.times, np.where(running[beside, None], filled, commands.values[beside]))


def _fit(inputs: Signal, thrusts: Signal) -> tuple[float, Signal, Signal]:
    """The share of the thrusts that is unexplained, the weights, and the errors."""
    weights = np.linalg.lstsq(inputs, thrusts)[0]
    for _ in range(2):  # The mixer is not linear while the motors spool up, and those rows must not count.
        misses = np.abs(thrusts - inputs @ weights).max(axis=1)
        good = misses <= np.quantile(misses, 0.9)
        weights = np.linalg.lstsq(inputs[good], thrusts[good])[0]
    errors = thrusts - inputs @ weights
    variation = _unevenness(thrusts[good])
    return _unevenness(errors[good]) / variation if variation > 1e-6 else np.inf, weights, errors


def _unevenness(thrusts: Signal) -> float:
    """How much the differences between motors vary, which is what turns the vehicle."""
    return float((thrusts - thrusts.mean(axis=1, keepdims=True)).std(axis=0).mean())
