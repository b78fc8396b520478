"""A trained policy for use outside airschool: NumPy in, NumPy out."""

import copy
import functools
import itertools
from collections.abc import Mapping
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float
from numpy.typing import ArrayLike

from airschool.compiling import compiler, forks
from airschool.control.controller import Controller
from airschool.core import own_code
from airschool.core.errors import InputError
from airschool.export.inputs import Port, declared_inputs
from airschool.export.interface import ByName, ByObservation, Interface, interface_of
from airschool.rollout.computer import FlightComputer

LARGEST = 1e30  # Single precision holds no more than about this, with room to work.

Rows = Float[np.ndarray, "*vehicles numbers"]


class Pilot:
    """Call it once every control period. It keeps its own memory, so `reset` it before each flight.

    `act` and `predict` take one vehicle, or many along a leading axis. Input that they refuse leaves
    the memory as it was. A copy, or a pickle, has the memory as it is at that moment.
    """

    def __init__(self, computer: FlightComputer, baseline: Controller | None = None) -> None:
        """With a `baseline`, that flies in the policy's place."""
        if baseline and not declared_inputs(computer.task):
            raise InputError(
                "This task's baseline reads more than the observation, and the task names no inputs, so it "
                "has no pilot. `evaluate` flies it."
            )
        self._computer, self._baseline = computer, baseline
        self._memory: Rows | None = None

    @property
    def inputs(self) -> dict[str, Port]:
        """The keyword arguments of `act`, each with its `shape` and meaning."""
        return dict(self._act.interface.ports)

    def reset(self, which: ArrayLike | None = None) -> None:
        """Forget the flight so far: of every vehicle, or of those picked by a mask or by indices."""
        if which is None:
            self._memory = None
        elif self._memory is not None:
            self._memory[_picked(which, self._memory.shape[:-1])] = self._fresh

    def act(self, **inputs: ArrayLike) -> np.ndarray:
        """The command for the task's named inputs. For a multirotor, that is rotor speeds from 0 to 1."""
        return self._call(self._act, inputs)

    def predict(self, observation: ArrayLike) -> np.ndarray:
        """The action for an observation of the task's Gymnasium environment."""
        return self._call(self._predict, {"observation": observation})

    def _call(self, program: "Program", given: Mapping[str, ArrayLike]) -> np.ndarray:
        inputs, fresh, memory = program.packed(given), program.interface.fresh, self._memory
        batch, like = inputs.shape[:-1], program.interface.like
        if memory is None or not program.remembers:
            memory = np.broadcast_to(fresh, (*batch, len(fresh)))
        if memory.shape[:-1] != batch:
            raise InputError("The number of vehicles has changed since the last call. Call `reset()` first.")
        result = program.run(np.concatenate([memory, inputs], axis=-1, dtype=np.float32))
        if not np.isfinite(result).all():
            raise InputError(
                "The input is too large for the policy to give a finite answer. Check its units."
            )
        if program.remembers:
            self._memory, self._fresh = result[..., : len(fresh)], fresh
        return result[..., len(fresh) :].reshape(batch + like.shape).astype(like.dtype)[()]

    @functools.cached_property
    def _act(self) -> "Program":
        forks.require_jax()
        return Program(interface_of(self._computer, self._baseline))

    @functools.cached_property
    def _predict(self) -> "Program":
        if self._baseline:
            raise InputError("A baseline takes the task's named inputs. Call `act`.")
        forks.require_jax()
        return Program(ByObservation(self._computer))

    def __getstate__(self) -> tuple[Any, ...]:
        kept = {name: value for name, value in vars(self).items() if not isinstance(value, Program)}
        network = getattr(self._computer.policy.network, "weights", None)
        return own_code.Reload(type(self._computer.task)), own_code.Reload(type(network)), kept

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        vars(self).update(state[-1])

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _memory=copy.copy(self._memory))
        return twin

    def __deepcopy__(self, _: object) -> Self:
        return self.__copy__()


