"""What the replays of the herding games have in common."""

import numpy as np

from airschool.core.scene import GAP, Shape
from airschool.core.vector import Vector
from airschool.tasks.herding.arena import SIDE

EDGES = (
    Shape(np.array([(0, 0), (0, SIDE), GAP[:2], (SIDE, 0), (SIDE, SIDE)], "f")),
    Shape(np.array([(0, SIDE), (SIDE, SIDE)], "f"), colour="green", width=5.0),
    Shape(np.array([(0, 0), (SIDE, 0)], "f"), colour="red", width=5.0),
)


def marker(drone: Vector) -> Shape:
    cross = 0.25 * np.array([(-1, -1), (1, 1), GAP[:2], (-1, 1), (1, -1)], "f")
    return Shape(cross, colour="orange", width=3.0, anchor=drone.array())
