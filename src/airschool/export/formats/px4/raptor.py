"""The archive that PX4's `mc_raptor` loads from the SD card."""

import io
import tarfile

import jax
import numpy as np
from jaxtyping import Float

from airschool.core.arrays import AnyArray
from airschool.core.errors import AirschoolError
from airschool.export.c_source import plain, templates
from airschool.export.job import Export, Job
from airschool.rollout.computer import FlightComputer
from airschool.tasks.raptor import AT_REST, Raptor

Tensors = dict[str, Float[np.ndarray, "..."]]

LAYERS = (
    "activation_function: RELU\ntype: dense\n",
    "type: gru\n",
    "activation_function: IDENTITY\ntype: dense\n",
)
EXAMPLE = 5, 2  # the steps and the sequences of the firmware's self-test
TOLERANCE = 5e-6  # half of what that test allows


def export(job: Job) -> Export:
    """`job` is that of a student of the task `Raptor`."""
    computer, task = job.scored, job.scored.task
    assert isinstance(task, Raptor)
    weights = _weights(computer)
    inputs = AT_REST + np.random.default_rng(0).uniform(-0.3, 0.3, (*EXAMPLE, len(AT_REST))).astype("f")
    outputs = outputs_of(weights, inputs)
    if abs(outputs.clip(max=1.0) - _actions(computer, inputs)).mean() > TOLERANCE:
        raise AirschoolError("The file differs from the student. Please report this as a fault in airschool.")
    members = {"actor/meta": f"checkpoint_name: {plain(job.about, 80)}\ntype: sequential\n".encode()}
    members |= {f"actor/layers/{place}/meta": text.encode() for place, text in enumerate(LAYERS)}
    for name, tensor in weights.items():
        members |= _tensor(f"actor/layers/{name}/parameters", tensor)
    members |= _tensor("example/input", inputs) | _tensor("example/output", outputs)
    guide = templates.get_template("px4/raptor.md.jinja").render(
        about=plain(job.about),
        mass=task.drone.vehicle.mass,
        hover=float(task.drone.handling.hover_speeds.mean()),
    )
    lowest = (weights["2/biases"] - abs(weights["2/weights"]).sum(axis=1)).min()
    return Export(
        {"policy.tar": _archive(members), "README.md": guide.encode()},
        f"This is a new student for the run's vehicle. No input can take its outputs below {lowest:.3f}.",
    )


def outputs_of(
    weights: Tensors, inputs: Float[np.ndarray, "steps sequences 22"]
) -> Float[np.ndarray, "steps sequences 4"]:
    """As the firmware works them out."""
    memory, outputs = weights["1/initial_hidden_state"].astype(float), []
    for row in inputs.astype(float):
        hidden = np.maximum(row @ weights["0/weights"].T + weights["0/biases"], 0.0)
        seen = np.split(hidden @ weights["1/weights_input"].T + weights["1/biases_input"], 3, axis=-1)
        recalled = np.split(memory @ weights["1/weights_hidden"].T + weights["1/biases_hidden"], 3, axis=-1)
        reset, update = (0.5 + 0.5 * np.tanh((seen[gate] + recalled[gate]) / 2) for gate in (0, 1))
        memory = update * memory + (1 - update) * np.tanh(seen[2] + reset * recalled[2])
        outputs.append(memory @ weights["2/weights"].T + weights["2/biases"])
    return np.array(outputs)


def _weights(computer: FlightComputer) -> Tensors:
    gru, actions = jax.device_get((computer.policy.network.whole().plain(), computer.task.actions))  # type: ignore[attr-defined]
    tensors = {
        "0/weights": gru.hidden[0].dense.weight.T,
        "0/biases": gru.hidden[0].dense.bias,
        "1/weights_input": gru.gates.weight.T,
        "1/biases_input": gru.gates.bias,
        "1/weights_hidden": gru.feedback.T,
        "1/biases_hidden": np.zeros_like(gru.gates.bias),
        "1/initial_hidden_state": gru.initial_memory(),
        "2/weights": actions.steering @ gru.head.weight.T,
        "2/biases": actions.steering @ gru.head.bias + actions.neutral,
    }
    return {name: np.asarray(tensor, np.float32) for name, tensor in tensors.items()}


def _actions(
    computer: FlightComputer, inputs: Float[np.ndarray, "steps sequences 22"]
) -> Float[np.ndarray, "steps sequences 4"]:
    def along(sequence: AnyArray) -> jax.Array:
        return jax.lax.scan(
            lambda *both: computer.predict(*both), computer.policy.initial_memory(), sequence
        )[1]

    return np.asarray(jax.vmap(along, 1, 1)(inputs))


def _tensor(name: str, values: Float[np.ndarray, "..."]) -> dict[str, bytes]:
    sizes = "".join(f"dim_{axis}: {size}\n" for axis, size in enumerate(values.shape))
    meta = f"type: tensor\ndtype: float32\nnum_dims: {values.ndim}\n{sizes}"
    return {f"{name}/meta": meta.encode(), f"{name}/data": values.astype("<f4").tobytes()}


def _archive(members: dict[str, bytes]) -> bytes:
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return content.getvalue()
