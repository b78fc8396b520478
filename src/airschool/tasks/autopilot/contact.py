"""Knowing when the vehicle has landed, so that its motors idle. It is made by hand, not learned."""

from typing import NamedTuple

import jax.numpy as jnp

from airschool.core.arrays import Flag, Scalar
from airschool.sensors.readings import DroneReadings

FLOOR, PARKED = 0.03, 0.3  # m from z = 0, and m/s on the level, within which a target is on the ground
THROUGH = 0.15  # m below z = 0, which shows that there is no ground there
CARRIED = 2.0  # m/s² of unexplained lift
STILL, MOVING, FALLING = 0.12, 0.3, 0.5  # m/s
CLIMB_TO, CLIMB_AT = 0.05, 0.05  # m above the vehicle, or m/s: a target past these asks for a take-off
SURE_TIME, SPOOL_TIME = 0.3, 0.7  # s of standing before the motors slow, and from then to idle


class Contact(NamedTuple):
    """Its flags are 0 or 1, as exports keep only real numbers."""

    landing: Scalar = 0.0  # whether its target is on the ground at z = 0
    bottomless: Scalar = 0.0  # whether it has sunk through that, as it does where z = 0 is mid-air
    standing: Scalar = 0.0  # s for which it has seemed to stand on something
    landed: Scalar = 0.0
    spool: Scalar = 1.0  # the share of the policy's command that is used; the rest is idle

    def step(
        self,
        readings: DroneReadings,
        by_velocity: Flag,
        started: Flag,
        pressing: Flag,
        unexplained_lift: Scalar,
        period: float,
    ) -> "Contact":
        """`pressing` is whether the reference is well below the vehicle."""
        height, climb, target = readings.position.z, readings.velocity.z, readings.target
        by_position, is_first = jnp.logical_not(by_velocity), jnp.logical_not(started)
        idling = (self.landed > 0) & (self.spool <= 0)
        # Only a real ground keeps a vehicle still while its motors slow, so any motion ends a false landing.
        moved = jnp.where(idling, climb < -FALLING, readings.velocity.norm() > MOVING)

        parked = by_position & (target.velocity[:2].norm() < PARKED)
        aims_at_floor = parked & (abs(target.position.z) <= FLOOR)
        sunk = jnp.where(idling, moved, height < -THROUGH)
        bottomless = aims_at_floor & ((self.bottomless > 0) | sunk)
        landing = aims_at_floor & ~bottomless
        target_above = by_position & ~landing & (target.position.z > height + CLIMB_TO)
        rising = target_above | (target.velocity.z > CLIMB_AT)

        carried = pressing & (unexplained_lift > CARRIED) & (abs(climb) < STILL)
        standing = jnp.maximum(self.standing + jnp.where(carried, period, -3 * period), 0.0)
        begins_down = is_first & parked & (target.position.z <= FLOOR) & (abs(height) < THROUGH)
        landed = ((self.landed > 0) | begins_down | (standing > SURE_TIME)) & ~rising & ~moved
        slowing = jnp.where(started, jnp.maximum(self.spool - period / SPOOL_TIME, 0.0), 0.0)
        return Contact(
            1.0 * landing, 1.0 * bottomless, standing * ~landed, 1.0 * landed, jnp.where(landed, slowing, 1.0)
        )
