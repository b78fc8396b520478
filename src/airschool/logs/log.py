"""A flight log, cleaned and on an even clock."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import ndimage

from airschool.core.errors import InputError
from airschool.core.files import read_bytes
from airschool.core.sheets import MAX_BYTES, Sheet
from airschool.logs import layouts, units
from airschool.logs.formats import sd_card
from airschool.logs.layouts import Layout
from airschool.vehicles.body import GRAVITY

STEP = 0.01  # s
BRIDGED = 0.045  # s; a gap up to this long is interpolated over
LONGEST = 7200.0  # s

type Signal = Float[np.ndarray, "rows columns"]
type Times = Float[np.ndarray, " rows"]
type RowMask = Bool[np.ndarray, " rows"]


class Log(NamedTuple):
    """A row for each step, in SI units. `signals` has the quantities of its layout."""

    signals: dict[str, Signal]
    usable: RowMask
    notes: list[str]

    @staticmethod
    def read(path: Path, rotors: int, layout: Layout | None = None) -> Log:
        title, raw = _raw(path, rotors, layout)
        times = raw.pop("time")[:, 0]
        in_order = _in_order(times, path)
        times = times[in_order] - times[in_order][0]
        raw = {name: values[in_order] for name, values in raw.items()}
        units.check_sizes(raw, rotors, path)

        clock = np.arange(int(times[-1] / STEP + 0.5) + 1) * STEP
        signals, covered = {}, np.ones(len(clock), bool)
        blanks, spikes = np.zeros(len(times), bool), np.zeros(len(times), bool)
        for name, values in raw.items():
            good = np.isfinite(values).all(axis=1)
            blanks |= ~good
            if good.sum() < 10:
                raise InputError(f"The {name} in {path} is blank nearly throughout.")
            spiked = np.flatnonzero(good)[_spikes(name, values[good])]
            good[spiked], spikes[spiked] = False, True
            if good.sum() < 10:
                raise InputError(f"The {name} in {path} is out of range nearly throughout. Check its unit.")
            signals[name] = _resampled(name, times[good], values[good], clock)
            covered &= _covered(times[good], clock)

        grounded = _grounded(signals)
        usable = covered & ~grounded
        if usable.sum() * STEP < 1:
            cause = "has under a second of unbroken flight"
            if grounded.mean() > 0.5:
                cause = "never leaves the ground"
            raise InputError(f"The log {path} {cause}, so it says nothing of how the vehicle flies.")
        note = (
            f"{path.name} ({title}): {usable.sum() * STEP:.1f} s of flight. Dropped {blanks.sum()} rows with "
            f"blanks, {spikes.sum()} with spikes and {(~in_order).sum()} out of order; "
            f"{(~covered).sum() * STEP:.1f} s of gaps, and {(covered & grounded).sum() * STEP:.1f} s on or "
            "near the ground."
        )
        log = Log(signals, usable, [note])
        units.check_frames(signals, log.starts(units.SPAN), STEP, path)
        return log

    @staticmethod
    def joined(logs: list[Log]) -> Log:
        """End to end, with what they all have. No window can span two of them."""
        shared = set.intersection(*({*log.signals} for log in logs))
        if not ({"commands", "rotor_speeds"} & shared and {"velocity", "accelerometer"} & shared):
            raise InputError(
                "These logs record different things. Fit each kind in turn, starting from the last result."
            )
        signals = {name: np.concatenate([log.signals[name] for log in logs]) for name in sorted(shared)}
        usable = np.concatenate([log.usable for log in logs])
        ends = np.cumsum([len(log.usable) for log in logs]) - 1
        usable[ends[:-1]] = False
        return Log(signals, usable, [note for log in logs for note in log.notes])

    def starts(self, steps: int) -> Int[np.ndarray, " windows"]:
        """The rows from which this many further ones are all usable."""
        broken = np.cumsum(np.append(0, ~self.usable))
        return np.flatnonzero(broken[steps + 1 :] == broken[: -steps - 1])


def _raw(path: Path, rotors: int, layout: Layout | None) -> tuple[str, dict[str, Signal]]:
    """The title of the log's layout, and its quantities as they were logged but for their units."""
    content = read_bytes(path, MAX_BYTES)
    if content.startswith(sd_card.MAGIC):
        expected = layout or layouts.known(rotors)[layouts.SD_CARD]
        decoded = sd_card.decode(content, str(path), layouts.column_names(expected))
        title, layout = _matched(layout, list(decoded), rotors, path)
        table = np.column_stack([decoded[name] for name in layouts.column_names(layout)])
    else:
        sheet = Sheet(path)
        title, layout = _matched(layout, sheet.names or [], rotors, path)
        table = sheet.columns(layouts.column_names(layout))
    signals, first = {}, 0
    for quantity, columns in layout.items():
        signals[quantity] = columns.converted(table[:, first : first + len(columns.names)])
        first += len(columns.names)
    return title, signals


