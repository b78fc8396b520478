"""Times for waypoints that have none: cruise along the legs, and brake for the corners."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.interpolate import BSpline, CubicHermiteSpline, make_interp_spline

from airschool.drones.routes import smoothing
from airschool.drones.routes.route import row_times
from airschool.drones.routes.smoothing import Fitted, Hold, Points

ACCELERATION = 2.5  # m/s², for speeding up, braking and turning
WIDEST_TURN = 1.0  # m; a larger corner radius is not used
VERTICAL_TURN = 0.1  # m; a turn no wider than this is rounded off by less than the margin in height
NEGLIGIBLE = 0.009  # m; the margin in height and this come to less than 5 cm


class Pace(NamedTuple):
    legs: BSpline  # the position at each distance along them
    progress: CubicHermiteSpline  # the distance at each time
    radius: float

    @staticmethod
    def along(points: Points, cruise: float | Float[np.ndarray, " legs"], radius: float) -> "Pace":
        """No point may repeat the one before. `cruise` is one speed for all legs, or a speed for each."""
        speed = float(np.max(cruise))
        corners = np.append(0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum())
        legs = make_interp_spline(corners, points, k=1)
        # The speed is chosen at each corner, in the middle of each leg, and at close intervals between.
        middles, between = (corners[:-1] + corners[1:]) / 2, np.arange(0, corners[-1], speed * 0.02)
        stations = np.unique(np.concatenate([corners, middles, between]).round(7))
        limits = _turning_speeds(legs, stations, speed, radius)
        cruises = np.broadcast_to(cruise, len(middles))
        for nudge in -1e-6, 1e-6:  # A corner is on both of its legs.
            limits = np.minimum(limits, cruises[np.searchsorted(corners[1:-1], stations + nudge)])
        limits[[0, -1]] = 0.0
        # From v² = u² + 2as: no faster than it can get from any earlier limit, or brake for any later one.
        gain = 2 * ACCELERATION * stations
        speeding_up = np.minimum.accumulate(limits**2 - gain) + gain
        braking = np.minimum.accumulate((limits**2 + gain)[::-1])[::-1] - gain
        speeds = np.sqrt(np.minimum(speeding_up, braking).clip(min=0))
        times = np.append(0, np.cumsum(2 * np.diff(stations) / (speeds[:-1] + speeds[1:])))
        return Pace(legs, CubicHermiteSpline(times, stations, speeds), radius)

    @property
    def duration(self) -> float:
        """With time to ease off at the start, and to settle at the end."""
        return round(self.progress.x[-1] + 4 * _turning_time(self.radius) + 0.2, 2)

    def fit(self) -> Fitted:
        times, moving = row_times(self.duration), self.progress.x[-1]
        distances = self.progress((times - (self.duration - moving) / 2).clip(0, moving))
        ends = [Hold(0.0, 0.0), Hold(self.duration, self.duration)]
        radius = 0.9 * self.radius  # The other tenth has gone to thinning the points.
        return smoothing.fit(times, self.legs(distances), ends, radius, 1.2 / _turning_time(self.radius))


def thinned(points: Points, radius: float) -> Points:
    """Without the points that are next to the one before, whose jitter would count as distance."""
    least, (first, *others) = min(NEGLIGIBLE, radius / 10), points.tolist()
    kept = [first]
    for point in others:
        if math.dist(point, kept[-1]) >= least:
            kept.append(point)
    if math.dist(points[-1], kept[-1]) > 1e-5:
        kept.append(points[-1])
    return np.array(kept)


def _turning_time(radius: float) -> float:
    return math.sqrt(min(radius, WIDEST_TURN) / ACCELERATION)


def _turning_speeds(
    legs: BSpline, stations: Float[np.ndarray, " stations"], speed: float, radius: float
) -> Float[np.ndarray, " stations"]:
    """The speed at which the legs bend by no more than the radius in the time that a turn takes.

    Looking that far ahead and behind treats a sharp corner and a curve of many small legs alike.
    """
    here, width = legs(stations), min(radius, WIDEST_TURN)
    slowest = min(speed, 0.1)
    limits, gentle = np.full(len(stations), slowest), np.full(len(stations), True)
    for candidate in np.geomspace(slowest, speed, 40):
        reach = candidate * _turning_time(radius)
        ahead, behind = (stations + reach).clip(max=stations[-1]), (stations - reach).clip(min=0)
        bend = legs(ahead) - 2 * here + legs(behind)
        gentle &= (np.linalg.norm(bend, axis=1) <= width) & (abs(bend[:, 2]) <= VERTICAL_TURN)
        limits[gentle] = candidate
    return limits
