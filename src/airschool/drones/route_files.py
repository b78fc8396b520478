"""Reading a path from a user's file: waypoints, a sampled trajectory, or Crazyswarm polynomials."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np
from scipy.interpolate import PPoly, make_interp_spline, make_lsq_spline

from airschool.core.errors import InputError
from airschool.core.sheets import Sheet
from airschool.drones.route import STEP, Route

LONGEST = 1800.0  # s
KNOTS = 0.1  # s; samples closer than this are smoothed, as their rounding would read as wild accelerations
TIMES = ("t", "time", "t_s", "time_s", "t (s)", "time (s)", "t [s]", "time [s]", "seconds")
AXES = ("{}", "p{}", "p_{}", "pos_{}", "position_{}", "{}_m", "{} (m)", "{} [m]")


def read(path: Path, speed: float) -> Route:
    """`speed` is for waypoints that have no times."""
    sheet = Sheet(path)
    curve, duration = (
        _polynomials(sheet, path)
        if "x^0" in (sheet.names or ()) or (sheet.width == 33 and not sheet.names)
        else _spline(sheet, path, speed)
    )
    if not 0.5 <= duration <= LONGEST:
        raise InputError(
            f"The path in {path} lasts {duration:.4g} s; it must last 0.5 to {LONGEST:g}. Times are "
            "in seconds."
        )
    times = np.arange(round(duration / STEP) + 1) * STEP
    table = np.stack([curve(times.clip(max=duration), order) for order in range(4)], axis=1)
    if not abs(table[:, 0]).max() < 1e4:
        raise InputError(
            f"The path in {path} goes over 10 km from the origin. Give metres from a point nearby."
        )
    return Route(table.astype(np.float32))


def _polynomials(sheet: Sheet, path: Path) -> tuple[Any, float]:
    """Each row is a duration, then eight coefficients for each axis, lowest power first."""
    names = ["duration", *(f"{axis}^{power}" for axis in "xyz" for power in range(8))]
    rows = _complete(sheet.columns(names if sheet.names else range(25)), path)
    if (rows[:, 0] <= 0).any():
        raise InputError(f"In {path}, every piece needs a duration above zero.")
    curve = PPoly(rows[:, 1:].reshape(-1, 3, 8).transpose(2, 0, 1)[::-1], np.cumsum([0, *rows[:, 0]]))
    jumps = np.linalg.norm(curve(curve.x[1:-1]) - curve(curve.x[1:-1] - 1e-9), axis=1)
    if (jumps > 0.05).any():
        raise InputError(
            f"In {path}, piece {jumps.argmax() + 2} starts {jumps.max():.2f} m from where the one before "
            "ends."
        )
    return curve, curve.x[-1]


def _spline(sheet: Sheet, path: Path, speed: float) -> tuple[Any, float]:
    rows = _complete(sheet.columns(_wanted(sheet, path)), path)
    # Files that join pieces often repeat the row where they meet.
    rows = rows[np.append(True, (abs(np.diff(rows, axis=0)) > 1e-6).any(axis=1))]
    points = rows[:, -3:]
    if rows.shape[1] == 4:
        times = rows[:, 0] - rows[0, 0]
    else:
        lengths = np.linalg.norm(np.diff(points, axis=0), axis=1)
        # Short legs get the time to turn, and the first and last the time to start and stop.
        legs = np.maximum(lengths, np.sqrt(lengths * 0.5)) / speed
        times = np.cumsum([0, *legs + 0.5 * (np.arange(len(legs)) % max(len(legs) - 1, 1) == 0)])
    if len(times) < 2 or (np.diff(times) <= 0).any():
        raise InputError(
            f"{path} needs two or more different points, and any times must rise from row to row."
        )
    if len(times) > 24 and np.median(np.diff(times)) < KNOTS / 2:
        stride = int(KNOTS / np.median(np.diff(times)))
        knots = np.hstack([[0.0] * 6, times[stride + 3 : -stride - 3 : stride], [times[-1]] * 6])
        return make_lsq_spline(times, points, knots, k=5), times[-1]
    # Waypoints start and end at rest. Samples that are close together say for themselves how they do.
    rest = [(1, np.zeros(3)), (2, np.zeros(3))]
    sampled = len(times) > 24 and np.median(np.diff(times)) < 0.3
    return make_interp_spline(times, points, k=5, bc_type=None if sampled else (rest, rest)), times[-1]


def _wanted(sheet: Sheet, path: Path) -> list[str] | list[int]:
    """The columns of the time, if any, and of x, y and z."""
    if not sheet.names:
        if sheet.width != 3:
            raise InputError(
                f"{path} has {sheet.width} columns and no header. Name them in a first line, such as t,x,y,z."
            )
        return [0, 1, 2]
    axes = next(
        (names for form in AXES if set(names := [*map(form.format, "xyz")]) <= set(sheet.names)), None
    )
    time = [name for name in TIMES if name in sheet.names][:1]
    unclear = [
        name for name in sheet.names if not time and re.match(r"(t|time\w*|stamp|duration)\b|t_", name)
    ]
    if not axes or unclear:
        raise InputError(
            f"{path} needs columns named x, y and z, in metres, and for any time t, in seconds. It has: "
            f"{', '.join(sheet.names)[:200]}."
        )
    return time + axes


def _complete(rows: np.ndarray, path: Path) -> np.ndarray:
    if not np.isfinite(rows).all():
        raise InputError(
            f"In {path}, row {np.isfinite(rows).all(axis=1).argmin() + 1} of the numbers has a blank."
        )
    return rows
