"""What a log holds, in our units and frames, before it is cleaned."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

type Signal = Float[np.ndarray, "rows columns"]
type Times = Float[np.ndarray, " rows"]


class Stream(NamedTuple):
    """One quantity, at the times when it was logged. A value that is missing is NaN."""

    times: Times  # s, on the clock that all streams of the log share
    values: Signal


class RotorPlan(NamedTuple):
    """The airframe as the firmware was told of it, with the rotors in the order of the log's columns."""

    places: Float[np.ndarray, "rotors 2"]  # forward and left, in any one unit
    anticlockwise: tuple[bool, ...] | None  # seen from above; None if the log does not say


class RawLog(NamedTuple):
    """`streams` has any of these, in SI units, with the world's z up and the body forward, left and up.

    - `body_rate`, and `accelerometer`, which is the specific force in the body's frame
    - `position`, `velocity` and `quaternion` (w first), as the vehicle's estimator had them
    - `commands`: what each motor's controller was sent, from 0 to 1
    - `rotor_speeds`, in rad/s, if they were measured
    - `voltage`, of the battery
    - `airborne`: 1 while the firmware held that it flew, and otherwise 0; each value lasts until the next
    """

    title: str  # the format, and the firmware if known
    streams: dict[str, Stream]
    plan: RotorPlan | None = None
    # The firmware's model of thrust, as c0 + c1 u + c2 u² of the command u, in any unit.
    thrust_shape: tuple[float, float, float] | None = None
    faster: str = ""  # A sentence on how to have the motors logged more often.
    notes: tuple[str, ...] = ()  # what was assumed, and what was damaged or left out
    every_command: bool = False  # as against samples of a faster loop
    described: bool = True  # whether the format itself fixes its frames and units
