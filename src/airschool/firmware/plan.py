"""The test flight: what is asked of the vehicle, and when."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from airschool.firmware.world import Three

HEIGHT, STEP = 1.5, 1.0  # m
LENGTH, LAP, RAMP = 2.0, 5.5, 2.0  # m and s: the figure of eight, and the time that it takes to speed up
CLIMB_TIME, SINK = 4.0, 0.4  # s and m/s
# Seconds for each part. The policy flies those from "hand-over" to "rest".
PARTS = {"take-off": 10.0, "hand-over": 6.0, "step": 5.0, "path": 2 * LAP + 2 * RAMP, "rest": 3.0}
PARTS |= {"hand-back": 4.0, "landing": 7.0}
BEGINS = dict(zip(PARTS, np.cumsum([0.0, *PARTS.values()]).tolist(), strict=False))
DURATION = sum(PARTS.values())

FAULTS = {
    "positioning": "the satellites, or the motion capture, are lost",
    "setpoints": "setpoints stop",
    "jump": "setpoints stop, and the position that is measured jumps by 5 m",
    "nan": "each setpoint has NaN for its north position and velocity",
}
JUMP = np.array([5.0, 0.0, 0.0])  # m


class Setpoint(NamedTuple):
    position: Three  # m from where the vehicle stood
    velocity: Three = np.zeros(3)
    acceleration: Three = np.zeros(3)


def part_at(time: float) -> str:
    return next(name for name in reversed(PARTS) if time >= BEGINS[name])


def is_compared(time: float) -> bool:
    return BEGINS["hand-over"] <= time < BEGINS["hand-back"]


def place_at(times: Float[np.ndarray, "*times"]) -> Float[np.ndarray, "*times 3"]:
    """The setpoint's position. It ends below the ground, as a landing does."""
    climbed = np.clip(times / CLIMB_TIME, 0.0, 1.0)
    height = HEIGHT * climbed**2 * (3 - 2 * climbed) - SINK * _ramped(times - BEGINS["landing"])
    along = times - BEGINS["path"]
    angle = 2 * np.pi / LAP * (_ramped(along) - _ramped(along - PARTS["path"] + RAMP))
    aside = STEP * (times >= BEGINS["step"])
    return np.stack([LENGTH / 2 * np.sin(angle), aside + LENGTH / 4 * np.sin(2 * angle), height], axis=-1)


def setpoint_at(time: float) -> Setpoint:
    step = 0.01
    before, now, after = place_at(time + step * np.arange(-1, 2))
    if abs(after - before).max() > STEP / 2:
        return Setpoint(now)
    return Setpoint(now, (after - before) / (2 * step), (after - 2 * now + before) / step**2)


def _ramped(times: Float[np.ndarray, "*times"]) -> Float[np.ndarray, "*times"]:
    """The integral of a rate that rises smoothly from 0 to 1."""
    share = np.clip(times / RAMP, 0.0, 1.0)
    return RAMP * share**3 * (1 - share / 2) + np.maximum(times - RAMP, 0.0)
