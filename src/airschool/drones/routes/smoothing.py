"""The smooth curve through points with times that keeps to the straight legs between them.

It is a smoothing spline: think of a springy wire that is drawn to each point at its time. Left alone, such a
wire swings wide of a long leg, and through a pause. So it is clamped during pauses, and wherever it strays, a
spring is added that pulls it back. The springs get stiffer, round by round, until it strays nowhere.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy import linalg, sparse
from scipy.interpolate import BSpline, make_interp_spline

from airschool.drones.routes.route import row_times

Times = Float[np.ndarray, " points"]  # s, rising from zero
Points = Float[np.ndarray, "points 3"]  # m

HEIGHT = 0.04  # m that the curve may be above or below both ends of a leg
DEGREE = 5
KNOT_SPACING = 0.025  # s
# The costs of the wire's offset from the legs and of its derivatives up to snap, at a bandwidth of 1 rad/s.
# Among close samples, least snap is truest to them. On a long leg, least jerk asks for less acceleration,
# and the lower derivatives draw it straight, at a steady speed.
COSTS_AMONG_SAMPLES = (2e-8, 5e-5, 1e-3, 0.02, 1.0)
COSTS_ON_LONG_LEGS = (2e-8, 5e-5, 1e-2, 1.0, 0.05)
LONG_LEG = 0.3  # s
SPRINGS = np.geomspace(1e-7, 1e7, 30)  # their stiffness in each round, where a point's own pull is 1


class Hold(NamedTuple):
    """A time of standing still. It is a mere instant where a path starts or ends at rest."""

    start: float
    end: float


class Corridor(NamedTuple):
    """Where the curve may be at each time: near a piece of a leg, and between two heights."""

    times: Float[np.ndarray, " rows"]
    start: Float[np.ndarray, "rows 3"]
    end: Float[np.ndarray, "rows 3"]
    radius: Float[np.ndarray, " rows"]
    lowest: Float[np.ndarray, " rows"]
    highest: Float[np.ndarray, " rows"]

    @staticmethod
    def around(times: Times, points: Points, holds: list[Hold], radius: float) -> "Corridor":
        rows = row_times(times[-1])
        leg = np.searchsorted(times[1:-1], rows, side="right")
        first, last, duration = points[leg], points[leg + 1], times[leg + 1] - times[leg]
        # These are the least and the most of a leg that a cubic can have covered if it never turns back.
        share = ((rows - times[leg]) / duration)[:, None]
        least, most = share**3, 1 - (1 - share) ** 3
        # A slow, short leg is nearly a pause, so it gets less room.
        room = np.minimum(radius, 0.005 + np.linalg.norm(last - first, axis=1) / 4)
        room[duration < 1.0] = radius
        for start, end in holds:
            room[np.searchsorted(rows, start) : np.searchsorted(rows, end)] = 0.002
        return Corridor(
            times=rows,
            start=first + least * (last - first),
            end=first + most * (last - first),
            radius=room,
            lowest=np.minimum(first[:, 2], last[:, 2]),
            highest=np.maximum(first[:, 2], last[:, 2]),
        )

    def ways_back(
        self, positions: Float[np.ndarray, "rows 3"], width: float
    ) -> Float[np.ndarray, "2 rows 3"]:
        """The moves that bring each position within this share of the radius, and of the margin in height."""
        along = self.end - self.start
        share = np.vecdot(positions - self.start, along) / (np.vecdot(along, along) + 1e-18)
        to_leg = self.start + share.clip(0, 1)[:, None] * along - positions
        distance = np.linalg.norm(to_leg, axis=1) + 1e-18
        sideways = to_leg * np.maximum(1 - width * self.radius / distance, 0)[:, None]
        heights, upward = positions[:, 2], np.zeros_like(positions)
        upward[:, 2] = heights.clip(self.lowest - width * HEIGHT, self.highest + width * HEIGHT) - heights
        return np.stack([sideways, upward])

    def outside(self, positions: Float[np.ndarray, "rows 3"]) -> Bool[np.ndarray, " rows"]:
        return abs(self.ways_back(positions, 1.0)).sum(axis=(0, 2)) > 0


class Fitted(NamedTuple):
    curve: BSpline
    duration: float
    strays_at: float | None  # s; where the points jump or turn too sharply for any smooth curve to keep up


def fit(times: Times, points: Points, holds: list[Hold], radius: float, bandwidth: float) -> Fitted:
    """Wiggles that are quicker than `bandwidth`, in rad/s, are smoothed away."""
    corridor, wire = Corridor.around(times, points, holds, radius), _Wire(times, points, bandwidth)
    for hold in holds:
        wire.clamp(hold)

    for stiffness in SPRINGS:
        curve = wire.settled()
        positions = curve(corridor.times)
        outside = corridor.outside(positions)
        if not outside.any():
            break
        # A spring stretches, so it has to aim well inside.
        for moves in corridor.ways_back(positions, 0.6):
            pulled = outside & moves.any(axis=1)
            wire.add_springs(curve, corridor.times[pulled], moves[pulled], stiffness)

    missed = np.linalg.norm(curve(times) - points, axis=1) > radius
    strays = np.concatenate([corridor.times[outside], times[missed]])
    return Fitted(curve, times[-1], float(strays.min()) if len(strays) else None)


def free_curve(times: Times, points: Points, bandwidth: float) -> BSpline:
    """The wire left alone, which is not held near the legs."""
    return _Wire(times, points, bandwidth).settled()


class _Wire:
    """A least-squares problem in a spline's control points, each of which meets only its neighbours.

    The unknowns are their offsets from the legs. Those stay small, so no precision is lost on a long path.
    """

    def __init__(self, times: Times, points: Points, bandwidth: float) -> None:
        intervals = int(np.ceil(times[-1] / KNOT_SPACING - 1e-6))
        self.spacing = times[-1] / intervals
        self.knots = np.arange(-DEGREE, intervals + DEGREE + 1) * self.spacing
        self.centres = self.knots[3:-3]  # the time at which each control point counts most
        self.legs = make_interp_spline(times, points, k=1)
        self.base = self.legs(self.centres)
        count = len(self.centres)

        # Each point pulls for the time that it stands for, so that uneven sampling changes nothing.
        basis = BSpline.design_matrix(times, self.knots, DEGREE, extrapolate=True)
        weighted = basis.T @ sparse.diags_array(np.gradient(times) / self.spacing)
        matrix, self.forces = weighted @ basis, weighted @ (points - basis @ self.base)
        leg = np.searchsorted(times[1:-1], self.centres)
        on_long_leg = np.diff(times)[leg] > LONG_LEG
        difference = sparse.eye_array(count, format="csr")
        for order in range(5):
            costs = np.where(on_long_leg, COSTS_ON_LONG_LEGS[order], COSTS_AMONG_SAMPLES[order])
            costs = costs[order // 2 :][: count - order] / (bandwidth * self.spacing) ** (2 * order)
            weighted = difference.T @ sparse.diags_array(costs)
            matrix += weighted @ difference
            if order >= 2:  # Position and velocity are measured from those of the legs; the rest from zero.
                self.forces -= weighted @ (difference @ self.base)
            difference = difference[1:] - difference[:-1]

        # The matrix's lower diagonals. The unknowns are in the order x, y, z, x, y, z, …
        self.bands = np.zeros((3 * DEGREE + 1, count, 3))
        for apart in range(DEGREE + 1):
            self.bands[3 * apart, : count - apart] = matrix.diagonal(apart)[:, None]

    def clamp(self, hold: Hold) -> None:
        """Fixes every control point that has a say during the hold."""
        start, end = hold
        reach = 2.999 * self.spacing
        held = slice(*np.searchsorted(self.centres, [start - reach, end + reach]))
        offsets = self.legs(self.centres[held].clip(start, end)) - self.base[held]
        self.bands[0, held] += 1e18
        self.forces[held] += 1e18 * offsets

    def add_springs(
        self,
        curve: BSpline,
        times: Float[np.ndarray, " springs"],
        moves: Float[np.ndarray, "springs 3"],
        stiffness: float,
    ) -> None:
        """Each spring acts only in the direction of its move, which leaves the wire free to slide."""
        nearest = np.round((times - self.centres[0]) / self.spacing).astype(int)
        direction = moves / np.linalg.norm(moves, axis=1, keepdims=True)
        anchor = np.vecdot(curve.c[nearest] - self.base[nearest] + moves, direction)
        np.add.at(self.forces, nearest, stiffness * anchor[:, None] * direction)
        for axis in range(3):
            for other in range(axis, 3):
                coupling = stiffness * direction[:, axis] * direction[:, other]
                np.add.at(self.bands[other - axis, :, axis], nearest, coupling)

    def settled(self) -> BSpline:
        bands = self.bands.reshape(len(self.bands), -1)
        offsets = linalg.solveh_banded(bands, self.forces.ravel(), lower=True)
        return BSpline(self.knots, self.base + offsets.reshape(-1, 3), DEGREE)
