"""What a learner produces, and the `network.…` settings that shape it."""

from __future__ import annotations

import dataclasses
from typing import Any, Literal

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from airschool.core.settings import setting
from airschool.nets.layers import Layers, Network
from airschool.nets.normaliser import Normaliser


class Policy(eqx.Module):
    """From a task's features to the outputs that its action spec decodes."""

    network: Network
    normaliser: Normaliser | None
    squashed: bool = eqx.field(static=True, default=False)  # to between -1 and 1

    def __call__(self, memory: Any, features: jax.Array) -> tuple[Any, jax.Array]:
        memory, output = self.network(memory, self.normalised(features))
        return memory, jnp.tanh(output) if self.squashed else output

    def normalised(self, features: jax.Array) -> jax.Array:
        return features if self.normaliser is None else self.normaliser(features)

    def using(self, network: Network) -> Policy:
        return dataclasses.replace(self, network=network)

    def having_seen(self, features: jax.Array) -> Policy:
        return dataclasses.replace(self, normaliser=self.normaliser and self.normaliser.updated(features))


class Architecture(Layers):
    kind: Literal["linear", "mlp"] = setting("mlp", "The kind of network.")
    scale_inputs: bool = setting(True, "Scale the inputs by their running mean and variance.")

    def build(
        self, inputs: int, outputs: int, generator: np.random.Generator, squashed: bool = False
    ) -> Policy:
        layers = Layers(widths=()) if self.kind == "linear" else self
        normaliser = Normaliser.fresh((inputs,)) if self.scale_inputs else None
        return Policy(layers.mlp(inputs, outputs, generator), normaliser, squashed)
