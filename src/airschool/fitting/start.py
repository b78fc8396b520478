"""The vehicle that a fit starts from. No log holds a mass or a size, so these come from the user."""

from collections.abc import Callable
from typing import Any

import numpy as np

from airschool.core.errors import InputError
from airschool.fitting.layout import bearings
from airschool.logs.log import Log
from airschool.logs.raw import RotorPlan
from airschool.vehicles.body import GRAVITY
from airschool.vehicles.file import MultirotorFile

# m between opposite rotors at 1 kg. Sizes go as the cube root of mass: the Crazyflie, the 5-inch racer and
# the X500 have 0.30, 0.27 and 0.39.
USUAL_SIZE = 0.3
MOST_RATIO = 4.0  # between a size and the usual one, or between a mass and its vehicle's
HEAVY = 20.0  # kg
USUAL_THRUST_TO_WEIGHT = 2.0
GUESSED = {"inertia": 0.5, "lag": 0.5, "drag": 0.5}  # the uncertainty of what follows from mass and size
_SCALING = "Forces and inertias scale with those."


def starting_point(
    vehicle: MultirotorFile | None,
    mass: float | None,
    size: float | None,
    sketch: Callable[[float, float, float, int], MultirotorFile],
    log: Log,
    width: float | None = None,
) -> tuple[MultirotorFile, list[str]]:
    """The vehicle, and notes of what was given and assumed.

    `sketch` makes a usual multirotor from a mass, a size, one rotor's full thrust and the number of rotors.
    """
    for option, value in ("--mass", mass), ("--size", size), ("--width", width):
        if value is not None and not 0 < value < 1e4:
            raise InputError(f"{option} must be above zero and below 10,000. It is in SI units: kg or m.")
    if width is not None and vehicle is not None:
        raise InputError("A --vehicle has its own rotors, so leave --width out.")
    if width is not None and (size is None or not 0.2 < width / size < 0.98):
        raise InputError("--width needs a --size that is larger. Both are in m.")
    if vehicle is not None:
        return _from_vehicle(vehicle, mass or vehicle.mass, size)
    if mass is None:
        raise InputError(
            "No log holds the vehicle's mass or size. Give --mass KG, as flown, and --size M, the distance "
            "between opposite rotors. Or give --vehicle NAME|FILE."
        )
    if size is None:
        if mass > HEAVY:
            raise InputError(
                f"--mass is in kg, and {mass:g} looks like grams. If it is not, give --size too."
            )
        size = _usual_size(mass)
        notes = [
            f"Given: {mass:g} kg. Forces and inertias scale with that.",
            f"Assumed: a size of {size:.3g} m between opposite rotors, as is usual for that mass. The "
            "rotors' positions, the inertias, the yaw torque, the centre of mass and the height of the drag "
            "rest on it; the thrust, lags and drag do not. Measure it, and give --size.",
        ]
    else:
        _check_size(mass, size)
        notes = [f"Given: {mass:g} kg, and {size:g} m between opposite rotors. {_SCALING}"]
    if log.plan is None and log.rotors not in (4, 6, 8):
        raise InputError(
            f"The log has {log.rotors} motors, and does not say where. Give a file as --vehicle."
        )
    thrust = USUAL_THRUST_TO_WEIGHT * mass * GRAVITY / log.rotors
    sketched = 4 if log.plan else log.rotors  # A plan replaces the sketch's rotors.
    table = sketch(mass, size, thrust * log.rotors / sketched, sketched).model_dump()
    if log.plan is None:
        notes.append(
            "Assumed: an X, with its motors in order clockwise from the front right one, which turns "
            "anticlockwise. What is carried over is that of a usual vehicle."
        )
    else:
        table["rotor"] = _rotors(log.plan, size)
        table["motor"]["thrust"] = [0.0, 0.0, thrust]
        notes.append(
            "The rotors are listed clockwise from the front right. What is carried over is only usual."
        )
    if width is not None:
        _stretch(table["rotor"], size, width)
    # PX4 by default takes thrust to be in proportion to the signal, which says nothing about this vehicle.
    if log.thrust_shape and log.thrust_shape[2] > 0:
        table["motor"]["thrust"] = [part * thrust / sum(log.thrust_shape) for part in log.thrust_shape]
        notes.append("The thrust curve starts from the firmware's own model of it.")
    return MultirotorFile.parse(table | {"uncertainty": GUESSED}, "the starting vehicle"), notes


