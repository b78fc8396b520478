"""Which processor a job runs on."""

import contextlib
from typing import Any

import jax

from airschool.core.errors import InputError

# A flight is a long chain of small kernels, and a GPU spends microseconds on launching each. It pays only
# where they are wide. Past these two, an H100 learned at least six times as fast as its host.
WIDE_BATCH = 2048  # episodes side by side
LARGE_NETWORK = 100_000  # weights

SHARING = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}  # Otherwise one process takes most of a GPU's memory.

Device = Any  # one of `jax.devices()`, or None for the CPU


def cpu() -> Device:
    return jax.devices("cpu")[0]


def gpu() -> Device | None:
    with contextlib.suppress(RuntimeError):
        return jax.devices("gpu")[0]
    return None


def for_job(asked: str, episodes: int, weights: int = 0) -> Device:
    """`asked` is "cpu", "gpu" or "auto"."""
    if asked == "gpu" and not gpu():
        raise InputError(
            "JAX finds no GPU. Install the cuda extra (in a clone: pip install '.[cuda]'), or leave "
            "learner.device out."
        )
    large = episodes >= WIDE_BATCH or weights >= LARGE_NETWORK
    return (gpu() if asked == "gpu" or (asked == "auto" and large) else None) or cpu()
