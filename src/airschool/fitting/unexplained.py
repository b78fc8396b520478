"""Measuring the force and the torque that a fitted model leaves unexplained."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import ndimage

from airschool.logs.cleaning import STEP, RowMask
from airschool.logs.units import Logged

SPANS = np.array([2, 3, 5, 8, 12, 20, 32, 50])  # steps
TIMES = np.geomspace(0.02, 1.0, 18)  # s: the correlation times that are tried
STEADY = 301  # steps; what lasts longer is wind, or weight off centre, which training varies anyway
CALM = 0.25  # the share of the windows that count as calm
NORMAL = 0.8  # the share of normal values that lie within `WITHIN` deviations
WITHIN = 1.2816


class Disturbance(NamedTuple):
    """An Ornstein-Uhlenbeck process on each axis."""

    deviations: Float[np.ndarray, " axes"]  # of the acceleration
    time: float  # s

    @staticmethod
    def of(
        errors: Float[np.ndarray, "rows axes"], usable: RowMask, starts: Int[np.ndarray, " windows"]
    ) -> Disturbance:
        """`errors` are those of a velocity or a rate, predicted one step ahead.

        Summed over a span, a sensor's noise stays as it is and a true disturbance grows, which parts them.
        """
        flown = usable[: len(errors), None].astype(float)
        total, count = (ndimage.uniform_filter1d(each, STEADY, axis=0) for each in (errors * flown, flown))
        errors = (errors - total / np.maximum(count, 1e-6)) * flown
        sums = np.vstack([0 * errors[0], np.cumsum(errors, axis=0, dtype=float)])
        # A percentile is used, so that one knock does not count as weather.
        spread = np.array(
            [np.quantile(abs(sums[starts + span] - sums[starts]), NORMAL, axis=0) for span in SPANS]
        )
        variances = (spread / WITHIN) ** 2 + 1e-20
        fits = [_fitted(variances, time) for time in TIMES]
        best = int(np.argmin([misfit for _, misfit in fits]))
        return Disturbance(fits[best][0] ** 0.5, float(TIMES[best]))


def calmest(signals: Logged, starts: Int[np.ndarray, " windows"]) -> Int[np.ndarray, " calm"]:
    """In a hard manoeuvre the model's own faults swamp the air's, and they would not be felt in a hover."""
    motors = signals["commands" if "commands" in signals else "rotor_speeds"].mean(axis=1)
    stirring = np.linalg.norm(signals["body_rate"], axis=1) + 3 * abs(motors / np.median(motors[starts]) - 1)
    if "velocity" in signals:
        stirring += np.linalg.norm(signals["velocity"], axis=1) / 3
    # Over a long stretch, so that the choice does not favour the lulls in a disturbance.
    stirred = ndimage.uniform_filter1d(stirring, 3 * SPANS[-1])[starts + SPANS[-1] // 2]
    return starts[stirred <= np.quantile(stirred, CALM)]


def _fitted(
    variances: Float[np.ndarray, "spans axes"], time: float
) -> tuple[Float[np.ndarray, " axes"], float]:
    """The variance of the acceleration on each axis at this correlation time, and the relative misfit."""
    lengths = SPANS * STEP / time
    shapes = np.column_stack([2 * time**2 * (lengths - 1 + np.exp(-lengths)), np.ones(len(SPANS))])
    found, misfit = [], 0.0
    for column in variances.T:
        relative = shapes / column[:, None]
        parts = np.linalg.lstsq(relative, np.ones(len(SPANS)))[0]
        if parts.min() < 0:  # Then one of the two is absent.
            parts = (parts > 0) * relative.sum(axis=0) / (relative**2).sum(axis=0)
        found.append(parts[0])
        misfit += float(((relative @ parts - 1) ** 2).sum())
    return np.array(found), misfit