def _matched(layout: Layout | None, names: list[str], rotors: int, path: Path) -> tuple[str, Layout]:
    if layout is None:
        return layouts.recognised(names, rotors, str(path))
    for name in layouts.column_names(layout):
        if name not in names:
            raise InputError(f"{path} has no column {name!r}. It has: {', '.join(names)[:300]}.")
    return "your columns", layout


def _in_order(times: Times, path: Path) -> RowMask:
    """Which rows to keep: those whose time is there, and later than all before."""
    known = np.where(np.isfinite(times), times, -np.inf)
    kept = known > np.append(-np.inf, np.maximum.accumulate(known)[:-1])
    if kept.sum() < max(20, len(times) / 2):
        raise InputError(f"The log {path} has too few rows, or its time does not rise from row to row.")
    interval, length = np.median(np.diff(times[kept])), np.ptp(times[kept])
    if interval > BRIDGED or length > LONGEST:
        raise InputError(
            f"The rows of {path} are {interval:.3g} s apart and span {length:.4g} s. A log needs 25 rows "
            f"a second or more, for up to {LONGEST:g} s. Check the unit of its time."
        )
    return kept


def _spikes(name: str, values: Signal) -> RowMask:
    """Rows that are far from their neighbours, beside both the noise and the signal's own range."""
    if name == "commands":
        return (values.min(axis=1) < -0.01) | (values.max(axis=1) > 1.01)
    if name == "quaternion":
        return abs(np.linalg.norm(values, axis=1) - 1) > 0.05
    apart = abs(values - ndimage.median_filter(values, (9, 1), mode="mirror"))
    noise = np.percentile(apart, 80, axis=0)
    extent = np.ptp(np.percentile(values, [2, 98], axis=0), axis=0)
    return (apart > np.maximum(12 * noise, 0.3 * extent) + 1e-9).any(axis=1)


def _resampled(name: str, times: Times, values: Signal, clock: Times) -> Signal:
    if name == "quaternion":  # q and -q are one attitude, and must not be averaged.
        flips = np.where((values[1:] * values[:-1]).sum(axis=1) < 0, -1, 1)
        values = values * np.cumprod(np.append(1, flips))[:, None]
    rows_in_step = round(STEP / np.median(np.diff(times)))
    if rows_in_step > 1:
        # A command stands for the step after its row, and a measurement for the time around it.
        origin = -((rows_in_step - 1) // 2) if name == "commands" else 0
        values = ndimage.uniform_filter1d(values, rows_in_step, axis=0, mode="nearest", origin=origin)
    even = np.column_stack([np.interp(clock, times, column) for column in values.T])
    if name == "quaternion":
        even /= np.linalg.norm(even, axis=1, keepdims=True)
    return even


def _covered(times: Times, clock: Times) -> RowMask:
    """Where the clock is not in a gap between these times."""
    after = np.searchsorted(times, clock - 1e-6).clip(1, len(times) - 1)
    bridged = times[after] - times[after - 1] <= BRIDGED
    return bridged & (clock >= times[0] - STEP) & (clock <= times[-1] + STEP)


def _grounded(signals: dict[str, Signal]) -> RowMask:
    """Something other than the rotors is holding it up: they are slow, and yet it does not fall."""
    speeds = signals["rotor_speeds" if "rotor_speeds" in signals else "commands"]
    if _never_moves(signals):
        return np.ones(len(speeds), bool)
    if "velocity" in signals:
        specific_force = np.gradient(signals["velocity"], STEP, axis=0) + np.array([0, 0, GRAVITY])
    else:
        specific_force = signals["accelerometer"]
    support = np.linalg.norm(_smoothed(specific_force), axis=1)
    effort = _smoothed(speeds**2).mean(axis=1) / np.maximum(support, 1.0)
    held = (effort <= 0.55 * np.percentile(effort, 90)) & (abs(support - GRAVITY) < 1.5)
    if "position" in signals and held.any():
        height = signals["position"][:, 2]
        floor = np.median(height[held])
        if floor < np.percentile(height, 1) + 0.05:
            held |= height < floor + 0.1
    return ndimage.binary_dilation(held, np.ones(61, bool))


def _never_moves(signals: dict[str, Signal]) -> bool:
    if "position" in signals:
        extent = np.ptp(np.percentile(signals["position"], [1, 99], axis=0), axis=0)
        if extent.max() >= 0.03:
            return False
    rates = signals["body_rate"]
    return bool(np.percentile(abs(_smoothed(rates) - np.median(rates, axis=0)), 99) < 0.03)


def _smoothed(values: Signal) -> Signal:
    return ndimage.uniform_filter1d(values, 21, axis=0, mode="nearest")
