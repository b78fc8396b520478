"""A policy that was trained on the true dynamics, flown on an estimate of them."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from airschool.core import tables
from airschool.core.measure import Measure
from airschool.core.scene import Panel
from airschool.core.vector import Scalar
from airschool.nets.layers import Network
from airschool.nets.policy import Policy

UNRESOLVED = 0.8  # of the error of guessing


class Memory(NamedTuple):
    estimator: Any
    estimate: Any
    actor: Any


class Estimating(Network):
    """Its inputs are the task's features alone, so there is no way for the truth to reach the actor."""

    estimator: Policy
    actor: Policy  # takes the features, then the dynamics
    quantities: int = eqx.field(static=True)

    def initial_memory(self) -> Memory:
        nothing = np.zeros(self.quantities, np.float32)
        return Memory(self.estimator.network.initial_memory(), nothing, self.actor.network.initial_memory())

    def __call__(self, memory: Memory, inputs: jax.Array) -> tuple[Memory, jax.Array]:
        history, estimate = self.estimator(memory.estimator, inputs)
        actor, output = self.actor(memory.actor, jnp.concatenate([inputs, estimate], axis=-1))
        return Memory(history, estimate, actor), output

    def probes(self, memory: Memory, dynamics: dict[str, Scalar]) -> dict[str, Measure]:
        estimates = zip(dynamics.items(), jnp.unstack(memory.estimate), strict=True)
        errors = {f"error.{name}": estimate - truth for (name, truth), estimate in estimates}
        return {name: Measure(value, "") for name, value in (errors | dynamics).items()}

    def panels(self, memory: Memory, dynamics: dict[str, Scalar]) -> dict[str, Panel]:
        pairs = jnp.stack([memory.estimate, jnp.stack([*dynamics.values()])], axis=-1)
        return {"Estimated and true dynamics": Panel(pairs, "pairs", tuple(dynamics))}

    def findings(self, probed: dict[str, np.ndarray]) -> dict[str, Any]:
        """The RMS error of each final estimate, beside that of always guessing the mean."""
        errors = {
            name: float(np.sqrt(np.mean(error**2))) for name, error in tables.section(probed, "error").items()
        }
        spreads = {name: float(probed[name].std()) for name in errors}
        return super().findings(probed) | {
            "estimate_error": errors,
            "guessing_error": spreads,
            "unresolved": [name for name, error in errors.items() if error > UNRESOLVED * spreads[name] > 0],
        }
