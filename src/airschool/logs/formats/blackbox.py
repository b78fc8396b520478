"""Blackbox logs of Betaflight and its relatives: what their fields mean."""

import re
import struct
from collections.abc import Callable
from pathlib import Path

import numpy as np

from airschool import frames
from airschool.core.errors import InputError
from airschool.core.files import read_bytes
from airschool.logs.formats import blackbox_frames, common
from airschool.logs.formats.blackbox_frames import BlackboxTable, numbers
from airschool.logs.raw import RawLog, RotorPlan, Signal, Stream

MAX_BYTES = 512 * 2**20
MAX_LOGS = 1000
FASTER = "In Betaflight's Blackbox tab, choose a logging rate of 500 Hz or more (`blackbox_sample_rate`)."

# Each list starts with the least filtered.
_GYROS = "gyroUnfilt", "gyroRaw", "gyroADCafterRpm", "gyroADC", "gyroData"
_ACCELEROMETERS = "accUnfiltered", "accADCafterRpm", "accSmooth"
_OTHERS = (
    "imuQuaternion",
    "motor",
    "eRPM",
    "omegaUnfiltered",
    "omega",
    "quat",
    "pos",
    "vel",
    "debug",
    "vbatLatest",
    "vbat",
)
_GYRO_SCALED = "6"  # the `debug_mode` that logs the unfiltered gyro, up to Betaflight 4.4

# Betaflight's usual mixers, in degrees clockwise from the nose. The log does not say which is in use.
_BEARINGS = {4: (135, 45, -135, -45), 6: (150, 30, -150, -30, 90, -90)}
_UNIT_QUATERNION = 8127  # in INDIflight


def read(path: Path) -> list[RawLog]:
    parts = read_bytes(path, MAX_BYTES).split(blackbox_frames.MAGIC, MAX_LOGS + 1)[1:]
    if not parts:
        raise InputError(f"{path} is not a Blackbox log.")
    if len(parts) > MAX_LOGS:
        raise InputError(f"{path} holds more than the limit of {MAX_LOGS} logs.")
    logs, faults = [], []
    for number, part in enumerate(parts, 1):
        which = f"log {number} of {len(parts)}" if len(parts) > 1 else ""
        try:
            logs.append(interpret(blackbox_frames.decode(part, is_wanted), which))
        except InputError as error:
            faults.append(f"{which.capitalize() or 'It'} {error}")
    if not logs:
        raise InputError(f"{path} has no Blackbox log that can be used. {' '.join(faults[:3])}")
    skipped = tuple(f"{fault} It was skipped." for fault in faults)
    return [logs[0]._replace(notes=logs[0].notes + skipped), *logs[1:]]


def is_wanted(field: str) -> bool:
    match = re.fullmatch(r"(\w+)(\[1?[0-9]\])?", field)
    return match is not None and match[1] in (*_GYROS, *_ACCELEROMETERS, *_OTHERS)


def interpret(table: BlackboxTable, which: str = "") -> RawLog:
    """An error's message reads on from the log's name."""
    firmware = common.printable(table.header.get("Firmware revision", ""))
    firmware = " ".join(firmware.split()[:2])
    notes = list(table.notes)
    commands = _commands(table)
    rotors = commands.shape[1]
    if rotors < 4:
        kind = "a tricopter or a helicopter" if rotors == 3 else "a fixed wing or a helicopter"
        raise InputError(f"is of {kind}, with {rotors} motor(s). Only multirotors can be modelled.")
    signals = {
        "body_rate": _gyro(table, firmware, notes.append),
        "accelerometer": _accelerometer(table),
        "quaternion": _attitude(table),
        "commands": commands,
        "rotor_speeds": _rotor_speeds(table, rotors),
        "voltage": _voltage(table, firmware),
    }
    if firmware.lower().startswith("indiflight"):
        signals |= _indiflight(table, signals)
    times = table.columns["time"] * 1e-6
    streams = common.usable({name: Stream(times, each) for name, each in signals.items() if each is not None})
    if "body_rate" not in streams:
        raise InputError("has no gyro (`gyroADC`). Set `blackbox_disable_gyro = OFF`.")
    if "commands" not in streams:
        raise InputError("has motors that never leave idle. Arm the vehicle, and fly.")
    if "accelerometer" not in streams:
        notes.append("The accelerometer is not logged. Enable it, and set `blackbox_disable_acc = OFF`.")
    title = ", ".join(part for part in ("Blackbox", firmware, which) if part)
    return RawLog(title, streams, _plan(rotors, notes.append), None, FASTER, tuple(notes))


