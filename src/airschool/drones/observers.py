"""On-board estimates of what a vehicle's file does not explain, and of how its target accelerates."""

from typing import NamedTuple

import jax

from airschool.core.arrays import Scalar
from airschool.core.rotation import Quaternion
from airschool.core.vector import UP, ZERO, Vector
from airschool.vehicles.multirotor import Multirotor


class Observer(NamedTuple):
    """Follows a velocity or a body rate with a model, and puts the difference down to a disturbance."""

    value: Vector = ZERO
    unexplained: Vector = ZERO  # the part of its rate of change that the model lacks

    def step(
        self,
        measured: Vector,
        modelled: Vector,
        started: Scalar,
        bandwidth: Scalar,
        most: float,
        period: float,
    ) -> "Observer":
        """`modelled` is the rate of change that the commands should give. `bandwidth` is in rad/s."""
        value = self.value * started + measured * (1 - started)
        innovation = measured - value
        return Observer(
            value + (modelled + self.unexplained + innovation * (1.4 * bandwidth)) * period,
            (self.unexplained + innovation * (bandwidth**2 * period)).clip(-most, most),
        )


def modelled_acceleration(vehicle: Multirotor, attitude: Quaternion, rotor_speeds: Vector) -> Vector:
    """From thrust and gravity alone, in the world."""
    return attitude.axes()[2] * (vehicle.thrusts(rotor_speeds).sum() / vehicle.mass) - UP * vehicle.gravity


def differenced(
    speeding_up: Vector, acceleration: Vector, jerk: Vector, period: float, pace: float
) -> tuple[Vector, Vector]:
    """A target's next acceleration and jerk, from the change in its velocity over a period.

    They are limited and smoothed, so that a jump in a setpoint does not become a kick. `pace` is the task's
    rate over the usual 100 Hz.
    """
    change = jax.lax.stop_gradient((speeding_up * (1 / period)).limit(20.0) - acceleration) * share(0.5, pace)
    return acceleration + change, jerk + ((change * (1 / period)).limit(40.0) - jerk) * share(0.3, pace)


def share(at_usual_rate: float, pace: float) -> float:
    """The part of the gap that a filter closes in a step, so that it is as quick at any rate."""
    return 1 - (1 - at_usual_rate) ** (1 / pace)
