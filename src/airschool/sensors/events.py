"""An event camera that sees one bright sphere, worked out from geometry with no rendered scene.

Its flaws have the sizes of the "noisy" preset of v2e (Hu et al., 2021).
"""

import math
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from airschool.core.arrays import Scalar
from airschool.core.random import Random
from airschool.core.settings import setting
from airschool.core.vector import Vector, clip
from airschool.sensors.texture import Texture
from airschool.vehicles.body import Body

LEAST_THRESHOLD = 0.05  # of the usual one, in the most sensitive pixel


class EventFrame(NamedTuple):
    """One value for each pixel, row by row."""

    events: Float[Array, " pixels"]  # in the last step: n for n ON events (brighter), -n for n OFF events
    reference: Float[Array, " pixels"]  # log brightness at the pixel's last event
    lagging: Float[Array, " pixels"] | None = None  # log brightness, behind the pixel's low-pass filter
    thresholds: Float[Array, " pixels"] | None = None  # if the pixels' differ
    background: Texture | None = None


class EventCamera(eqx.Module):
    """A pinhole that looks up the body's z axis. Rows run front to back, and columns left to right."""

    resolution: int = setting(16, "Pixels along each side.", role="policy", ge=4, le=256)
    field_of_view: float = setting(
        1.75, "From side to side.", "rad", static=True, role="policy", gt=0, le=2.8
    )
    threshold: float = setting(0.2, "Change in log brightness that makes an event.", ge=0.01, le=10)
    contrast: float = setting(2.0, "Log brightness of the sphere over the background.", gt=0, le=20)
    noise: float = setting(
        0.05, "Shot noise: the chance of a false event, for each pixel and step.", ge=0, le=1
    )
    mismatch: float = setting(
        0.25, "Standard deviation of a pixel's threshold, as a share of it.", static=True, ge=0, le=1
    )
    cutoff: float = setting(
        30.0, "Of each pixel's low-pass filter; 0 for none.", "Hz", static=True, ge=0, le=1e6
    )
    leak: float = setting(0.1, "ON events from each pixel in a still scene.", "Hz", ge=0, le=100)
    texture: float = setting(
        0.0, "Standard deviation of the background's log brightness.", static=True, ge=0, le=10
    )
    blank: bool = setting(False, "Give no events at all.")

    def rays(self) -> tuple[Vector, Float[np.ndarray, " pixels"]]:
        """Each pixel's unit direction in the body frame, and its width in radians."""
        pitch = 2 * np.tan(self.field_of_view / 2) / self.resolution
        across = pitch * ((self.resolution - 1) / 2 - np.arange(self.resolution))
        forward, left = (part.ravel() for part in np.meshgrid(across, across, indexing="ij"))
        length = np.sqrt(1 + forward**2 + left**2)
        rays = Vector(forward, left, 1.0) / length
        return rays.map(np.float32), (pitch * length**-1.5).astype(np.float32)

    def brightness(
        self, body: Body, centre: Vector, radius: Scalar, background: Texture | None = None
    ) -> Float[Array, " pixels"]:
        """Each pixel's log brightness, which follows the share of it that the sphere covers."""
        sight = body.quaternion.to_body(centre - body.position)
        distance, (rays, widths) = sight.norm(), self.rays()
        # Angles are taken as chords of the unit sphere, which need no inverse cosine for each pixel.
        edge = 2 * jnp.sin(jnp.arcsin(jnp.minimum(radius / distance, 0.999)) / 2)
        apart = (rays - sight / distance).norm()
        # A sphere smaller than a pixel dims with its area. It is spread over two, so it never falls between.
        reach = jnp.maximum(edge, widths / 2)
        covered = clip(0.5 + (reach - apart) / widths, 0.0, 1.0) * (edge / reach) ** 2
        if not background:
            return self.contrast * covered
        return self.contrast * covered + self.texture * (1 - covered) * background.seen(
            jax.lax.stop_gradient(body.quaternion), rays
        )

    def first(self, body: Body, centre: Vector, radius: Scalar, random: Random) -> EventFrame:
        """No events yet. The pixels' thresholds and the background are drawn here, for the whole episode."""
        background = Texture.drawn(random) if self.texture else None
        brightness, thresholds = self.brightness(body, centre, radius, background), None
        if self.mismatch:
            spread = self.mismatch * random.normal(brightness.shape)
            thresholds = self.threshold * jnp.maximum(1 + spread, LEAST_THRESHOLD)
        lagging = brightness if self.cutoff else None
        return EventFrame(jnp.zeros_like(brightness), brightness, lagging, thresholds, background)

    def following(
        self, frame: EventFrame, body: Body, centre: Vector, radius: Scalar, random: Random, period: float
    ) -> EventFrame:
        """A period later."""
        brightness, lagging = self.brightness(body, centre, radius, frame.background), None
        if frame.lagging is not None:
            kept = math.exp(-2 * math.pi * self.cutoff * period)
            brightness = lagging = brightness + kept * (frame.lagging - brightness)
        threshold = self.threshold if frame.thresholds is None else frame.thresholds
        reference = frame.reference - threshold * (self.leak * period)
        events = _whole((brightness - reference) / threshold)
        chance = random.signed(events.shape)
        false = jnp.where(abs(chance) > 1 - self.noise, jnp.sign(chance), 0.0)
        reference = reference + events * threshold
        return frame._replace(
            events=(events + false) * (not self.blank), reference=reference, lagging=lagging
        )


def _whole(changes: Float[Array, " pixels"]) -> Float[Array, " pixels"]:
    """Rounded towards zero, but with the gradient left as it was, so that `bptt` knows what a turn shows."""
    return jax.lax.stop_gradient(jnp.trunc(changes)) + (changes - jax.lax.stop_gradient(changes))
