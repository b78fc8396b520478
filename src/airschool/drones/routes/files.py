"""Reading a path from a user's file: waypoints, a sampled trajectory, or Crazyswarm polynomials."""

import warnings
from pathlib import Path

import numpy as np
from scipy.interpolate import BSpline, PPoly

from airschool.core.errors import InputError
from airschool.core.sheets import Sheet
from airschool.drones.routes import columns, pacing, timed
from airschool.drones.routes.columns import Rows
from airschool.drones.routes.route import Route, row_times
from airschool.drones.routes.smoothing import Fitted, Points

SHORTEST, LONGEST = 0.5, 1800.0  # s
LONGEST_ACCEPTED = 3500.0  # s; an earlier release flew some waypoints in less time than this one does
FURTHEST = 1e4  # m; beyond this, single precision cannot tell millimetres apart
PIECE = ["duration", *(f"{axis}^{power}" for axis in "xyz" for power in range(8))]


def read(path: Path, speed: float, radius: float) -> Route:
    """It keeps within `radius` of the legs between the file's points. `speed` is for points without times."""
    sheet = Sheet(path)
    if _holds_polynomials(sheet):
        for name in sheet.names or ():
            if name not in PIECE and not name.startswith(("yaw", "ignore")):
                raise InputError(
                    f"{path} has a column that is not understood: {name!r}. Polynomials have a duration, "
                    "and x^0 to z^7. Remove it, or put ignore_ before its name."
                )
        return _polynomials(sheet, path)
    fitted = _fit(columns.read(sheet, path), path, speed, radius, LONGEST)
    if fitted.strays_at is not None:
        raise InputError(
            f"The path in {path} jumps or turns too sharply at {fitted.strays_at:.2f} s for a smooth curve "
            "to follow it. Give it more time there, remove any stray or noisy rows, or raise "
            f"task.corner_radius from {radius:g} m."
        )
    return _tabulated(fitted.curve, fitted.duration, path)


def read_accepted(path: Path, speed: float, radius: float) -> Route:
    """For a run's own copy, which an earlier release may have accepted though this one would not."""
    try:
        return read(path, speed, radius)
    except InputError as error:
        sheet = Sheet(path)
        if _holds_polynomials(sheet):
            route = _polynomials(sheet, path)
        elif rows := columns.read_as_in_release_0_2(sheet, path):
            fitted = _fit(rows, path, speed, radius, LONGEST_ACCEPTED)
            route = _tabulated(fitted.curve, fitted.duration, path)
        else:
            raise
        warnings.warn(f"The run keeps its path, but a new run would refuse it. {error}", stacklevel=1)
        return route


def _holds_polynomials(sheet: Sheet) -> bool:
    return "x^0" in sheet.names if sheet.names else sheet.width == 33


def _polynomials(sheet: Sheet, path: Path) -> Route:
    """Each row is a duration, then eight coefficients for each axis, lowest power first."""
    rows = columns.complete(sheet.columns(PIECE if sheet.names else range(len(PIECE))), path)
    durations, coefficients = rows[:, 0], rows[:, 1:].reshape(-1, 3, 8)
    if (durations <= 0).any():
        raise InputError(f"In {path}, every piece needs a duration above zero.")
    joins = np.append(0, durations.cumsum())
    _require_duration(joins[-1], path, LONGEST, "Durations are in seconds.")
    curve = PPoly(coefficients.transpose(2, 0, 1)[::-1], joins)  # SciPy puts the highest power first.
    jumps = np.linalg.norm(curve(joins[1:-1]) - curve(joins[1:-1] - 1e-9), axis=1)
    if (jumps > 0.05).any():
        piece = jumps.argmax() + 2
        end = ", ".join(f"{value:.3f}" for value in curve(joins[piece - 1] - 1e-9))
        raise InputError(
            f"In {path}, piece {piece} starts {jumps.max():.2f} m from where the one before ends. Set its "
            f"x^0, y^0 and z^0 to {end}, or add a piece that flies from one to the other. Each piece's time "
            "starts at zero, and its lowest power comes first."
        )
    return _tabulated(curve, joins[-1], path)


def _fit(rows: Rows, path: Path, speed: float, radius: float, longest: float) -> Fitted:
    _require_nearby(rows.points, path)
    if rows.times is None:
        return _paced(rows.points, path, speed, radius, longest)
    # Files that join pieces often repeat the row where they meet.
    changes = np.diff(np.column_stack([rows.times, rows.points]), axis=0)
    kept = np.flatnonzero(np.append(True, (abs(changes) > 1e-6).any(axis=1)))
    times, points = rows.times[kept] - rows.times[0], rows.points[kept]
    if len(times) < 2:
        raise InputError(f"{path} needs two or more different rows.")
    out_of_order = kept[1:][np.diff(times) <= 0]
    if len(out_of_order):
        raise InputError(
            f"In {path}, the times must rise from row to row, and do not at row {out_of_order[0] + 1} of "
            "the numbers. Give each row its time since the start, in order."
        )
    advice = "Times are in seconds, unless their column's name gives a unit, as in t_ms, t_us or t_ns."
    _require_duration(times[-1], path, longest, advice)
    return timed.fit(times, points, radius)


def _paced(points: Points, path: Path, speed: float, radius: float, longest: float) -> Fitted:
    points = pacing.thinned(points, radius)
    if len(points) < 2:
        raise InputError(f"{path} needs two or more different points. To hover, give them times.")
    advice = "Change task.speed, or if the numbers are not metres, name the columns as in x_mm."
    cruise = np.linalg.norm(np.diff(points, axis=0), axis=1).sum() / speed
    if cruise > longest:  # Refuse it before any memory is spent on it.
        _require_duration(cruise, path, longest, advice)
    pace = pacing.Pace.along(points, speed, radius)
    _require_duration(pace.duration, path, longest, advice)
    return pace.fit()


def _tabulated(curve: BSpline | PPoly, duration: float, path: Path) -> Route:
    times = row_times(duration)
    table = np.stack([curve(times, order) for order in range(4)], axis=1)
    _require_nearby(table[:, 0], path)
    return Route(table.astype(np.float32))


def _require_duration(duration: float, path: Path, longest: float, advice: str) -> None:
    if not SHORTEST <= duration <= longest:
        raise InputError(
            f"The path in {path} lasts {duration:.4g} s; it must last {SHORTEST:g} to {longest:g}. {advice}"
        )


def _require_nearby(points: Points, path: Path) -> None:
    if not abs(points).max() < FURTHEST:
        raise InputError(
            f"The path in {path} goes over 10 km from the origin. Give metres from a point nearby, or name "
            "the unit as in x_mm."
        )
