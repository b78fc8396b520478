"""A network that treats several things alike, whatever their order (Zaheer et al., 2017)."""

import itertools
from typing import Any, Literal, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from airschool.core.arrays import AnyArray, Memory
from airschool.nets.layers import ACTIVATIONS, Dense, Inputs, Layers, Network, Outputs, Probed

BARRED = -1e4  # the output for a choice that concerns an absent item


class Items(NamedTuple):
    """Features and outputs each begin with one equal block for every item; the rest are shared.

    An item's first feature is 1 while it is there to be chosen, and otherwise 0.
    """

    number: int
    features: int
    outputs: int


class SetNetwork(Network):
    """Each item passes the same layers. After each, their sum joins a shared stream, which feeds the next."""

    each: tuple[Dense, ...]
    context: tuple[Float[AnyArray, "stream units"], ...]  # from the shared stream to every item
    shared: tuple[Dense, ...]
    item_head: Dense
    shared_head: Dense
    items: Items = eqx.field(static=True)
    activation: Literal["tanh", "relu", "leaky-relu"] = eqx.field(static=True)

    @staticmethod
    def drawn(
        layers: Layers, items: Items, inputs: int, outputs: int, generator: np.random.Generator
    ) -> SetNetwork:
        widths = layers.widths
        streams = [*zip((inputs - items.number * items.features, *widths), widths, strict=False)]
        return SetNetwork(
            tuple(Dense.drawn(*pair, generator) for pair in itertools.pairwise((items.features, *widths))),
            tuple(Dense.drawn(*pair, generator, gain=0.5).weight for pair in streams),
            tuple(Dense.drawn(size + width, width, generator) for size, width in streams),
            Dense.drawn(widths[-1], items.outputs, generator, gain=0.01),
            Dense.drawn(widths[-1], outputs - items.number * items.outputs, generator, gain=0.01),
            items,
            layers.activation,
        )

    def __call__(self, memory: Memory, inputs: Inputs) -> tuple[Memory, Outputs]:
        number, size, _ = self.items
        batch, activate = inputs.shape[:-1], ACTIVATIONS[self.activation]
        values = inputs[..., : number * size].reshape(*batch, number, size)
        stream = inputs[..., number * size :]
        present = values[..., :1]
        for each, context, shared in zip(self.each, self.context, self.shared, strict=True):
            values = activate(each(values) + jnp.dot(stream, context, precision="highest")[..., None, :])
            pooled = sum(jnp.unstack(values * present, axis=-2)) * number**-0.5
            stream = activate(shared(jnp.concatenate([stream, pooled], axis=-1)))
        chosen = jnp.where(present > 0, self.item_head(values), BARRED).reshape(
            *batch, number * self.items.outputs
        )
        return memory, jnp.concatenate([chosen, self.shared_head(stream)], axis=-1)

    def findings(self, probed: Probed) -> dict[str, Any]:
        once = super().findings(probed)
        repeated = sum(layer.weight.size for layer in (*self.each, self.item_head))
        return once | {"multiply_adds": once["multiply_adds"] + (self.items.number - 1) * repeated}
