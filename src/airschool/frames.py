"""Other software's frames and motor orders, to ours and back. It needs NumPy, and does not import JAX.

Our world has z up, and our body is forward, left, up. Each function takes one value, or many along leading
axes.
"""

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from airschool.core.errors import InputError, unknown

# For each of a firmware's motors on a quadrotor in an X, its place among ours: front right, rear right,
# rear left, front left.
MOTOR_ORDERS = {
    "crazyflie": (0, 1, 2, 3),
    "px4": (0, 2, 3, 1),
    "ardupilot": (0, 2, 3, 1),
    "betaflight": (1, 0, 2, 3),
}


def from_ned(vector: ArrayLike) -> Float[np.ndarray, "... 3"]:
    """A world vector from north, east, down, with north as our x; or a body's from forward, right, down."""
    return _sized(vector, 3, "vector") * [1, -1, -1]


def quaternion_from_ned(quaternion: ArrayLike) -> Float[np.ndarray, "... 4"]:
    """Both are w, x, y, z, and turn body vectors into world vectors."""
    return _sized(quaternion, 4, "quaternion") * [1, 1, -1, -1]


def heading_from_ned(heading: ArrayLike) -> Float[np.ndarray, "..."]:
    """From clockwise of north to anticlockwise of it."""
    return -_numbers(heading, "heading")


# A half turn about x undoes itself.
to_ned, quaternion_to_ned, heading_to_ned = from_ned, quaternion_from_ned, heading_from_ned


def motors_to(firmware: str, values: ArrayLike) -> Float[np.ndarray, "... 4"]:
    """Values in the order of our quadrotor presets, put in a firmware's order."""
    return _sized(values, 4, "set of motors")[..., _order(firmware)]


def motors_from(firmware: str, values: ArrayLike) -> Float[np.ndarray, "... 4"]:
    """Values in a firmware's order, put in that of our quadrotor presets."""
    return _sized(values, 4, "set of motors")[..., np.argsort(_order(firmware))]


def _order(firmware: str) -> list[int]:
    if firmware.lower() not in MOTOR_ORDERS:
        raise unknown("motor order", firmware, MOTOR_ORDERS)
    return [*MOTOR_ORDERS[firmware.lower()]]


def _numbers(values: ArrayLike, what: str) -> Float[np.ndarray, "..."]:
    array = np.asarray(values)
    if array.dtype.kind not in "fiu":
        raise InputError(f"A {what} must be numbers, not {values!r:.60}.")
    return array.astype(float)


def _sized(values: ArrayLike, size: int, what: str) -> Float[np.ndarray, "... size"]:
    array = _numbers(values, what)
    if array.shape[-1:] != (size,):
        raise InputError(
            f"A {what} has {size} numbers along its last axis, and this has the shape {array.shape}."
        )
    return array
