"""The feed-forward network, and the interface that every kind of network has."""

from __future__ import annotations

import abc
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

ACTIVATIONS: dict[str, Callable[[jax.Array], jax.Array]] = {
    "tanh": jnp.tanh,
    "relu": jax.nn.relu,
    "leaky-relu": functools.partial(jax.nn.leaky_relu, negative_slope=0.3),
}


class Network(eqx.Module):
    """Maps one input vector to one output vector, and may remember."""

    def initial_memory(self) -> Any:
        return ()

    @abc.abstractmethod
    def __call__(self, memory: Any, inputs: jax.Array) -> tuple[Any, jax.Array]: ...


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


class MLP(Network):
    layers: tuple[Dense, ...]
    activation: str = eqx.field(static=True)

    @staticmethod
    def drawn(sizes: Sequence[int], activation: str, generator: np.random.Generator) -> MLP:
        """The last layer starts near zero, so an untrained policy gives the neutral action."""
        *hidden, last = itertools.pairwise(sizes)
        layers = [Dense.drawn(*shape, generator) for shape in hidden]
        return MLP((*layers, Dense.drawn(*last, generator, gain=0.01)), activation)

    def __call__(self, memory: Any, inputs: jax.Array) -> tuple[Any, jax.Array]:
        for layer in self.layers[:-1]:
            inputs = ACTIVATIONS[self.activation](layer(inputs))
        return memory, self.layers[-1](inputs)
