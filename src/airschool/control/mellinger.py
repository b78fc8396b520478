"""The attitude loop of the Crazyflie's Mellinger controller, with the firmware's default gains."""

import jax.numpy as jnp

from airschool.core.arrays import Scalar
from airschool.core.rotation import Quaternion
from airschool.core.vector import Vector
from airschool.vehicles.handling import speeds_for
from airschool.vehicles.multirotor import Multirotor, MultirotorState

FULL, IDLE, MOST_TORQUE = 65_535, 7_000, 32_000  # counts, of which a motor's thrust is a proportion
# Counts for a unit of error in the attitude, the rate and its derivative. The slow yaw integral is left out.
ATTITUDE, RATE, DERIVATIVE = Vector(70e3, 70e3, 60e3), Vector(20e3, 20e3, 12e3), Vector(200.0, 200.0, 0.0)
TICK = 0.002  # s between the firmware's turns
MIXING = Vector(0.5, 0.5, 1.0)


def motors(
    vehicle: Multirotor, motion: MultirotorState, wanted: Quaternion, thrust: Scalar, duration: float
) -> Vector:
    """The rotor speeds that it asks for during a step of this duration. `thrust` is the total, in newtons.

    The firmware runs several times in such a step. So it is run here on the motion that is expected in the
    middle, since a whole step's delay would make it ring.
    """
    body, full = motion.body, vehicle.thrust_curve.sum()
    turning = vehicle.torque(vehicle.thrusts(motion.rotor_speeds)) / vehicle.inertia
    rate = body.body_rate + turning * ((duration - TICK) / 2)
    scalar, *axis = wanted.inverse().compose(body.quaternion)
    counts = -(Vector(*axis) * (4 * scalar) * ATTITUDE + rate * RATE + turning * DERIVATIVE)
    roll, pitch, yaw = counts.clip(-MOST_TORQUE, MOST_TORQUE) * MIXING * (full / FULL)
    left, ahead, spin = (
        each.map(jnp.sign) for each in (vehicle.rotor_y, vehicle.rotor_x, vehicle.yaw_per_thrust)
    )
    thrusts = left * roll - ahead * pitch + spin * yaw + thrust / vehicle.rotors
    return speeds_for(vehicle, (thrusts / full).clip(IDLE / FULL, 1.0) * full)
