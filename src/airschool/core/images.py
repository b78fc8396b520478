"""Small operations on images."""

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float


def surround(image: Float[Array, "rows columns"]) -> Float[Array, "rows columns"]:
    """The mean of the four pixels beside each. Those past the edge count as zero."""
    padded = jnp.pad(image, 1)
    return (padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]) / 4
