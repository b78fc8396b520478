"""A task's readings as named arrays, and back."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, PyTree

from airschool.core.errors import InputError
from airschool.core.inputs import Channel, Readings, channels_of
from airschool.core.random import Seed
from airschool.core.rotation import Quaternion
from airschool.core.trees import settled
from airschool.core.vector import Vector
from airschool.rollout import episode as episodes
from airschool.tasks.task import Task

Arrays = Mapping[str, Float[Array, " _"]]  # each is flat

# Words of C and C++, and the names of the ONNX graph's other ports.
_TAKEN = """
    auto bool break case catch char class const continue default delete do double else enum extern false float
    for friend goto if inline int long new operator private public register restrict return short signed
    sizeof static struct switch template this throw true try typedef union unsigned virtual void volatile
    while memory next_memory command usable
""".split()  # noqa: SIM905


class Port(NamedTuple):
    """One named input."""

    shape: tuple[int, ...]
    channel: Channel
    is_quaternion: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __str__(self) -> str:
        rows = f"{' by '.join(map(str, self.shape))}, row by row" if len(self.shape) > 1 else ""
        return "; ".join(filter(None, [str(self.channel), rows]))


class NamedInputs:
    """Worked out from one example of the readings, which need only hold shapes."""

    def __init__(self, example: Readings, owner: str) -> None:
        self.example = example
        found, self._form = jax.tree.flatten_with_path(example, is_leaf=_is_whole)
        self.nodes: dict[str, PyTree] = {}
        self.ports: dict[str, Port] = {}
        for path, node in found:
            name, channel = _described(example, path)
            if name in self.nodes or name in _TAKEN or not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name):
                raise InputError(
                    f"{owner}.sense gives an input the name {name!r}, which is taken or is no name in C. "
                    "Choose another, of letters, digits and underscores."
                )
            self.nodes[name] = node
            # A heading that the task does not set is still accepted, so that all drones are called alike.
            if node is not None or channel.default is not None:
                self.ports[name] = Port(_shape(node), channel, isinstance(node, Quaternion))

    def arrays(self, readings: Readings) -> dict[str, Float[Array, " _"]]:
        nodes = zip(self.nodes, jax.tree.leaves(readings, is_leaf=_is_whole), strict=True)
        return {name: _flat(node) for name, node in nodes if name in self.ports}

    def readings(self, arrays: Arrays) -> Readings:
        """An input that is left out is one that nothing reads."""

        def rebuilt(name: str, like: PyTree) -> PyTree:
            if like is None or name not in arrays:
                return jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), like)
            values = arrays[name].reshape(self.ports[name].shape)
            if not isinstance(like, Vector | Quaternion):
                return values.astype(like.dtype)
            parts = zip(jnp.unstack(values, axis=-1), jax.tree.leaves(like), strict=True)
            whole = type(like)(*(part.astype(leaf.dtype) for part, leaf in parts))
            return whole.normalised() if isinstance(whole, Quaternion) else whole

        return jax.tree.unflatten(self._form, [rebuilt(name, like) for name, like in self.nodes.items()])


def declared_inputs(task: Task) -> NamedInputs | None:
    """Nothing for a task whose `sense` does not return a `Readings`."""
    example = jax.eval_shape(lambda task: settled(episodes.sense(task, episodes.start(task, Seed()))), task)
    return NamedInputs(example, type(task).__name__) if isinstance(example, Readings) else None


def _is_whole(node: object) -> bool:
    if isinstance(node, Vector | Quaternion):
        return len({getattr(part, "shape", ()) for part in node}) == 1
    return node is None


def _shape(node: Any) -> tuple[int, ...]:
    if isinstance(node, Vector | Quaternion):
        return (*jnp.shape(node[0]), len(node))
    return () if node is None else node.shape


def _flat(node: Any) -> Float[Array, " _"]:
    if isinstance(node, Vector | Quaternion):
        node = Vector(*node).array()
    return jnp.asarray(0.0 if node is None else node, jnp.float32).ravel()


def _described(readings: Readings, path: tuple[Any, ...]) -> tuple[str, Channel]:
    """The name of the input at `path`, and the innermost declaration on the way to it."""
    words, channel = [], Channel()
    for parent, word in _steps(readings, path):
        channel = channels_of(parent).get(word, channel)
        if word != getattr(parent, "_whole", None):
            words.append(word)
    return "_".join(words), channel


def _steps(node: Any, path: tuple[Any, ...]) -> Iterator[tuple[Any, str]]:
    for key in path:
        word = jax.tree_util.keystr((key,), simple=True)
        yield node, word
        if isinstance(key, jax.tree_util.GetAttrKey):
            node = getattr(node, key.name)
        else:
            node = node[key.key if isinstance(key, jax.tree_util.DictKey) else key.idx]
