"""Leaky integrate-and-fire layers, trainable by surrogate gradients (Neftci et al., 2019)."""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from airschool.core.arrays import AnyArray, Scalar
from airschool.core.measure import Measure
from airschool.core.scene import Panel
from airschool.core.settings import setting
from airschool.core.vector import clip
from airschool.nets.layers import Dense, Inputs, Network, Outputs, Probed, Units, Widths


class Neurons(eqx.Module):
    """The settings of a spiking network. They are built into its compiled code."""

    leak: float = setting(0.5, "Share of a neuron's potential kept at each step.", static=True, ge=0, le=1)
    smoothing: float = setting(0.5, "Share of the readout kept at each step.", static=True, ge=0, lt=1)
    firing: float = setting(
        0.15, "Share of neurons that may fire in a step for free.", static=True, ge=0, le=1
    )
    cost: float = setting(20.0, "Weight of the square of any share above that.", static=True, ge=0, le=1e6)


@jax.custom_jvp
def fire(potential: Units) -> Units:
    """1 at or above the threshold of 1, and otherwise 0. Its gradient is that of a smoothed step."""
    return jnp.where(potential >= 1, 1.0, 0.0)


@fire.defjvp
def _surrogate_gradient(primals: tuple[Units], tangents: tuple[Units]) -> tuple[Units, Units]:
    return fire(*primals), tangents[0] * (0.6 / (1 + abs(primals[0] - 1)) ** 2)


class SpikingMemory(NamedTuple):
    # Of each layer, before any reset, so they also tell which neurons just fired.
    potentials: tuple[Float[AnyArray, " _"], ...]
    readout: Float[AnyArray, " outputs"]

    @property
    def spikes(self) -> tuple[Units, ...]:
        return tuple(map(fire, self.potentials))


class Spiking(Network):
    """The first layer encodes the inputs, as currents. From there on only spikes pass, and the readout
    is a leaky sum of the last layer's.
    """

    layers: tuple[Dense, ...]
    head: Dense
    neurons: Neurons

    @staticmethod
    def drawn(
        inputs: int, widths: Widths, outputs: int, neurons: Neurons, generator: np.random.Generator
    ) -> Spiking:
        layers = (Dense.drawn(*pair, generator, gain=1.5) for pair in itertools.pairwise((inputs, *widths)))
        return Spiking(tuple(layers), Dense.drawn(widths[-1], outputs, generator, gain=0.01), neurons)

    def initial_memory(self) -> SpikingMemory:
        *potentials, readout = (np.zeros(len(layer.bias), np.float32) for layer in (*self.layers, self.head))
        return SpikingMemory(tuple(potentials), readout)

    def __call__(self, memory: SpikingMemory, inputs: Inputs) -> tuple[SpikingMemory, Outputs]:
        potentials, signal = [], inputs
        for layer, potential, fired in zip(self.layers, memory.potentials, memory.spikes, strict=True):
            # A spike takes the threshold away. The limits keep a long input from being felt long after.
            potentials.append(self.neurons.leak * clip(potential - fired, -1.0, 1.0) + layer(signal))
            signal = fire(potentials[-1])
        readout = (self.head(signal) - memory.readout) * (1 - self.neurons.smoothing) + memory.readout
        return SpikingMemory(tuple(potentials), readout), readout

    def cost(self, memory: SpikingMemory) -> Scalar:
        share = jnp.concatenate(memory.spikes, axis=-1).mean()
        return self.neurons.cost * jnp.maximum(share - self.neurons.firing, 0.0) ** 2

    def probes(self, memory: SpikingMemory, dynamics: dict[str, Scalar]) -> dict[str, Measure]:
        counts = [spikes.sum() for spikes in memory.spikes]
        fans = (len(layer.bias) for layer in (*self.layers[1:], self.head))
        operations = sum(count * fan for count, fan in zip(counts, fans, strict=True))
        return {
            "spikes": Measure(sum(counts), "", "mean"),
            "synaptic_operations": Measure(operations, "", "mean"),
        }

    def panels(self, memory: SpikingMemory, dynamics: dict[str, Scalar]) -> dict[str, Panel]:
        return {"Spikes": Panel(jnp.concatenate(memory.spikes), "raster")}

    def findings(self, probed: Probed) -> dict[str, Any]:
        dense, neurons = super().findings(probed), sum(len(layer.bias) for layer in self.layers)
        means = {name: float(values.mean()) for name, values in probed.items()}
        return (
            dense
            | means
            | {
                "multiply_adds": self.layers[0].weight.size,
                "mlp_multiply_adds": dense["multiply_adds"],
                "neurons": neurons,
                "firing_share": means["spikes"] / neurons,
            }
        )
