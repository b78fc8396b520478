"""An event camera that sees one bright sphere, worked out from geometry with no rendered scene."""

from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from airschool.core.arrays import Scalar
from airschool.core.random import Random
from airschool.core.settings import setting
from airschool.core.vector import Vector, clip
from airschool.vehicles.body import Body


class EventFrame(NamedTuple):
    """One value for each pixel, row by row."""

    events: Float[Array, " pixels"]  # in the last step: n for n ON events (brighter), -n for n OFF events
    reference: Float[Array, " pixels"]  # log brightness at the pixel's last event


class EventCamera(eqx.Module):
    """A pinhole that looks up the body's z axis. Rows run front to back, and columns left to right."""

    resolution: int = setting(16, "Pixels along each side.", role="policy", ge=4, le=256)
    field_of_view: float = setting(
        1.75, "From side to side.", "rad", static=True, role="policy", gt=0, le=2.8
    )
    threshold: float = setting(0.2, "Change in log brightness that makes an event.", ge=0.01, le=10)
    contrast: float = setting(2.0, "Log brightness of the sphere over the background.", gt=0, le=20)
    noise: float = setting(0.0005, "Chance of a false event, for each pixel and step.", ge=0, le=1)
    blank: bool = setting(False, "Give no events at all.")

    def rays(self) -> tuple[Vector, Float[np.ndarray, " pixels"]]:
        """Each pixel's unit direction in the body frame, and its width in radians."""
        pitch = 2 * np.tan(self.field_of_view / 2) / self.resolution
        across = pitch * ((self.resolution - 1) / 2 - np.arange(self.resolution))
        forward, left = (part.ravel() for part in np.meshgrid(across, across, indexing="ij"))
        length = np.sqrt(1 + forward**2 + left**2)
        rays = Vector(forward, left, 1.0) / length
        return rays.map(np.float32), (pitch * length**-1.5).astype(np.float32)

    def brightness(self, body: Body, centre: Vector, radius: Scalar) -> Float[Array, " pixels"]:
        """Each pixel's log brightness, which follows the share of it that the sphere covers."""
        sight = body.quaternion.to_body(centre - body.position)
        distance, (rays, widths) = sight.norm(), self.rays()
        # Angles are taken as chords of the unit sphere, which need no inverse cosine for each pixel.
        edge = 2 * jnp.sin(jnp.arcsin(jnp.minimum(radius / distance, 1.0)) / 2)
        apart = (rays - sight / distance).norm()
        # A sphere smaller than a pixel dims with its area. It is spread over two, so it never falls between.
        reach = jnp.maximum(edge, widths / 2)
        return self.contrast * clip(0.5 + (reach - apart) / widths, 0.0, 1.0) * (edge / reach) ** 2

    def first(self, brightness: Float[Array, " pixels"]) -> EventFrame:
        return EventFrame(jnp.zeros_like(brightness), brightness)

    def following(self, frame: EventFrame, brightness: Float[Array, " pixels"], random: Random) -> EventFrame:
        events = jnp.trunc((brightness - frame.reference) / self.threshold)
        chance = random.signed(events.shape)
        false = jnp.where(abs(chance) > 1 - self.noise, jnp.sign(chance), 0.0)
        return EventFrame((events + false) * (not self.blank), frame.reference + events * self.threshold)
