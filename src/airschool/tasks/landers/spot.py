"""Following a bright spot through a stream of events. Runs on board: it needs only the attitude."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from airschool.core.arrays import Scalar
from airschool.core.images import surround
from airschool.core.rotation import Quaternion
from airschool.core.settings import setting
from airschool.core.vector import UP, Vector, clip
from airschool.sensors.events import EventCamera


class Spot(NamedTuple):
    # The leaky sum of each pixel's events, never below zero: an image of what has moved.
    surface: Float[Array, " pixels"]
    bearing: Vector = UP  # of its centroid, in the world; the last one, while nothing is seen
    lagging: Vector = UP  # the same, smoothed
    size: Scalar = 0.0  # rad, roughly its radius


class Tracker(eqx.Module):
    """The hand-written tracker that the baseline flies by, as does a network with `task.inputs=spot`."""

    memory: float = setting(
        0.35, "How long the sum of a pixel's events lasts.", "s", role="policy", ge=0.02, le=100
    )
    floor: float = setting(
        3.6, "The sum below which a pixel is taken for noise.", role="policy", ge=0, le=100
    )
    surround: float = setting(
        0.025, "Share of its neighbours' mean events that is taken from a pixel's.", role="policy", ge=0, le=2
    )
    gate: float = setting(
        10.0, "How strongly pixels near the last bearing are preferred.", role="policy", ge=0, le=80
    )
    area: float = setting(1e-3, "A spot this large is believed at once.", "sr", role="policy", gt=0, le=10)
    smoothing: float = setting(0.03, "Of the bearing's rate.", "s", role="policy", ge=0.01, le=10)

    def drift(self, spot: Spot) -> Vector:
        """How fast the bearing is changing, in rad/s."""
        return (spot.bearing - spot.lagging) * (1 / self.smoothing)

    def following(
        self,
        spot: Spot,
        camera: EventCamera,
        events: Float[Array, " pixels"],
        attitude: Quaternion,
        period: float,
    ) -> Spot:
        rays, widths = camera.rays()
        events = events - self.surround * surround(events.reshape(camera.resolution, -1)).ravel()
        surface = jnp.maximum(spot.surface * (1 - period / self.memory) + events, 0.0)
        weights = jnp.maximum(surface - self.floor, 0.0) * (widths**2 * camera.threshold / camera.contrast)
        weights *= jnp.exp(self.gate * (rays.dot(attitude.to_body(spot.bearing)) - 1))
        *towards, area = weights @ Vector(*rays, jnp.ones_like(widths)).array()
        centroid = attitude.to_world(Vector(*towards))
        bearing = spot.bearing + (centroid / centroid.norm() - spot.bearing) * clip(
            area / self.area, 0.0, 1.0
        )
        lagging = spot.lagging + (bearing - spot.lagging) * (period / self.smoothing)
        return jax.lax.stop_gradient(Spot(surface, bearing, lagging, jnp.sqrt(area / jnp.pi)))
