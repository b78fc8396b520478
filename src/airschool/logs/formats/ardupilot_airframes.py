"""What ArduPilot's parameters and greeting say of the airframe and its motors."""

import re
from collections.abc import Mapping

from airschool.logs.formats.common import plan_from_bearings
from airschool.logs.raw import RotorPlan

type Settings = Mapping[str, float]

# By FRAME_CLASS
_QUAD, _HEXA, _OCTA, _OCTAQUAD, _Y6, _DODECA, _DECA = 1, 2, 3, 4, 5, 12, 14
_ROTOR_COUNTS = {_QUAD: 4, _HEXA: 6, _OCTA: 8, _OCTAQUAD: 8, _Y6: 6, _DODECA: 12, _DECA: 10}
_OTHER_CLASSES = {
    6: "a helicopter",
    7: "a tricopter",
    8: "a single-rotor vehicle",
    9: "a coaxial helicopter",
    10: "a bicopter",
    11: "a helicopter",
    13: "a helicopter",
}
# Up to 3.4 each class had a firmware of its own, which names it in a line such as "Frame: QUAD".
_CLASS_NAMES = {
    "QUAD": _QUAD,
    "HEXA": _HEXA,
    "OCTA": _OCTA,
    "OCTA_QUAD": _OCTAQUAD,
    "Y6": _Y6,
    "HELI": 6,
    "TRI": 7,
    "SINGLE": 8,
    "COAX": 9,
}
_OTHER_FIRMWARE = {
    "ArduPlane|APM:Plane": "a fixed wing",
    "ArduRover|APM:Rover": "a rover or a boat",
    "ArduSub": "a submarine",
    "AntennaTracker": "an antenna tracker",
    "Blimp": "an airship",
}

# By FRAME_TYPE
_PLUS, _X, _V, _H, _PLUS_REVERSED, _Y6B, _BETAFLIGHT, _DJI, _CLOCKWISE, _BETAFLIGHT_REVERSED = (
    0, 1, 2, 3, 6, 10, 12, 13, 14, 18,
)  # fmt: skip
_LAYOUTS = {
    (_QUAD, _PLUS): ((90, -90, 0, 180), "AACC"),
    (_QUAD, _PLUS_REVERSED): ((90, -90, 0, 180), "CCAA"),
    (_QUAD, _X): ((45, -135, -45, 135), "AACC"),
    (_QUAD, _V): ((45, -135, -45, 135), "AACC"),
    (_QUAD, _H): ((45, -135, -45, 135), "CCAA"),
    (_QUAD, _BETAFLIGHT): ((135, 45, -135, -45), "CAAC"),
    (_QUAD, _BETAFLIGHT_REVERSED): ((135, 45, -135, -45), "ACCA"),
    (_QUAD, _DJI): ((45, -45, -135, 135), "ACAC"),
    (_QUAD, _CLOCKWISE): ((45, 135, -135, -45), "ACAC"),
    (_HEXA, _PLUS): ((0, 180, -120, 60, -60, 120), "CACAAC"),
    (_HEXA, _X): ((90, -90, -30, 150, 30, -150), "CACAAC"),
    (_HEXA, _DJI): ((30, -30, -90, -150, 150, 90), "ACACAC"),
    (_HEXA, _CLOCKWISE): ((30, 90, 150, -150, -90, -30), "ACACAC"),
    (_OCTA, _PLUS): ((0, 180, 45, 135, -45, -135, -90, 90), "CCAAAACC"),
    (_OCTA, _X): ((22.5, -157.5, 67.5, 157.5, -22.5, -112.5, -67.5, 112.5), "CCAAAACC"),
    (_OCTA, _DJI): ((22.5, -22.5, -67.5, -112.5, -157.5, 157.5, 112.5, 67.5), "ACACACAC"),
    (_OCTA, _CLOCKWISE): ((22.5, 67.5, 112.5, 157.5, -157.5, -112.5, -67.5, -22.5), "ACACACAC"),
    (_OCTAQUAD, _PLUS): ((0, -90, 180, 90, -90, 0, 90, 180), "ACACACAC"),
    (_OCTAQUAD, _X): ((45, -45, -135, 135, -45, 45, 135, -135), "ACACACAC"),
    (_OCTAQUAD, _H): ((45, -45, -135, 135, -45, 45, 135, -135), "CACACACA"),
    (_OCTAQUAD, _CLOCKWISE): ((45, 45, 135, 135, -135, -135, -45, -45), "ACCAACCA"),
    (_OCTAQUAD, _BETAFLIGHT): ((135, 45, -135, -45) * 2, "CAACACCA"),
    (_OCTAQUAD, _BETAFLIGHT_REVERSED): ((135, 45, -135, -45) * 2, "ACCACAAC"),
    (_Y6, _Y6B): ((60, 60, 180, 180, -60, -60), "CACACA"),
}
_MOTOR_FUNCTIONS = (33, 34, 35, 36, 37, 38, 39, 40, 82, 83, 84, 85)
_FIRST_DIGITAL = 4  # From this MOT_PWM_TYPE on, the range is fixed.


