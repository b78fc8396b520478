"""What a fit found: the vehicle file, and each value with its standard error."""

import math
from typing import Any, NamedTuple

import jax

from airschool.core.arrays import Scalar
from airschool.fitting import measurements
from airschool.fitting.findings import SHORT, Findings, FittedValue, StandardErrors
from airschool.fitting.parameters import BALANCE_UNIT, CENTRE_UNIT, DRAG_UNIT
from airschool.fitting.thrust_curve import ThrustCurve
from airschool.logs.log import Log
from airschool.vehicles.file import MultirotorFile, Uncertainty
from airschool.vehicles.multirotor import Multirotor

MOST_UNCERTAINTY = 0.5
# The relative standard errors of a thrust curve's exponent and of a lag, where they are carried over.
CARRIED_ERROR = 0.25

TERMS = {
    "share_level": "level drag that goes with the rotors' speed",
    "share_upward": "upward drag that goes with the rotors' speed",
    "inflow": "thrust lost to inflow",
    "flapping": "a flapping moment",
    "spin_up": "the torque of spinning up",
}


class Fit(NamedTuple):
    file: MultirotorFile
    values: list[FittedValue]
    notes: list[str]


def described(
    start: MultirotorFile,
    log: Log,
    vehicle: Multirotor,
    speed: float,
    top_speed: float | None,
    found: Findings,
) -> Fit:
    """`speed` is the log's usual rotor speed, and `top_speed` is None unless it has measured ones."""
    curve = ThrustCurve.of(vehicle.thrust_curve, speed)
    errors = found.errors if top_speed else _with_errors_of_torque(found.errors, float(curve.exponent))
    measured, imperfections = measurements.of(start.measured, log, vehicle, found)
    # Drag that the IMU alone cannot see biases the lag, by more than its scatter shows.
    least_lag = 0.0 if log.signals.keys() & {"velocity", "rotor_speeds"} else CARRIED_ERROR
    file = _file(start, vehicle, top_speed, errors, measured, least_lag)
    values = [*_values(file, curve, errors), *imperfections]
    notes = []
    if log.too_slow:
        notes.append(f"{log.too_slow} Until then, the lag, the delay and the inertia are only guesses.")
    elif (
        any(errors[name] is None for name in ("lag", "inertia_x", "inertia_y")) and "commands" in log.signals
    ):
        notes.append("To determine the lag and the inertias, fly sharp jabs of throttle, roll and pitch.")
    if log.seconds < SHORT:
        notes.append(f"With under {SHORT:g} s of flight, the values may be off by several standard errors.")
    if top_speed:
        notes.append("Assumed: thrust goes with the square of the measured rotor speed.")
    if "commands" not in log.signals and not start.motor.top_speed:
        notes.append(
            f"Assumed: a top speed of {top_speed:.0f} rad/s, on which the thrust to weight rests. If you "
            "know it, give it as `motor.top_speed` in a file for --vehicle."
        )
    if file.motor.thrust[0] < 0 and errors["thrust_exponent"] and not log.described:
        notes.append(
            "The thrust rises faster than the square of the command, as behind a dead band, so the curve "
            "starts below zero. Measure the commands from where the rotors start to turn."
        )
    if found.gains:
        added = "; ".join(f"{TERMS[name]}, {gain:.0%}" for name, gain in found.gains.items())
        notes.append(f"Added, with the squared error that each saves on held-out stretches: {added}.")
    if carried := [each.name for each in values if each.standard_error is None]:
        notes.append(f"Not determined by the log, and so carried over: {'; '.join(carried)}.")
    return Fit(file, values, notes)


def _with_errors_of_torque(errors: StandardErrors, exponent: float) -> StandardErrors:
    """An inertia is a quick torque over an acceleration, and is no surer than that torque."""
    exponent_error, lag_error = errors["thrust_exponent"], errors["lag"]
    torque_error = math.hypot(
        exponent_error / exponent if exponent_error else CARRIED_ERROR, lag_error or CARRIED_ERROR
    )
    widened = dict(errors)
    for name in "inertia_x", "inertia_y", "inertia_z":
        if error := errors[name]:
            widened[name] = math.hypot(error, torque_error)
    return widened


