"""What a learner produces, and the `network.…` settings that shape it."""

from __future__ import annotations

from typing import Annotated, Any, Literal

import equinox as eqx
import jax
import numpy as np
from pydantic import Field

from airschool.core.settings import setting
from airschool.nets.layers import MLP, Network
from airschool.nets.normaliser import Normaliser

Widths = tuple[Annotated[int, Field(ge=1, le=8192)], ...]


class Policy(eqx.Module):
    """From an observation to the outputs that the task's action spec decodes."""

    network: Network
    normaliser: Normaliser | None

    def __call__(self, memory: Any, observation: jax.Array) -> tuple[Any, jax.Array]:
        return self.network(memory, self.normalised(observation))

    def normalised(self, observation: jax.Array) -> jax.Array:
        return observation if self.normaliser is None else self.normaliser(observation)

    def having_seen(self, observations: jax.Array) -> Policy:
        return (
            self if self.normaliser is None else Policy(self.network, self.normaliser.updated(observations))
        )


class Architecture(eqx.Module):
    kind: Literal["linear", "mlp"] = setting("mlp", "The kind of network.")
    widths: Widths = setting((32, 32), "Units in each hidden layer.", max_length=16)
    activation: Literal["tanh", "relu", "leaky-relu"] = setting("tanh", "Function after each hidden layer.")
    normalise: bool = setting(True, "Scale the observations by their running mean and variance.")

    def build(self, inputs: int, outputs: int, generator: np.random.Generator) -> Policy:
        hidden = () if self.kind == "linear" else self.widths
        network = MLP.drawn((inputs, *hidden, outputs), self.activation, generator)
        return Policy(network, Normaliser.fresh((inputs,)) if self.normalise else None)
