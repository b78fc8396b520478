"""Weights in eight bits: a whole number each, and a scale for each column."""

import jax
import numpy as np

from airschool.nets.policy import Policy


def encoded(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scales = np.maximum(abs(matrix).max(axis=0), np.float32(1e-20)) / np.float32(127)
    return np.round(matrix / scales).astype(np.int8), scales


def rounded(policy: Policy) -> Policy:
    """The policy as eight bits leave it. Biases stay as they are."""
    return jax.tree.map(lambda leaf: np.multiply(*encoded(leaf)) if np.ndim(leaf) == 2 else leaf, policy)


def exactly(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The encoding of a matrix that `rounded` has been through; None for any other, such as a mixer."""
    whole, scales = encoded(matrix)
    return (whole, scales) if np.allclose(whole * scales, matrix, rtol=1e-6, atol=0) else None
