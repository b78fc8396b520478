"""Noticing that a rotor has stopped pulling, and sharing its work out. It is made by hand, not learned."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from airschool.core.arrays import AnyArray
from airschool.core.vector import Vector
from airschool.vehicles.handling import Handling, effects, speeds_for
from airschool.vehicles.multirotor import Multirotor

FEWEST = 6  # rotors, with which one can be spared
# Shares of a rotor's torque that seem to be missing. Delay and a wrong inertia can feign the first.
DOUBTFUL, CERTAIN = 0.3, 0.8


class SpareRotors(eqx.Module):
    """Each table has a row for the rotor that fails, and a column for each rotor's change in thrust."""

    shift: Float[AnyArray, "rotors rotors"]  # makes up for a newton that is lost, in lift and in all torques
    relief: Float[
        AnyArray, "rotors rotors"
    ]  # adds a newton to the least loaded rotor, at the cost of yaw alone
    least_loaded: Float[AnyArray, "rotors rotors"]  # 1 for that rotor

    @staticmethod
    def of(vehicle: Multirotor, handling: Handling) -> "SpareRotors":
        whole, hover = effects(vehicle), np.array(handling.mixer[0].parts)
        rows = []
        for failed, only in enumerate(np.eye(vehicle.rotors)):
            others = np.linalg.pinv(whole * (1 - only))
            shift = others @ whole[:, failed]
            least = np.argmin(np.where(only, np.inf, hover + shift * hover[failed]))
            yaw = others[:, 3]
            relief = yaw * yaw[least] / (yaw[least] ** 2 + 1e-4 * yaw @ yaw)
            rows.append((shift, relief, np.eye(vehicle.rotors)[least]))
        return SpareRotors(*(np.array(table, np.float32) for table in zip(*rows, strict=True)))

    def losses(self, vehicle: Multirotor, rotor_speeds: Vector, unexplained: Vector) -> Vector:
        """The share of its thrust that each rotor has lost, from the unexplained angular acceleration."""
        torque = unexplained * vehicle.inertia
        levers = (vehicle.rotor_x**2 + vehicle.rotor_y**2) ** 0.5 + 1e-9
        missing = (vehicle.rotor_x * torque.y - vehicle.rotor_y * torque.x) / levers
        least = 0.8 * vehicle.mass * vehicle.gravity / vehicle.rotors
        shares = missing / (levers * vehicle.thrusts(rotor_speeds).map(jnp.maximum, least))
        losses = ((shares - DOUBTFUL) * (1 / (CERTAIN - DOUBTFUL))).clip(0.0, 1.0)
        return jax.lax.stop_gradient(losses * (missing >= missing.max()))

    def shared_out(self, vehicle: Multirotor, command: Vector, losses: Vector) -> Vector:
        """The failed rotor keeps its own command, so that a false alarm shows itself and passes."""
        lost: Array = losses.array()
        wanted = vehicle.thrusts(command).array()
        wanted = wanted + jnp.dot(lost * wanted, self.shift, precision="highest")
        # A hexacopter's opposite rotor would have to pull downwards to hold the heading too.
        short = jnp.maximum(-jnp.dot(self.least_loaded, wanted, precision="highest"), 0.0)
        wanted = wanted + jnp.dot(short * (lost > 0), self.relief, precision="highest")
        slowest = vehicle.thrusts(command * 0 + 0.05)  # The root has no finite gradient at rest.
        shared = speeds_for(vehicle, Vector(*wanted).map(jnp.maximum, slowest)).clip(0.0, 1.0)
        return shared.map(lambda new, old: jnp.where(lost.sum() > 0, new, old), command)
