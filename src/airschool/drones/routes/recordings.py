"""Mending the faults that a recorded trajectory has, and a written one does not."""

import numpy as np
from scipy import ndimage

from airschool.drones.routes import smoothing
from airschool.drones.routes.columns import Rows
from airschool.drones.routes.route import FURTHEST

FEWEST = 50  # rows in a recording
SPARSEST = 0.11  # s between its rows, if noise is to be told from motion
NOISIEST = 0.1  # m, as a standard deviation
MOST_FAULTY = 0.02  # share of the rows that may be passed over
BANDWIDTH = 5.0  # rad/s, for rows that are too noisy for the usual one
ON_A_MAP = 1e5  # m; the eastings of a UTM zone start above this


def tidied(rows: Rows, notes: list[str]) -> Rows:
    """Whatever is changed is added to `notes`."""
    if rows.times is None or len(rows.times) < FEWEST:
        return rows
    times, points = rows.times, rows.points
    if abs(points[0, :2]).max() > ON_A_MAP and abs(points[0, 2]) < FURTHEST:
        notes.append("Its positions are map coordinates, so they are taken from the first row.")
        points = points - points[0]
    # A recorder now and then stamps two samples alike. If many are, the clock was saved too coarsely.
    repeats = np.append(False, np.diff(times) == 0)
    moved = np.append(False, (abs(np.diff(points, axis=0)) > 1e-6).any(axis=1))
    dropped = repeats & moved
    if 0 < dropped.mean() <= MOST_FAULTY:
        notes.append(f"Rows with the time of the row before are passed over: {dropped.sum()} of them.")
        times, points = times[~dropped], points[~dropped]
    return Rows(times, points)


def without_noise(rows: Rows, radius: float, notes: list[str]) -> Rows | None:
    """For rows that no smooth curve can keep near. None if noise and stray rows do not explain that."""
    if rows.times is None or len(rows.times) < FEWEST or np.median(np.diff(rows.times)) > SPARSEST:
        return None
    times, first = np.unique(rows.times - rows.times[0], return_index=True)
    points = rows.points[first]
    # Third differences hold little of a smooth motion, and √20 times the noise. The median of a normal
    # variable's size is 0.6745 standard deviations.
    noise = np.median(abs(np.diff(points, 3, axis=0)), axis=0).max() / 0.6745 / 20**0.5
    # A running median ignores a few stray rows, but follows a jump that lasts.
    middle = ndimage.median_filter(points, size=(9, 1), mode="nearest")
    stray = np.linalg.norm(points - middle, axis=1) > smoothing.HEIGHT + 6 * noise
    if noise > NOISIEST or stray.mean() > MOST_FAULTY:
        return None
    times, points = times[~stray], points[~stray]
    if noise > smoothing.HEIGHT / 8:
        smooth = smoothing.free_curve(times, points, BANDWIDTH)(times)
        if np.linalg.norm(smooth - points, axis=1).max() > radius + 5 * noise:
            return None
        notes.append(f"It has {100 * noise:.1f} cm of noise, so wiggles faster than about 1 Hz are removed.")
        points = smooth
    if stray.any():
        notes.append(f"Rows that stray far from their neighbours are passed over: {stray.sum()} of them.")
    return Rows(times, points)