def _rotors(plan: RotorPlan, size: float) -> list[dict[str, Any]]:
    """The table of rotors. Spins that the plan lacks alternate."""
    places = plan.places * (size / 2) / np.sqrt((plan.places**2).sum(axis=1).mean())
    order = np.argsort((1e-6 - bearings(plan)) % (2 * np.pi), kind="stable")
    rotors = []
    for place, motor in enumerate(order):
        anticlockwise = plan.anticlockwise[motor] if plan.anticlockwise else place % 2 == 0
        rotors.append({"position": [*places[motor].tolist(), 0.0], "spin": "ccw" if anticlockwise else "cw"})
    return rotors


def _stretch(rotors: list[dict[str, Any]], size: float, width: float) -> None:
    """So that the left and right rotors are `width` apart, and opposite ones still `size`."""
    places = np.array([rotor["position"][:2] for rotor in rotors])
    if len(rotors) != 4 or abs(places).min() < 0.05 * size:
        raise InputError("--width is for a quadrotor in an X. For any other, give a file as --vehicle.")
    for rotor, (ahead, left) in zip(rotors, np.sign(places).tolist(), strict=True):
        rotor["position"] = [ahead * (size**2 - width**2) ** 0.5 / 2, left * width / 2, 0.0]


def _from_vehicle(
    vehicle: MultirotorFile, mass: float, size: float | None
) -> tuple[MultirotorFile, list[str]]:
    table = vehicle.model_dump()
    table["mass"] = mass
    heavier = mass / vehicle.mass
    if size is None:
        if not 1 / MOST_RATIO <= heavier <= MOST_RATIO:
            raise InputError(
                f"{vehicle.name} weighs {vehicle.mass:g} kg, so its rotors do not suit {mass:g} kg. Check "
                "that --mass is in kg, or give --size M, the distance between opposite rotors."
            )
        note = f"Given: the rotors of {vehicle.name}, as its file has them, and {mass:g} kg. {_SCALING}"
        return MultirotorFile.parse(table, vehicle.name), [note]
    _check_size(mass, size)
    larger = size / (2 * float(vehicle.build().arm))

    def scaled(values: tuple[float, ...], factor: float) -> list[float]:
        return [value * factor for value in values]

    table["inertia"] = scaled(vehicle.inertia, heavier * larger**2)
    table["centre_of_mass"] = scaled(vehicle.centre_of_mass, larger)
    table["motor"] |= {
        "thrust": scaled(vehicle.motor.thrust, heavier),
        "torque_per_thrust": vehicle.motor.torque_per_thrust * larger,
    }
    table["drag"] |= {"linear": scaled(vehicle.drag.linear, heavier), "height": vehicle.drag.height * larger}
    for rotor in table["rotor"]:
        rotor["position"] = scaled(rotor["position"], larger)
    note = f"Given: {vehicle.name}, scaled to {mass:g} kg and {size:g} m between opposite rotors. {_SCALING}"
    return MultirotorFile.parse(table, vehicle.name), [note]


def _usual_size(mass: float) -> float:
    return USUAL_SIZE * mass ** (1 / 3)


def _check_size(mass: float, size: float) -> None:
    usual = _usual_size(mass)
    if not 1 / MOST_RATIO <= size / usual <= MOST_RATIO:
        raise InputError(
            f"A multirotor of {mass:g} kg is about {usual:.2g} m between opposite rotors, not {size:g}. "
            "Give --mass in kg and --size in m. For so unusual a vehicle, give its file as --vehicle."
        )
