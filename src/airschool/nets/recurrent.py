"""The gated recurrent unit (Cho et al., 2014), and running any network along recorded sequences."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float

from airschool.core.arrays import AnyArray, Flag, Memory, Scalar
from airschool.core.scene import Panel
from airschool.core.trees import select
from airschool.nets.layers import Dense, Hidden, Inputs, Layers, Network, Outputs, Units, through


class GRU(Network):
    """Any dense layers, then the recurrent one, then a linear head."""

    hidden: tuple[Hidden, ...]
    gates: Dense  # from the inputs to the reset gate, the update gate and the candidate
    feedback: Float[AnyArray, "units gates"]  # from the memory to the same three
    head: Dense

    @staticmethod
    def drawn(layers: Layers, inputs: int, outputs: int, generator: np.random.Generator) -> GRU:
        """The last of the widths is the recurrent layer's."""
        *sizes, width = inputs, *layers.widths
        gates = Dense.drawn(sizes[-1], 3 * width, generator)
        # Units start with memories from under one step to dozens, so that both kinds exist to build on.
        gates.bias[width : 2 * width] = np.linspace(-4, 3, width)
        return GRU(
            layers.stack(tuple(sizes), generator),
            gates,
            Dense.drawn(width, 3 * width, generator, gain=0.3).weight,
            Dense.drawn(width, outputs, generator, gain=0.01),
        )

    def initial_memory(self) -> Float[np.ndarray, " units"]:
        return np.zeros(len(self.feedback), np.float32)

    def __call__(self, memory: Units, inputs: Inputs) -> tuple[Units, Outputs]:
        seen = jnp.split(self.gates(through(self.hidden, inputs, None)[0]), 3, axis=-1)
        recalled = jnp.split(jnp.dot(memory, self.feedback, precision="highest"), 3, axis=-1)
        reset, update = (jax.nn.sigmoid(seen[gate] + recalled[gate]) for gate in (0, 1))
        candidate = jnp.tanh(seen[2] + reset * recalled[2])
        memory = candidate + update * (memory - candidate)
        return memory, self.head(memory)

    def panels(self, memory: Units, dynamics: dict[str, Scalar]) -> dict[str, Panel]:
        return {"The recurrent layer's memory": Panel(memory, "raster")}


def unroll(
    network: Network,
    memory: Memory,
    inputs: Float[Array, "sequences steps inputs"],
    restarts: Bool[Array, "sequences steps"],
) -> tuple[Float[Array, "sequences steps outputs"], Scalar]:
    """The outputs and the network's mean cost, for `inputs` indexed by sequence and then step.

    `memory` is each sequence's at its start. It is cleared before each step that `restarts` marks.
    """
    if not jax.tree.leaves(memory):
        return network(memory, inputs.reshape(-1, inputs.shape[-1]))[1].reshape(*restarts.shape, -1), 0.0

    def step(memory: Memory, now: tuple[Inputs, Flag]) -> tuple[Memory, tuple[Outputs, Scalar]]:
        features, restart = now
        memory, output = network(select(restart, network.initial_memory(), memory), features)
        return memory, (output, network.cost(memory))

    outputs, costs = jax.vmap(lambda *sequence: jax.lax.scan(step, *sequence)[1])(memory, (inputs, restarts))
    return outputs, jnp.mean(costs)
