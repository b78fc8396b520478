"""A quantity that evaluation follows through an episode."""

from typing import Literal

import equinox as eqx
import numpy as np

from airschool.core.arrays import Flag, Scalar


class Measure(eqx.Module):
    """A physical quantity at one step, and how evaluation sums it up."""

    value: Scalar
    unit: str = eqx.field(static=True)
    over_episode: Literal["last", "mean", "rms", "max", "min"] = eqx.field(static=True, default="last")
    over_episodes: Literal["median", "mean", "min"] = eqx.field(static=True, default="median")
    counts: Flag | Scalar = True  # whether this step is taken in; once summed up, how many were
    last: float | None = eqx.field(static=True, default=None)  # s before the time limit, if only those count

    def __post_init__(self) -> None:
        if self.over_episodes == "median" and getattr(self.value, "dtype", type(self.value)) in (
            bool,
            np.bool_,
        ):
            self.over_episodes = "mean"  # The median of true and false would hide the rate.
