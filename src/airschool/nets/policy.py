"""What a learner produces, and the `network.…` settings that shape it."""

import dataclasses
from typing import Literal

import equinox as eqx
import jax.numpy as jnp
import numpy as np

from airschool.core.arrays import Memory
from airschool.core.errors import InputError
from airschool.core.settings import aid, group, setting
from airschool.nets.layers import Inputs, Layers, Network, Outputs
from airschool.nets.normaliser import Normaliser, Whitener
from airschool.nets.own import OwnNetwork
from airschool.nets.recurrent import GRU
from airschool.nets.retina import Retina, Seeing
from airschool.nets.sets import Items, SetNetwork
from airschool.nets.spiking import Neurons, Spiking


class Policy(eqx.Module):
    """From a task's features to the outputs that its action spec decodes."""

    network: Network
    normaliser: Normaliser | Whitener | None
    squashed: bool = eqx.field(static=True, default=False)  # by a tanh, to within `reach` of zero
    reach: float = eqx.field(static=True, default=1.0)

    def __call__(self, memory: Memory, features: Inputs) -> tuple[Memory, Outputs]:
        memory, output = self.network(memory, self.normalised(features))
        return memory, jnp.tanh(output) * self.reach if self.squashed else output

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
    whiten: bool = setting(False, "When scaling the inputs, also take out their correlations.")
    features: bool = setting(True, "Whether it gets the task's hand-made inputs, or its plain observation.")
    channels: int = setting(
        0, "Maps in a convolution with memory over the task's image; 0 for none.", ge=0, le=64
    )
    spiking: Neurons = group(Neurons())
    own: type[Network] | None = aid(None)  # a user's class, which is built in place of `kind`

    def __check_init__(self) -> None:
        if self.kind not in ("linear", "mlp") and not self.widths:
            raise InputError(f"A {self.kind} network needs at least one layer in network.widths.")

    @property
    def remembers(self) -> bool:
        if self.own:
            return self.own.initial_memory is not Network.initial_memory
        return self.kind in ("gru", "spiking") or self.channels > 0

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
        image: tuple[int, int] | None = None,
    ) -> Policy:
        network: Network
        retina = None
        if image and self.channels:
            # A spiking retina forgets noise no faster than anything else, so its memory starts short.
            retina = Retina.drawn(image, self.channels, 30 if self.kind == "spiking" else 400, generator)
        if self.own:
            network = OwnNetwork.built(self.own, inputs, outputs, self.widths, generator)
        elif self.kind == "set":
            assert items
            # A running mean for each place in the list would tell the items apart.
            return Policy(SetNetwork.drawn(self, items, inputs, outputs, generator), None, squashed)
        elif self.kind == "spiking":
            network = Spiking.drawn(inputs, self.widths, outputs, self.spiking, generator, retina)
        elif retina:
            network = Seeing(retina, self._body(*Seeing.sizes_of_body(retina, inputs, outputs), generator))
        else:
            network = self._body(inputs, outputs, generator)
        normaliser = Whitener.fresh(inputs) if self.whiten else Normaliser.fresh((inputs,))
        return Policy(network, normaliser if self.scale_inputs else None, squashed)

    def _body(self, inputs: int, outputs: int, generator: np.random.Generator) -> Network:
        if self.kind == "gru":
            return GRU.drawn(self, inputs, outputs, generator)
        return (Layers(widths=()) if self.kind == "linear" else self).mlp(inputs, outputs, generator)
