"""A path from a user's file, as a table that compiled code can look up."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from airschool.core.arrays import AnyArray, Scalar
from airschool.core.errors import InputError
from airschool.core.vector import Vector
from airschool.sensors.readings import Target
from airschool.vehicles.handling import Handling
from airschool.vehicles.multirotor import Multirotor

STEP = 0.01  # s between the rows of a route
FURTHEST = 1e4  # m; beyond this, single precision cannot tell millimetres apart


def row_times(duration: float) -> Float[np.ndarray, " steps"]:
    return (np.arange(round(duration / STEP) + 1) * STEP).clip(max=duration)


class Route(NamedTuple):
    table: Float[AnyArray, "steps 4 3"]  # position, velocity, acceleration and jerk

    @property
    def duration(self) -> float:
        return (len(self.table) - 1) * STEP

    def target(self, time: Scalar) -> Target:
        """Before its start and after its end, it carries on at a steady velocity."""
        within = jnp.clip(time, 0.0, self.duration)
        row = jnp.asarray(self.table)[jnp.round(within / STEP).astype(int)]
        position, velocity, acceleration, jerk = (Vector(*values) for values in row)
        under_way = time == within
        return Target(
            position + velocity * (time - within), velocity, acceleration * under_way, jerk * under_way
        )

    def check(self, vehicle: Multirotor) -> None:
        """Raises `InputError` where following it exactly would take more than the vehicle has."""
        _, velocity, acceleration, jerk = np.asarray(self.table, float).swapaxes(0, 1)
        linear, quadratic = np.array([*vehicle.linear_drag]), np.array([*vehicle.quadratic_drag])
        drag = velocity * (linear + quadratic * abs(velocity))
        thrust = (acceleration + drag / vehicle.mass) / vehicle.gravity + [0, 0, 1]  # in weights
        strength = np.linalg.norm(thrust, axis=1)
        # The thrust turns as fast as the jerk across it asks.
        across = np.linalg.norm(np.cross(thrust, jerk), axis=1) / vehicle.gravity
        tilt_rate = across / np.maximum(strength, 0.1) ** 2

        handling = Handling.of(vehicle)
        # The rate that it reaches in a whole turn at its greatest angular acceleration.
        top_rate = 2 * (np.pi * min(handling.agility.x, handling.agility.y)) ** 0.5
        _require(
            strength, handling.thrust_to_weight, "a thrust of {:.2f} times its weight, and it has {:.2f}"
        )
        _require(1 - thrust[:, 2], 1.0, "to fall at {:.2f} g, and it cannot push downward beyond {:g}")
        _require(tilt_rate, top_rate, "to tilt at {:.0f} rad/s, past the {:.0f} that it can reach")


def _require(needed: Float[np.ndarray, " steps"], most: Scalar, wording: str) -> None:
    if needed.max() > most:
        raise InputError(
            f"The path is beyond the vehicle: at {needed.argmax() * STEP:.2f} s it needs "
            f"{wording.format(needed.max(), most)}. Give the path more time there (without times, lower "
            "task.speed, or a mission's own hoverSpeed and DO_CHANGE_SPEED), raise task.corner_radius, or "
            "choose a stronger vehicle."
        )
