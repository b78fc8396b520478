"""The force and torque that a real vehicle feels, and that its model does not explain."""

import math
from typing import NamedTuple

import equinox as eqx
import jax

from airschool.core.random import Random
from airschool.core.settings import Sizes, setting
from airschool.core.vector import ZERO, Vector
from airschool.vehicles.multirotor import Multirotor


class Buffet(NamedTuple):
    """Each part has unit variance."""

    force: Vector
    torque: Vector


class Buffeting(eqx.Module):
    """An Ornstein-Uhlenbeck process on each axis. It is static, so that it costs nothing while it is zero."""

    force: Sizes = setting((0.0, 0.0, 0.0), "Deviation of a random force, in the world.", "N", static=True)
    torque: Sizes = setting((0.0, 0.0, 0.0), "Deviation of a random torque on the body.", "N m", static=True)
    force_time: float = setting(0.5, "Correlation time of the force.", "s", static=True, gt=0, le=1000)
    torque_time: float = setting(0.2, "Correlation time of the torque.", "s", static=True, gt=0, le=1000)

    def start(self, random: Random) -> Buffet | None:
        if not any((*self.force, *self.torque)):
            return None
        return Buffet(random.noise_vector(), random.noise_vector())

    def step(self, buffet: Buffet | None, random: Random, period: float) -> Buffet | None:
        if buffet is None:
            return None

        def later(now: Vector, time: float) -> Vector:
            kept = math.exp(-period / time)
            return now * kept + random.noise_vector() * math.sqrt(1 - kept**2)

        return Buffet(later(buffet.force, self.force_time), later(buffet.torque, self.torque_time))

    def apply(self, vehicle: Multirotor, buffet: Buffet | None) -> Multirotor:
        if buffet is None:
            return vehicle
        force, torque = jax.lax.stop_gradient(buffet)
        push, outside = (ZERO if each is None else each for each in (vehicle.push, vehicle.outside_torque))
        return vehicle.replace(
            push=push + force * Vector(*self.force) / vehicle.mass,
            outside_torque=outside + torque * Vector(*self.torque),
        )
