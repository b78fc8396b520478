"""A policy as an ONNX model. It has the inputs of the C, and its memory goes in and comes out."""

import importlib.util
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from airschool.core.errors import AirschoolError, InputError
from airschool.export import graph, verifying
from airschool.export.c_source import meaning
from airschool.export.inputs import Arrays
from airschool.export.job import Export, Job
from airschool.export.onnx_writer import FLOAT, Writer
from airschool.export.step import Step
from airschool.rollout import evaluation

OPSET = 17
STEPS = 300  # of a flight, that the model is run on
TIES = 0.02  # the share of those that may differ, as rounding can tip a choice or a spike either way


def export(job: Job) -> Export:
    if not all(map(importlib.util.find_spec, ("onnx", "onnxruntime"))):
        raise InputError("This needs the onnx extra. In a clone: pip install '.[onnx]'")
    content = model(job.step, job.about, job.int8)
    steps = check(content, job.step)
    scores = verifying.flown(job, job.step.interface.computer) if job.int8 else None
    checked = f"ONNX Runtime gave the policy's commands over {steps} steps of a flight."
    return Export({"policy.onnx": content}, checked, scores=scores)


def model(step: Step, about: str, int8: bool) -> bytes:
    from onnx import helper, numpy_helper

    def from_zeros(given: Arrays) -> dict[str, Array]:
        """The memory is kept as its change since the start, so a flight begins with zeros."""
        results = step({**given, "memory": given["memory"] + step.fresh})
        following = jnp.where(results["usable"], results["next_memory"] - step.fresh, given["memory"])
        return results | {"next_memory": following}

    def port(name: str, shape: tuple[int, ...], meaning: str = "") -> Any:
        return helper.make_tensor_value_info(name, FLOAT, shape or [1], meaning)

    outputs, writer = graph.trace(from_zeros, step.sizes()), Writer(int8)
    for node in graph.ordered([*outputs.values()]):
        writer.add(node)
    for name, node in outputs.items():
        writer.name(node, name)
    whole = helper.make_graph(
        [
            helper.make_node(kind, inputs, [output], **options)
            for kind, inputs, output, options in writer.operations
        ],
        "policy",
        [
            *(port(name, each.shape, str(each.channel)) for name, each in step.inputs.items()),
            port("memory", step.fresh.shape, "zeros at first, then the last next_memory"),
        ],
        [
            port("command", step.fallback.shape),
            port("next_memory", step.fresh.shape),
            port("usable", (1,), "1, or 0 for unusable input"),
        ],
        [numpy_helper.from_array(values, name) for name, values in writer.constants.items()],
        f"{about}. Run it every {step.task.period} s.",
    )
    opsets = [helper.make_opsetid("", OPSET)]
    made = helper.make_model(whole, producer_name="airschool", opset_imports=opsets, ir_version=8)
    helper.set_model_props(
        made, {"command": meaning(step).replace("\n *", "\n"), "period": str(step.task.period)}
    )
    return made.SerializeToString()


def check(content: bytes, step: Step) -> int:
    """Raises unless the model repeats a flight of the policy. Returns the number of steps.

    Each step starts from the policy's own memory, so that one tie does not spoil all that follow.
    """
    import onnxruntime

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    sample, wrong = step.sample(evaluation.seed_of(0, 0), STEPS), 0
    memories = np.resize(sample.memory, (len(sample.memory), step.fresh.size)) - step.fresh
    if not step.by_name:  # The recall is outside the model.
        memories[:, : step.interface.recall_size] = 0
    for index, wanted in enumerate(sample.commands):
        given = {
            name: sample.inputs[name][index].reshape(port.shape or 1) for name, port in step.inputs.items()
        }
        command, following, _ = session.run(None, given | {"memory": memories[index]})
        same_memory = index + 1 == len(memories) or np.allclose(following, memories[index + 1], 1e-3, 1e-3)
        wrong += not (same_memory and np.allclose(command, wanted, 1e-3, 1e-3))
    if wrong > TIES * len(memories):
        raise AirschoolError(
            f"The ONNX model differs from the policy in {wrong} of {len(memories)} steps, so it was not "
            "written. Please report this as a fault in airschool."
        )
    return len(memories)
