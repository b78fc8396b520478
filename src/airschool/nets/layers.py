"""The feed-forward network, and the interface that every kind of network has."""

import abc
import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, PyTree
from pydantic import Field

from airschool.core import own_code
from airschool.core.arrays import AnyArray, Memory, Scalar
from airschool.core.measure import Measure
from airschool.core.random import Random
from airschool.core.scene import Panel
from airschool.core.settings import setting

Inputs = Float[Array, "*batch inputs"]
Units = Float[Array, "*batch units"]
Outputs = Float[Array, "*batch outputs"]
Probed = dict[str, Float[np.ndarray, " episodes"]]

ACTIVATIONS: dict[str, Callable[[Units], Units]] = {
    "tanh": jnp.tanh,
    "relu": jax.nn.relu,
    "leaky-relu": functools.partial(jax.nn.leaky_relu, negative_slope=0.3),
}

Widths = tuple[Annotated[int, Field(ge=1, le=8192)], ...]


class Network(eqx.Module):
    """Maps one vector of features to one of outputs, and may remember.

    A network of your own also has `__init__(self, inputs, outputs, widths, key)`, which is given the two
    sizes, the setting `network.widths` and a `jax.random` key.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        own_code.note(cls)

    def initial_memory(self) -> Memory:
        return ()

    @abc.abstractmethod
    def __call__(self, memory: Memory, inputs: Inputs) -> tuple[Memory, Outputs]: ...

    def cost(self, memory: Memory) -> Scalar:
        """What the step that left this memory costs, beside the task's reward."""
        return 0.0

    def probes(self, memory: Memory, dynamics: dict[str, Scalar]) -> dict[str, Measure]:
        """Its inner workings, for evaluation to follow. `dynamics` is the task's hidden truth."""
        return {}

    def panels(self, memory: Memory, dynamics: dict[str, Scalar]) -> dict[str, Panel]:
        """Pictures of its inner workings for the report, by title."""
        return {}

    def run(self, inputs: Inputs, training: Random | None) -> tuple[Outputs, Network]:
        """For a network with no memory: the output, and itself with any batch statistics updated."""
        return self((), inputs)[1], self

    def findings(self, probed: Probed) -> dict[str, Any]:
        """Plain facts about it, given each probe's value in each episode."""
        matrices = [leaf for leaf in jax.tree.leaves(self) if np.ndim(leaf) == 2]
        return {"weights": count_weights(self), "multiply_adds": count_weights(matrices)}


def count_weights(networks: PyTree) -> int:
    return sum(np.size(leaf) for leaf in jax.tree.leaves(networks))


class Dense(eqx.Module):
    weight: Float[AnyArray, "inputs outputs"]
    bias: Float[AnyArray, " outputs"]

    @staticmethod
    def drawn(inputs: int, outputs: int, generator: np.random.Generator, gain: float = 1.0) -> Dense:
        """Drawn in NumPy, so that starting a run compiles nothing."""
        weight = generator.standard_normal((inputs, outputs), np.float32) * (gain / inputs**0.5)
        return Dense(weight, np.zeros(outputs, np.float32))

    def __call__(self, inputs: Inputs) -> Outputs:
        return jnp.dot(inputs, self.weight, precision="highest") + self.bias


class Norm(NamedTuple):
    """Layer or batch normalisation. Only the batch kind uses the running mean and variance."""

    gain: Float[AnyArray, " units"]
    shift: Float[AnyArray, " units"]
    mean: Float[AnyArray, " units"]
    variance: Float[AnyArray, " units"]


class Hidden(eqx.Module):
    """A hidden layer: dense, then normalisation, activation and dropout."""

    dense: Dense
    norm: Norm | None
    style: "Layers" = eqx.field(static=True)

    def __call__(self, inputs: Inputs, training: Random | None) -> tuple[Units, Hidden]:
        """In training, `inputs` is a batch, and the layer that is returned has taken in its statistics."""
        values, norm = self.dense(inputs), self.norm
        if norm:
            mean, variance = norm.mean, norm.variance
            if self.style.normalisation == "layer":
                mean, variance = values.mean(-1, keepdims=True), values.var(-1, keepdims=True)
            elif training:
                mean, variance = values.mean(0), values.var(0)
                norm = norm._replace(
                    mean=0.99 * norm.mean + 0.01 * mean, variance=0.99 * norm.variance + 0.01 * variance
                )
            values = (values - mean) * jax.lax.rsqrt(variance + 1e-5) * norm.gain + norm.shift
        values = ACTIVATIONS[self.style.activation](values)
        if training and (dropout := self.style.dropout):
            values = jnp.where(training.uniform(shape=values.shape) < dropout, 0.0, values / (1 - dropout))
        return values, dataclasses.replace(self, norm=norm)


def through(
    layers: tuple[Hidden, ...], values: Inputs, training: Random | None
) -> tuple[Units, tuple[Hidden, ...]]:
    updated = []
    for layer in layers:
        values, layer = layer(values, training)
        updated.append(layer)
    return values, tuple(updated)


class MLP(Network):
    hidden: tuple[Hidden, ...]
    head: Dense

    def __call__(self, memory: Memory, inputs: Inputs) -> tuple[Memory, Outputs]:
        return memory, self.run(inputs, None)[0]

    def run(self, inputs: Inputs, training: Random | None) -> tuple[Outputs, MLP]:
        values, hidden = through(self.hidden, inputs, training)
        return self.head(values), MLP(hidden, self.head)


class Layers(eqx.Module):
    """The settings of a stack of hidden layers."""

    widths: Widths = setting((32, 32), "Units in each hidden layer.", max_length=16)
    activation: Literal["tanh", "relu", "leaky-relu"] = setting("tanh", "Function after each hidden layer.")
    normalisation: Literal["none", "layer", "batch"] = setting("none", "Normalisation in each hidden layer.")
    dropout: float = setting(0.0, "Share of units silenced in each update.", static=True, ge=0, lt=1)

    def stack(self, sizes: tuple[int, ...], generator: np.random.Generator) -> tuple[Hidden, ...]:
        """Layers of this style, from an input of the first size through each of the others."""
        style = Layers((), self.activation, self.normalisation, self.dropout)

        def layer(inputs: int, width: int) -> Hidden:
            norm = Norm(*(np.full(width, value, np.float32) for value in (1, 0, 0, 1)))
            return Hidden(
                Dense.drawn(inputs, width, generator), None if self.normalisation == "none" else norm, style
            )

        return tuple(itertools.starmap(layer, itertools.pairwise(sizes)))

    def mlp(self, inputs: int, outputs: int, generator: np.random.Generator) -> MLP:
        """The last layer starts near zero, so an untrained policy gives the neutral action."""
        sizes = (inputs, *self.widths)
        return MLP(self.stack(sizes, generator), Dense.drawn(sizes[-1], outputs, generator, gain=0.01))
