"""A learner's state as the bytes of a safetensors file: named arrays, and nothing that can run."""

import zlib
from typing import Any, NamedTuple

import jax
import numpy as np
import safetensors.numpy
from jaxtyping import PyTree

from airschool.runs import migrations
from airschool.runs.migrations import FORMAT


class Progress(NamedTuple):
    iterations: int = 0
    steps: int = 0
    seconds: float = 0.0  # spent learning; compiling is left out
    metrics_bytes: int = 0  # how much of the metrics file belongs to these iterations


class Checkpoint(NamedTuple):
    arrays: dict[str, np.ndarray]

    @staticmethod
    def of(state: PyTree, progress: Progress) -> Checkpoint:
        leaves = jax.tree.leaves_with_path({"state": state, "progress": progress})
        # The copy matters: safetensors scrambles an array that is not in C order.
        arrays = {_name(path): np.array(leaf, order="C") for path, leaf in leaves}
        return Checkpoint(arrays | {"format": np.array(FORMAT)})

    @staticmethod
    def decode(content: bytes) -> Checkpoint:
        """Raises `ValueError` if any of it has changed since `encode`."""
        try:
            arrays = safetensors.numpy.load(content)
        except safetensors.SafetensorError as error:
            raise ValueError(error) from None
        if arrays.pop("checksum", None) != _checksum(arrays):
            raise ValueError("its checksum does not match")
        return Checkpoint(arrays)

    def encode(self) -> bytes:
        return safetensors.numpy.save(self.arrays | {"checksum": np.array(_checksum(self.arrays))})

    @property
    def progress(self) -> Progress:
        return Progress(*(self.arrays[f"progress.{name}"].item() for name in Progress._fields))

    def restore[Tree](self, like: Tree, prefix: str) -> Tree:
        """The record stored under `prefix`, which must have the form of `like`."""
        wanted = {f"{prefix}.{_name(path)}": leaf for path, leaf in jax.tree.leaves_with_path(like)}
        arrays = self.arrays if "format" in self.arrays else migrations.from_format_1(self.arrays, wanted)
        for name, leaf in wanted.items():
            if name not in arrays or np.shape(arrays[name]) != np.shape(leaf):
                raise ValueError(f"its {name} does not match the run's settings")
        return jax.tree.unflatten(jax.tree.structure(like), [arrays[name] for name in wanted])


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def _checksum(arrays: dict[str, np.ndarray]) -> int:
    total = 0
    for name in sorted(arrays):
        total = zlib.crc32(arrays[name].tobytes(), zlib.crc32(name.encode(), total))
    return total
