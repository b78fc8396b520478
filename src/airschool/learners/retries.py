"""Flying again the starts that have failed lately, since rare failures teach the most."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from airschool.core.arrays import AnyArray
from airschool.core.random import Random, Seed

KEPT = 512  # failed starts
FEWEST = 32  # of those, before any is flown again


class Retries(NamedTuple):
    seeds: Seed  # a ring of `KEPT`
    failures: Int[AnyArray, ""]  # so far

    @staticmethod
    def none() -> Retries:
        return Retries(Seed(np.zeros(KEPT, np.uint32), np.zeros(KEPT, np.uint32)), np.zeros((), np.int32))

    def among(self, fresh: Seed, share: float) -> tuple[Seed, Bool[Array, " envs"]]:
        """A batch of seeds, with this share of them replaced by failed ones; and which those are."""
        size = np.size(fresh.low)
        places = jax.vmap(lambda seed: Random(seed, 1).integer(jnp.clip(self.failures, 1, KEPT)))(fresh)
        again = (jnp.arange(size) < share * size) & (self.failures >= FEWEST)
        return jax.tree.map(lambda old, new: jnp.where(again, old[places], new), self.seeds, fresh), again

    def with_failures(self, seeds: Seed, failed: Bool[Array, " envs"]) -> Retries:
        places = jnp.where(failed, (self.failures + jnp.cumsum(failed) - 1) % KEPT, KEPT)
        kept = jax.tree.map(lambda ring, new: ring.at[places].set(new, mode="drop"), self.seeds, seeds)
        return Retries(kept, self.failures + failed.sum())