def other_vehicle(settings: Settings, greeting: str) -> str | None:
    """What the vehicle is, if it is no multirotor."""
    if settings.get("Q_ENABLE", 0):
        return "a VTOL"
    for names, kind in _OTHER_FIRMWARE.items():
        if re.search(rf"^({names}) V", greeting, re.MULTILINE):
            return kind
    return _OTHER_CLASSES.get(_frame_class(settings, greeting))


def _frame_class(settings: Settings, greeting: str) -> int:
    if "FRAME_CLASS" in settings:
        return int(settings["FRAME_CLASS"])
    named = re.search(r"Frame: (\w+)", greeting)
    return _CLASS_NAMES.get(named[1], 0) if named else 0


def plan(settings: Settings, greeting: str) -> RotorPlan | None:
    frame_type = int(settings.get("FRAME_TYPE", settings.get("FRAME", -1)))
    layout = _LAYOUTS.get((_frame_class(settings, greeting), frame_type))
    return plan_from_bearings(*layout) if layout else None


def channels(settings: Settings, greeting: str) -> list[int]:
    """Each motor's output channel, counting from 1. It is empty if the log does not tell."""
    assigned: dict[float, int] = {}
    for channel in range(1, 33):
        assigned.setdefault(settings.get(f"SERVO{channel}_FUNCTION", 0), channel)
    count = _ROTOR_COUNTS.get(_frame_class(settings, greeting))
    count = count or sum(function in assigned for function in _MOTOR_FUNCTIONS)
    # A motor that is given no channel takes the one of its own number.
    return [assigned.get(function, motor) for motor, function in enumerate(_MOTOR_FUNCTIONS[:count], 1)]


def pulse_range(settings: Settings) -> tuple[float, float]:
    """In microseconds. Where the motors have no range of their own, it is that of the throttle stick."""
    if settings.get("MOT_PWM_TYPE", 0) < _FIRST_DIGITAL:
        for name in "MOT_PWM", "RC3":
            low, high = settings.get(f"{name}_MIN", 0), settings.get(f"{name}_MAX", 0)
            if 0 < low < high:
                return low, high
    return 1000, 2000


def thrust_shape(settings: Settings) -> tuple[float, float, float] | None:
    """Thrust is e x² + (1 - e) x, where x is the command's place between the least and the most spin."""
    if "MOT_THST_EXPO" not in settings:
        return None
    expo = settings["MOT_THST_EXPO"]
    low = settings.get("MOT_SPIN_MIN", settings.get("THR_MIN", 150) / 1000)  # The second names are of 3.3.
    high = settings.get("MOT_SPIN_MAX", low + (1 - low) * settings.get("MOT_THST_MAX", 0.95))
    if not (0 <= low < high <= 1 and -1 <= expo <= 1):
        return None
    square, linear = expo / (high - low) ** 2, (1 - expo) / (high - low)
    return square * low**2 - linear * low, linear - 2 * square * low, square
