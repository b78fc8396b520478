"""Telling the rows of a log in which the vehicle stands on the ground, or is held, from those of flight."""

import numpy as np
from scipy import ndimage

from airschool.logs.cleaning import STEP, RowMask
from airschool.logs.raw import Signal
from airschool.vehicles.body import GRAVITY

LASTING = 41  # rows for which a vehicle must seem to stand
MARGIN = 30  # rows before and after the ground, that are left out too


def grounded(signals: dict[str, Signal], airborne: RowMask) -> RowMask:
    """Something other than the rotors is holding it up: they are slow, and yet it does not fall.

    `airborne` is what the firmware held, or true throughout.
    """
    speeds = signals["rotor_speeds" if "rotor_speeds" in signals else "commands"]
    if _never_moves(signals):
        return np.ones(len(speeds), bool)
    if "accelerometer" in signals:
        specific_force = signals["accelerometer"]
    else:
        specific_force = np.gradient(signals["velocity"], STEP, axis=0) + np.array([0, 0, GRAVITY])
    support = np.linalg.norm(_smoothed(specific_force), axis=1)
    effort = _smoothed(speeds**2).mean(axis=1) / np.maximum(support, 1.0)
    # Only rows near a hover are compared, as the effort for a newton changes with the throttle.
    hovering = abs(support - GRAVITY) < 1.5
    usual = np.percentile(effort[hovering], 90) if hovering.any() else 0.0
    held = (effort <= 0.55 * usual) & hovering
    # In mid-flight, drag or a motor's lag can look the same for a moment.
    lasting = ndimage.binary_opening(held, np.ones(LASTING, bool), border_value=1)
    held &= lasting & (np.linalg.norm(_smoothed(signals["body_rate"]), axis=1) < 1.0)
    if "position" in signals and held.any():
        height = signals["position"][:, 2]
        floor = np.median(height[held])
        if floor < np.percentile(height, 1) + 0.05:
            held |= height < floor + 0.1
    return ndimage.binary_dilation(held | ~airborne, np.ones(2 * MARGIN + 1, bool))


def _never_moves(signals: dict[str, Signal]) -> bool:
    if "position" in signals:
        extent = np.ptp(np.percentile(signals["position"], [1, 99], axis=0), axis=0)
        if extent.max() >= 0.03:
            return False
    rates = signals["body_rate"]
    return bool(np.percentile(abs(_smoothed(rates) - np.median(rates, axis=0)), 99) < 0.03)


def _smoothed(values: Signal) -> Signal:
    return ndimage.uniform_filter1d(values, 21, axis=0, mode="nearest")
