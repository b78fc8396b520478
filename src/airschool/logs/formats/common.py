"""What every reader needs: checked streams, guarded calls into libraries, and the same words for faults."""

import bisect
import contextlib
import importlib
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType

import numpy as np
from jaxtyping import Int

from airschool.core.errors import InputError
from airschool.logs.raw import RotorPlan, Stream, Times

RPM = np.pi / 30  # rad/s
GRAVITY = 9.80665  # m/s². Importing that of `vehicles.body` would load JAX.
CUT_OFF = "The log is cut off. Its whole records were read."
DAMAGED = "The log is damaged in places. What could not be read was left out."

# No multirotor reaches these, so a larger value is a damaged one.
_LARGEST = {
    "body_rate": 200.0,
    "accelerometer": 2000.0,
    "position": 1e7,
    "velocity": 1000.0,
    "quaternion": 1.1,
    "commands": 1.0,
    "rotor_speeds": 30_000.0,
    "voltage": 1000.0,
    "airborne": 1.0,
}
_FLAT_CELL = 2.0  # V. A sensor that reads less than one empty cell is not connected.
_DAY = 86_400.0  # s
_STRAY = 10.0  # s from its neighbour, beyond which a first or last sample is stale or damaged


def library(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise InputError("This needs the logs extra. In a clone: pip install '.[logs]'") from None


@contextlib.contextmanager
def guarded(path: Path, kind: str) -> Iterator[None]:
    """Silences a library, and turns whatever a damaged file makes it raise into an `InputError`."""
    with (
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
    ):
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {str(error)[:120]!a}"
            raise InputError(f"{path} is too damaged to read as {kind} ({cause}).") from error


def checked_size(path: Path, limit: int) -> int:
    try:
        size = path.stat().st_size
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if size > limit:
        raise InputError(f"{path} is larger than the limit of {limit:,} bytes for such a log.")
    return size


def printable(text: object) -> str:
    """Text from a log, made fit for a terminal."""
    return "".join(letter for letter in str(text)[:80] if letter.isprintable()).strip()


def not_a_multirotor(source: object, kind: str) -> InputError:
    return InputError(f"{source} is the log of {kind}. Only multirotors with fixed rotors can be modelled.")


def plan_from_bearings(bearings: Sequence[float], spins: str | None) -> RotorPlan:
    """Bearings are degrees clockwise from the nose. Spins are A for anticlockwise, and C for clockwise."""
    angles = np.radians(bearings)
    places = np.column_stack([np.cos(angles), -np.sin(angles)]).round(12)
    return RotorPlan(places, None if spins is None else tuple(spin == "A" for spin in spins))


def usable(found: Mapping[str, Stream | None]) -> dict[str, Stream]:
    """The streams that say something, in order of time, with NaN for values that cannot be true."""
    streams = {}
    for name, stream in found.items():
        if stream is None:
            continue
        rows = in_order(stream.times, trim=name != "airborne")
        values = stream.values[rows].astype(float)
        values[~(np.abs(values) <= _LARGEST[name])] = np.nan
        if _says_something(name, values):
            streams[name] = Stream(stream.times[rows], values)
    return streams


def _says_something(name: str, values: np.ndarray) -> bool:
    if not np.isfinite(values).any(axis=0).all():
        return False
    if name == "airborne":
        return True
    if len(values) < 2:
        return False
    if name == "voltage":
        return bool(np.nanmedian(values) > _FLAT_CELL)
    moving = np.nan_to_num(values).any(axis=0)
    return bool(moving.all() if name == "rotor_speeds" else moving.any())


def in_order(times: Times, trim: bool = True) -> Int[np.ndarray, " kept"]:
    """The most rows whose times increase. The others are repeats, or have a damaged time."""
    rows = np.flatnonzero(np.isfinite(times))
    if len(rows) == 0:
        return rows
    rows = rows[np.abs(times[rows] - np.quantile(times[rows], 0.5, method="lower")) < _DAY]
    if not (np.diff(times[rows]) > 0).all():
        rows = rows[_longest_rise(times[rows].tolist())]
    while trim and len(rows) > 2 and times[rows[1]] - times[rows[0]] > _STRAY:
        rows = rows[1:]
    while trim and len(rows) > 2 and times[rows[-1]] - times[rows[-2]] > _STRAY:
        rows = rows[:-1]
    return rows


def _longest_rise(times: list[float]) -> list[int]:
    """Patience sorting: `ends[n]` is the earliest time at which a rising run of n + 1 rows can end."""
    ends: list[float] = []
    lengths = []
    for time in times:
        length = bisect.bisect_left(ends, time)
        repeated = length < len(ends) and ends[length] == time
        ends[length : length + 1] = [time]
        lengths.append(-1 if repeated else length)
    rows: list[int] = []
    for row in reversed(range(len(times))):
        if lengths[row] == len(ends) - len(rows) - 1 >= 0:
            rows.append(row)
    return rows[::-1]


def usual_step(times: Times) -> float:
    """The mean length of the step that a random moment falls in, so that gaps count for much."""
    steps = np.diff(times[in_order(times)])
    return float(steps @ steps / steps.sum()) if len(steps) else np.inf


def require(streams: Mapping[str, Stream], source: object, gyro: str, motors: str) -> None:
    """`gyro` and `motors` each name what is missing, and the setting that logs it."""
    if "body_rate" not in streams:
        raise InputError(f"{source} has no gyro: {gyro}")
    if "commands" not in streams and "rotor_speeds" not in streams:
        raise InputError(f"{source} has no motor signal: {motors}")


def nearest(times: Times, moments: Times) -> Int[np.ndarray, " moments"]:
    """For each moment, the row of the nearest among increasing `times`."""
    return np.searchsorted((times[1:] + times[:-1]) / 2, moments)


def fastest(*candidates: Stream | None) -> Stream | None:
    """The first of these, unless a later one is clearly faster or has fewer gaps."""
    best, best_step = None, np.inf
    for stream in candidates:
        if stream is not None and 1.5 * (step := usual_step(stream.times)) < best_step:
            best, best_step = stream, step
    return best
