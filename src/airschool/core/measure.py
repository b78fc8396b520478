"""A quantity that evaluation follows through an episode."""

from typing import Literal

import equinox as eqx

from airschool.core.vector import Scalar


class Measure(eqx.Module):
    """A physical quantity at one step, and how evaluation sums it up."""

    value: Scalar
    unit: str = eqx.field(static=True)
    over_episode: Literal["last", "mean", "rms", "max", "min"] = eqx.field(static=True, default="last")
    over_episodes: Literal["median", "mean", "min"] = eqx.field(static=True, default="median")
    counts: Scalar = True  # whether this step is taken in
