"""Points that come with times: where they stand still, and whether they start and end in motion."""

import numpy as np

from airschool.drones.routes import smoothing
from airschool.drones.routes.smoothing import Fitted, Hold, Points, Times

BANDWIDTH = 15.0  # rad/s. Quicker wiggles are noise or rounding, and would read as wild accelerations.
PAUSE = 0.3  # s; to stand still for less is only to turn round, or comes of rounding
STILL = 0.001  # m/s, below which a leg stands still
SAMPLED = 0.5  # s; rows that follow one another this closely are samples of a motion
SLACK = 1e-4  # s, for the rounding of times


def fit(times: Times, points: Points, radius: float) -> Fitted:
    duration, holds = times[-1], _pauses(times, points)
    if not _starts_moving(times, points):
        holds.insert(0, Hold(0.0, 0.0))
    # An end is a start with time running backward.
    if not _starts_moving(duration - times[::-1], points[::-1]):
        holds.append(Hold(duration, duration))
    return smoothing.fit(_eased(times, points, holds), points, holds, radius, BANDWIDTH)


def _pauses(times: Times, points: Points) -> list[Hold]:
    still = np.linalg.norm(np.diff(points, axis=0), axis=1) < STILL * np.diff(times)
    edges = np.flatnonzero(np.diff(still, prepend=False, append=False))
    found = []
    for first, last in edges.reshape(-1, 2):
        start, end = times[first], times[last]
        if end - start < PAUSE - SLACK:
            continue
        # A slow path that is rounded to centimetres is a staircase, and each of its steps needs time.
        before = points[np.searchsorted(times, start - PAUSE) : first]
        after = points[last + 1 : np.searchsorted(times, end + PAUSE)]
        if len(before) and abs(before - points[first]).max() < 0.0101:
            start += PAUSE
        if len(after) and abs(after - points[last]).max() < 0.0101:
            end -= PAUSE
        if start < end:
            found.append(Hold(start, end))
    return found


def _starts_moving(times: Times, points: Points) -> bool:
    """Waypoints start at rest. Samples that are close together say for themselves how they start."""
    intervals = np.diff(times[:11])
    if len(intervals) < 10 or max(intervals[0], np.median(intervals)) > SAMPLED + SLACK:
        return False
    later = _a_moment_after(times, 0)
    return _speed(times, points, 0, later) > 0.02


def _eased(times: Times, points: Points, holds: list[Hold]) -> Times:
    """Shifts the times of samples that stop dead for a pause, or leave it at full speed."""
    eased = times.copy()
    starts = [0.0, *(hold.end for hold in holds)]
    ends = [*(hold.start for hold in holds), times[-1]]
    for move, (start, end) in enumerate(zip(starts, ends, strict=True)):
        rows = slice(np.searchsorted(times, start), np.searchsorted(times, end, side="right"))
        if move > 0:
            eased[rows] += _delays(times[rows] - start, points[rows])
        if move < len(holds):
            eased[rows] -= _delays(end - times[rows][::-1], points[rows][::-1])[::-1]
    return eased


def _delays(times: Times, points: Points) -> Times:
    """How much later each point of a move from rest must come, for there to be time to gather speed."""
    none = np.zeros_like(times)
    if len(times) < 6 or times[2] > SAMPLED + SLACK:
        return none
    second = _a_moment_after(times, 0)
    third = _a_moment_after(times, second)
    at_once, next_up = _speed(times, points, 0, second), _speed(times, points, second, third)
    if at_once < max(0.1, next_up / 2):
        return none  # It gathers speed of its own accord.
    span = min(0.8 * np.clip(next_up, 0.5, 1.0), times[-1] / 2)
    # This quintic leaves from rest, and has caught up with the samples by the end of the span.
    share = np.linspace(0, 1, 200)
    covered = 6 * share**3 - 8 * share**4 + 3 * share**5
    return span * np.interp(times / span, covered, share - covered)


def _a_moment_after(times: Times, row: int) -> int:
    """Over less than a tenth of a second, a speed would be that of the noise or the rounding."""
    return min(int(np.searchsorted(times, times[row] + 0.1 - SLACK)), len(times) - 1)


def _speed(times: Times, points: Points, first: int, last: int) -> float:
    return float(np.linalg.norm(points[last] - points[first]) / max(times[last] - times[first], SLACK))
