"""Compiling exported C on this machine, and flying it in the simulator."""

import ctypes
import importlib.resources
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from airschool.control.controller import Controller
from airschool.core.errors import AirschoolError
from airschool.core.vector import Vector
from airschool.export.step import Step

STRICT = ("-std=c99", "-Wall", "-Wextra", "-Werror", "-Wdouble-promotion")


def host_compiler() -> list[str] | None:
    command = shlex.split(os.environ.get("CC") or "cc")
    return command if shutil.which(command[0]) else None


def run_compiler(command: list[str], files: Mapping[str, str], folder: Path) -> None:
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise AirschoolError(f"{command[0]} could not compile the export:\n{done.stderr[:2000]}")


def load(compiler: list[str], files: Mapping[str, str]) -> ctypes.CDLL:
    """The policy and its self-test as a library. Raises if that test fails."""
    files = {
        **files,
        "batch.c": (importlib.resources.files("airschool.export") / "templates/batch.c").read_text(),
    }
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        sources = [name for name in files if name.endswith(".c")]
        run_compiler(
            [*compiler, *STRICT, "-O2", "-shared", "-fPIC", *sources, "-lm", "-o", "policy.so"],
            files,
            Path(scratch),
        )
        library = ctypes.CDLL(str(Path(scratch, "policy.so")))
    if step := library.airschool_self_test():
        raise AirschoolError(f"The exported C differs from the policy at step {step} of its self-test.")
    return library


def act_on_all(
    library: ctypes.CDLL, commands: int, memory: Any, inputs: Any
) -> tuple[np.ndarray, np.ndarray]:
    """A row of each for every vehicle. The inputs lie side by side, in the order of the C struct."""
    memory, inputs = (np.array(each, np.float32, order="C") for each in (memory, inputs))
    command = np.empty((*inputs.shape[:-1], commands), np.float32)
    library.airschool_act_on_all(command.size // commands, memory.ctypes, inputs.ctypes, command.ctypes)
    return memory, command


class Compiled(Controller):
    """The C library as a controller."""

    step: Step = eqx.field(static=True)
    library: ctypes.CDLL = eqx.field(static=True)

    def initial_memory(self) -> Any:
        return self.step.fresh, () if self.step.takes_state else self.step.controller.task.initial_recall()

    def act(self, memory: Any, readings: Any) -> tuple[Any, Any]:
        (state, recall), step, task = memory, self.step, self.step.controller.task
        given = step.given(readings, recall)
        state, answer = jax.pure_callback(
            lambda *arrays: act_on_all(self.library, step.fallback.size, *arrays),
            (step.fresh, step.fallback),
            state,
            jnp.concatenate([given[name] for name in step.inputs]),
            vmap_method="broadcast_all",
        )
        if step.takes_state:
            return (state, recall), Vector(*jnp.unstack(answer))
        command = task.command(
            answer.reshape(task.actions.low.shape).astype(task.actions.low.dtype), readings, recall
        )
        return (state, task.remember(recall, readings, command)), command
