"""A few numbers that tell whether a user's flight computer still computes what it did in training.

The hash of a file misses a class from a notebook or a factory, and any data that the file reads.
"""

import zlib

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, PyTree

from airschool.compiling import compiler
from airschool.core.explain import explained
from airschool.core.observation import flat
from airschool.core.random import Seed
from airschool.core.trees import blank, is_real
from airschool.rollout import episode as episodes
from airschool.rollout.computer import Percept
from airschool.tasks.task import Task


def of(task: Task) -> list[float]:
    """Sums of its features and commands over two steps, on made-up readings."""
    with explained(type(task).__name__):
        like = blank(lambda task: episodes.sense(task, episodes.start(task, Seed())), task)
        sums = compiler.jit(_sums, "none")(task, jax.tree.map_with_path(_made_up, like))
    return np.nan_to_num(np.asarray(sums, float), posinf=0, neginf=0).tolist()


def agrees(task: Task, noted: list[float]) -> bool:
    return np.allclose(of(task), noted, rtol=1e-3, atol=1e-3)


def _made_up(path: tuple[object, ...], like: np.ndarray) -> np.ndarray:
    """It depends on the field's name alone, so a later release may add others."""
    if not is_real(like):
        return like
    start = zlib.crc32(jax.tree_util.keystr(path).encode()) % 1000
    return (0.5 + 0.4 * np.sin(start + np.arange(like.size))).reshape(like.shape).astype(like.dtype)


def _sums(task: Task, readings: PyTree) -> Float[Array, " sums"]:
    recall, sums = task.initial_recall(), []
    action = task.actions.from_output(jnp.linspace(0.1, 0.3, task.actions.outputs))
    for _ in range(2):
        percept = Percept.of(task, readings, recall)
        recall, command = percept.answered(task, action)
        for numbers in percept.features(task), flat(command):
            sums.append(numbers @ np.linspace(1, 2, numbers.size, dtype=np.float32))
    return jnp.stack(sums)
