"""Which columns of a log hold what, and in which units. Nothing is guessed: a layout is known, or given."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from airschool.core import tables
from airschool.core.errors import InputError, unknown
from airschool.vehicles.body import GRAVITY

_TURNING = {"rad/s": 1.0, "deg/s": np.pi / 180, "rpm": np.pi / 30}
_FORCE = {"m/s2": 1.0, "g": GRAVITY}
# For each quantity, its number of columns (None: one for each rotor) and its units.
QUANTITIES: dict[str, tuple[int | None, dict[str, float]]] = {
    "time": (1, {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}),
    "position": (3, {"m": 1.0, "cm": 1e-2, "mm": 1e-3}),
    "quaternion": (4, {"wxyz": 1.0}),
    "velocity": (3, {"m/s": 1.0, "cm/s": 1e-2, "mm/s": 1e-3}),
    "body_rate": (3, _TURNING | {"mrad/s": 1e-3}),
    "accelerometer": (3, _FORCE),
    "commands": (None, {"fraction": 1.0, "percent": 0.01, "uint16": 1 / 65535, "us": 1e-3}),
    "rotor_speeds": (None, _TURNING | {"erpm/6": np.pi / 180, "erpm/7": np.pi / 210}),
    "voltage": (1, {"v": 1.0, "mv": 1e-3}),
}
_ZEROS = {("commands", "us"): 1000.0}  # the reading that means none, where that is not 0
OURS, SD_CARD, GIVEN = "airschool", "Crazyflie SD card", "your columns"  # titles of layouts


class Columns(NamedTuple):
    names: list[str]
    signs: list[float]
    scale: float
    zero: float

    def converted(self, values: Float[np.ndarray, "rows columns"]) -> Float[np.ndarray, "rows columns"]:
        """In SI units, or for commands from 0 to 1."""
        return (values * self.signs - self.zero) * self.scale


type Layout = dict[str, Columns]  # by quantity


def column_names(layout: Layout) -> list[str]:
    return [name for columns in layout.values() for name in columns.names]


def parse(table: dict[str, Any], source: str) -> Layout:
    layout = {quantity: _columns(quantity, entry, source) for quantity, entry in table.items()}
    has_motion = {"position", "quaternion", "velocity"} <= layout.keys() or "accelerometer" in layout
    has_motors = "commands" in layout or "rotor_speeds" in layout
    if not (has_motion and has_motors and {"time", "body_rate"} <= layout.keys()):
        raise InputError(
            f"{source} must give time and body_rate; commands or rotor_speeds; and either the "
            "accelerometer or all of position, quaternion and velocity."
        )
    return layout


def _columns(quantity: str, entry: object, source: str) -> Columns:
    if quantity not in QUANTITIES:
        raise unknown("quantity", quantity, QUANTITIES)
    count, units = QUANTITIES[quantity]
    if (
        not isinstance(entry, dict)
        or entry.keys() != {"columns", "unit"}
        or not isinstance(entry["columns"], list)
    ):
        raise InputError(
            f'In {source}, write {quantity} as {{ columns = ["…"], unit = "{next(iter(units))}" }}.'
        )
    unit = str(entry["unit"]).lower()
    if unit not in units:
        raise unknown(f"unit of {quantity}", unit, units)
    names = [str(name).strip().lower() for name in entry["columns"]]
    if not names or (count and len(names) != count):
        raise InputError(f"In {source}, {quantity} needs {count or 'some'} columns.")
    return Columns(
        names=[name.removeprefix("-") for name in names],
        signs=[-1.0 if name.startswith("-") else 1.0 for name in names],
        scale=units[unit],
        zero=_ZEROS.get((quantity, unit), 0.0),
    )


def read(path: Path) -> Layout:
    return parse(tables.nest(tables.read_toml(path)), str(path))


def recognised(names: Collection[str], rotors: int, source: str) -> tuple[str, Layout]:
    for title, layout in known(rotors).items():
        if all(name in names for name in column_names(layout)):
            return title, layout
    raise InputError(
        f"The columns of {source} are in no known layout, so their units are not known. Say what they are "
        f"with --columns FILE.toml. It has: {', '.join(names)[:300] or 'no header'}."
    )


def known(rotors: int) -> dict[str, Layout]:
    def each(form: str, unit: str, parts: Iterable[str | int] = "xyz") -> dict[str, Any]:
        return {"columns": [form.format(part) for part in parts], "unit": unit}

    def one(name: str, unit: str) -> dict[str, Any]:
        return {"columns": [name], "unit": unit}

    motors = range(1, rotors + 1)
    idsia = {
        "quaternion": each("q{}", "wxyz", "wxyz"),
        "time": one("t", "s"),
        "position": each("{}", "m"),
        "velocity": each("v{}", "m/s"),
        "body_rate": each("w{}", "rad/s"),
    }
    described = {
        OURS: {
            "quaternion": each("q{}", "wxyz", "wxyz"),
            "time": one("time_s", "s"),
            "position": each("{}_m", "m"),
            "velocity": each("v{}_m_per_s", "m/s"),
            "body_rate": each("rate_{}_rad_per_s", "rad/s"),
            "commands": each("motor_{}", "fraction", motors),
        },
        "IDSIA, raw": idsia
        | {
            "commands": each("m{}_thrust", "fraction", motors),
            "rotor_speeds": each("m{}_erpm", "erpm/6", motors),
            "voltage": one("vbat", "v"),
        },
        "IDSIA": idsia | {"rotor_speeds": each("m{}_rads", "rad/s", motors)},
        "NanoBench": idsia
        | {
            "position": each("p{}", "m"),
            "body_rate": each("imu_gyro_{}", "rad/s"),
            "commands": each("motor_motor_m{}", "uint16", motors),
        },
        SD_CARD: {
            "time": one("time", "s"),
            "body_rate": each("gyro.{}", "deg/s"),
            "accelerometer": each("acc.{}", "g"),
            "commands": each("motor.m{}", "uint16", motors),
        },
    }
    return {title: parse(table, title) for title, table in described.items()}
