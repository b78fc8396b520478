"""What the replays of the herding games have in common."""

import numpy as np

from airschool.core.scene import GAP, Shape
from airschool.core.vector import Vector
from airschool.tasks.herding.arena import SIDE

EDGES = (
    Shape(np.float32([(0, 0), (0, SIDE), GAP[:2], (SIDE, 0), (SIDE, SIDE)])),
    Shape(np.float32([(0, SIDE), (SIDE, SIDE)]), colour="green", width=5.0),
    Shape(np.float32([(0, 0), (SIDE, 0)]), colour="red", width=5.0),
)


def marker(drone: Vector) -> Shape:
    cross = 0.25 * np.float32([(-1, -1), (1, 1), GAP[:2], (-1, 1), (1, -1)])
    return Shape(cross, colour="orange", width=3.0, anchor=drone.array())
