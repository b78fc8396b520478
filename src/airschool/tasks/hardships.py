"""Ways to make a multirotor worse than the one that its controller expects."""

from collections.abc import Callable
from typing import Any

import equinox as eqx

from airschool.core.vector import Vector
from airschool.vehicles.multirotor import Multirotor

Stresses = dict[str, Callable[[float], Any]]


def worsened(
    vehicle: Multirotor, mass_error: float = 0.0, motor_lag: float = 0.0, motor_loss: float = 0.0
) -> Multirotor:
    """Heavier by a share, slower by some seconds, and with its first motor weaker by a share."""
    first, *others = vehicle.thrust_scale
    return vehicle.replace(
        mass=vehicle.mass * (1 + mass_error),
        lag_rising=vehicle.lag_rising + motor_lag,
        lag_falling=vehicle.lag_falling + motor_lag,
        thrust_scale=Vector(first * (1 - motor_loss), *others),
    )


def of_vehicle(task: Any) -> Stresses:
    def stress(name: str) -> Callable[[float], Any]:
        return lambda level: eqx.tree_at(
            lambda task: task.vehicle, task, worsened(task.vehicle, **{name: level})
        )

    return {name: stress(name) for name in ("mass_error", "motor_lag", "motor_loss")}
