"""Stepping a NIR graph by that format's own equations, with no use of the policy that it came from."""

import graphlib

import nir
import numpy as np
from jaxtyping import Float

from airschool.export.formats.nir.graph import RELAY, STEP


def outputs_of(
    graph: nir.NIRGraph, inputs: Float[np.ndarray, "steps inputs"]
) -> Float[np.ndarray, "steps outputs"]:
    """A loop is closed with the values of the step before."""
    sources = {name: [source for source, target in graph.edges if target == name] for name in graph.nodes}
    forward = {name: [one for one in before if not one.startswith(RELAY)] for name, before in sources.items()}
    order = [*graphlib.TopologicalSorter(forward).static_order()]
    order.sort(key=lambda name: name.startswith(RELAY))
    values, currents, potentials = ({name: np.zeros(1) for name in order} for _ in range(3))
    outputs = []
    for row in inputs:
        for name in order:
            node, signal = graph.nodes[name], sum((values[source] for source in sources[name]), np.zeros(1))
            if isinstance(node, nir.Input):
                signal = row
            elif isinstance(node, nir.Affine | nir.Linear):
                signal = node.weight @ signal + getattr(node, "bias", 0.0)
            elif isinstance(node, nir.LIF | nir.CubaLIF):
                if isinstance(node, nir.CubaLIF):
                    signal = currents[name] = _relaxed(currents[name], node.w_in * signal, node.tau_syn)
                tau = node.tau if isinstance(node, nir.LIF) else node.tau_mem
                potential = _relaxed(potentials[name], node.v_leak + node.r * signal, tau)
                signal = 1.0 * (potential > node.v_threshold)
                potentials[name] = potential * (1 - signal)
            values[name] = signal
        outputs.append(values["output"])
    return np.array(outputs)


def _relaxed(value: np.ndarray, towards: np.ndarray, time_constant: np.ndarray) -> np.ndarray:
    return value + (towards - value) * (STEP / time_constant)
