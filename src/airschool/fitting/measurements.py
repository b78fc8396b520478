"""The imperfections that a log shows, as the `[measured]` table of a vehicle file."""

import math
from typing import Any

import numpy as np

from airschool.fitting.findings import Findings, FittedValue
from airschool.fitting.parameters import DELAY_UNIT, SAG_UNIT
from airschool.logs.log import Log
from airschool.vehicles.file import Measured
from airschool.vehicles.multirotor import Multirotor

MOST_DELAY = 0.2  # s, the most that a task takes
# For each key: its label and unit, the signal whose noise it is, and what turns that into the unit.
_NOISES = {
    "vibration": ("vibration in the gyro", "rad/s", "body_rate", 1.0),
    "position_noise": ("noise on the position", "m", "position", 1.0),
    "velocity_noise": ("noise on the velocity", "m/s", "velocity", 1.0),
    "attitude_noise": ("noise on the attitude", "rad", "quaternion", 2.0),
}


def of(
    before: Measured, log: Log, vehicle: Multirotor, found: Findings
) -> tuple[dict[str, Any], list[FittedValue]]:
    """The table, and its values to be shown. What this log does not show stays as it was `before`."""
    table, shown = before.model_dump(), []

    def fitted(key: str, label: str, unit: str, scale: float, names: list[str]) -> None:
        errors = [found.errors[name] for name in names]
        error = None
        if names and None not in errors:
            table[key] = _rounded(max(0.0, scale * sum(found.parameters[name] for name in names)))
            error = scale * math.hypot(*filter(None, errors))
        shown.append(FittedValue(label, table[key], error, unit))

    delays = ["delay"]
    if "rotor_speeds" in log.signals:
        # It then has two parts: from the command to the rotor, and from there to the gyro. A table may have
        # been merged from several streams, so that its second part is mostly the skew between their clocks.
        delays = ["motor_delay", "delay"] if log.described else ["motor_delay"]
    fitted("delay", "delay of the commands", "s", DELAY_UNIT, delays)
    table["delay"] = min(table["delay"], MOST_DELAY)
    fitted("estimate_delay", "delay of the estimate", "s", DELAY_UNIT, ["estimate_delay"])
    fitted("sag", "sag of the thrust", "", SAG_UNIT, ["sag"])
    for key, (label, unit, signal, scale) in _NOISES.items():
        if signal in log.noise:
            table[key] = _rounded(scale * log.noise[signal])
            shown.append(FittedValue(label, table[key], 0.0, unit))
    loads = (found.force, "force", "N", vehicle.mass), (found.torque, "torque", "N m", [*vehicle.inertia])
    for disturbance, key, unit, inertia in loads:
        if disturbance:
            # With the IMU alone, only the force along z is known, and it stands for the others.
            sizes = np.resize(disturbance.deviations, 3) * inertia
            table[key], table[f"{key}_time"] = [*map(_rounded, sizes)], _rounded(disturbance.time)
            shown.append(FittedValue(f"unexplained {key}, largest", max(table[key]), 0.0, unit))
    return table, shown


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