class Program:
    """An interface, compiled. It takes one array and gives one: each further argument costs microseconds."""

    def __init__(self, interface: Interface) -> None:
        self.interface, self._compiled = interface, dict[tuple[int, ...], Any]()
        ends = [*itertools.accumulate(port.size for port in interface.ports.values())]
        self._places = {
            name: slice(end - port.size, end)
            for (name, port), end in zip(interface.ports.items(), ends, strict=True)
        }
        self._size = ends[-1]
        self._quaternions = [name for name, port in interface.ports.items() if port.is_quaternion]
        by_name = isinstance(interface, ByName)
        self.remembers = by_name or bool(jax.tree.leaves(interface.computer.initial_memory().network))
        axes = interface.relative_axes() if isinstance(interface, ByName) else []
        self._relative = [
            (self._places["position"].start + axis, self._places["target"].start + axis) for axis in axes
        ]

    def packed(self, given: Mapping[str, ArrayLike]) -> Rows:
        """The inputs side by side, checked. One that is given once is used for every vehicle."""
        arrays, batch = self._arrays(given)
        inputs = np.empty((*batch, self._size))
        for name, place in self._places.items():
            inputs[..., place] = arrays[name]
        if not abs(inputs).max(initial=0) < LARGEST:
            name = next(name for name, array in arrays.items() if not (abs(array) < LARGEST).all())
            raise InputError(f"`{name}` holds a value that is not a finite number.")
        for name in self._quaternions:
            squares = np.square(arrays[name]).reshape(-1, 4).sum(axis=1)
            if not abs(squares - 1.25).max(initial=0) < 1:
                raise InputError(f"`{name}` must have unit length, in the order w, x, y, z.")
        # Centred on the target while still in double precision, so that far coordinates lose nothing.
        for position, target in self._relative:
            inputs[..., position] -= inputs[..., target]
            inputs[..., target] = 0
        return inputs

    def run(self, packed: Rows) -> Rows:
        forks.require_jax()
        if packed.shape not in self._compiled:
            batched = jnp.vectorize(self._step, signature="(n)->(m)")
            self._compiled[packed.shape] = compiler.prepare(batched, packed, effort="less").result()
        return np.array(self._compiled[packed.shape](packed))

    def _step(self, packed: Float[Array, " numbers"]) -> Float[Array, " results"]:
        memory, inputs = jnp.split(packed, [len(self.interface.fresh)])
        arrays = {name: inputs[place] for name, place in self._places.items()}
        return jnp.concatenate(self.interface.step(memory, arrays))

    def _arrays(self, given: Mapping[str, ArrayLike]) -> tuple[dict[str, Rows], tuple[int, ...]]:
        arrays: dict[str, Rows] = {}
        ports, batches = self.interface.ports, {}
        if extra := given.keys() - ports.keys():
            raise InputError(f"There is no input `{min(extra)}`. {self._usage()}")
        for flag, port in ports.items():
            if (unread := port.channel.replaces) and given.get(unread[0], ...) is None:
                given = {**given, flag: 1.0} | {name: np.zeros(ports[name].shape) for name in unread}
        for name, port in ports.items():
            if name in given and given[name] is None:
                raise InputError(f"`{name}` must be an array of numbers, not None.")
            if name not in given and port.channel.default is None:
                raise InputError(f"The input `{name}` is missing. {self._usage()}")
            try:
                array = np.asarray(given.get(name, port.channel.default), np.float64)
            except TypeError, ValueError:
                raise InputError(f"`{name}` must be an array of numbers.") from None
            if name not in given or array.shape == port.shape:
                arrays[name] = array.ravel()
            elif array.shape[1:] == port.shape:
                arrays[name], batches[name] = array.reshape(len(array), port.size), len(array)
            else:
                many = ", ".join(["vehicles", *map(str, port.shape)])
                raise InputError(f"`{name}` must have shape {port.shape} or ({many}), not {array.shape}.")
        if len(counts := {*batches.values()}) > 1:
            found = ", ".join(f"{name} for {count}" for name, count in batches.items())
            raise InputError(f"The inputs are for different numbers of vehicles: {found}.")
        return arrays, tuple(counts)

    def _usage(self) -> str:
        return f"`act` takes {', '.join(self.interface.ports)}; `predict` takes a Gymnasium observation."


def _picked(which: ArrayLike, batch: tuple[int, ...]) -> Bool[np.ndarray, "*vehicles"]:
    """A mask may hold ones and zeros. Where those could also be indices, nothing is guessed."""
    given, count = np.asarray(which), batch[0] if batch else 1
    is_mask = given.shape == (count,) or (not batch and not given.ndim)
    is_mask = is_mask and given.dtype.kind in "biuf" and bool(np.isin(given, (0, 1)).all())
    is_indices = given.ndim < 2 and (given.dtype.kind in "iu" or not given.size)
    is_indices = (
        is_indices
        and len(np.unique(given)) == given.size
        and bool(np.isin(given, range(-count, count)).all())
    )
    if is_mask == is_indices:
        problem = (
            "could be a mask or indices" if is_mask else f"is neither a mask nor indices for {count} vehicles"
        )
        raise InputError(f"{which!r} {problem}. Give `reset` one True or False for each vehicle.")
    mask = given.astype(bool) if is_mask else np.isin(np.arange(count), given % count)
    return mask.reshape(batch)
