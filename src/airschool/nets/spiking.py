"""Leaky integrate-and-fire layers, trainable by surrogate gradients (Neftci et al., 2019)."""

import itertools
from typing import Any, Literal, NamedTuple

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
from airschool.nets.layers import Dense, Inputs, Network, Outputs, Probed, Units, Widths, count_weights
from airschool.nets.retina import Maps, Retina

WAVES = 4  # along each side of a retina's map, of which its weights are made
RETINA_LEAK = 0.5  # the share of its potential that a retina's neuron keeps
LATCH_GAIN = 0.1


class Neurons(eqx.Module):
    """The settings of a spiking network. They are built into its compiled code."""

    leak: float = setting(0.5, "Share of a neuron's potential kept at each step.", static=True, ge=0, le=1)
    learn_leak: bool = setting(False, "Let each neuron learn its own leak, from starts around that value.")
    reset: Literal["zero", "subtract"] = setting(
        "zero", "What a spike does to the potential. Only the first can be exported to NIR."
    )
    recurrent: bool = setting(False, "Feed the last layer's spikes back to it at the next step.")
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
    currents: Maps | None = None  # into the neurons of a retina

    @property
    def spikes(self) -> tuple[Units, ...]:
        return tuple(map(fire, self.potentials))


class Spiking(Network):
    """The inputs enter as currents. From there on only spikes pass, and the readout is a leaky sum of the
    last layer's.

    With a retina, each pixel of its maps drives a neuron, and their spikes take the image's place.
    """

    layers: tuple[Dense, ...]
    head: Dense
    neurons: Neurons
    leaks: tuple[Float[AnyArray, " _"], ...] | None = None  # for each layer, the logits of the shares kept
    feedback: Float[AnyArray, "units units"] | None = None
    retina: Retina | None = None
    latch: Float[AnyArray, " channels"] | None = None  # how much a retina's neurons excite themselves

    @staticmethod
    def drawn(
        inputs: int,
        widths: Widths,
        outputs: int,
        neurons: Neurons,
        generator: np.random.Generator,
        retina: Retina | None = None,
    ) -> Spiking:
        seen = len(retina.leak) * WAVES**2 if retina else 0
        sizes = (inputs + seen - (retina.pixels if retina else 0), *widths)
        layers = [Dense.drawn(*pair, generator, gain=1.5) for pair in itertools.pairwise(sizes)]
        if retina:
            layers[0].weight[:seen] = 0.25 * generator.normal(size=(seen, widths[0]))
            layers[0].weight[seen:] *= 0.5 * (sizes[0] / max(sizes[0] - seen, 1)) ** 0.5
        head, leaks, feedback = Dense.drawn(widths[-1], outputs, generator, gain=0.01), None, None
        if neurons.learn_leak:
            usual = np.log((neurons.leak + 1e-3) / (1 - neurons.leak + 1e-3))
            leaks = tuple(
                np.float32(usual) + 3 * generator.random(width, np.float32) - 1.5 for width in widths
            )
        if neurons.recurrent:
            feedback = Dense.drawn(widths[-1], widths[-1], generator, gain=0.3).weight
        latch = np.full(len(retina.leak), 0.5, np.float32) if retina else None
        return Spiking(tuple(layers), head, neurons, leaks, feedback, retina, latch)

    def shares_kept(self) -> list[Units | float]:
        """Of each layer's potentials, at each step."""
        return [*map(jax.nn.sigmoid, self.leaks)] if self.leaks else [self.neurons.leak] * len(self.layers)

    def self_excitation(self) -> Float[AnyArray, "channels 1"]:
        """What a spike in the retina adds to its own current: a ball that stops moving makes no events."""
        assert self.latch is not None
        return LATCH_GAIN * self.latch[:, None]

    def initial_memory(self) -> SpikingMemory:
        *potentials, readout = (np.zeros(len(layer.bias), np.float32) for layer in (*self.layers, self.head))
        if self.retina:
            return SpikingMemory((self.retina.at_rest().ravel(), *potentials), readout, self.retina.at_rest())
        return SpikingMemory(tuple(potentials), readout)

    def __call__(self, memory: SpikingMemory, inputs: Inputs) -> tuple[SpikingMemory, Outputs]:
        before, potentials, signal, currents = [*map(jnp.asarray, memory.potentials)], [], inputs, None
        if self.retina and memory.currents is not None:
            image, rest = jnp.split(inputs, [self.retina.pixels])
            currents = self.retina.kept * memory.currents + self.retina.filtered(image)
            currents += self.self_excitation() * memory.spikes[0].reshape(currents.shape)
            potentials.append(RETINA_LEAK * self._reset(before.pop(0)) + currents.ravel() * (1 - RETINA_LEAK))
            pooled = jnp.dot(
                fire(potentials[-1]).reshape(currents.shape), pooling(self.retina), precision="highest"
            )
            signal = jnp.concatenate([pooled.ravel(), rest])
        for layer, kept, potential in zip(self.layers, self.shares_kept(), before, strict=True):
            current = layer(signal)
            if self.feedback is not None and layer is self.layers[-1]:
                current += jnp.dot(fire(potential), self.feedback, precision="highest")
            potentials.append(kept * self._reset(potential) + current)
            signal = fire(potentials[-1])
        readout = (self.head(signal) - memory.readout) * (1 - self.neurons.smoothing) + memory.readout
        return SpikingMemory(tuple(potentials), readout, currents), readout

    def _reset(self, potential: Units) -> Units:
        if self.neurons.reset == "zero":
            return jnp.where(potential >= 1, 0.0, potential)
        # The limits keep a long input from being felt long after.
        return clip(potential - fire(potential), -1.0, 1.0)

    def cost(self, memory: SpikingMemory) -> Scalar:
        share = jnp.concatenate(memory.spikes[-len(self.layers) :], axis=-1).mean()
        return self.neurons.cost * jnp.maximum(share - self.neurons.firing, 0.0) ** 2

    def probes(self, memory: SpikingMemory, dynamics: dict[str, Scalar]) -> dict[str, Measure]:
        counts = [spikes.sum() for spikes in memory.spikes]
        fans = [WAVES**2 + 1] * bool(self.retina) + [
            len(layer.bias) for layer in (*self.layers[1:], self.head)
        ]
        fans[-1] += 0 if self.feedback is None else len(self.feedback)
        operations = sum(count * fan for count, fan in zip(counts, fans, strict=True))
        return {
            "spikes": Measure(sum(counts), "", "mean"),
            "synaptic_operations": Measure(operations, "", "mean"),
        }

    def panels(self, memory: SpikingMemory, dynamics: dict[str, Scalar]) -> dict[str, Panel]:
        return {"Spikes": Panel(jnp.concatenate(memory.spikes), "raster")}

    def findings(self, probed: Probed) -> dict[str, Any]:
        """Its multiply-adds are those on real numbers: any kernels, the first layer, and each leak."""
        neurons = sum(map(len, self.initial_memory().potentials))
        seen = self.retina.at_rest().size if self.retina else 0
        means = {name: float(values.mean()) for name, values in probed.items()}
        return {
            "weights": count_weights(self),
            "multiply_adds": (2 + 1) * seen + self.layers[0].weight.size + neurons,
            "neurons": neurons,
            "firing_share": means["spikes"] / neurons,
        } | means


def pooling(retina: Retina) -> Float[np.ndarray, "pixels patterns"]:
    """The smoothest patterns of the discrete cosine transform, which a map's weights are a mixture of."""
    rows, columns = (
        np.cos(np.outer(np.arange(size) + 0.5, np.arange(WAVES)) * np.pi / size) for size in retina.shape
    )
    return np.kron(rows, columns).astype(np.float32)