def _vector(table: BlackboxTable, name: str, size: int) -> Signal | None:
    """None if the field is not logged, or is always zero."""
    keys = [f"{name}[{index}]" for index in range(size)]
    if not all(key in table.columns for key in keys):
        return None
    values = np.column_stack([table.columns[key] for key in keys]).astype(float)
    return values if values.any() else None


def _version(firmware: str) -> tuple[int, int]:
    match = re.search(r"([0-9]+)\.([0-9]+)", firmware)
    return (int(match[1]), int(match[2])) if match else (0, 0)


def _positive(table: BlackboxTable, key: str) -> int:
    value = numbers(table.header, key)[0]
    if value <= 0:
        raise InputError(f"has a damaged header: its {key} is {value}.")
    return value


def _commands(table: BlackboxTable) -> Signal:
    rotors = 0
    while f"motor[{rotors}]" in table.columns:
        rotors += 1
    if rotors == 0:
        raise InputError("has no motor signal (`motor[0]`). Set `blackbox_disable_motors = OFF`.")
    if "motorOutput" in table.header:
        limits = numbers(table.header, "motorOutput")
    else:
        limits = numbers(table.header, "minthrottle") + numbers(table.header, "maxthrottle")
    low, high = limits[0], limits[-1]
    if high <= low:
        raise InputError(f"has a damaged header: its motors run from {low} to {high}.")
    outputs = np.column_stack([table.columns[f"motor[{index}]"] for index in range(rotors)])
    commands = np.clip((outputs - low) / (high - low), 0, 1)
    commands[outputs > 1.1 * high] = np.nan
    return commands


def _gyro(table: BlackboxTable, firmware: str, note: Callable[[str], None]) -> Signal | None:
    logged = {name: values for name in _GYROS if (values := _vector(table, name, 3)) is not None}
    if not logged:
        return None
    name, values = next(iter(logged.items()))
    scale = _gyro_scale(table)
    if name == "gyroRaw":  # INAV logs it in degrees a second, whatever the scale.
        return np.radians(values)
    if name in ("gyroADC", "gyroData"):
        debug = _vector(table, "debug", 3)
        is_old = firmware.startswith("Betaflight") and (4, 0) <= _version(firmware) < (4, 5)
        if is_old and table.header.get("debug_mode") == _GYRO_SCALED and debug is not None:
            return np.radians(debug)
        note("Only the filtered gyro is logged. Its filters add a few milliseconds to the delay.")
    return values * scale


def _gyro_scale(table: BlackboxTable) -> float:
    """In rad/s for each count. The header has the bits of a 32-bit float."""
    text = table.header.get("gyro_scale", table.header.get("gyro.scale", ""))
    if not re.fullmatch(r"0x[0-9a-fA-F]{1,8}", text):
        raise InputError("has a damaged header: it gives no `gyro_scale`.")
    (scale,) = struct.unpack("<f", struct.pack("<I", int(text, 16)))
    if table.header.get("Firmware type") == "Baseflight":  # It counts in radians a microsecond.
        scale = np.degrees(scale * 1e6)
    if not 1e-3 < scale < 10:
        raise InputError(f"has a damaged header: its `gyro_scale` is {scale:.3g}.")
    return float(np.radians(scale)) / (10 if table.header.get("blackbox_high_resolution") == "1" else 1)


