"""The points along a mission's legs, and the speeds between them."""

import math

import numpy as np
from jaxtyping import Float
from scipy.interpolate import CubicHermiteSpline

from airschool.drones.routes.missions.itinerary import MissionLeg, SpeedLimits
from airschool.drones.routes.smoothing import Points

SPACING = 0.25  # m between the points of a spline, roughly
FEWEST, MOST = 20, 1000  # points on one
LONGEST_TANGENTS = 4.0  # times the leg, for both together; beyond this, a short leg would be overshot


def traced(legs: list[MissionLeg]) -> tuple[Points, Float[np.ndarray, " legs"]]:
    """The points of legs that are flown from rest to rest, and the speed from each point to the next."""
    points, speeds = [legs[0].start[None]], []
    for index, leg in enumerate(legs):
        along = _spline(legs, index) if leg.curved else np.array([leg.start, leg.end])
        points.append(along[1:])
        speeds.append(_speeds(np.diff(along, axis=0), leg.limits))
    return np.concatenate(points), np.concatenate(speeds)


def least_time(leg: MissionLeg) -> float:
    return float(_times((leg.end - leg.start)[None], leg.limits)[0])


def _spline(legs: list[MissionLeg], index: int) -> Points:
    """ArduPilot's curve, which is a cubic between two waypoints with a tangent at each."""
    leg = legs[index]
    length = math.dist(leg.start, leg.end)
    tangents = np.zeros((2, 3))
    if index > 0:
        tangents[0] = _tangent(legs[index - 1], leg)
    if index + 1 < len(legs):
        tangents[1] = _tangent(leg, legs[index + 1])
    tangents /= max(1.0, np.linalg.norm(tangents, axis=1).sum() / (LONGEST_TANGENTS * length))
    count = min(max(round(length / SPACING), FEWEST), MOST)
    return CubicHermiteSpline([0, 1], [leg.start, leg.end], tangents)(np.linspace(0, 1, count))


def _tangent(before: MissionLeg, after: MissionLeg) -> Float[np.ndarray, " 3"]:
    """A curve lines up with a straight leg. Two curves meet parallel to the line between their far ends."""
    if not before.curved:
        return before.end - before.start
    if not after.curved:
        return after.end - after.start
    return after.end - before.start


def _speeds(moves: Float[np.ndarray, "legs 3"], limits: SpeedLimits) -> Float[np.ndarray, " legs"]:
    return np.linalg.norm(moves, axis=1) / _times(moves, limits)


def _times(moves: Float[np.ndarray, "legs 3"], limits: SpeedLimits) -> Float[np.ndarray, " legs"]:
    """Whichever limit is met first sets the pace."""
    level, rise = np.linalg.norm(moves[:, :2], axis=1), moves[:, 2]
    return np.maximum.reduce([level / limits.level, rise / limits.climb, -rise / limits.descent])
