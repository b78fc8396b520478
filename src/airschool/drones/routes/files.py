"""Reading a path from a user's file: waypoints, a sampled trajectory, polynomials or a mission."""

import warnings
from pathlib import Path

import numpy as np
from jaxtyping import Float
from scipy.interpolate import BSpline, PPoly

from airschool.core.errors import InputError
from airschool.core.files import read_text
from airschool.core.sheets import MAX_BYTES, Sheet
from airschool.drones.routes import columns, pacing, recordings, timed
from airschool.drones.routes.columns import Rows
from airschool.drones.routes.missions import curves, plans, wpl
from airschool.drones.routes.missions.itinerary import Itinerary
from airschool.drones.routes.missions.mission import MAX_CHARACTERS, MissionFile
from airschool.drones.routes.route import FURTHEST, STEP, Route, row_times
from airschool.drones.routes.smoothing import Fitted, Points

SHORTEST, LONGEST = 0.5, 1800.0  # s
LONGEST_ACCEPTED = 3500.0  # s; an earlier release flew some waypoints in less time than this one does
PIECE = ["duration", *(f"{axis}^{power}" for axis in "xyz" for power in range(8))]


def read(path: Path, speed: float, radius: float) -> Route:
    """It keeps within `radius` of the legs between the file's points. `speed` is for points without times."""
    notes: list[str] = []
    route = _read(path, speed, radius, notes)
    if notes:
        warnings.warn(f"{path}: {' '.join(dict.fromkeys(notes))}", stacklevel=1)
    return route


def _read(path: Path, speed: float, radius: float, notes: list[str]) -> Route:
    """Whatever is passed over or assumed is added to `notes`."""
    if mission := _mission(path):
        itinerary = Itinerary(mission, path, speed)
        notes += itinerary.notes
        return _flown(itinerary, path, radius)
    sheet = Sheet(path)
    if _holds_polynomials(sheet):
        for name in sheet.names or ():
            if name not in PIECE and not name.startswith(("yaw", "ignore")):
                raise InputError(
                    f"{path} has a column that is not understood: {name!r}. Polynomials have a duration, "
                    "and x^0 to z^7. Remove it, or put ignore_ before its name."
                )
        return _polynomials(sheet, path)
    rows = recordings.tidied(columns.read(sheet, path), notes)
    fitted = _fit(rows, path, speed, radius, LONGEST)
    if fitted.strays_at is not None and (cleaned := recordings.without_noise(rows, radius, notes)):
        fitted = _fit(cleaned, path, speed, radius, LONGEST)
    _require_smooth(fitted, path, radius)
    return _tabulated(fitted.curve, fitted.duration, path)


def read_accepted(path: Path, speed: float, radius: float) -> Route:
    """For a run's own copy, which an earlier release may have accepted though this one would not."""
    try:
        return _read(path, speed, radius, notes=[])  # The notes were given when the run was made.
    except InputError as error:
        if _mission(path):
            raise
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


def _mission(path: Path) -> MissionFile | None:
    text = read_text(path, MAX_BYTES)
    for reader in plans, wpl:
        if reader.recognises(text, path):
            if len(text) > MAX_CHARACTERS:
                raise InputError(f"{path} is over the limit of {MAX_CHARACTERS:,} characters for a mission.")
            return reader.read(text, path)
    return None


def _flown(itinerary: Itinerary, path: Path, radius: float) -> Route:
    """Each stretch starts and ends at rest, so each is smoothed alone."""
    stretches = itinerary.stretches
    if not any(stretch.legs for stretch in stretches):
        raise InputError(f"The mission in {path} goes nowhere. Add a take-off or a waypoint.")
    advice = "Shorten it, or raise its hoverSpeed or DO_CHANGE_SPEED. Without those, raise task.speed."
    least = sum(wait + sum(map(curves.least_time, legs)) for legs, wait in stretches)
    if least > LONGEST:  # Refuse it before any memory is spent on it.
        _require_duration(least, path, LONGEST, advice)

    pieces: list[Float[np.ndarray, "steps 4 3"]] = [np.zeros((1, 4, 3), np.float32)]
    elapsed = 0.0
    for legs, wait in stretches:
        pace = pacing.Pace.along(*curves.traced(legs), radius) if legs else None
        start, elapsed = elapsed, elapsed + wait + (pace.duration if pace else 0.0)
        if elapsed > LONGEST:
            raise InputError(f"The path in {path} lasts over the limit of {LONGEST:g} s. {advice}")
        if pace:
            fitted = pace.fit()
            _require_smooth(fitted, path, radius, start)
            pieces.append(np.asarray(_tabulated(fitted.curve, fitted.duration, path).table)[1:])
        if steps := round(wait / STEP):
            still = np.zeros((steps, 4, 3), np.float32)
            still[:, 0] = pieces[-1][-1, 0]
            pieces.append(still)
    return Route(np.concatenate(pieces))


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


def _require_smooth(fitted: Fitted, path: Path, radius: float, start: float = 0.0) -> None:
    if fitted.strays_at is not None:
        raise InputError(
            f"The path in {path} jumps or turns too sharply at {start + fitted.strays_at:.2f} s for a smooth "
            "curve to follow it. Give it more time there, remove any stray or noisy rows, or raise "
            f"task.corner_radius from {radius:g} m."
        )


def _require_duration(duration: float, path: Path, longest: float, advice: str) -> None:
    if not SHORTEST <= duration <= longest:
        raise InputError(
            f"The path in {path} lasts {duration:.5g} s; it must last {SHORTEST:g} to {longest:g}. {advice}"
        )


def _require_nearby(points: Points, path: Path) -> None:
    if not abs(points).max() < FURTHEST:
        raise InputError(
            f"The path in {path} goes over 10 km from the origin. Give metres from a point nearby, or name "
            "the unit as in x_mm."
        )
