"""The interface that classical and learned controllers share."""

import abc
from collections.abc import Callable

import equinox as eqx
import jax

from airschool.core import tracing
from airschool.core.arrays import Command, Memory, Scalar, Sensed
from airschool.core.errors import InputError
from airschool.core.measure import Measure
from airschool.core.records import Record
from airschool.core.scene import Map, Panel


class Controller(eqx.Module):
    """A deterministic map from readings to commands, for one vehicle."""

    def initial_memory(self) -> Memory:
        return ()

    @abc.abstractmethod
    def act(self, memory: Memory, readings: Sensed) -> tuple[Memory, Command]:
        """The new memory and the command."""

    def variants(self) -> list[Controller]:
        """Other tunings of it, which differ only in real numbers. A run's baseline is the best of them."""
        return []

    def probes(self, memory: Memory, dynamics: dict[str, Scalar]) -> dict[str, Measure]:
        """Its inner workings, for evaluation to follow. `dynamics` is the task's hidden truth."""
        return {}

    def panels(self, memory: Memory, dynamics: dict[str, Scalar]) -> dict[str, Panel]:
        """Pictures of those workings for the report, by title."""
        return {}

    def maps(self) -> dict[str, Map]:
        """Pictures for the report that need no flight, by title."""
        return {}


class Guided(Controller):
    """Another controller, whose readings first pass through `guidance`, which may move its target."""

    inner: Controller
    guidance: Callable[[Sensed], Sensed]

    def __init__(self, inner: Controller, guidance: Callable[[Sensed], Sensed]) -> None:
        self.inner = inner
        # A task's method brings the task's numbers along. A plain function must be kept out of the arrays.
        self.guidance = guidance if isinstance(guidance, eqx.Module) else jax.tree_util.Partial(guidance)

    def initial_memory(self) -> Memory:
        return self.inner.initial_memory()

    def act(self, memory: Memory, readings: Sensed) -> tuple[Memory, Command]:
        guided = self.guidance(readings)
        are_records = isinstance(readings, Record) and isinstance(guided, Record)
        if are_records and (added := vars(guided).keys() - vars(readings).keys()):
            _require_read(added & tracing.unread(lambda given: self.inner.act(memory, given), guided))
        return self.inner.act(memory, guided)


def _require_read(unread: set[str]) -> None:
    if unread:
        raise InputError(
            f"The guidance of a `Guided` adds {min(unread)!r}, which its controller never reads. To steer a "
            'drone, give it `readings | {"target": Target(position, velocity)}`.'
        )


class Each(Controller):
    """The same controller for each of several vehicles. The readings and the command are lists of theirs."""

    inner: Controller
    count: int = eqx.field(static=True)

    def initial_memory(self) -> list[Memory]:
        return [self.inner.initial_memory() for _ in range(self.count)]

    def act(self, memory: list[Memory], readings: list[Sensed]) -> tuple[list[Memory], list[Command]]:
        answers = [self.inner.act(kept, own) for kept, own in zip(memory, readings, strict=True)]
        return [kept for kept, _ in answers], [command for _, command in answers]
