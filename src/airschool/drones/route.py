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


class Route(NamedTuple):
    table: Float[AnyArray, "steps 4 3"]  # position, velocity, acceleration and jerk

    @property
    def duration(self) -> float:
        return (len(self.table) - 1) * STEP

    def target(self, time: Scalar) -> Target:
        """Before its start and after its end, it carries on at a steady velocity."""
        within = jnp.clip(time, 0.0, self.duration)
        position, velocity, acceleration, jerk = (
            Vector(*row) for row in jnp.asarray(self.table)[jnp.round(within / STEP).astype(int)]
        )
        return Target(
            position + velocity * (time - within),
            velocity,
            acceleration * (time == within),
            jerk * (time == within),
        )

    def check(self, vehicle: Multirotor) -> None:
        """Raises `InputError` where following it exactly would take more than the vehicle has."""
        _, velocity, acceleration, jerk = self.table.swapaxes(0, 1).astype(float)
        drag = velocity * (
            np.array([*vehicle.linear_drag]) + np.array([*vehicle.quadratic_drag]) * abs(velocity)
        )
        thrust = (acceleration + drag / vehicle.mass) / vehicle.gravity + [0, 0, 1]
        needed, handling = np.linalg.norm(thrust, axis=1), Handling.of(vehicle)
        tilting = np.linalg.norm(np.cross(thrust, jerk), axis=1) / (
            vehicle.gravity * np.maximum(needed, 0.1) ** 2
        )
        limits = {
            "a thrust of {:.2f} times its weight, and it has {:.2f}": (needed, handling.thrust_to_weight),
            "to fall at {:.2f} g, and it cannot push downward beyond {:g}": (1 - thrust[:, 2], 1.0),
            "to tilt at {:.0f} rad/s, past the {:.0f} that it can reach": (
                tilting,
                2 * (np.pi * min(handling.agility.parts[:2])) ** 0.5,
            ),
        }
        for text, (values, most) in limits.items():
            if values.max() > most:
                raise InputError(
                    f"The path is beyond the vehicle: at {values.argmax() * STEP:.2f} s it needs "
                    f"{text.format(values.max(), most)}. Slow the path down, or choose a stronger vehicle."
                )
