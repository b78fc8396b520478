"""Catching the usual mistakes in a log's units and frames."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from airschool.core.errors import InputError

SPAN = 20  # steps over which a change is compared with its logged rate
# The least and the most for the median length of each, in SI units.
USUAL = {"quaternion": (0.99, 1.01), "accelerometer": (4, 40), "body_rate": (0, 12), "velocity": (0, 80)}

type Logged = Mapping[str, Float[np.ndarray, "rows _"]]
type Rates = Float[np.ndarray, "windows 3"]


def check_sizes(signals: Logged, rotors: int, path: Path) -> None:
    for name, values in signals.items():
        if name in ("commands", "rotor_speeds") and values.shape[1] != rotors:
            raise InputError(
                f"{path} has {name} for {values.shape[1]} rotors, and the vehicle has {rotors}. Give its "
                "own file as the vehicle."
            )
        values = values[np.isfinite(values).all(axis=1)]
        if not values.size:
            continue
        if name == "commands" and (values > 1.01).any(axis=1).mean() > 0.1:
            raise InputError(
                f"The commands in {path} reach {np.percentile(values, 99):.4g} times full. Check its unit: "
                'pulses of 1000 to 2000 µs need unit = "us".'
            )
        if name in USUAL:
            (least, most), length = USUAL[name], _median_length(values)
            if not least <= length <= most:
                raise InputError(
                    f"The {name} in {path} is typically {length:.3g} in size, not {least} to {most}. Check "
                    "its unit."
                )


def check_frames(signals: Logged, starts: Int[np.ndarray, " windows"], step: float, path: Path) -> None:
    """Signals that measure the same motion must agree. `starts` begin spans of flight."""
    if not starts.size:
        return
    if "accelerometer" in signals and np.median(signals["accelerometer"][starts, 2]) < 0:
        raise InputError(
            f"The accelerometer in {path} points down in flight. The body's axes must be forward, left and "
            "up: from forward, right and down, put a minus sign before the y and z of it and of body_rate."
        )

    def mean(name: str) -> Rates:
        sums = np.cumsum(signals[name], axis=0)
        return (sums[starts + SPAN] - sums[starts]) / SPAN

    if "position" in signals and "velocity" in signals:
        moved = signals["position"][starts + SPAN] - signals["position"][starts]
        if _disagree(moved / (SPAN * step), mean("velocity")):
            raise InputError(
                f"The velocity in {path} is not the rate at which its position changes. Both must be in the "
                "world's frame. Check their units and signs, and the unit of the time."
            )
    if "quaternion" in signals:
        turned = _turns(signals["quaternion"][starts], signals["quaternion"][starts + SPAN])
        if _disagree(turned / (SPAN * step), mean("body_rate")):
            raise InputError(
                f"The body_rate in {path} is not the rate at which its quaternion turns. Check its unit and "
                "signs, and that the quaternion's columns are w, x, y, z, from the body to the world."
            )


def _disagree(first: Rates, second: Rates) -> bool:
    """By much of their size, and by more than noise, in m/s or rad/s."""
    size = max(_median_length(first), _median_length(second))
    return _median_length(first - second) > max(0.6 * size, 0.15)


def _turns(before: Float[np.ndarray, "windows 4"], after: Float[np.ndarray, "windows 4"]) -> Rates:
    """Rotation vectors in the body's frame. Importing SciPy's `Rotation` would slow every fit."""
    cosine = (before * after).sum(axis=1, keepdims=True)
    axis = before[:, :1] * after[:, 1:] - after[:, :1] * before[:, 1:] - np.cross(before[:, 1:], after[:, 1:])
    sine = np.linalg.norm(axis, axis=1, keepdims=True)
    return axis * 2 * np.arctan2(sine, cosine) / (sine + 1e-12)


def _median_length(values: Float[np.ndarray, "rows _"]) -> float:
    return float(np.median(np.linalg.norm(values, axis=1)))
