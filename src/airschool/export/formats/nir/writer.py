"""The files of a NIR export: the graph, a flight to test it on, and how to use both."""

import importlib.util
import io
import tempfile
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, PyTree

from airschool.compiling import compiler
from airschool.core.actions import Continuous
from airschool.core.arrays import AnyArray
from airschool.core.errors import AirschoolError, InputError
from airschool.core.random import Seed
from airschool.core.trees import settled
from airschool.export.c_source import plain, templates
from airschool.export.interface import ByObservation
from airschool.export.job import Export, Job
from airschool.nets.normaliser import LIMIT
from airschool.nets.spiking import Spiking
from airschool.rollout import episode as episodes
from airschool.rollout import evaluation
from airschool.rollout.computer import FlightComputer
from airschool.rollout.fleet import Slot, follow

STEPS = 200
TRIES = 4  # flights. Rounding can tip one spike, and every later one may then differ.


class Example(NamedTuple):
    inputs: Float[AnyArray, "steps features"]
    outputs: Float[AnyArray, "steps outputs"]  # the readout, before smoothing


def export(job: Job) -> Export:
    computer = job.scored
    network, task = _exportable(job), computer.task
    import nir

    from airschool.export.formats.nir import graph, runner

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "policy.nir")
        nir.write(file, graph.graph_of(network, computer.policy.normaliser, episodes.sizes(task).features))
        content, written = file.read_bytes(), nir.read(file)
    for episode in range(TRIES):
        example = _example(computer, network, evaluation.seed_of(0, episode))
        if np.allclose(runner.outputs_of(written, np.asarray(example.inputs)), example.outputs, 1e-3, 1e-3):
            break
    else:
        raise AirschoolError(
            "The NIR graph differs from the policy, so it was not written. A graph cannot cut its inputs off "
            f"at {LIMIT:g} standard deviations, as the policy does. If they go further, train with "
            "network.scale_inputs=false. Otherwise, please report this as a fault in airschool."
        )
    arrays = io.BytesIO()
    np.savez(arrays, inputs=example.inputs, outputs=example.outputs)
    guide = templates.get_template("nir.md.jinja").render(
        about=plain(job.about),
        plain_inputs=task.plain_inputs,
        features=ByObservation(computer).features,
        period=task.period,
        step=graph.STEP,
        smoothing=network.neurons.smoothing,
        actions=jax.tree.map(lambda part: np.asarray(part).tolist(), vars(task.actions)),
        continuous=isinstance(task.actions, Continuous),
    )
    files = {"policy.nir": content, "example.npz": arrays.getvalue(), "README.md": guide.encode()}
    return Export(
        files,
        f"Read back, the graph gave the network's outputs over {len(example.inputs)} steps of a flight.",
    )


def _exportable(job: Job) -> Spiking:
    network = job.scored.policy.network
    if not isinstance(network, Spiking):
        raise InputError("NIR holds only spiking networks. Train one with --set network.kind=spiking.")
    if network.neurons.reset != "zero":
        raise InputError(
            "This policy's neurons subtract their threshold, and NIR's reset to zero. Train it again, or "
            "copy it with `airschool distill RUN --set network.spiking.reset=zero`."
        )
    if not importlib.util.find_spec("nir"):
        raise InputError("This needs the nir extra. In a clone: pip install '.[nir]'")
    return network


def _example(computer: FlightComputer, network: Spiking, seed: Seed) -> Example:
    task, policy = computer.task, computer.policy

    def step(slot: Slot, _: None) -> tuple[Slot, PyTree]:
        after, _reward, (features, _counts) = follow(task, policy, slot)
        return after, (Example(features, network.head(after.memory.spikes[-1])), slot.ended)

    def fly(seed: Seed) -> PyTree:
        first = Slot(episodes.start(task, seed), settled(policy.initial_memory()), np.zeros((), bool))
        return jax.lax.scan(step, first, length=STEPS)[1]

    example, ended = jax.device_get(compiler.jit(fly, "none")(seed))
    return Example(*(part[~ended] for part in example))
