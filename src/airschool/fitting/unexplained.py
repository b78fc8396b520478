"""Measuring the force and the torque that a fitted model leaves unexplained."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from airschool.logs.cleaning import STEP

SPANS = np.array([2, 3, 5, 8, 12, 20, 32, 50])  # steps
TIMES = np.geomspace(0.02, 2.0, 21)  # s: the correlation times that are tried
NORMAL = 0.8  # the share of normal values that lie within `WITHIN` deviations
WITHIN = 1.2816


class Disturbance(NamedTuple):
    """An Ornstein-Uhlenbeck process on each axis."""

    deviations: Float[np.ndarray, " axes"]  # of the acceleration
    time: float  # s

    @staticmethod
    def of(errors: Float[np.ndarray, "rows axes"], starts: Int[np.ndarray, " windows"]) -> Disturbance:
        """`errors` are those of a velocity or a rate, predicted one step ahead.

        Summed over a span, a sensor's noise stays as it is and a true disturbance grows, which parts them.
        """
        sums = np.vstack([0 * errors[0], np.cumsum(errors, axis=0, dtype=float)])
        # A percentile is used, so that one knock does not count as weather.
        spread = np.array(
            [np.quantile(abs(sums[starts + span] - sums[starts]), NORMAL, axis=0) for span in SPANS]
        )
        variances = (spread / WITHIN) ** 2 + 1e-20
        fits = [_fitted(variances, time) for time in TIMES]
        best = int(np.argmin([misfit for _, misfit in fits]))
        return Disturbance(fits[best][0] ** 0.5, float(TIMES[best]))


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
