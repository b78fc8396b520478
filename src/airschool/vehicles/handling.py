"""What follows from a multirotor's parameters: its trim, its mixer and how hard it can manoeuvre."""

import functools
from types import ModuleType
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from airschool.core.arrays import Scalar
from airschool.core.errors import InputError
from airschool.core.vector import Vector
from airschool.vehicles.multirotor import Multirotor

_AXES = ("thrust", "roll", "pitch", "yaw")


class Handling(NamedTuple):
    """Worked out once, in NumPy. Controllers and tasks take their scales from it."""

    hover_speeds: Vector  # the motor command that hovers
    thrust_slopes: Vector  # N for a unit of rotor speed, at hover
    mixer: tuple[Vector, ...]  # rotor thrusts, N, for 1 m/s² up and 1 rad/s² of roll, pitch and yaw
    thrust_to_weight: Scalar
    agility: Vector  # rad/s² about each axis, from hover, before a rotor reaches a limit

    @staticmethod
    def of(vehicle: Multirotor) -> Handling:
        """Raises `InputError` for a vehicle that cannot lift itself or be controlled."""
        idle, full = (np.array(vehicle.thrusts(vehicle.rotor_x * 0 + speed).parts) for speed in (0, 1))
        weight = vehicle.mass * vehicle.gravity
        if full.sum() <= weight:
            raise InputError(
                f"The vehicle cannot lift itself: its rotors give {full.sum():.3g} N and it weighs "
                f"{weight:.3g} N. Check `mass` (kg) and `motor.thrust` (N for one rotor)."
            )
        mixer = np.linalg.pinv(effects(vehicle)).T * np.array([vehicle.mass, *vehicle.inertia])[:, None]
        hover = mixer[0] * vehicle.gravity
        margin = np.minimum(full - hover, hover - idle)
        if margin.min() <= 0:
            rotor = margin.argmin()
            raise InputError(
                f"The vehicle cannot hover level: rotor {rotor + 1} would need {hover[rotor]:.3g} N, and "
                f"gives {idle[rotor]:.3g} to {full[rotor]:.3g} N. Check the rotors' positions and spins, "
                "`centre_of_mass` and `motor.thrust`."
            )
        return jax.tree.map(float, Handling._mixed(vehicle, tuple(Vector(*row) for row in mixer), np))

    @staticmethod
    def of_symmetric(vehicle: Multirotor) -> Handling:
        """Unchecked, and usable in compiled code: for rotors evenly spread round the centre of mass."""
        matrix = vehicle.thrust_scale * 0 + 1, vehicle.rotor_y, -vehicle.rotor_x, vehicle.yaw_per_thrust
        loads = zip(matrix, (vehicle.mass, *vehicle.inertia), strict=True)
        return Handling._mixed(vehicle, tuple(row * (load / row.dot(row)) for row, load in loads), jnp)

    @staticmethod
    def _mixed(vehicle: Multirotor, mixer: tuple[Vector, ...], numpy: ModuleType) -> Handling:
        idle, full = (vehicle.thrusts(vehicle.rotor_x * 0 + speed) for speed in (0, 1))
        hover = mixer[0] * vehicle.gravity
        margin = (full - hover).map(numpy.minimum, hover - idle)
        speeds = speeds_for(vehicle, hover)
        _, linear, square = vehicle.thrust_curve
        return Handling(
            hover_speeds=speeds,
            thrust_slopes=(speeds * (2 * square) + linear) * vehicle.thrust_scale,
            mixer=mixer,
            thrust_to_weight=full.sum() / (vehicle.mass * vehicle.gravity),
            agility=Vector(*(1 / functools.reduce(numpy.maximum, abs(row) / margin) for row in mixer[1:])),
        )


def speeds_for(vehicle: Multirotor, thrusts: Vector) -> Vector:
    """The rotor speeds that give `thrusts`, which must be no less than the thrust at rest."""
    constant, linear, square = vehicle.thrust_curve
    # A fitted curve may dip before it rises. This is the speed at which it regains its thrust at rest.
    dip = (abs(linear) - linear) / (2 * abs(square) + 1e-12)

    def invert(thrust: Scalar) -> Scalar:
        # This form of the root also holds for a straight line; the offset keeps it defined at rest.
        gain = abs(thrust - constant) + 1e-12
        return dip + 2 * gain / (abs(linear) + abs(linear * linear + 4 * square * gain) ** 0.5)

    return (thrusts / vehicle.thrust_scale).map(invert)


def effects(vehicle: Multirotor) -> Float[np.ndarray, "4 rotors"]:
    """Force and torque for a newton at each rotor, checked to be independent of one another."""
    matrix = np.array([[1.0, *vehicle.torque(Vector(*row))] for row in np.eye(vehicle.rotors)]).T
    directions = matrix / (np.linalg.norm(matrix, axis=1, keepdims=True) + 1e-30)
    strengths, combinations = np.linalg.eigh(directions @ directions.T)
    if strengths[0] < 1e-4:
        tied = [axis for axis, share in zip(_AXES, combinations[:, 0], strict=True) if abs(share) > 0.1]
        problem = "cannot be controlled separately" if len(tied) > 1 else "cannot be controlled"
        raise InputError(
            f"With this rotor layout, {' and '.join(tied)} {problem}. A multirotor needs at least four "
            "rotors around its centre of mass, with neighbours turning opposite ways."
        )
    return matrix
