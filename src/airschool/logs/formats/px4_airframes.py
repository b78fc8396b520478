"""What PX4's parameters say of the airframe."""

from collections.abc import Mapping

import numpy as np

from airschool.logs.formats.common import plan_from_bearings
from airschool.logs.raw import RotorPlan

type Parameters = Mapping[str, float]

MAX_ROTORS = 12

# By MAVLink's MAV_TYPE
_ROTOR_COUNTS = {2: 4, 13: 6, 14: 8, 29: 12, 35: 10}
_OTHER_TYPES = {
    1: "a fixed wing",
    3: "a coaxial helicopter",
    4: "a helicopter",
    7: "an airship",
    8: "a balloon",
    10: "a rover",
    11: "a boat",
    12: "a submarine",
    15: "a tricopter",
} | dict.fromkeys(range(19, 26), "a VTOL")
# By CA_AIRFRAME
_OTHER_AIRFRAMES = {
    1: "a fixed wing",
    2: "a VTOL",
    3: "a VTOL",
    4: "a VTOL",
    5: "a rover",
    6: "a rover",
    7: "a vehicle with thrusters",
    8: "a multirotor with tilting rotors",
    10: "a helicopter",
    11: "a helicopter",
    12: "a helicopter",
    13: "a rover",
    14: "a spacecraft",
    15: "a spacecraft",
}

# Up to 1.13 the airframe's number, SYS_AUTOSTART, chose a mixer, and no parameter held its geometry.
_QUAD_X = plan_from_bearings((45, -135, -45, 135), "AACC")
_MIXERS = {
    (4040, 4041): plan_from_bearings((45, -135, -45, 135), "CCAA"),
    (4051,): RotorPlan(
        np.array([[0.105, -0.13], [-0.105, 0.0552], [0.105, 0.13], [-0.105, -0.0552]]), _QUAD_X.anticlockwise
    ),
    (4900, 4901): plan_from_bearings((45, 135, -135, -45), "ACAC"),
    (3010, 10015, 10016, 10017, 10018): RotorPlan(
        np.array([[0.1515, -0.245], [-0.1515, 0.1875], [0.1515, 0.245], [-0.1515, -0.1875]]),
        _QUAD_X.anticlockwise,
    ),
    (5001,): plan_from_bearings((90, -90, 0, 180), "AACC"),
    (3011, 6001, 6002, 6011): plan_from_bearings((90, -90, -30, 150, 30, -150), "CACAAC"),
    (7001,): plan_from_bearings((0, 180, -120, 60, -60, 120), "CACAAC"),
    (8001,): plan_from_bearings((22.5, -157.5, 67.5, 157.5, -22.5, -112.5, -67.5, 112.5), "CCAAAACC"),
    (9001,): plan_from_bearings((0, 180, 45, 135, -45, -135, -90, 90), "CCAAAACC"),
    (11001,): plan_from_bearings((60, 60, 180, 180, -60, -60), "CACACA"),
    (12001,): plan_from_bearings((45, -45, -135, 135, -45, 45, 135, -135), "ACACACAC"),
}


def usual_plan(rotors: int) -> RotorPlan | None:
    """An X in the order that PX4 and ArduPilot share, for a log that does not say. Its spins are open."""
    number = {6: 6001, 8: 8001}.get(rotors)
    found = _QUAD_X if rotors == 4 else next((plan for key, plan in _MIXERS.items() if number in key), None)
    return found and found._replace(anticlockwise=None)


def other_vehicle(parameters: Parameters) -> str | None:
    """What the vehicle is, if it is no multirotor."""
    kind = _OTHER_TYPES.get(int(parameters.get("MAV_TYPE", 0)))
    if kind is None and allocates(parameters):
        return _OTHER_AIRFRAMES.get(int(parameters.get("CA_AIRFRAME", 0)))
    return kind


def allocates(parameters: Parameters) -> bool:
    """Whether the CA_ parameters are in use. In 1.13 they were a choice."""
    return "CA_ROTOR_COUNT" in parameters and parameters.get("SYS_CTRL_ALLOC", 1) != 0


def rotor_count(parameters: Parameters) -> int:
    """0 if it is not known."""
    if allocates(parameters):
        count = int(parameters["CA_ROTOR_COUNT"])
        return count if 0 < count <= MAX_ROTORS else 0
    known = plan(parameters)
    return len(known.places) if known else _ROTOR_COUNTS.get(int(parameters.get("MAV_TYPE", 0)), 0)


def plan(parameters: Parameters) -> RotorPlan | None:
    if allocates(parameters):
        return _allocated(parameters)
    number = parameters.get("SYS_AUTOSTART", 0)
    for numbers, known in _MIXERS.items():
        if number in numbers:
            return known
    is_quad_x = 4000 < number < 5000 or number in (1001, 1014, 1100, 10020, 10030)
    return _QUAD_X if is_quad_x else None


def _allocated(parameters: Parameters) -> RotorPlan | None:
    rows = [
        [parameters.get(f"CA_ROTOR{rotor}_{key}", np.nan) for key in ("PX", "PY", "KM")]
        for rotor in range(rotor_count(parameters))
    ]
    if not rows or np.isnan(rows).any():
        return None
    forward, right, moment = np.transpose(rows)
    if not (forward.any() and right.any()):
        return None
    spins = tuple(bool(each > 0) for each in moment) if moment.all() else None
    return RotorPlan(np.column_stack([forward, -right]), spins)