def _accelerometer(table: BlackboxTable) -> Signal | None:
    for name in _ACCELEROMETERS:
        if (values := _vector(table, name, 3)) is not None:
            return values * common.GRAVITY / _positive(table, "acc_1G")
    return None


def _attitude(table: BlackboxTable) -> Signal | None:
    """After 4.5, Betaflight logs x, y and z of the quaternion whose w is positive."""
    parts = _vector(table, "imuQuaternion", 3)
    if parts is None:
        return None
    parts /= 2**15 - 1
    return np.column_stack([np.sqrt(np.maximum(1 - (parts**2).sum(axis=1), 0)), parts])


def _rotor_speeds(table: BlackboxTable, rotors: int) -> Signal | None:
    electrical = _vector(table, "eRPM", rotors)  # in hundreds a minute
    if electrical is None:
        return None
    return electrical * 100 * common.RPM / (_positive(table, "motor_poles") / 2)


def _voltage(table: BlackboxTable, firmware: str) -> Signal | None:
    if "vbat" in table.columns:  # INAV
        return table.columns["vbat"][:, None] / 100
    if "vbatLatest" not in table.columns:
        return None
    counts = table.columns["vbatLatest"][:, None]
    name, version = firmware.partition(" ")[0], _version(firmware)
    # The limits of a cell's voltage changed their unit together with the field: 330 is in hundredths.
    if re.match(r"[0-9]{3},", table.header.get("vbatcellvoltage", "")):
        return counts / 100
    if name == "Betaflight" and version >= (4, 0):
        return counts / 100
    if version >= {"Betaflight": (3, 1), "Cleanflight": (2, 0), "EmuFlight": (0, 0)}.get(name, (9999, 0)):
        return counts / 10
    if "vbatscale" not in table.header:
        return None
    # The oldest logs hold the reading of a 12-bit converter of 3.3 V, behind a divider given in tenths.
    return counts * 3.3 / 4095 * _positive(table, "vbatscale") / 10


def _indiflight(table: BlackboxTable, signals: dict[str, Signal | None]) -> dict[str, Signal | None]:
    """TU Delft's fork also logs its estimates, in north, east and down, and rotor speeds in rad/s."""
    found: dict[str, Signal | None] = {}
    rotors = sum(name.startswith("motor[") for name in table.columns)
    for name in "omega", "omegaUnfiltered":
        speeds = _vector(table, name, rotors)
        # Without telemetry from the ESCs, it logs the speeds that it expects.
        if speeds is not None and table.header.get("dshot_bidir") == "1":
            found["rotor_speeds"] = speeds
    if (attitude := _vector(table, "quat", 4)) is not None:
        found["quaternion"] = frames.quaternion_from_ned(attitude / _UNIT_QUATERNION)
    if (position := _vector(table, "pos", 3)) is not None:
        found["position"] = frames.from_ned(position / 1000)
    if (velocity := _vector(table, "vel", 3)) is not None:
        found["velocity"] = frames.from_ned(velocity / 100)
    # In May 2024 its sensors turned from forward, left and up to forward, right and down, with no change of
    # version. Rotors push upwards, so the sign of the accelerometer tells which this log has.
    force, rate = signals["accelerometer"], signals["body_rate"]
    if force is not None and rate is not None and force[:, 2].mean() < 0:
        found |= {"accelerometer": frames.from_ned(force), "body_rate": frames.from_ned(rate)}
    return found


def _plan(rotors: int, note: Callable[[str], None]) -> RotorPlan | None:
    if rotors not in _BEARINGS:
        note(f"Blackbox does not say where the {rotors} motors are.")
        return None
    note(f"Blackbox does not say where the motors are. Betaflight's order for {rotors} in an X was assumed.")
    return common.plan_from_bearings(_BEARINGS[rotors], None)
