"""A spiking policy as a graph of NIR's nodes.

NIR's neurons are continuous in time. Their constants are chosen so that Euler steps of `STEP`, which snnTorch
always takes, give one step of the policy each.
"""

import itertools
from typing import Any

import jax
import nir
import numpy as np
from jaxtyping import Float

from airschool.core.arrays import AnyArray
from airschool.nets.normaliser import Normaliser, Whitener
from airschool.nets.retina import Retina
from airschool.nets.spiking import RETINA_LEAK, Spiking, pooling

STEP = 1e-4  # s
RELAY = "relay_"  # begins the name of the node that closes a loop
MOST_KEPT = 1 - 1e-6  # A neuron that never leaks would need an endless time constant.

Matrix = Float[AnyArray, "inputs outputs"]


class Builder:
    def __init__(self, inputs: int, normaliser: Normaliser | Whitener | None) -> None:
        self.nodes: dict[str, Any] = {"input": nir.Input(np.array([inputs]))}
        self.edges: list[tuple[str, str]] = []
        self._mean, self._scaling = np.zeros(inputs), np.eye(inputs)
        if normaliser:
            self._mean = np.asarray(normaliser.mean)
            self._scaling = np.asarray(
                normaliser.matrix if isinstance(normaliser, Whitener) else np.diag(1 / normaliser.scale)
            )

    def add(self, name: str, node: Any, *sources: str) -> str:
        self.nodes[name] = node
        self.edges += [(source, name) for source in sources]
        return name

    def loop(self, neurons: str, weight: Matrix) -> None:
        """snnTorch 1.0 wires a loop of two nodes wrongly, so each has a third, which changes nothing."""
        feedback = self.add(f"feedback_{neurons}", _linear(weight), neurons)
        self.edges.append((self.add(f"{RELAY}{neurons}", _linear(np.eye(len(weight))), feedback), neurons))

    def from_input(self, name: str, weight: Matrix, bias: Any, first: int = 0) -> str:
        """Weights on the inputs from `first` onward, with the inputs' scaling folded into them."""
        weight = self._scaling[:, first : first + len(weight)] @ weight
        return self.add(name, _affine(weight, bias - self._mean @ weight), "input")


def graph_of(network: Spiking, normaliser: Normaliser | Whitener | None, inputs: int) -> nir.NIRGraph:
    """Its output is the readout before any smoothing."""
    built, first = Builder(inputs, normaliser), network.layers[0]
    if retina := network.retina:
        pooled = np.kron(np.eye(len(retina.leak)), pooling(retina))
        seen = pooled.shape[1]
        convolution = built.from_input("convolution", _as_matrix(retina) * (1 - RETINA_LEAK), 0.0)
        spikes = built.add("retina", _retina_neurons(retina), convolution)
        latch = np.repeat(network.self_excitation(), retina.pixels) * (1 - RETINA_LEAK)
        built.loop(spikes, np.diag(latch))
        currents = [
            built.add("from_retina", _linear(pooled @ first.weight[:seen]), spikes),
            built.from_input("weights_1", first.weight[seen:], first.bias, retina.pixels),
        ]
    else:
        currents = [built.from_input("weights_1", first.weight, first.bias)]
    pairs = itertools.pairwise((*network.layers, network.head))
    for number, ((layer, following), kept) in enumerate(zip(pairs, network.shares_kept(), strict=True), 1):
        spikes = built.add(f"neurons_{number}", _neurons(np.broadcast_to(kept, len(layer.bias))), *currents)
        currents = [built.add(f"weights_{number + 1}", _affine(following.weight, following.bias), spikes)]
    if network.feedback is not None:
        built.loop(spikes, np.asarray(network.feedback))
    built.add("output", nir.Output(np.array([len(network.head.bias)])), *currents)
    return nir.NIRGraph(built.nodes, built.edges)


def _affine(weight: Any, bias: Any) -> nir.Affine:
    return nir.Affine(np.array(weight.T, np.float32), np.array(bias, np.float32))


def _linear(weight: Any) -> nir.Linear:
    return nir.Linear(np.array(weight.T, np.float32))


def _time_constant(kept: Any) -> Float[np.ndarray, " neurons"]:
    return (STEP / (1 - np.minimum(np.array(kept, float), MOST_KEPT))).astype(np.float32)


def _neurons(kept: Float[np.ndarray, " neurons"]) -> nir.LIF:
    tau = _time_constant(kept)
    return nir.LIF(tau=tau, r=tau / STEP, v_leak=np.zeros_like(tau), v_threshold=np.ones_like(tau))


def _retina_neurons(retina: Retina) -> nir.CubaLIF:
    synapse = _time_constant(np.repeat(jax.nn.sigmoid(retina.leak), retina.pixels))
    membrane = _time_constant(np.full_like(synapse, RETINA_LEAK))
    return nir.CubaLIF(
        tau_syn=synapse,
        tau_mem=membrane,
        r=membrane / STEP,
        v_leak=np.zeros_like(synapse),
        v_threshold=np.ones_like(synapse),
        w_in=synapse / STEP,
    )


def _as_matrix(retina: Retina) -> Matrix:
    """The convolution, written out so that the graph has one flat input."""
    return np.reshape(jax.vmap(retina.filtered)(np.eye(retina.pixels, dtype=np.float32)), (retina.pixels, -1))
