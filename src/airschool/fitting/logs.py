"""A flight log, cleaned and on an even clock."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from airschool.core.errors import InputError
from airschool.core.files import read_bytes
from airschool.core.sheets import MAX_BYTES, Sheet
from airschool.fitting import layouts, sd_card
from airschool.fitting.layouts import Layout

STEP = 0.01  # s
BRIDGED = 0.045  # s; a gap up to this long is interpolated over
LONGEST = 7200.0  # s


class Log(NamedTuple):
    """A row for each step, in SI units. `signals` has the quantities of its layout."""

    signals: dict[str, np.ndarray]
    usable: np.ndarray
    notes: list[str]

    @staticmethod
    def read(path: Path, rotors: int, layout: Layout | None = None) -> Log:
        title, signals = _raw(path, rotors, layout)
        times = signals.pop("time")[:, 0]
        kept = _in_order(times, path)
        times, signals = (
            times[kept] - times[kept][0],
            {name: values[kept] for name, values in signals.items()},
        )
        _check(signals, rotors, path)
        blanks = np.any([~np.isfinite(values).all(axis=1) for values in signals.values()], axis=0)
        clock, usable, spikes = (
            np.arange(int(times[-1] / STEP + 0.5) + 1) * STEP,
            np.bool(True),
            np.zeros_like(blanks),
        )
        for name, values in signals.items():
            good = np.isfinite(values).all(axis=1)
            if good.sum() < 10:
                raise InputError(f"The {name} in {path} is blank nearly throughout.")
            spiked = np.flatnonzero(good)[_spikes(name, values[good])]
            good[spiked], spikes[spiked] = False, True
            signals[name], covered = _resampled(name, times[good], values[good], clock)
            usable &= covered
        grounded = _grounded(signals)
        if (usable & ~grounded).sum() * STEP < 1:
            cause = (
                "never leaves the ground"
                if grounded.mean() > 0.5
                else "has under a second of unbroken flight"
            )
            raise InputError(f"The log {path} {cause}, so it says nothing of how the vehicle flies.")
        note = (
            f"{path.name} ({title}): {(usable & ~grounded).sum() * STEP:.1f} s of flight. Dropped "
            f"{blanks.sum()} rows with blanks, "
            f"{spikes.sum()} with spikes and {(~kept).sum()} out of order; {np.sum(~usable) * STEP:.1f} s "
            "of gaps, and "
            f"{(usable & grounded).sum() * STEP:.1f} s on or near the ground."
        )
        return Log(signals, usable & ~grounded, [note])

    @staticmethod
    def joined(logs: list[Log]) -> Log:
        """End to end, with what they all have. No window can span two of them."""
        shared = set.intersection(*({*log.signals} for log in logs))
        if not ({"commands", "rotor_speeds"} & shared and {"velocity", "accelerometer"} & shared):
            raise InputError(
                "These logs record different things. Fit each kind in turn, starting from the last result."
            )
        return Log(
            {name: np.concatenate([log.signals[name] for log in logs]) for name in sorted(shared)},
            np.concatenate(
                [np.append(log.usable[:-1], False) if log is not logs[-1] else log.usable for log in logs]
            ),
            [note for log in logs for note in log.notes],
        )

    def starts(self, steps: int) -> np.ndarray:
        """The rows from which this many further ones are all usable."""
        broken = np.cumsum(np.append(0, ~self.usable))
        return np.flatnonzero(broken[steps + 1 :] == broken[: -steps - 1])


def _raw(path: Path, rotors: int, layout: Layout | None) -> tuple[str, dict[str, np.ndarray]]:
    content = read_bytes(path, MAX_BYTES)
    binary = sd_card.decode(content, str(path)) if content.startswith(sd_card.MAGIC) else None
    sheet = None if binary else Sheet(path)
    names = [*binary] if binary else (sheet and sheet.names) or []
    title, layout = ("your columns", layout) if layout else layouts.recognised(names, rotors, str(path))
    wanted = [name.removeprefix("-") for columns in layout.values() for name in columns.names]
    if missing := [name for name in wanted if name not in names]:
        raise InputError(f"{path} has no column {missing[0]!r}. It has: {', '.join(names)[:300]}.")
    table = sheet.columns(wanted) if sheet else np.column_stack([(binary or {})[name] for name in wanted])
    parts = np.split(table, np.cumsum([len(columns.names) for columns in layout.values()])[:-1], axis=1)
    return title, {
        quantity: part * [-columns.scale if name.startswith("-") else columns.scale for name in columns.names]
        for (quantity, columns), part in zip(layout.items(), parts, strict=True)
    }


def _in_order(times: np.ndarray, path: Path) -> np.ndarray:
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


def _check(signals: dict[str, np.ndarray], rotors: int, path: Path) -> None:
    """Catches the usual mistakes of units."""
    for name in {"commands", "rotor_speeds"} & signals.keys():
        if signals[name].shape[1] != rotors:
            raise InputError(
                f"{path} has {name} for {signals[name].shape[1]} rotors, and the vehicle has {rotors}."
            )
    usual = {
        "commands": (0, rotors**0.5),
        "quaternion": (0.99, 1.01),
        "accelerometer": (4, 40),
        "body_rate": (0, 12),
        "velocity": (0, 80),
    }
    for name, (low, high) in usual.items():
        lengths = np.linalg.norm(signals.get(name, np.zeros((0, 1))), axis=1)
        if (lengths := lengths[np.isfinite(lengths)]).size and not low <= np.median(lengths) <= high:
            raise InputError(
                f"The {name} in {path} is typically {np.median(lengths):.3g} in size, not {low} to "
                f"{high:g}. Check its unit."
            )


def _spikes(name: str, values: np.ndarray) -> Any:
    """Rows that are far from their neighbours, beside both the noise and the signal's own range."""
    if name == "commands":
        return ((values < -0.01) | (values > 1.01)).any(axis=1)
    if name == "quaternion":
        return abs(np.linalg.norm(values, axis=1) - 1) > 0.05
    apart = abs(values - ndimage.median_filter(values, (9, 1), mode="mirror"))
    spread = np.ptp(np.percentile(values, [2, 98], axis=0), axis=0)
    return (apart > np.maximum(12 * np.percentile(apart, 80, axis=0), 0.3 * spread) + 1e-9).any(axis=1)


