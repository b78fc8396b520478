"""Damage that strikes a multirotor in mid-flight."""

from typing import Literal, NamedTuple

import equinox as eqx
import jax.numpy as jnp

from airschool.core.arrays import Scalar
from airschool.core.random import Random
from airschool.core.settings import setting
from airschool.core.vector import Vector, clip
from airschool.vehicles.variation import Variation

KINDS = ("motor", "propeller", "payload")


class Fault(NamedTuple):
    """One episode's. With no fault, the losses and the payload are zero."""

    time: Scalar  # s, when it begins
    speed: Scalar  # 1/s, at which it takes full effect
    loss: Vector  # share of thrust and torque, for each rotor
    payload: Scalar  # relative to the vehicle's mass
    place: Vector  # of the payload, forward and left, in arm lengths

    def worsen(self, variation: Variation, time: Scalar) -> Variation:
        assert variation.torque is not None
        share = clip((time - self.time) * self.speed, 0.0, 1.0)
        kept, payload = 1 - self.loss * share, self.payload * share
        return variation._replace(
            mass=(1 + variation.mass) * (1 + payload) - 1,
            centre_of_mass=(variation.centre_of_mass + self.place * payload) / (1 + payload),
            thrust=(1 + variation.thrust) * kept - 1,
            torque=(1 + variation.torque) * kept - 1,
        )


class FaultSettings(eqx.Module):
    kind: Literal["none", "motor", "propeller", "payload", "any"] = setting(
        "none", "A motor that fades, a propeller that breaks, a payload off centre, or any one of them."
    )
    chance: float = setting(1.0, "Share of episodes that have the fault.", ge=0, le=1)
    size: float = setting(0.3, "Share of a rotor's thrust lost, or of the mass added.", ge=0, le=0.99)
    time: float = setting(4.0, "When it strikes.", "s", ge=0, le=3600)
    scatter: float = setting(0.0, "It strikes up to this much sooner or later.", "s", ge=0, le=3600)
    fade: float = setting(0.5, "How long a motor takes to fade.", "s", gt=0, le=3600)
    offset: float = setting(0.4, "The payload's distance from the centre.", "arms", ge=0, le=2)

    def draw(self, random: Random, rotors: int) -> Fault:
        size = jnp.where(random.uniform() < self.chance * (self.kind != "none"), self.size, 0.0)
        drawn = jnp.floor(random.uniform(0, len(KINDS)))
        kind = KINDS.index(self.kind) if self.kind in KINDS else drawn
        fading, loaded = kind == KINDS.index("motor"), kind == KINDS.index("payload")
        rotor, bearing = jnp.floor(random.uniform(0, rotors)), jnp.pi * random.signed()
        return Fault(
            time=self.time + self.scatter * random.signed(),
            speed=jnp.where(fading, 1 / self.fade, 1e6),
            loss=Vector(*(rotor == index for index in range(rotors))) * jnp.where(loaded, 0.0, size),
            payload=jnp.where(loaded, size, 0.0),
            place=Vector(jnp.cos(bearing), jnp.sin(bearing)) * self.offset,
        )
