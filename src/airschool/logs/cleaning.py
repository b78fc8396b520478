"""Taking the blanks and spikes out of one stream, and putting it on the fit's clock."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool
from scipy import ndimage

from airschool.core.errors import InputError
from airschool.logs.raw import Signal, Stream, Times

STEP = 0.01  # s
BRIDGED = 0.045  # s; a gap up to this long, or of one row, is interpolated over
FAST = 24.0  # rows a second, below which a stream cannot show a motor's lag
SLOWEST = 0.55  # s between rows
LONGEST = 7200.0  # s

type RowMask = Bool[np.ndarray, " rows"]


class Cleaned(NamedTuple):
    """A stream, and the times of the rows that it has lost."""

    times: Times
    values: Signal
    blanks: Times
    spikes: Times
    disordered: int

    @staticmethod
    def of(name: str, stream: Stream, path: Path) -> Cleaned:
        ordered = _in_order(stream.times, path)
        times, values = stream.times[ordered], stream.values[ordered]
        blank = ~np.isfinite(values).all(axis=1)
        if (~blank).sum() < 10:
            raise InputError(f"The {name} in {path} is blank nearly throughout.")
        spiked = np.zeros(len(times), bool)
        spiked[~blank] = _spikes(name, values[~blank], 1 / np.median(np.diff(times)))
        good = ~(blank | spiked)
        if good.sum() < 10:
            raise InputError(f"The {name} in {path} is out of range nearly throughout. Check its unit.")
        values = values[good]
        if name == "quaternion":  # q and -q are one attitude, and must not be averaged.
            flips = np.where((values[1:] * values[:-1]).sum(axis=1) < 0, -1, 1)
            values = values * np.cumprod(np.append(1, flips))[:, None]
        return Cleaned(times[good], values, times[blank], times[spiked], int((~ordered).sum()))

    @property
    def rate(self) -> float:
        return float(1 / np.median(np.diff(self.times)))

    def at(self, clock: Times) -> Signal:
        """Measurements that come faster than the clock are averaged over the step around each tick."""
        if self.rate < 1.5 / STEP:
            return _interpolated(self.times, self.values, clock)
        return self.mean(clock - STEP / 2, held=False)

    def mean(self, clock: Times, held: bool) -> Signal:
        """Over the step after each tick. A value is `held` until the next, or else runs straight to it."""
        if not held and self.rate < 1.5 / STEP:
            return _interpolated(self.times, self.values, clock + STEP / 2)
        times = np.concatenate([[self.times[0] - LONGEST], self.times, [self.times[-1] + LONGEST]])
        values = np.vstack([self.values[0], self.values, self.values[-1]])
        between = values[:-1] if held else (values[:-1] + values[1:]) / 2
        sums = np.vstack([0 * values[0], np.cumsum(between * np.diff(times)[:, None], axis=0)])
        return (_interpolated(times, sums, clock + STEP) - _interpolated(times, sums, clock)) / STEP

    def covers(self, clock: Times) -> RowMask:
        """Where the clock is not in a gap between these rows."""
        after = np.searchsorted(self.times, clock - 1e-6).clip(1, len(self.times) - 1)
        bridged = self.times[after] - self.times[after - 1] <= max(BRIDGED, 2.5 / self.rate)
        return bridged & (clock >= self.times[0] - STEP) & (clock <= self.times[-1] + STEP)


def _interpolated(times: Times, values: Signal, clock: Times) -> Signal:
    return np.column_stack([np.interp(clock, times, column) for column in values.T])


def _in_order(times: Times, path: Path) -> RowMask:
    """Which rows to keep: those whose time is there, and later than all before."""
    known = np.where(np.isfinite(times), times, -np.inf)
    if len(times) > 4:
        # One wrong time, far ahead, would otherwise shut out all the rows after it.
        known[known > ndimage.median_filter(known, 5, mode="nearest") + 1.0] = -np.inf
    kept = known > np.append(-np.inf, np.maximum.accumulate(known)[:-1])
    if kept.sum() < max(20, len(times) / 2):
        raise InputError(f"The log {path} has too few rows, or its time does not rise from row to row.")
    interval, length = np.median(np.diff(times[kept])), np.ptp(times[kept])
    if interval > SLOWEST or length > LONGEST:
        raise InputError(
            f"The rows of {path} are {interval:.3g} s apart and span {length:.4g} s. A log needs 2 rows "
            f"a second or more, for up to {LONGEST:g} s. Check the unit of its time."
        )
    return kept


def _spikes(name: str, values: Signal, rate: float) -> RowMask:
    """Rows that are far from their neighbours, beside both the noise and the signal's own range."""
    if name == "commands":
        return (values.min(axis=1) < -0.01) | (values.max(axis=1) > 1.01)
    if name == "quaternion":
        return abs(np.linalg.norm(values, axis=1) - 1) > 0.05
    # In a slow stream, a manoeuvre looks like a spike unless it is compared with its next neighbours alone.
    width = 9 if rate > FAST else 3
    medians = np.column_stack([ndimage.median_filter(column, width, mode="mirror") for column in values.T])
    apart = abs(values - medians)
    noise = np.percentile(apart, 80, axis=0)
    extent = np.ptp(np.percentile(values, [2, 98], axis=0), axis=0)
    return (apart > np.maximum(12 * noise, (0.3 if rate > FAST else 3) * extent) + 1e-9).any(axis=1)
