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

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from airschool.control.controller import Controller
from airschool.core.arrays import Command, Memory, Sensed
from airschool.core.errors import AirschoolError, InputError
from airschool.export.step import Step

STRICT = ("-std=c99", "-Wall", "-Wextra", "-Werror", "-Wdouble-promotion")


def host_compiler() -> list[str] | None:
    """CC may be a path with spaces in it, or a command with options. A backslash is part of a path."""
    text = os.environ.get("CC", "").strip() or "cc"
    words = shlex.shlex(text, posix=True)
    words.whitespace_split, words.escape, words.commenters = True, "", ""
    try:
        command = [text] if shutil.which(text) else [*words]
    except ValueError as error:
        raise InputError(f"Cannot read CC, which is {text}: {error}.") from None
    if found := shutil.which(command[0]):
        return [os.path.abspath(found), *command[1:]]  # noqa: PTH100 (a link's own name may matter)
    if text != "cc":
        raise InputError(f"CC names the compiler {command[0]}, which was not found. Correct it, or unset it.")
    return None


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
    library: ctypes.CDLL, commands: int, memory: ArrayLike, inputs: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """A row of each for every vehicle. The inputs lie side by side, in the order of the C struct."""
    memory, inputs = (np.array(each, np.float32, order="C") for each in (memory, inputs))
    command = np.empty((*inputs.shape[:-1], commands), np.float32)
    library.airschool_act_on_all(command.size // commands, memory.ctypes, inputs.ctypes, command.ctypes)
    return memory, command


class CompiledC(Controller):
    """The C library as a controller."""

    step: Step = eqx.field(static=True)
    library: ctypes.CDLL = eqx.field(static=True)

    def initial_memory(self) -> Memory:
        return self.step.fresh, () if self.step.by_name else self.step.task.initial_recall()

    def act(self, memory: Memory, readings: Sensed) -> tuple[Memory, Command]:
        (state, recall), step = memory, self.step
        given = step.interface.given(readings, recall)
        state, output = jax.pure_callback(
            lambda *arrays: act_on_all(self.library, step.fallback.size, *arrays),
            (step.fresh, step.fallback),
            state,
            jnp.concatenate([given[name] for name in step.inputs]),
            vmap_method="broadcast_all",
        )
        recall, command = step.interface.command(output, readings, recall)
        return (state, recall), command
