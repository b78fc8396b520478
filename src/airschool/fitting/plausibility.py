"""Refusing a fit that no real vehicle could give, and naming its likely cause."""

from typing import NamedTuple

import numpy as np

from airschool.core.arrays import Scalar
from airschool.core.errors import InputError
from airschool.vehicles.handling import Handling
from airschool.vehicles.multirotor import Multirotor

LEAST_USUAL_SPEED = 0.04
EXPONENTS = 0.5, 4.0
MOST_THRUST_TO_WEIGHT = 25.0  # The 5-inch racer has 11.
INERTIA = 0.01, 1.5  # over mass times arm squared, which is what all the mass would give at the rotors
MOST_LAG = 0.5  # s
MOST_DRAG = 3.0  # 1/s, over the mass: it would fall no faster than 3 m/s
MOST_YAW_TORQUE = 1.0  # arms
MOST_DRAG_HEIGHT = 5.0  # arms; it also stands for the blades' flapping, so it may be above the rotors

_COMMANDS = 'Check the unit of the commands: pulses of 1000 to 2000 µs need unit = "us".'
_SPEEDS = "Check the unit of the rotor speeds, and the vehicle's `motor.top_speed`."
_TURNS = "Check the unit of body_rate, and the distances between the rotors."
_CLOCK = "Check the unit of the time, and that the motors and the sensors share a clock."
_AIR = "Check the unit of the velocity, and fly in still air."
_FRAMES = "The body's axes must be forward, left and up, and the world's z up."


class _Figure(NamedTuple):
    value: Scalar
    least: float
    most: float
    unit: str
    remedy: str


def check_usual_speed(speed: float, measured: bool) -> None:
    if not LEAST_USUAL_SPEED < speed < 1:
        raise InputError(
            f"In this log the vehicle flies with its rotors at {speed:.1%} of full speed, as none can. "
            f"{_SPEEDS if measured else _COMMANDS}"
        )


def check_exponent(exponent: float) -> None:
    if not EXPONENTS[0] <= exponent <= EXPONENTS[1]:
        raise InputError(
            f"In this log the thrust goes with the command to the power of {exponent:.2g}, and a rotor's "
            f"goes with 1 to 2. A command of 0 must stop the rotor. {_COMMANDS} {_FRAMES}"
        )


def check_vehicle(vehicle: Multirotor, start: Multirotor) -> None:
    """A value near the start's always passes, as some simulators' vehicles are themselves impossible."""
    before = _figures(start)
    for name, (value, least, most, unit, remedy) in _figures(vehicle).items():
        near_start = before[name].value / 2 <= value <= before[name].value * 2
        if not (least <= value <= most or near_start):
            amount = f"{value:.4g} {unit}".strip()
            raise InputError(
                f"The fit gives a {name} of {amount}, where such a vehicle has {least:.2g} to {most:.2g}. "
                f"{remedy}"
            )
    thrust = vehicle.thrust_curve.sum() * vehicle.thrust_scale.sum()
    thrust_to_weight = thrust / (vehicle.mass * vehicle.gravity)
    if not 1 < thrust_to_weight <= MOST_THRUST_TO_WEIGHT:
        raise InputError(
            f"The fit gives a thrust to weight of {thrust_to_weight:.4g}, where a vehicle has 1 to "
            f"{MOST_THRUST_TO_WEIGHT:g}. {_COMMANDS} Check the units of the other columns too."
        )
    try:
        hovering = Handling.of(vehicle).hover_speeds.parts
    except InputError as error:
        raise InputError(f"The fitted vehicle could not fly. {error}") from None
    if min(hovering) < max(hovering) / 3:
        raise InputError(
            f"The fitted vehicle would hover with rotor {np.argmin(hovering) + 1} at {min(hovering):.0%} and "
            f"another at {max(hovering):.0%}. Check that motor's column: it may be empty, or in another unit."
        )


def _figures(vehicle: Multirotor) -> dict[str, _Figure]:
    mass, arm = float(vehicle.mass), float(vehicle.arm)
    least_inertia, most_inertia = (share * mass * arm**2 for share in INERTIA)
    lag = max(float(vehicle.lag_rising), float(vehicle.lag_falling))
    drag = max(0.0, *map(float, vehicle.linear_drag))
    drag_height = abs(float(vehicle.drag_height or 0.0))
    return {
        "roll inertia": _Figure(vehicle.inertia.x, least_inertia, most_inertia, "kg m²", _TURNS),
        "pitch inertia": _Figure(vehicle.inertia.y, least_inertia, most_inertia, "kg m²", _TURNS),
        "yaw torque": _Figure(abs(float(vehicle.yaw_per_thrust.x)), 0.0, MOST_YAW_TORQUE * arm, "m", _TURNS),
        "motor lag": _Figure(lag, 0.0, MOST_LAG, "s", _CLOCK),
        "drag": _Figure(drag, 0.0, MOST_DRAG * mass, "N s/m", _AIR),
        "height of the drag": _Figure(drag_height, 0.0, MOST_DRAG_HEIGHT * arm, "m", _AIR),
    }
