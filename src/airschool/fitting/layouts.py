"""Which columns of a log hold what, and in which units. Nothing is guessed: a layout is known, or given."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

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
    "commands": (None, {"fraction": 1.0, "percent": 0.01, "uint16": 1 / 65535}),
    "rotor_speeds": (None, _TURNING | {"erpm/6": np.pi / 180, "erpm/7": np.pi / 210}),
    "voltage": (1, {"v": 1.0, "mv": 1e-3}),
}


class Columns(NamedTuple):
    names: list[str]  # one that begins with a minus sign is negated
    scale: float


Layout = dict[str, Columns]


def parse(table: dict[str, Any], source: str) -> Layout:
    layout = {}
    for quantity, entry in table.items():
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
        if (unit := str(entry["unit"]).lower()) not in units:
            raise unknown(f"unit of {quantity}", unit, units)
        if len(entry["columns"]) != (count or max(1, len(entry["columns"]))):
            raise InputError(f"In {source}, {quantity} needs {count or 'some'} columns.")
        layout[quantity] = Columns([str(name).strip().lower() for name in entry["columns"]], units[unit])
    moving = {"position", "quaternion", "velocity"} <= layout.keys() or "accelerometer" in layout
    if not (
        moving and {"time", "body_rate"} <= layout.keys() and {"commands", "rotor_speeds"} & layout.keys()
    ):
        raise InputError(
            f"{source} must give time and body_rate; commands or rotor_speeds; and either the "
            "accelerometer or all of position, quaternion and velocity."
        )
    return layout


def read(path: Path) -> Layout:
    return parse(tables.nest(tables.read_toml(path)), str(path))


def recognised(names: Collection[str], rotors: int, source: str) -> tuple[str, Layout]:
    for title, layout in _known(rotors).items():
        if all(name in names for columns in layout.values() for name in columns.names):
            return title, layout
    raise InputError(
        f"The columns of {source} are in no known layout, so their units are not known. Say what they are "
        "with "
        f"--columns FILE.toml. It has: {', '.join(names)[:300] or 'no header'}."
    )


def _known(rotors: int) -> dict[str, Layout]:
    def each(form: str, unit: str, parts: Any = "xyz") -> dict[str, Any]:
        return {"columns": [form.format(part) for part in parts], "unit": unit}

    def one(name: str, unit: str) -> dict[str, Any]:
        return {"columns": [name], "unit": unit}

    motors, attitude = range(1, rotors + 1), {"quaternion": each("q{}", "wxyz", "wxyz")}
    idsia = attitude | {
        "time": one("t", "s"),
        "position": each("{}", "m"),
        "velocity": each("v{}", "m/s"),
        "body_rate": each("w{}", "rad/s"),
    }
    known = {
        "airschool": attitude
        | {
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
        "Crazyflie SD card": {
            "time": one("time", "s"),
            "body_rate": each("gyro.{}", "deg/s"),
            "accelerometer": each("acc.{}", "g"),
            "commands": each("motor.m{}", "uint16", motors),
        },
    }
    return {title: parse(table, title) for title, table in known.items()}
