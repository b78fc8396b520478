"""Following a bright spot through a stream of events. Runs on board: it needs only the attitude."""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from airschool.core.arrays import Scalar
from airschool.core.rotation import Quaternion
from airschool.core.vector import UP, Vector, clip
from airschool.sensors.events import EventCamera

MEMORY = 3.0  # s, for which the sum of a pixel's events lasts
SMOOTHING = 0.12  # s, of the bearing's rate


class Spot(NamedTuple):
    # The leaky sum of each pixel's events, never below zero: an image of what has moved.
    surface: Float[Array, " pixels"]
    bearing: Vector = UP  # of its centroid, in the world; the last one, while nothing is seen
    lagging: Vector = UP  # the same, smoothed
    size: Scalar = 0.0  # rad, roughly its radius

    @property
    def drift(self) -> Vector:
        """How fast the bearing is changing, in rad/s."""
        return (self.bearing - self.lagging) * (1 / SMOOTHING)

    def following(
        self, camera: EventCamera, events: Float[Array, " pixels"], attitude: Quaternion, period: float
    ) -> Spot:
        rays, widths = camera.rays()
        surface = jnp.maximum(self.surface * (1 - period / MEMORY) + events, 0.0)
        # A lone event is as likely to be noise, so only what is piled above one counts.
        weights = jnp.maximum(surface - 1, 0.0) * (widths**2 * camera.threshold / camera.contrast)
        *towards, area = weights @ Vector(*rays, jnp.ones_like(widths)).array()
        centroid = attitude.to_world(Vector(*towards))
        bearing = self.bearing + (centroid / centroid.norm() - self.bearing) * clip(area * 2000, 0.0, 1.0)
        lagging = self.lagging + (bearing - self.lagging) * (period / SMOOTHING)
        return jax.lax.stop_gradient(Spot(surface, bearing, lagging, jnp.sqrt(area / jnp.pi)))
