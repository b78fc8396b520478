"""From a task's scenes to strokes on a flat picture."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from airschool.core.scene import Scene, Shape

WIDTH, HEIGHT = 480, 400  # pixels
MARGIN = np.array([[58, 46], [26, 34]])  # left and bottom, right and top
TRAIL = 120  # the most points in a trail
HEAT = "blue", "sky", "green", "yellow", "orange", "red"
FARTHEST = 1e6  # A flight that has blown up is cut off here.
# Right and up on the picture, for a view from behind, to the right of and above the origin.
_TURN, _RISE = np.radians(-58), np.radians(22)
OBLIQUE = np.array(
    [
        [-np.sin(_TURN), np.cos(_TURN), 0],
        [-np.cos(_TURN) * np.sin(_RISE), -np.sin(_TURN) * np.sin(_RISE), np.cos(_RISE)],
    ]
)


class Stroke(NamedTuple):
    pixels: np.ndarray  # rows of x and y, from the top left
    kind: str
    colour: str
    width: float


class Label(NamedTuple):
    text: str
    pixel: np.ndarray  # of its middle


def bounds(scenes: Scene) -> np.ndarray:
    """The lowest and highest corners of all that a scene, or a series of them, holds."""
    parts = [
        shape.points if shape.anchor is None else shape.anchor for shape in scenes.shapes if shape.framed
    ]
    parts += [] if scenes.extent is None else [scenes.extent]
    points = np.concatenate([np.reshape(part, (-1, len(scenes.axes))) for part in parts])
    points = points[(abs(points) < FARTHEST).all(axis=1)]
    return np.array(
        [points.min(axis=0), points.max(axis=0)] if len(points) else np.zeros((2, len(scenes.axes)))
    )


class View:
    """A fixed camera that takes in the boxes that `bounds` gives."""

    def __init__(self, scene: Scene, *boxes: np.ndarray) -> None:
        self._axes, corners = scene.axes, np.concatenate(boxes).astype(float)
        self._low, self._high = corners.min(axis=0), corners.max(axis=0)
        self._solid = len(self._axes) == 3
        span = self._high - self._low
        padding = np.maximum(0.04 * span, 1e-3 * (1 + abs(self._high)))
        if self._solid:  # A floor much narrower than the height would be hard to read.
            padding[:2] = np.maximum(padding[:2], (0.7 * span.max() - span[:2]) / 2)
        self._high += padding
        self._low -= padding * [1, 1, abs(self._low[2]) > 1e-6] if self._solid else padding
        self._onto = OBLIQUE if self._solid else np.eye(2)
        flat = np.array([*itertools.product(*zip(self._low, self._high, strict=True))]) @ self._onto.T
        room = np.array([WIDTH, HEIGHT]) - MARGIN.sum(axis=0)
        scale = room / np.ptp(flat, axis=0)
        self._scale = (scale.min() if scene.to_scale else scale) * np.array([1, -1])
        middle = MARGIN[0] + room / 2
        self._origin = (
            np.array([middle[0], HEIGHT - middle[1]])
            - (flat.min(axis=0) + flat.max(axis=0)) / 2 * self._scale
        )

    def pixels(self, points: Any) -> np.ndarray:
        return self._origin + np.asarray(points, float) @ self._onto.T * self._scale

    def backdrop(self) -> tuple[list[Stroke], list[Label]]:
        """The grid, which in three dimensions is a floor with a ruler at one corner."""
        strokes, labels = [], []
        for axis, name in enumerate(self._axes):
            start, along = self._low.copy(), np.eye(len(self._axes))[axis]
            across = np.zeros(len(self._axes))  # The ruler has no grid lines.
            if axis < 2:
                across[1 - axis] = (self._high - self._low)[1 - axis]
            away = np.array([(-8, 13), (20, 8), (-20, 0)] if self._solid else [(0, 12), (-20, 0)])[axis]
            if self._solid and axis == 1:
                start, across = start + across, -across
            end = start + along * (self._high - self._low)
            strokes.append(Stroke(self.pixels([start, end]), "line", "faint", 1.5))
            for tick in _ticks(self._low[axis], self._high[axis]):
                foot = start + along * (tick - self._low[axis])
                strokes.append(Stroke(self.pixels([foot, foot + across]), "line", "faint", 1.0))
                labels.append(Label(f"{tick + 0:g}", self.pixels(foot) + away))
            upright = axis == len(self._axes) - 1
            place = (
                self.pixels(end) + np.array([0, -16])
                if upright
                else self.pixels((start + end) / 2) + 2.6 * away
            )
            labels.append(Label(name, place))
        return strokes, labels

    def strokes(self, scenes: Scene, step: int) -> Iterator[Stroke]:
        """One of a series of scenes, with the trails that lead up to it."""
        for shape in scenes.shapes:
            if shape.trail:
                path = (shape.points[:, 0] if shape.anchor is None else shape.anchor)[: step + 1]
                path = path[:: -(1 + step // TRAIL)]
                if shape.heat is None:
                    colour = "sky" if shape.colour == "ink" else shape.colour
                    yield from _pieces(Stroke(self.pixels(path), "line", colour, 1.2))
                else:
                    heat = np.nan_to_num(shape.heat) / (np.nanmax(shape.heat) + 1e-9)
                    yield from _banded(self.pixels(path), heat[: step + 1][:: -(1 + step // TRAIL)])
                if self._solid:
                    below = np.array([*path[0, :2], self._low[2]])
                    yield from _pieces(Stroke(self.pixels([path[0], below]), "line", "faint", 1.5))
                    yield from _pieces(Stroke(self.pixels([below]), "dots", "faint", 8.0))
        for shape in scenes.shapes:
            yield from _pieces(Stroke(self._placed(shape, step), shape.kind, shape.colour, shape.width))

    def _placed(self, shape: Shape, step: int) -> np.ndarray:
        if shape.anchor is None:
            return self.pixels(shape.points[step])
        offsets = np.asarray(shape.points[step]) @ self._onto.T
        return self.pixels(shape.anchor[step]) + offsets * np.array([1, -1]) * (HEIGHT / 10)


def steps_in(scenes: Scene) -> int:
    return len(jax.tree.leaves(scenes)[0])


def _banded(pixels: np.ndarray, heat: np.ndarray) -> Iterator[Stroke]:
    """A line in stretches of one colour. `heat` is from 0 to 1."""
    bands = (heat * len(HEAT)).astype(int).clip(0, len(HEAT) - 1)
    for stretch in np.split(np.arange(len(bands)), np.flatnonzero(np.diff(bands)) + 1):
        yield from _pieces(Stroke(pixels[stretch[0] : stretch[-1] + 2], "line", HEAT[bands[stretch[0]]], 2.2))


def _pieces(stroke: Stroke) -> Iterator[Stroke]:
    """Split at the gaps."""
    gaps: Any = ~(abs(stroke.pixels) < 1e5).all(axis=1)
    for piece in np.split(np.arange(len(gaps)), np.flatnonzero(gaps)):
        if len(kept := piece[~gaps[piece]]) > (stroke.kind != "dots"):
            yield stroke._replace(pixels=stroke.pixels[kept])


def _ticks(low: float, high: float) -> np.ndarray:
    power = 10 ** np.floor(np.log10((high - low) / 5))
    step = next(power * multiple for multiple in (1, 2, 5, 10) if power * multiple * 5 >= high - low)
    return np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step
