"""The feed-forward network, and the interface that every kind of network has."""

from __future__ import annotations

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
from pydantic import Field

from airschool.core.measure import Measure
from airschool.core.random import Random
from airschool.core.scene import Panel
from airschool.core.settings import setting
from airschool.core.vector import Scalar

ACTIVATIONS: dict[str, Callable[[jax.Array], jax.Array]] = {
    "tanh": jnp.tanh,
    "relu": jax.nn.relu,
    "leaky-relu": functools.partial(jax.nn.leaky_relu, negative_slope=0.3),
}

Widths = tuple[Annotated[int, Field(ge=1, le=8192)], ...]


class Network(eqx.Module):
    """Maps one input vector to one output vector, and may remember."""

    def initial_memory(self) -> Any:
        return ()

    @abc.abstractmethod
    def __call__(self, memory: Any, inputs: jax.Array) -> tuple[Any, jax.Array]: ...

    def cost(self, memory: Any) -> Scalar:
        """What the step that left this memory costs, beside the task's reward."""
        return 0.0

    def probes(self, memory: Any, dynamics: dict[str, Scalar]) -> dict[str, Measure]:
        """Its inner workings, for evaluation to follow. `dynamics` is the task's hidden truth."""
        return {}

    def panels(self, memory: Any, dynamics: dict[str, Scalar]) -> dict[str, Panel]:
        """Pictures of its inner workings for the report, by title."""
        return {}

    def findings(self, probed: dict[str, np.ndarray]) -> dict[str, Any]:
        """Plain facts about it, given each probe's value in each episode."""
        sizes = [(np.size(leaf), np.ndim(leaf)) for leaf in jax.tree.leaves(self)]
        return {
            "weights": sum(size for size, _ in sizes),
            "multiply_adds": sum(size for size, axes in sizes if axes == 2),
        }


class Dense(eqx.Module):
    weight: Any
    bias: Any

    @staticmethod
    def drawn(inputs: int, outputs: int, generator: np.random.Generator, gain: float = 1.0) -> Dense:
        """Drawn in NumPy, so that starting a run compiles nothing."""
        weight = generator.standard_normal((inputs, outputs), np.float32) * (gain / inputs**0.5)
        return Dense(weight, np.zeros(outputs, np.float32))

    def __call__(self, inputs: jax.Array) -> jax.Array:
        return jnp.dot(inputs, self.weight, precision="highest") + self.bias


class Norm(NamedTuple):
    """Layer or batch normalisation. Only the batch kind uses the running mean and variance."""

    gain: Any
    shift: Any
    mean: Any
    variance: Any


class Hidden(eqx.Module):
    """A hidden layer: dense, then normalisation, activation and dropout."""

    dense: Dense
    norm: Norm | None
    style: Layers = eqx.field(static=True)

    def __call__(self, inputs: jax.Array, training: Random | None) -> tuple[jax.Array, Hidden]:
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
    layers: tuple[Hidden, ...], values: jax.Array, training: Random | None
) -> tuple[jax.Array, tuple[Hidden, ...]]:
    updated = []
    for layer in layers:
        values, layer = layer(values, training)
        updated.append(layer)
    return values, tuple(updated)


class MLP(Network):
    hidden: tuple[Hidden, ...]
    head: Dense

    def __call__(self, memory: Any, inputs: jax.Array) -> tuple[Any, jax.Array]:
        return memory, self.run(inputs, None)[0]

    def run(self, inputs: jax.Array, training: Random | None) -> tuple[jax.Array, MLP]:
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