def _resampled(
    name: str, times: np.ndarray, values: np.ndarray, clock: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The values on the clock, and where they were not in a gap."""
    if name == "quaternion":  # q and -q are one attitude, and must not be averaged.
        flips = np.where((values[1:] * values[:-1]).sum(axis=1) < 0, -1, 1)
        values = values * np.cumprod(np.append(1, flips))[:, None]
    if (within_step := round(STEP / np.median(np.diff(times)))) > 1:
        # A command stands for the step after its row, and a measurement for the time around it.
        ahead = -((within_step + 1) // 2) + 1 if name == "commands" else 0
        values = ndimage.uniform_filter1d(values, within_step, axis=0, mode="nearest", origin=ahead)
    even = np.column_stack([np.interp(clock, times, column) for column in values.T])
    after = np.searchsorted(times, clock - 1e-6).clip(1, len(times) - 1)
    covered = (
        (times[after] - times[after - 1] <= BRIDGED)
        & (clock >= times[0] - STEP)
        & (clock <= times[-1] + STEP)
    )
    return even / np.linalg.norm(even, axis=1, keepdims=True) if name == "quaternion" else even, covered


def _grounded(signals: dict[str, np.ndarray]) -> np.ndarray:
    """Something other than the rotors is holding it up: they are slow, and yet it does not fall."""

    def smooth(values: np.ndarray) -> np.ndarray:
        return ndimage.uniform_filter1d(values, 21, axis=0, mode="nearest")

    push = smooth((signals.get("rotor_speeds", signals.get("commands", 0)) ** np.float64(2)).mean(axis=1))
    if "velocity" in signals:
        felt = np.linalg.norm(
            smooth(np.gradient(signals["velocity"], STEP, axis=0)) + np.array([0, 0, 9.81]), axis=1
        )
        unmoved = np.ptp(np.percentile(signals["position"], [1, 99], axis=0), axis=0).max() < 0.03
    else:
        felt, unmoved = np.linalg.norm(smooth(signals["accelerometer"]), axis=1), True
    if (
        unmoved
        and np.percentile(abs(smooth(signals["body_rate"]) - np.median(signals["body_rate"], axis=0)), 99)
        < 0.03
    ):
        return np.ones(len(push), bool)
    push_for_support = push / np.maximum(felt, 1.0)
    held = (push_for_support <= 0.55 * np.percentile(push_for_support, 90)) & (abs(felt - 9.81) < 1.5)
    if "position" in signals and held.any():
        height = signals["position"][:, 2]
        floor = np.median(height[held])
        held |= (height < floor + 0.1) & (floor < np.percentile(height, 1) + 0.05)
    return ndimage.binary_dilation(held, np.ones(61, bool))
