"""Reading the settings and checkpoints of earlier formats."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

FORMAT = 2

# From a part of an array's name in format 2 to what it may have been in format 1.
_FORMAT_1 = (
    (r"^(state(\.teaching)?)\.log_std", r"\1.log_spread"),
    (r"\.extra\.log_std\.", ".extra.spread."),
    (r"^state\.std$", "state.spread"),
    (r"\.episode\.state\.drone\.", ".episode.state."),
    (r"\.episode\.state\.goal\.", ".episode.state.goal.position."),
    (r"\.episode\.state\.path\.", ".episode.state.goal."),
    (r"\.episode\.state\.ball\.drift\.", ".episode.state.goal.ball.whim."),
    (r"\.episode\.state\.", ".episode.state.goal."),
    (r"\.recall\.attitude_loop\.", ".recall.inner."),
    (r"\.recall\.last_command\.", ".recall.rotor_speeds."),
    (r"\.recall\.", ".recall.extra."),
)

# A drone task of format 1 had none of what these settings switch on.
_OF_ANY_DRONE = {
    "task.hold_heading": False,
    "task.estimator": "ideal",
    "task.imperfections.sag": [0.0, 0.0],
    **{
        f"task.imperfections.{name}": 0.0
        for name in ("dead_band", "ground_effect", "torque", "yaw_imbalance")
    },
}
# By a key that only such a task had.
_ADDED_SINCE: dict[str, dict[str, Any]] = {
    "task.noise.attitude": _OF_ANY_DRONE,
    "task.reward.jitter": {
        "task.heading_cost": 0.0,
        "task.heading_tolerance": 3.1416,
        "task.rocking_limit": 1000.0,
    },
    "task.lap": {"task.observer": 14.0, "task.throw.heading": math.pi},
    "task.designs.mass": {"task.tilt_limit": 3.1416, "task.sizing": False},
}


# A run without the key `network.features` has none of these either.
_FIRST_NEURONS = {"network.spiking.reset": "subtract"}
_FIRST_CAMERA = {
    "task.camera.mismatch": 0.0,
    "task.camera.cutoff": 0.0,
    "task.camera.leak": 0.0,
    "task.tracker.memory": 3.0,
    "task.tracker.floor": 1.0,
    "task.tracker.surround": 0.0,
    "task.tracker.gate": 0.0,
    "task.tracker.area": 5e-4,
    "task.tracker.smoothing": 0.12,
}


def present_settings(settings: Mapping[str, Any], format: int) -> dict[str, Any]:
    """The same world and flight computer, in the present keys."""
    settings = _with_imperfections(settings) if format == 1 else dict(settings)
    if "network.features" in settings:
        return settings
    return _FIRST_NEURONS | (_FIRST_CAMERA if "task.camera.contrast" in settings else {}) | settings


def _with_imperfections(settings: Mapping[str, Any]) -> dict[str, Any]:
    if not {"task.noise.attitude", "task.delay"} <= settings.keys():
        return dict(settings)
    added = {
        key: value for sign, each in _ADDED_SINCE.items() if sign in settings for key, value in each.items()
    }
    delay = settings["task.delay"]
    return added | dict(settings) | {"task.delay": [0.0, delay] if isinstance(delay, int | float) else delay}


def from_format_1(stored: Mapping[str, np.ndarray], wanted: Mapping[str, Any]) -> dict[str, Any]:
    """The arrays under their present names. `wanted` holds those of an untrained run."""
    found = {}
    for name in wanted:
        earlier = [name, *(re.sub(pattern, before, name) for pattern, before in _FORMAT_1)]
        if known := [each for each in earlier if each in stored]:
            found[name] = stored[known[0]]
    # A user's subclass may have kept its state in a way that cannot be followed. Its episodes start afresh.
    in_flight = {name: leaf for name, leaf in wanted.items() if ".fleet." in name}
    return found if in_flight.keys() <= found.keys() else found | in_flight
