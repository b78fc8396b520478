"""A policy that was trained on the true dynamics, flown on an estimate of them."""

from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from airschool.core import tables
from airschool.core.arrays import AnyArray, Memory, Scalar
from airschool.core.measure import Measure
from airschool.core.scene import Panel
from airschool.nets.layers import Inputs, Network, Outputs, Probed
from airschool.nets.policy import Policy

UNRESOLVED = 0.8  # of the error of guessing


class EstimatingMemory(NamedTuple):
    estimator: Memory
    estimate: Float[AnyArray, " quantities"]
    actor: Memory


class Estimating(Network):
    """Its inputs are the task's features alone, so there is no way for the truth to reach the actor."""

    estimator: Policy
    actor: Policy  # takes the features, then the dynamics
    quantities: int = eqx.field(static=True)

    def initial_memory(self) -> EstimatingMemory:
        nothing = np.zeros(self.quantities, np.float32)
        return EstimatingMemory(
            self.estimator.network.initial_memory(), nothing, self.actor.network.initial_memory()
        )

    def __call__(self, memory: EstimatingMemory, inputs: Inputs) -> tuple[EstimatingMemory, Outputs]:
        history, estimate = self.estimator(memory.estimator, inputs)
        actor, output = self.actor(memory.actor, jnp.concatenate([inputs, estimate], axis=-1))
        return EstimatingMemory(history, estimate, actor), output

    def probes(self, memory: EstimatingMemory, dynamics: dict[str, Scalar]) -> dict[str, Measure]:
        estimates = zip(dynamics.items(), jnp.unstack(memory.estimate), strict=True)
        errors = {f"error.{name}": estimate - truth for (name, truth), estimate in estimates}
        return {name: Measure(value, "") for name, value in (errors | dynamics).items()}

    def panels(self, memory: EstimatingMemory, dynamics: dict[str, Scalar]) -> dict[str, Panel]:
        pairs = jnp.stack([memory.estimate, jnp.stack([*dynamics.values()])], axis=-1)
        return {"Estimated and true dynamics": Panel(pairs, "pairs", tuple(dynamics))}

    def findings(self, probed: Probed) -> dict[str, Any]:
        """The RMS error of each final estimate, beside that of always guessing the mean."""
        errors = {
            name: float(np.sqrt(np.mean(error**2))) for name, error in tables.section(probed, "error").items()
        }
        deviations = {name: float(probed[name].std()) for name in errors}
        return super().findings(probed) | {
            "estimate_error": errors,
            "guessing_error": deviations,
            "unresolved": [
                name for name, error in errors.items() if error > UNRESOLVED * deviations[name] > 0
            ],
        }
