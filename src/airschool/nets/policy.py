"""What a learner produces, and the `network.…` settings that shape it."""

from __future__ import annotations

import dataclasses
from typing import Literal

import equinox as eqx
import jax.numpy as jnp
import numpy as np

from airschool.core.arrays import Memory
from airschool.core.errors import InputError
from airschool.core.settings import aid, group, setting
from airschool.nets.layers import Inputs, Layers, Network, Outputs
from airschool.nets.normaliser import Normaliser
from airschool.nets.own import OwnNetwork
from airschool.nets.recurrent import GRU
from airschool.nets.sets import Items, SetNetwork
from airschool.nets.spiking import Neurons, Spiking


class Policy(eqx.Module):
    """From a task's features to the outputs that its action spec decodes."""

    network: Network
    normaliser: Normaliser | None
    squashed: bool = eqx.field(static=True, default=False)  # to between -1 and 1

    def __call__(self, memory: Memory, features: Inputs) -> tuple[Memory, Outputs]:
        memory, output = self.network(memory, self.normalised(features))
        return memory, jnp.tanh(output) if self.squashed else output

    def initial_memory(self) -> Memory:
        return self.network.initial_memory()

    def normalised(self, features: Inputs) -> Inputs:
        return features if self.normaliser is None else self.normaliser(features)

    def using(self, network: Network) -> Policy:
        return dataclasses.replace(self, network=network)

    def having_seen(self, features: Inputs) -> Policy:
        return dataclasses.replace(self, normaliser=self.normaliser and self.normaliser.updated(features))


class Architecture(Layers):
    kind: Literal["linear", "mlp", "gru", "spiking", "set"] = setting(
        "mlp", "The kind of network, or FILE.py:CLASS for your own."
    )
    scale_inputs: bool = setting(True, "Scale the inputs by their running mean and variance.")
    spiking: Neurons = group(Neurons())
    own: type[Network] | None = aid(None)  # a user's class, which is built in place of `kind`

    def __check_init__(self) -> None:
        if self.kind not in ("linear", "mlp") and not self.widths:
            raise InputError(f"A {self.kind} network needs at least one layer in network.widths.")

    @property
    def remembers(self) -> bool:
        if self.own:
            return self.own.initial_memory is not Network.initial_memory
        return self.kind in ("gru", "spiking")

    @property
    def name(self) -> str:
        return self.own.__name__ if self.own else self.kind

    def build(
        self,
        inputs: int,
        outputs: int,
        generator: np.random.Generator,
        squashed: bool = False,
        items: Items | None = None,
    ) -> Policy:
        network: Network
        if self.own:
            network = OwnNetwork.built(self.own, inputs, outputs, self.widths, generator)
        elif self.kind == "gru":
            network = GRU.drawn(self, inputs, outputs, generator)
        elif self.kind == "set":
            assert items
            # A running mean for each place in the list would tell the items apart.
            return Policy(SetNetwork.drawn(self, items, inputs, outputs, generator), None, squashed)
        elif self.kind == "spiking":
            network = Spiking.drawn(inputs, self.widths, outputs, self.spiking, generator)
        else:
            network = (Layers(widths=()) if self.kind == "linear" else self).mlp(inputs, outputs, generator)
        return Policy(network, Normaliser.fresh((inputs,)) if self.scale_inputs else None, squashed)
