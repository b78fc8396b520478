"""Catching the usual mistakes in a log's units and frames, and naming the one that was made."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from airschool import frames
from airschool.core.errors import InputError
from airschool.vehicles.body import GRAVITY

SPAN = 20  # steps over which a change is compared with its logged rate
# The least and the most for the median length of each, in SI units.
USUAL = {"quaternion": (0.99, 1.01), "accelerometer": (4, 40), "body_rate": (0, 12), "velocity": (0, 80)}
NEGATE = "In --columns, put a minus sign before the y and z of"

type Logged = Mapping[str, Float[np.ndarray, "rows _"]]
type Rates = Float[np.ndarray, "windows 3"]
type Attitudes = Float[np.ndarray, "windows 4"]
type Rows = Int[np.ndarray, " windows"]


def check_sizes(signals: Logged, path: Path) -> None:
    for name, values in signals.items():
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


def check_frames(signals: Logged, starts: Rows, step: float, path: Path) -> None:
    """Signals that measure the same motion must agree. `starts` each begin two spans of flight."""
    if not starts.size:
        return
    if "accelerometer" in signals and np.median(signals["accelerometer"][starts, 2]) < 0:
        raise InputError(
            f"The accelerometer in {path} points down in flight, so the body's axes are forward, right and "
            f"down. They must be forward, left and up. {NEGATE} it and of body_rate."
        )
    if "quaternion" in signals:
        _check_turning(signals, starts, step, path)
    if {"position", "velocity", "quaternion"} <= signals.keys():
        _check_moving(signals, starts, step, path)
        _check_leaning(signals, starts, step, path)


def _check_turning(signals: Logged, starts: Rows, step: float, path: Path) -> None:
    attitudes, logged = signals["quaternion"], _mean(signals["body_rate"], starts)

    def rates(attitudes: Attitudes) -> Rates:
        return _turns(attitudes[starts], attitudes[starts + SPAN]) / (SPAN * step)

    turned = rates(attitudes)
    mistakes = {
        f"its axes are forward, right and down. {NEGATE} body_rate": (turned, frames.from_ned(logged)),
        f"the quaternion is from north, east and down. {NEGATE} it": (frames.from_ned(turned), logged),
        "the quaternion is logged as x, y, z, w. List its last column first": (
            rates(np.roll(attitudes, 1, axis=1)),
            logged,
        ),
        "the quaternion turns the world into the body. Put a minus sign before its x, y and z": (
            rates(attitudes * [1, -1, -1, -1]),
            logged,
        ),
        "it is in the world's frame, and must be in the body's": (
            _to_world(attitudes[starts], turned),
            logged,
        ),
        'it is in degrees. Give it unit = "deg/s"': (turned, np.radians(logged)),
        'it is in radians. Give it unit = "rad/s"': (turned, np.degrees(logged)),
    }
    if _disagree(turned, logged):
        raise InputError(
            f"The body_rate in {path} is not the rate at which its quaternion turns"
            f"{_named(mistakes) or '. Check its unit and signs, and that the columns are w, x, y, z'}."
        )


def _check_moving(signals: Logged, starts: Rows, step: float, path: Path) -> None:
    moved = (signals["position"][starts + SPAN] - signals["position"][starts]) / (SPAN * step)
    logged = _mean(signals["velocity"], starts)
    mistakes = {
        "it is in the body's frame, and must be in the world's": (
            moved,
            _mean(_to_world(signals["quaternion"], signals["velocity"]), starts),
        ),
        f"one of them is north, east and down. {NEGATE} that one": (moved, frames.from_ned(logged)),
    }
    if _disagree(moved, logged):
        raise InputError(
            f"The velocity in {path} is not the rate at which its position changes"
            f"{_named(mistakes) or '. Check their units and signs, and the unit of the time'}."
        )


def _check_leaning(signals: Logged, starts: Rows, step: float, path: Path) -> None:
    """A multirotor speeds up the way that it leans. Changes are compared, which cancels a steady wind."""
    velocity = signals["velocity"]
    change = (velocity[starts + 2 * SPAN] - 2 * velocity[starts + SPAN] + velocity[starts]) / (SPAN * step)
    up = _to_world(signals["quaternion"], np.array([[0.0, 0.0, GRAVITY]]))
    if np.median(up[starts, 2]) < 0:
        raise InputError(
            f"In {path} the vehicle flies upside down, so one of its frames has z down. The body's axes must "
            "be forward, left and up, and the world's z up."
        )
    felt, leant = change[:, :2], (_mean(up, starts + SPAN) - _mean(up, starts))[:, :2]
    agreement = (felt * leant).sum(axis=0) / (
        np.linalg.norm(felt, axis=0) * np.linalg.norm(leant, axis=0) + 1e-9
    )
    if (agreement < -0.5).all():
        raise InputError(
            f"In {path} the vehicle speeds up against its lean, so the log is in north, east and down. "
            f"{NEGATE} position, velocity, quaternion and body_rate."
        )
    if agreement.min() < -0.5:
        raise InputError(
            f"In {path} the vehicle speeds up against its lean along {'xy'[agreement.argmin()]}, so the "
            f"position and the quaternion are in different frames. {NEGATE} those in north, east and down."
        )


def _named(mistakes: Mapping[str, tuple[Rates, Rates]]) -> str:
    """The end of a sentence, with the mistake whose mending makes two signals agree, if there is one."""
    likeliest = min(mistakes, key=lambda name: _gap(*mistakes[name]))
    return f": {likeliest}" if _gap(*mistakes[likeliest]) < 0.3 else ""


def _gap(first: Rates, second: Rates) -> float:
    return _median_length(first - second) / max(_median_length(first), _median_length(second), 1e-9)


def _disagree(first: Rates, second: Rates) -> bool:
    """By much of their size, and by more than noise, in m/s or rad/s."""
    return _gap(first, second) > 0.6 and _median_length(first - second) > 0.15


def _mean(values: Float[np.ndarray, "rows 3"], starts: Rows) -> Rates:
    sums = np.cumsum(values, axis=0)
    return (sums[starts + SPAN] - sums[starts]) / SPAN


def _to_world(attitudes: Attitudes, vectors: Rates) -> Rates:
    twice = 2 * np.cross(attitudes[:, 1:], vectors)
    return vectors + attitudes[:, :1] * twice + np.cross(attitudes[:, 1:], twice)


def _turns(before: Attitudes, after: Attitudes) -> Rates:
    """Rotation vectors in the body's frame. Importing SciPy's `Rotation` would slow every fit."""
    cosine = (before * after).sum(axis=1, keepdims=True)
    axis = before[:, :1] * after[:, 1:] - after[:, :1] * before[:, 1:] - np.cross(before[:, 1:], after[:, 1:])
    sine = np.linalg.norm(axis, axis=1, keepdims=True)
    return axis * 2 * np.arctan2(sine, cosine) / (sine + 1e-12)


def _median_length(values: Float[np.ndarray, "rows _"]) -> float:
    return float(np.median(np.linalg.norm(values, axis=1)))
