"""A pattern of light and shade, so far off that only turning moves it across an image."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from airschool.core.random import Random
from airschool.core.rotation import Quaternion
from airschool.core.vector import Vector

WAVELENGTHS = np.geomspace(0.4, 2.0, 6)  # rad. Each is equally strong, as the octaves of natural scenes are.
WAVE_VARIANCE = 8 / 15  # of `_wave`


class Texture(NamedTuple):
    """A sum of plane waves over the directions of the world, with a mean of 0 and a variance of 1."""

    cycles: Vector  # for each wave, its direction over its wavelength
    phases: Float[Array, " waves"]  # in cycles

    @staticmethod
    def drawn(random: Random) -> Texture:
        directions = Vector(*jnp.unstack(random.normal((3, len(WAVELENGTHS)))))
        return Texture(directions / (directions.norm() * WAVELENGTHS), random.uniform(shape=len(WAVELENGTHS)))

    def seen(self, attitude: Quaternion, rays: Vector) -> Float[Array, " pixels"]:
        """Its value along unit rays in the body frame."""
        waves = zip(*map(jnp.unstack, (*attitude.to_body(self.cycles), self.phases)), strict=True)
        total = sum(_wave(rays.dot(Vector(*cycles)) + phase) for *cycles, phase in waves)
        return total * (WAVE_VARIANCE * len(WAVELENGTHS)) ** -0.5


def _wave(cycles: Float[Array, " pixels"]) -> Float[Array, " pixels"]:
    """Parabolas in place of a sine, which would take longer than all the rest of the camera."""
    part = cycles - jnp.floor(cycles + 0.5)
    return part * (8 - 16 * abs(part))
