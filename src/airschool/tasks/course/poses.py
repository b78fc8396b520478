"""What the exercise shows of the vehicle: its last few poses, and nothing else."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from airschool.core.rotation import Quaternion
from airschool.core.vector import Vector
from airschool.sensors.readings import DroneReadings, Target
from airschool.vehicles.body import Body

TICK = 0.02  # s between poses
REPEATS = 3  # poses for each action


class Poses(NamedTuple):
    # x, y, z, roll, pitch and yaw after each tick of the last action, oldest first.
    poses: Float[Array, "3 6"]
    target: Vector


def pose(body: Body) -> Float[Array, "6"]:
    return Vector(*body.position, *body.quaternion.euler_angles()).array()


def estimate(seen: Poses) -> DroneReadings:
    """The exercise shows no velocities, so they come from the last two poses."""
    earlier, latest = (Vector(*jnp.unstack(row)) for row in seen.poses[-2:])
    attitude = Quaternion.from_euler_angles(*latest[3:])
    turn = Quaternion.from_euler_angles(*earlier[3:]).inverse().compose(attitude)
    velocity = (latest[:3] - earlier[:3]) * (1 / TICK)
    body_rate = Vector(*turn[1:]) * (jnp.sign(turn.w) * 2 / TICK)
    return DroneReadings.of(Body(latest[:3], attitude, velocity, body_rate), Target(seen.target))
