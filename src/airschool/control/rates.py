"""The inner loop of a multirotor: from thrust and body rates to motor commands."""

import equinox as eqx
import jax.numpy as jnp

from airschool.control.gains import Gains
from airschool.core.arrays import Scalar
from airschool.core.vector import Vector
from airschool.vehicles.handling import Handling, speeds_for
from airschool.vehicles.multirotor import Multirotor


class RateLoop(eqx.Module):
    """Its gains follow from the vehicle's inertia and motor lag, and from the delay in the loop."""

    vehicle: Multirotor
    handling: Handling
    delay: Scalar  # s, from a reading to the middle of the command that answers it
    gains: Gains

    @property
    def response(self) -> Scalar:
        """The time constant, s, to which slow motors are hurried by overdriving them."""
        lag = (self.vehicle.lag_rising + self.vehicle.lag_falling) / 2
        return jnp.minimum(lag, self.gains.response + lag * 0.05)

    @property
    def gain(self) -> Scalar:
        """rad/s² for each rad/s of error in roll or pitch. Much more would ring."""
        return self.gains.rate / (self.response + self.delay)

    def lift(self, share: Scalar) -> Scalar:
        """Thrust over mass, for a share of full thrust."""
        return share * self.handling.thrust_to_weight * self.vehicle.gravity

    def command(self, lift: Scalar, rate_error: Vector, rotor_speeds: Vector) -> Vector:
        """`lift` is thrust over mass. `rotor_speeds` are those expected from the commands so far."""
        vehicle = self.vehicle
        for_lift, for_roll, for_pitch, for_yaw = self.handling.mixer
        # Yaw is weak and matters least, so it may not crowd out the other axes.
        spare = self.handling.agility.z * self.gains.yaw_share
        yaw = jnp.clip(rate_error.z * self.gain * self.gains.yaw, -spare, spare)
        turning = (for_roll * rate_error.x + for_pitch * rate_error.y) * self.gain + for_yaw * yaw
        idle, full = (vehicle.thrusts(rotor_speeds * 0 + speed) for speed in (0.0, 1.0))
        wanted = speeds_for(vehicle, (for_lift * lift + turning).map(jnp.clip, idle, full))

        def overdrive(wanted: Scalar, speed: Scalar) -> Scalar:
            lag = jnp.where(wanted > speed, vehicle.lag_rising, vehicle.lag_falling)
            return speed + (wanted - speed) * jnp.maximum(lag / (self.response + 1e-9), 1.0)

        return wanted.map(overdrive, rotor_speeds).clip(0.0, 1.0)
