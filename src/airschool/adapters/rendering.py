"""Frames of episodes as they are flown."""

from typing import Any

import jax
import numpy as np

from airschool.core.scene import Scene
from airschool.pictures.raster import Canvas
from airschool.pictures.view import View, bounds


class Film:
    """One environment's camera. It widens to keep all of an episode so far in view."""

    def __init__(self) -> None:
        self._steps = 0
        self._box: Any = None
        self._canvas: Any = None

    def frame(self, scene: Scene, steps: int, period: float) -> np.ndarray:
        box = bounds(scene)
        if self._box is None or steps < self._steps or steps == 0:
            self._box, self._canvas = box, None
        elif (box[0] < self._box[0]).any() or (box[1] > self._box[1]).any():
            # By more than is needed, so that the picture does not creep at every frame.
            room = (
                0.15 * (box[1] - box[0]).max()
                if scene.to_scale
                else 0.15 * np.ptp([*box, *self._box], axis=0)
            )
            passed = np.array([box[0] < self._box[0], box[1] > self._box[1]])
            self._box, self._canvas = np.where(passed, box + np.array([[-1], [1]]) * room, self._box), None
        self._canvas, self._steps = self._canvas or Canvas(View(scene, self._box)), steps
        return np.array(self._canvas.frame(jax.tree.map(lambda leaf: leaf[None], scene), 0, steps * period))
