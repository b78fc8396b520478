"""Fills in ArduPilot's motor commands, which it logs at 10 Hz, from the demands that it mixes into them."""

import numpy as np

from airschool.logs.formats.common import nearest
from airschool.logs.raw import Stream

_SAME_LOOP = 0.0026  # s
_FEWEST = 50  # commands to compare with
_TOLERANCE = 0.2  # of the motors' variation about their mean


def remix(commands: Stream, demands: Stream, shape: tuple[float, float, float]) -> Stream | None:
    """Commands at the times of `demands`: of roll, pitch, yaw and throttle. None if they do not explain them.

    Until a motor saturates, its thrust is linear in the demands. The weights are fitted to the commands that
    were logged, since they depend on the frame, the version and the air's density.
    """
    constant, linear, square = shape
    rows = nearest(demands.times, commands.times)
    inputs = np.column_stack([demands.values, np.ones(len(demands.times))])
    thrusts = constant + linear * commands.values + square * commands.values**2
    running = ((thrusts > 0.01) & (linear + 2 * square * commands.values > 0)).all(axis=1)
    paired = running & (np.abs(demands.times[rows] - commands.times) < _SAME_LOOP)
    paired &= (thrusts < 0.99).all(axis=1) & np.isfinite(inputs[rows]).all(axis=1)
    if paired.sum() < max(_FEWEST, running.sum() / 2):
        return None
    known, thrusts = inputs[rows[paired]], thrusts[paired]
    weights = np.linalg.lstsq(known, thrusts)[0]
    for _ in range(2):  # The mixer is not linear while the motors spool up, and those rows must not count.
        misses = np.abs(thrusts - known @ weights).max(axis=1)
        good = misses <= np.quantile(misses, 0.9)
        weights = np.linalg.lstsq(known[good], thrusts[good])[0]
    errors = thrusts - known @ weights
    if _unevenness(errors[good]) >= _TOLERANCE * _unevenness(thrusts[good]):
        return None
    mixed = inputs @ weights
    # What is left is mostly the slow compensation for the battery's voltage, so it can be interpolated.
    for motor, error in enumerate(errors.T):
        mixed[:, motor] += np.interp(demands.times, commands.times[paired], error)
    grid = np.linspace(0, 1, 1001)
    grid = grid[linear + 2 * square * grid > 0]
    filled = np.interp(np.clip(mixed, 0, 1), constant + linear * grid + square * grid**2, grid)
    # On the ground the demands do not reach the motors.
    beside = nearest(commands.times, demands.times)
    return Stream(demands.times, np.where(running[beside, None], filled, commands.values[beside]))


def _unevenness(thrusts: np.ndarray) -> float:
    """How much the differences between motors vary, which is what turns the vehicle."""
    return float((thrusts - thrusts.mean(axis=1, keepdims=True)).std(axis=0).mean())
