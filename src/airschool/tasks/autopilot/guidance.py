"""Turning any setpoint into a reference that the vehicle can follow. It is made by hand, not learned."""

from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jax.lax import stop_gradient

from airschool.core.arrays import Flag, Scalar
from airschool.core.settings import setting
from airschool.core.trees import select
from airschool.core.vector import UP, ZERO, Vector
from airschool.sensors.estimator import low_pass
from airschool.sensors.readings import DroneReadings
from airschool.tasks.autopilot.contact import Contact

STIFFNESS, RESPONSE = 2.0, 8.0  # 1/s: of the approach speed to the gap, and of the motion to that speed
BRAKING = 2.5  # m/s²
FLARE, TOUCHDOWN = 1.0, 0.15  # Near z = 0 the sink is at most this many m/s for each metre, plus this.
FEEL, APPROACH_HEIGHT = 0.25, 0.5  # m below and above a target on the ground
LEASH = 0.4  # m: the reference waits for a vehicle that is this far behind
JUMP = 0.08  # m in one step, which is no motion but a new setpoint or a reset of the estimator
STALE = 0.15  # s for which a setpoint may be held, so that a moving one steps by that times its speed
SLIP_TIME = 0.1  # s, over which the slip is smoothed


class Motion(NamedTuple):
    """How the reference moves, in the world."""

    velocity: Vector = ZERO
    closing: Vector = ZERO  # the part of that velocity that is to bring it to the target


class Reference(NamedTuple):
    """As the flight computer keeps it: by differences, which lose no precision far from the origin."""

    motion: Motion = Motion()
    error: Vector = ZERO  # m, from the vehicle to the reference
    gap: Vector = ZERO  # m, from the reference to the target, as it will be at the next step
    slip: Vector = ZERO  # m/s, by which the position moves faster than the velocity says


class Limits(eqx.Module):
    speed: float = setting(3.0, "On the way to a far target.", "m/s", role="policy", gt=0, le=20)
    climb: float = setting(1.2, "The most of that which is up or down.", "m/s", role="policy", gt=0, le=10)
    acceleration: float = setting(
        6.5, "Of the reference on the level, which bounds the tilt.", "m/s²", role="policy", ge=3, le=20
    )

    def steered(
        self,
        motion: Motion,
        gap: Vector,
        target_velocity: Vector,
        height: Scalar,
        landing: Flag,
        period: float,
    ) -> Motion:
        """One step of a reference that is `gap` from its target, and `height` above z = 0."""
        # A landing keeps its height until it is over the spot, and then feels for the ground.
        gap = gap + UP * (landing * jnp.clip(2 * gap[:2].norm() - 2 * FEEL, -FEEL, APPROACH_HEIGHT))
        distance = gap.norm(1e-6)
        speed = jnp.minimum(jnp.minimum(STIFFNESS * distance, jnp.sqrt(2 * BRAKING * distance)), self.speed)
        speed = jnp.minimum(speed, self.climb * distance / (abs(gap.z) + 1e-6))
        x, y, z = gap * (speed / distance)
        approach = Vector(x, y, jnp.maximum(z, -TOUCHDOWN - FLARE * jnp.abs(height)))
        closing = motion.closing + ((approach - motion.closing) * RESPONSE).limit(1.3 * BRAKING) * period

        x, y, z = target_velocity + closing - motion.velocity
        most = self.acceleration * period
        change = Vector(*Vector(x, y).limit(most), jnp.clip(z, -most / 2, most / 2))
        return Motion(motion.velocity + change, closing)

    def followed(
        self,
        before: Reference,
        readings: DroneReadings,
        by_velocity: Flag,
        started: Flag,
        contact: Contact,
        period: float,
    ) -> Reference:
        """The reference for this step. It starts from the vehicle's own position and velocity."""
        afresh = jnp.logical_not(started) | (contact.landed > 0)
        before = select(afresh, Reference(Motion(readings.velocity * (1 - contact.landed))), before)
        to_target = select(by_velocity, ZERO, readings.target.position - readings.position)
        reckoned = before.error + (before.motion.velocity - readings.velocity) * period
        measured = to_target - before.gap
        broken = (
            afresh
            | by_velocity
            | ((measured - reckoned).norm() > JUMP + STALE * readings.target.velocity.norm())
        )
        error = select(broken, reckoned, measured)
        slip = low_pass(before.slip, (reckoned - error) * (1 / period), SLIP_TIME, period)
        error = error.limit(LEASH)
        # The policy is not to learn to drag its reference about, so that part carries no gradient.
        gap = stop_gradient(select(by_velocity, ZERO, to_target - error))
        height = jnp.where(by_velocity, 1.0, readings.position.z + error.z)
        motion = stop_gradient(
            self.steered(before.motion, gap, readings.target.velocity, height, contact.landing > 0, period)
        )
        return Reference(motion, error, gap + (readings.target.velocity - motion.velocity) * period, slip)
