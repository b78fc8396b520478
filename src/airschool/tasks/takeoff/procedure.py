"""The standard take-off procedure, and the instruments that it is flown by."""

from typing import NamedTuple

import jax.numpy as jnp

from airschool.control.controller import Controller
from airschool.core.arrays import Scalar
from airschool.core.vector import Vector, clip
from airschool.vehicles.aeroplane import Aeroplane


class Instruments(NamedTuple):
    speed: Scalar  # the airspeed, over the stall speed at this mass
    attack: Scalar  # rad
    pitch: Scalar  # rad
    height: Scalar  # m
    climb: Scalar  # m/s
    headwind: Scalar  # m/s
    load: Scalar  # the mass, over the most
    density: Scalar  # over that at sea level


class Procedure(Controller):
    """The baseline: full thrust, rotate at a set multiple of the stall speed, then pitch up to climb.

    Like a pilot, it gives way before the tail strikes, the wing stalls or the speed falls below the safe one.
    """

    vehicle: Aeroplane
    period: Scalar

    def initial_memory(self) -> float:
        return 0.0

    def act(self, last_speed: Scalar, seen: Instruments) -> tuple[Scalar, Vector]:
        vehicle = self.vehicle
        tail = vehicle.tail_clearance(seen.height, seen.pitch)
        room = jnp.minimum(tail, vehicle.stall_angle - seen.attack) - 0.005
        coming_speed = seen.speed + (seen.speed - last_speed) * (4.0 / self.period)
        room = jnp.minimum(room, 0.3 * (coming_speed - vehicle.safe_speed - 0.01))
        elevator = jnp.minimum(vehicle.climb_pitch - seen.pitch, room) / (vehicle.pitch_rate * self.period)
        rotating = (seen.speed >= vehicle.rotate_at) | (seen.height > 0)
        return seen.speed, Vector(1.0, jnp.where(rotating, clip(elevator, -1.0, 1.0), 0.0))
