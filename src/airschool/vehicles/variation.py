"""How the vehicle that is flown differs from the one in its file."""

from typing import NamedTuple, Protocol

import equinox as eqx

from airschool.core.arrays import Scalar
from airschool.core.random import Random
from airschool.core.settings import setting
from airschool.core.vector import Vector
from airschool.vehicles.multirotor import Multirotor


class Variation(NamedTuple):
    """Relative changes, all zero for the vehicle as specified."""

    mass: Scalar
    inertia: Vector
    centre_of_mass: Vector  # forward and left, in arm lengths
    lag: Scalar
    thrust: Vector  # for each rotor
    drag: Scalar
    torque: Vector | None = None  # for each rotor; if left out, it follows the thrust

    def apply(self, vehicle: Multirotor) -> Multirotor:
        shift = self.centre_of_mass * vehicle.arm
        if self.torque is not None:
            vehicle = vehicle.replace(
                yaw_per_thrust=vehicle.yaw_per_thrust * (1 + self.torque) / (1 + self.thrust)
            )
        return vehicle.replace(
            mass=vehicle.mass * (1 + self.mass),
            inertia=vehicle.inertia * (1 + self.inertia),
            rotor_x=vehicle.rotor_x - shift.x,
            rotor_y=vehicle.rotor_y - shift.y,
            lag_rising=vehicle.lag_rising * (1 + self.lag),
            lag_falling=vehicle.lag_falling * (1 + self.lag),
            thrust_scale=vehicle.thrust_scale * (1 + self.thrust),
            linear_drag=vehicle.linear_drag * (1 + self.drag),
            quadratic_drag=vehicle.quadratic_drag * (1 + self.drag),
        )


class Randomiser(Protocol):
    def draw(self, random: Random, vehicle: Multirotor) -> Variation: ...


class Randomisation(eqx.Module):
    """Each quantity is drawn uniformly, this far either side of its value, once an episode."""

    mass: float = setting(0.1, "Share by which the mass varies.", ge=0, lt=1)
    inertia: float = setting(0.2, "Share by which each moment of inertia varies.", ge=0, lt=1)
    centre_of_mass: float = setting(0.01, "Shift of the centre of mass, in x and y.", "arms", ge=0, le=0.5)
    lag: float = setting(0.2, "Share by which the motor lag varies.", ge=0, le=1)
    thrust: float = setting(0.02, "Share by which each rotor's thrust varies.", ge=0, lt=1)
    drag: float = setting(0.5, "Share by which the drag varies.", ge=0, le=1)

    def draw(self, random: Random, vehicle: Multirotor) -> Variation:
        return Variation(
            mass=self.mass * random.signed(),
            inertia=random.signed_vector() * self.inertia,
            centre_of_mass=random.signed_vector(2) * self.centre_of_mass,
            lag=self.lag * random.signed(),
            thrust=random.signed_vector(vehicle.rotors) * self.thrust,
            drag=self.drag * random.signed(),
        )