def _file(
    start: MultirotorFile,
    vehicle: Multirotor,
    top_speed: float | None,
    errors: StandardErrors,
    measured: dict[str, Any],
    least_lag: float,
) -> MultirotorFile:
    assert vehicle.inflow is not None and vehicle.rotor_share is not None
    first_x, first_y, _ = start.rotor[0].position
    full_thrust = vehicle.thrust_curve.sum()
    table = start.model_dump()
    table["inertia"] = list(vehicle.inertia)
    centre = first_x - vehicle.rotor_x.x, first_y - vehicle.rotor_y.x, start.centre_of_mass[2]
    # Single precision leaves crumbs, of either sign, where these should be zero.
    table["centre_of_mass"] = [_or_zero(part, vehicle.arm) for part in centre]
    table["motor"] |= {
        "thrust": [_or_zero(part, full_thrust) for part in vehicle.thrust_curve],
        "torque_per_thrust": abs(vehicle.yaw_per_thrust.x),
        "lag": [vehicle.lag_rising, vehicle.lag_falling],
        "top_speed": top_speed or start.motor.top_speed,
        "inflow": list(vehicle.inflow),
        "spin_up": vehicle.spin_up,
        "flapping": vehicle.flapping,
    }
    table["drag"] |= {
        "linear": [_or_zero(part, vehicle.mass) for part in vehicle.linear_drag],
        "height": vehicle.drag_height,
        "rotor_share": list(vehicle.rotor_share),
    }
    for rotor, strength in zip(table["rotor"], vehicle.thrust_scale, strict=True):
        rotor["strength"] = strength
    table["uncertainty"] = _uncertainty(start.uncertainty, vehicle, errors, least_lag)
    table["measured"] = measured
    rounded = jax.tree.map(lambda leaf: float(f"{leaf:.5g}") if isinstance(leaf, float) else leaf, table)
    rounded |= {"mass": start.mass, "gravity": start.gravity}
    return MultirotorFile.parse(rounded, "the fitted vehicle")


def _or_zero(value: Scalar, scale: Scalar) -> float:
    return float(value) if abs(float(value)) > 1e-5 * scale else 0.0


def _uncertainty(
    start: Uncertainty, vehicle: Multirotor, errors: StandardErrors, least_lag: float
) -> dict[str, float]:
    """What is carried over stays as uncertain as it was."""

    def twice_the_error(before: float, names: list[str], scale: float = 1.0) -> float:
        found = [errors[name] for name in names]
        return max(before if error is None else min(MOST_UNCERTAINTY, 2 * scale * error) for error in found)

    drag_scale = float(DRAG_UNIT * vehicle.mass / (abs(vehicle.linear_drag.x) + 1e-9))
    return {
        "inertia": twice_the_error(start.inertia, ["inertia_x", "inertia_y"]),
        "centre_of_mass": twice_the_error(start.centre_of_mass, ["centre_x", "centre_y"], CENTRE_UNIT),
        "lag": max(twice_the_error(start.lag, ["lag"]), least_lag),
        "thrust": twice_the_error(start.thrust, ["thrust"]),
        "drag": twice_the_error(start.drag, ["drag_level"], drag_scale),
    }


def _values(file: MultirotorFile, curve: ThrustCurve, errors: StandardErrors) -> list[FittedValue]:
    def shown(name: str, value: float, unit: str, parameter: str, scale: float | None = None) -> FittedValue:
        """`scale` is the value's change for a parameter of 1. For a logarithm, that is the value."""
        error = errors[parameter]
        if error is not None:
            error *= value if scale is None else scale
        return FittedValue(name, value, error, unit)

    speed, thrust, exponent, _ = map(float, curve)
    arm, drag_unit = float(file.build().arm), DRAG_UNIT * file.mass
    return [
        shown(f"thrust at a command of {speed:.2f}", thrust, "N", "thrust"),
        shown("slope of the thrust there", exponent * thrust / speed, "N", "thrust_exponent", thrust / speed),
        shown("thrust at rest", file.motor.thrust[0], "N", "thrust_at_rest", thrust),
        shown("lag, rising", file.motor.lag[0], "s", "lag"),
        shown("lag, falling", file.motor.lag[1], "s", "lag_falling", 2 * file.motor.lag[1]),
        shown("inertia about x", file.inertia[0], "kg m²", "inertia_x"),
        shown("inertia about y", file.inertia[1], "kg m²", "inertia_y"),
        shown("inertia about z", file.inertia[2], "kg m²", "inertia_z"),
        shown("yaw torque for thrust", file.motor.torque_per_thrust, "m", "yaw_torque"),
        shown("first rotor's strength", file.rotor[0].strength, "", "spin_balance", BALANCE_UNIT),
        shown("drag, level", file.drag.linear[0], "N s/m", "drag_level", drag_unit),
        shown("drag, upward", file.drag.linear[2], "N s/m", "drag_upward", drag_unit),
        shown("height of the drag", file.drag.height, "m", "drag_height", arm),
        shown("centre of mass, x", file.centre_of_mass[0], "m", "centre_x", CENTRE_UNIT * arm),
        shown("centre of mass, y", file.centre_of_mass[1], "m", "centre_y", CENTRE_UNIT * arm),
    ]
