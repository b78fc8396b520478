"""The reward for flying one drone to a target."""

import equinox as eqx
import jax.numpy as jnp

from airschool.core.arrays import Scalar
from airschool.core.settings import setting
from airschool.core.vector import Vector
from airschool.drones.drone import Drone, DroneState
from airschool.sensors.readings import Target
from airschool.vehicles.body import Body

STEEP = 20.0  # the cost of tilt past a limit, for each unit by which its cosine falls


class RewardWeights(eqx.Module):
    """Costs are rounded lengths, not squares: their pull does not fade near the target."""

    alive: float = setting(2.0, "Paid for every step, so that ending early does not pay.", ge=0, le=1000)
    position: float = setting(1.0, "Cost of the distance to the target.", "1/m", ge=0, le=1000)
    near: float = setting(0.0, "Paid in full at the target, and half at 10 cm.", ge=0, le=1000)
    velocity: float = setting(0.15, "Cost of the error in velocity.", "s/m", ge=0, le=1000)
    tilt: float = setting(0.4, "Cost of one minus the cosine of the tilt.", ge=0, le=1000)
    spin: float = setting(0.035, "Cost of the body rate.", "s/rad", ge=0, le=1000)
    jitter: float = setting(0.14, "Cost of changing the thrusts, relative to hover.", ge=0, le=1000)

    def terms(
        self, drone: Drone, before: DroneState, command: Vector, after: DroneState, target: Target
    ) -> dict[str, Scalar]:
        distance = (after.position - target.position).norm(0.006)
        return {
            "alive": self.alive,
            "position": -self.position * distance,
            "near": self.near * 0.1 / (0.1 + distance),
            "velocity": -self.velocity * (after.body.velocity - target.velocity).norm(0.1),
            "tilt": -self.tilt * (1 - after.body.quaternion.vertical().z),
            "spin": -self.spin * after.body.body_rate.norm(0.3),
            "jitter": -self.jitter * drone.thrust_change(before, command).norm(0.08),
        }


def tilt(body: Body) -> Scalar:
    return jnp.arccos(jnp.clip(body.quaternion.vertical().z, -1.0, 1.0))


def steepness(body: Body, limit: Scalar) -> Scalar:
    """The reward term that keeps the tilt to `limit`."""
    return -STEEP * jnp.clip(jnp.cos(limit) - body.quaternion.vertical().z, 0.0, 0.3)
