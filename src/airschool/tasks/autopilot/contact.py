"""Knowing when the vehicle has landed, so that its motors idle. It is made by hand, not learned."""

from typing import NamedTuple

import jax.numpy as jnp

from airschool.core.arrays import Flag, Scalar
from airschool.sensors.readings import DroneReadings

FLOOR = 0.03  # m from z = 0, within which a target is on the ground
TOUCHING = 0.02  # m above z = 0, from which the motors begin to slow
THROUGH = 0.06  # m below z = 0, which shows that there is no ground there
CARRIED = 4.5  # m/s² of unexplained lift, which only the ground can give
STILL, FALLING = 0.25, 0.5  # m/s
CLIMB_TO, CLIMB_AT = 0.05, 0.05  # m above the vehicle, or m/s: a target that asks for a take-off
SPOOL_TIME = 1.5  # s from flying to idle


class Contact(NamedTuple):
    """Its flags are 0 or 1, as exports keep only real numbers."""

    landed: Scalar = 0.0
    spool: Scalar = 1.0  # the share of the policy's command that is used; the rest is idle
    bottomless: Scalar = 0.0  # whether the vehicle has sunk through z = 0, as it does where that is mid-air

    def step(
        self,
        readings: DroneReadings,
        by_velocity: Flag,
        started: Flag,
        pressing: Flag,
        unexplained_lift: Scalar,
        period: float,
    ) -> "Contact":
        """`pressing` is whether the reference is below the vehicle."""
        height, climb, target = readings.position.z, readings.velocity.z, readings.target
        by_position = jnp.logical_not(by_velocity)
        aims_at_floor = by_position & (abs(target.position.z) <= FLOOR)
        # A vehicle that is already idling has a ground under it, whatever its estimator says.
        sunk = (height < -THROUGH) & ((self.spool > 0) | (climb < -FALLING))
        bottomless = aims_at_floor & ((self.bottomless > 0) | sunk)
        stays_down = aims_at_floor & ~bottomless
        rising = (by_position & ~stays_down & (target.position.z > height + CLIMB_TO)) | (
            target.velocity.z > CLIMB_AT
        )

        arrived = (
            by_position
            & ~bottomless
            & (target.position.z <= FLOOR)
            & (height <= TOUCHING)
            & (height >= -FLOOR)
        )
        arrived &= (aims_at_floor | jnp.logical_not(started)) & (
            (target.position - readings.position)[:2].norm() < 0.3
        )
        carried = pressing & (unexplained_lift > CARRIED)
        touching = (arrived | carried) & (readings.velocity.norm() < STILL)
        landed = ((self.landed > 0) | touching) & ~rising & (climb > -FALLING)
        slowing = jnp.where(started, jnp.maximum(self.spool - period / SPOOL_TIME, 0.0), 0.0)
        return Contact(1.0 * landed, jnp.where(landed, slowing, 1.0), 1.0 * bottomless)
