"""A flight log, cleaned and on an even clock."""

import contextlib
import types
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from airschool.core.errors import InputError
from airschool.logs import units
from airschool.logs.cleaning import FAST, STEP, Cleaned, RowMask
from airschool.logs.formats import binary, px4_airframes, tables
from airschool.logs.ground import grounded
from airschool.logs.layouts import Layout
from airschool.logs.raw import RawLog, RotorPlan, Signal, Stream, Times

MOTORS = "commands", "rotor_speeds"
ESTIMATE = "position", "velocity", "quaternion"
GYRO_LIMIT = 34.0  # rad/s; flight gyros stop at 2,000°/s
STRETCH = 500  # rows
LOOP_RATE = 200.0  # rows a second, from which each logged command is as good as held until the next


class Log(NamedTuple):
    """A row for each step, in SI units.

    `signals` has the quantities of a `RawLog`, and two that show how far the battery has drained:
    `elapsed`, in seconds of flight, and `voltage`, which is only its trend.
    """

    signals: dict[str, Signal]
    usable: RowMask
    notes: list[str]
    noise: Mapping[str, float] = types.MappingProxyType({})  # the deviation of each measurement's white noise
    too_slow: str = ""  # why its motors show no quick motion, and the remedy; empty if they do
    plan: RotorPlan | None = None
    thrust_shape: tuple[float, float, float] | None = None
    described: bool = False
    numbers: tuple[int, ...] = ()  # the firmware's own for each motor, once they have been put in order

    @staticmethod
    def of(raw: RawLog, path: Path) -> Log:
        if not raw.described:
            units.check_sizes({name: stream.values for name, stream in raw.streams.items()}, path)
        streams = _cleaned(raw, path)
        motors = streams["commands" if "commands" in streams else "rotor_speeds"]
        clock = motors.times[0] + np.arange(int(np.ptp(motors.times) / STEP + 0.5) + 1) * STEP
        streams = _worth_using(streams, motors.times)
        signals = {name: _resampled(name, stream, clock, raw) for name, stream in streams.items()}
        covered = np.all([stream.covers(clock) for stream in streams.values()], axis=0)
        covered &= abs(signals["body_rate"]).max(axis=1) < GYRO_LIMIT
        on_ground = grounded(signals, _airborne(raw.streams.get("airborne"), clock))
        usable = covered & ~on_ground
        if usable.sum() * STEP < 1:
            cause = (
                "never leaves the ground"
                if on_ground.mean() > 0.5
                else "has under a second of unbroken flight"
            )
            raise InputError(f"The log {path} {cause}, so it says nothing of how the vehicle flies.")
        signals |= _drain(raw.streams.get("voltage"), clock, usable)
        blanks = np.unique(np.concatenate([stream.blanks for stream in streams.values()]))
        spikes = np.unique(np.concatenate([stream.spikes for stream in streams.values()]))
        note = (
            f"{path.name} ({raw.title}): {usable.sum() * STEP:.1f} s of flight. Dropped {len(blanks)} rows "
            f"with blanks, {len(spikes)} with spikes and {motors.disordered} out of order; "
            f"{(~covered).sum() * STEP:.1f} s of gaps, and {(covered & on_ground).sum() * STEP:.1f} s on or "
            "near the ground."
        )
        measured = {name: stream for name, stream in streams.items() if name in (*ESTIMATE, "body_rate")}
        noise = {name: _noise(stream, clock, usable) for name, stream in measured.items()}
        slowest = min(streams["body_rate"].rate, motors.rate)
        what = "gyro" if slowest < motors.rate else "motors"
        too_slow = f"{path.name} has its {what} {slowest:.0f} times a second, which is too slow. {raw.faster}"
        log = Log(
            signals,
            usable,
            [note, *raw.notes],
            noise,
            too_slow * (slowest < FAST),
            raw.plan,
            raw.thrust_shape,
            raw.described,
        )
        if raw.described and not raw.plan and (plan := px4_airframes.usual_plan(log.rotors)):
            assumed = "Assumed: an X, with its motors in the order of PX4 and ArduPilot."
            log = log._replace(plan=plan, notes=[*log.notes, assumed])
        if not raw.described:
            units.check_frames(signals, log.starts(2 * units.SPAN), STEP, path)
        return log

    @staticmethod
    def joined(logs: list[Log]) -> Log:
        """End to end, with what they all have. No window can span two of them."""
        shared = set.intersection(*({*log.signals} for log in logs))
        if not ({*MOTORS} & shared and {"velocity", "accelerometer"} & shared):
            raise InputError(
                "These logs record different things. Fit each kind in turn, starting from the last result."
            )
        notes = list(dict.fromkeys(note for log in logs for note in log.notes))
        if lost := {name for log in logs for name in log.signals} - shared:
            notes.append(f"Not used, since only some of the logs have it: {', '.join(sorted(lost))}.")
        if "commands" in shared:
            usual = [np.median(log.signals["commands"][log.usable]) for log in logs]
            if max(usual) > 1.25 * min(usual):
                notes.append(
                    "Check that these logs are of one vehicle and load: their usual commands are "
                    f"{min(usual):.2f} to {max(usual):.2f}."
                )
        usable = np.concatenate([log.usable for log in logs])
        ends = np.cumsum([len(log.usable) for log in logs]) - 1
        usable[ends[:-1]] = False
        return logs[0]._replace(
            signals={name: np.concatenate([log.signals[name] for log in logs]) for name in sorted(shared)},
            usable=usable,
            notes=notes,
            noise={name: max(log.noise.get(name, 0.0) for log in logs) for name in logs[0].noise},
            too_slow=max(log.too_slow for log in logs),
        )

    @property
    def seconds(self) -> float:
        """Of flight."""
        return float(self.usable.sum() * STEP)

    @property
    def rotors(self) -> int:
        return next(self.signals[name].shape[1] for name in MOTORS if name in self.signals)

    def with_motors(self, order: Sequence[int]) -> Log:
        """With these of its motors' columns, in this order."""
        moved = {name: self.signals[name][:, order] for name in MOTORS if name in self.signals}
        return self._replace(signals=self.signals | moved)

    def excerpts(self, rows: int) -> Log:
        """About this many usable rows at most, in stretches that are spread over the whole of it."""
        stretches = np.arange(len(self.usable)) // STRETCH
        flown = np.unique(stretches[self.usable])
        wanted = np.linspace(0, len(flown) - 1, min(len(flown), rows // STRETCH)).round().astype(int)
        kept = np.flatnonzero(np.isin(stretches, flown[wanted]))
        usable = self.usable[kept] & (np.diff(kept, append=kept[-1] + 1) == 1)
        return self._replace(
            signals={name: values[kept] for name, values in self.signals.items()}, usable=usable
        )

    def starts(self, steps: int) -> Int[np.ndarray, " windows"]:
        """The rows from which this many further ones are all usable."""
        broken = np.cumsum(np.append(0, ~self.usable))
        return np.flatnonzero(broken[steps + 1 :] == broken[: -steps - 1])


def read(path: Path, rotors: int, layout: Layout | None = None) -> list[Log]:
    """The flights in one file. `rotors` and `layout` are for tables, which do not describe themselves."""
    reader = binary.reader_for(path)
    if reader and layout:
        raise InputError(f"{path} says itself what it holds, so leave --columns out.")
    logs, refusals = [], []
    for raw in reader(path) if reader else [tables.read(path, rotors, layout)]:
        try:
            logs.append(Log.of(raw, path))
        except InputError as error:
            refusals.append(error)
    if not logs:
        raise refusals[-1]
    logs[0].notes.extend(f"Left out one of the file's logs. {error}" for error in refusals)
    return logs


def _cleaned(raw: RawLog, path: Path) -> dict[str, Cleaned]:
    """A firmware logs much that the fit can do without, so a poor stream of that kind is passed over."""
    needed = {"body_rate", "commands" if "commands" in raw.streams else "rotor_speeds"}
    streams = {}
    for name, stream in raw.streams.items():
        if name in ("airborne", "voltage"):
            continue
        optional = raw.described and name not in needed
        with contextlib.suppress(InputError) if optional else contextlib.nullcontext():
            streams[name] = Cleaned.of(name, stream, path)
    if not ("accelerometer" in streams or {*ESTIMATE} <= streams.keys()):
        raise InputError(f"{path} has neither an accelerometer, nor a position, velocity and attitude.")
    return streams


def _worth_using(streams: dict[str, Cleaned], logged: Times) -> dict[str, Cleaned]:
    """Without those that are so slow or so broken that the others do better alone."""
    patchy = {name for name, stream in streams.items() if stream.covers(logged).mean() < 0.5}
    left_out = set()
    if "accelerometer" in streams and not {*ESTIMATE} <= streams.keys() - patchy:
        left_out |= {*ESTIMATE}
    if {*MOTORS} <= streams.keys() and ("rotor_speeds" in patchy or streams["rotor_speeds"].rate < FAST):
        left_out.add("rotor_speeds")
    elif {*MOTORS} <= streams.keys() and streams["commands"].rate < FAST:
        left_out.add("commands")
    return {name: stream for name, stream in streams.items() if name not in left_out}


def _resampled(name: str, stream: Cleaned, clock: Times, raw: RawLog) -> Signal:
    """A command stands for the step after its row, and a measurement for the time around it."""
    if name == "commands":
        return stream.mean(clock, held=stream.rate > LOOP_RATE or (raw.every_command and stream.rate > FAST))
    even = stream.at(clock)
    return even / np.linalg.norm(even, axis=1, keepdims=True) if name == "quaternion" else even


def _airborne(stream: Stream | None, clock: Times) -> RowMask:
    if stream is None or not len(stream.times):
        return np.ones(len(clock), bool)
    return stream.values[(np.searchsorted(stream.times, clock, side="right") - 1).clip(0), 0] > 0.5


def _drain(voltage: Stream | None, clock: Times, usable: RowMask) -> dict[str, Signal]:
    """The voltage's dips under load belong to the thrust curve, so only its trend is kept."""
    elapsed = np.cumsum(usable) * STEP
    found = {"elapsed": elapsed[:, None]}
    if voltage is not None and (known := np.isfinite(voltage.times) & (voltage.values[:, 0] > 0)).sum() > 1:
        volts = np.interp(clock, voltage.times[known], voltage.values[known, 0])
        found["voltage"] = np.polyval(np.polyfit(elapsed[usable], volts[usable], 1), elapsed)[:, None]
    return found


def _noise(stream: Cleaned, clock: Times, usable: RowMask) -> float:
    """As a controller at the fit's rate would see it. A fourth difference takes out the true motion."""
    if stream.rate < 1.5 / STEP:
        values, flying = stream.values, np.interp(stream.times, clock, usable, left=0, right=0) == 1
    else:
        values, flying = stream.at(clock), usable
    rough: Float[np.ndarray, "rows columns"] = np.diff(values, 4, axis=0)[flying[2:-2]] / 70**0.5
    if not rough.size:
        return 0.0
    # The sum over the axes is shared among three, so that a quaternion's gives half its angle.
    return float(np.linalg.norm(np.percentile(abs(rough), 68.3, axis=0)) / 3**0.5)
