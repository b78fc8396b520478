"""A trained policy for use outside airschool: NumPy in, NumPy out."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from airschool.core.errors import InputError
from airschool.rollout.neural import NeuralController
from airschool.runs import compiler
from airschool.runs.interface import STATE, Interface

Step = Callable[[jax.Array, jax.Array], tuple[jax.Array, jax.Array]]


class Pilot:
    """Call it once every control period. It keeps its own memory, so `reset` it before each flight.

    `act` and `predict` take one vehicle, or many along a leading axis. Input that they refuse leaves
    the memory as it was.
    """

    def __init__(self, controller: NeuralController) -> None:
        self._interface = interface = Interface(controller)
        self._action_form = controller.task.actions.low
        self._recurrent = bool(jax.tree.leaves(controller.initial_memory().network))
        self._fresh = interface.fresh
        self._memory: np.ndarray | None = None
        self._act, self._predict = self._compile(self._act_once), self._compile(interface.predict)

    def reset(self, which: ArrayLike | None = None) -> None:
        """Forget the flight so far: of every vehicle, or of those picked by a mask or by indices."""
        if which is None:
            self._memory = None
        elif self._memory is not None:
            self._memory[np.asarray(which)] = self._fresh

    def act(
        self,
        *,
        position: ArrayLike,
        quaternion: ArrayLike,
        velocity: ArrayLike,
        body_rate: ArrayLike,
        target: ArrayLike,
        target_velocity: ArrayLike = (0.0, 0.0, 0.0),
        target_heading: ArrayLike = 0.0,
    ) -> np.ndarray:
        """Motor commands from 0 to 1, for a multirotor's state in airschool's conventions."""
        if not self._interface.takes_state:
            raise InputError(
                "`act` is for multirotors that fly to a target. Give this task's observation to `predict`."
            )
        given = (
            position,
            quaternion,
            velocity,
            body_rate,
            target,
            target_velocity,
            np.expand_dims(target_heading, -1),
        )
        parts = {
            name: _numbers(name, value, STATE[name].size) for name, value in zip(STATE, given, strict=True)
        }
        inputs = _side_by_side(parts)
        # Centred on the target while still in double precision, so that far coordinates lose nothing.
        inputs[..., :3] -= inputs[..., 13:16]
        inputs[..., 13:16] = 0
        if not (abs(np.linalg.norm(inputs[..., 3:7], axis=-1) - 1) < 0.5).all():
            raise InputError("`quaternion` must have unit length, in the order w, x, y, z.")
        return self._call(self._act, inputs, remembers=True)

    def predict(self, observation: ArrayLike) -> np.ndarray:
        """The action for an observation of the task's Gymnasium environment."""
        inputs = _side_by_side(
            {"observation": _numbers("observation", observation, self._interface.observation.size)}
        )
        actions, like = self._call(self._predict, inputs, remembers=self._recurrent), self._action_form
        return actions.reshape(inputs.shape[:-1] + like.shape).astype(like.dtype, copy=False)[()]

    def _call(self, program: Any, inputs: np.ndarray, remembers: bool) -> np.ndarray:
        batch, size = inputs.shape[:-1], len(self._fresh)
        memory = self._memory
        if memory is None or not remembers:
            memory = np.broadcast_to(self._fresh, (*batch, size))
        if memory.shape[:-1] != batch:
            raise InputError("The number of vehicles has changed since the last call. Call `reset()` first.")
        result = np.array(program(np.concatenate([memory, inputs], axis=-1, dtype=np.float32)))
        if not np.isfinite(result).all():
            raise InputError(
                "The input is too large for the policy to give a finite answer. Check its units."
            )
        if remembers:
            self._memory = result[..., :size]
        return result[..., size:].copy()

    def _compile(self, step: Step) -> Any:
        """One array in and one out, with the weights built in: each further argument costs microseconds."""
        size = len(self._fresh)

        def flat_step(packed: jax.Array) -> jax.Array:
            return jnp.concatenate(step(packed[:size], packed[size:]), dtype=jnp.float32)

        return compiler.jit(jnp.vectorize(flat_step, signature="(n)->(m)"), effort="least")

    def _act_once(self, memory: jax.Array, inputs: jax.Array) -> tuple[jax.Array, jax.Array]:
        parts = jnp.split(inputs, np.cumsum([channel.size for channel in STATE.values()])[:-1])
        return self._interface.act(memory, dict(zip(STATE, parts, strict=True)))


def _numbers(name: str, value: ArrayLike, size: int) -> np.ndarray:
    try:
        array = np.asarray(value, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"`{name}` must be an array of numbers.") from None
    if array.shape[-1:] != (size,) or array.ndim > 2:
        raise InputError(f"`{name}` must have shape ({size},) or (vehicles, {size}), not {array.shape}.")
    return array


def _side_by_side(parts: dict[str, np.ndarray]) -> np.ndarray:
    """The parts as one checked array. A part given once is used for every vehicle."""
    batches = {part.shape[:-1] for part in parts.values()}
    if len(batches - {()}) > 1:
        shapes = ", ".join(f"{name} {part.shape}" for name, part in parts.items())
        raise InputError(f"The inputs are for different numbers of vehicles: {shapes}.")
    batch = max(batches)
    columns = (
        [np.broadcast_to(part, batch + part.shape[-1:]) for part in parts.values()]
        if batch
        else [*parts.values()]
    )
    inputs = np.concatenate(columns, axis=-1)
    if not (abs(inputs) < 1e30).all():
        name = next(name for name, part in parts.items() if not (abs(part) < 1e30).all())
        raise InputError(f"`{name}` holds a value that is not a finite number.")
    return inputs
