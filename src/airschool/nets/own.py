"""A user's own network, made to fit every learner."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, PyTree

from airschool.core import tracing
from airschool.core.arrays import Memory, Scalar
from airschool.core.errors import InputError
from airschool.core.explain import explained
from airschool.core.measure import Measure
from airschool.core.scene import Panel
from airschool.core.trees import settled
from airschool.nets.layers import Network


class OwnNetwork(Network):
    """Its real arrays are the weights. All else in it, such as an activation function, stays fixed.

    The user's network handles one vector, and this maps it over the batches that some learners give.
    """

    weights: PyTree
    fixed: tuple[Any, ...] = eqx.field(static=True)  # the other leaves, with None for each weight
    form: Any = eqx.field(static=True)

    @staticmethod
    def built(
        kind: Any, inputs: int, outputs: int, widths: tuple[int, ...], generator: np.random.Generator
    ) -> OwnNetwork:
        key, name = jax.random.key(generator.integers(2**31)), kind.__name__
        with explained(f"Making {name}(inputs, outputs, widths, key)"):
            network = kind(inputs, outputs, widths, key)
        weights = jax.device_get(eqx.filter(network, eqx.is_inexact_array))
        leaves, form = jax.tree.flatten(network)
        fixed = tuple(None if eqx.is_inexact_array(leaf) else _hashable(leaf) for leaf in leaves)
        own = OwnNetwork(weights, fixed, form)
        if not jax.tree.leaves(weights):
            raise InputError(
                f"{name} has no weights to learn. Keep them in annotated fields, as real arrays."
            )
        with explained(
            f"{name}.__call__, given the memory {own.initial_memory()!r:.40} from `initial_memory`,"
        ):
            memory = jax.eval_shape(lambda: settled(own.initial_memory()))
            result = jax.eval_shape(
                lambda *given: settled(own.whole()(*given)), memory, np.zeros(inputs, "f")
            )
        wanted = memory, jax.ShapeDtypeStruct((outputs,), np.float32)
        if _forms(result) != _forms(wanted):
            raise InputError(
                f"{name}.__call__ must return `memory, output`: a memory like that of `initial_memory`, and "
                f"{outputs} numbers. It returns {jax.tree.map(lambda leaf: leaf.shape, result)}."
            )
        if jax.tree.leaves(memory) and not _updates_memory(own, memory, inputs):
            raise InputError(f"{name}.__call__ returns its memory as it came. Return the new one.")
        return own

    def whole(self) -> Network:
        weights = iter(jax.tree.leaves(self.weights))
        return self.form.unflatten(next(weights) if leaf is None else _unhashed(leaf) for leaf in self.fixed)

    def initial_memory(self) -> Memory:
        return self.whole().initial_memory()

    def __call__(
        self, memory: Memory, inputs: Float[Array, "*batch inputs"]
    ) -> tuple[Memory, Float[Array, "*batch outputs"]]:
        call = self.whole().__call__
        for _ in inputs.shape[:-1]:
            call = jax.vmap(call)
        return call(memory, inputs)

    def cost(self, memory: Memory) -> Scalar:
        return self.whole().cost(memory)

    def probes(self, memory: Memory, dynamics: dict[str, Scalar]) -> dict[str, Measure]:
        return self.whole().probes(memory, dynamics)

    def panels(self, memory: Memory, dynamics: dict[str, Scalar]) -> dict[str, Panel]:
        return self.whole().panels(memory, dynamics)


class _Table(tuple[Any, ...]):
    """An array of whole numbers or truths, in a form that can be part of a program's identity."""


def _hashable(leaf: Any) -> Any:
    return _Table((leaf.shape, leaf.dtype, np.asarray(leaf).tobytes())) if eqx.is_array(leaf) else leaf


def _unhashed(leaf: Any) -> Any:
    if not isinstance(leaf, _Table):
        return leaf
    shape, dtype, content = leaf
    return jnp.asarray(np.frombuffer(content, dtype).reshape(shape))


def _updates_memory(network: OwnNetwork, memory: Memory, inputs: int) -> bool:
    jaxpr = tracing.pruned(lambda *given: network.whole()(*given)[0], memory, np.zeros(inputs, "f"))
    return bool(jaxpr.eqns)


def _forms(tree: PyTree) -> tuple[Any, list[Any]]:
    leaves, form = jax.tree.flatten(tree)
    return form, [(leaf.shape, leaf.dtype) for leaf in leaves]
