"""Places and rotations, as the importers pass them about."""

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

type Transform = Float[np.ndarray, "4 4"]  # homogeneous, from a part's own axes to the vehicle's
type Matrix = Float[np.ndarray, "3 3"]

MOMENTS = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")  # in the order that `tensor` takes them


def transform(position: ArrayLike, rotation: Matrix | None = None) -> Transform:
    frame = np.eye(4)
    frame[:3, 3] = position
    if rotation is not None:
        frame[:3, :3] = rotation
    return frame


def pose(position: Float[np.ndarray, "3"], roll_pitch_yaw: Float[np.ndarray, "3"]) -> Transform:
    """The three turns are about fixed axes, in that order."""
    roll, pitch, yaw = (
        turned(np.sin(angle / 2) * axis, np.cos(angle / 2))
        for angle, axis in zip(roll_pitch_yaw, np.eye(3), strict=True)
    )
    return transform(position, yaw @ pitch @ roll)


def turned(xyz: Float[np.ndarray, "3"], w: float) -> Matrix:
    """The rotation of a quaternion of any length. One of no length does not turn."""
    x, y, z = xyz
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + 2 * (w * cross + cross @ cross) / (xyz @ xyz + w * w or 1.0)


def z_along(direction: ArrayLike) -> Matrix:
    """The shortest rotation that takes z to this direction."""
    x, y, z = np.asarray(direction, float)
    if x == y == 0 and z <= 0:
        return np.diag([1.0, -1.0, -1.0])
    return turned(np.array([-y, x, 0]), z + (x * x + y * y + z * z) ** 0.5)


def tensor(xx: float, yy: float, zz: float, xy: float, xz: float, yz: float) -> Matrix:
    return np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
