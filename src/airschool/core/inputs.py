"""Named inputs: all that the flight computer is told, with units and frames.

`pilot.act`, the C struct, the ONNX graph and the reference are made from these declarations.
"""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, ClassVar, Literal, NamedTuple, Self

from jaxtyping import PyTree

from airschool.core.records import Record, keyed

type Frame = Literal["", "world", "body"]


class Channel(NamedTuple):
    """What one input means. Its shape is that of the value that `sense` gives it."""

    unit: str = ""
    meaning: str = ""
    frame: Frame = ""
    default: float | None = None  # lets a caller of `pilot.act` leave it out
    on_demand: bool = False  # for baselines: it is an input only of a policy that really reads it
    # A flag is 1 if `pilot.act` is given None for the first of these inputs, and none of them is then read.
    replaces: tuple[str, ...] = ()

    def __str__(self) -> str:
        frame = f"in the {self.frame} frame" if self.frame else ""
        return "; ".join(filter(None, [self.meaning, ", ".join(filter(None, [self.unit, frame]))]))


def channel(unit: str, meaning: str, frame: Frame = "", **options: Any) -> Any:
    """Declare a field of a `Readings` subclass."""
    return Channel(unit, meaning, frame, **options)


class Input(NamedTuple):
    """One more input, as in `readings | {"range": Input(distance, "m", "to the ground")}`."""

    value: PyTree
    unit: str = ""
    meaning: str = ""
    frame: Frame = ""


class Readings(Record):
    """What `sense` returns, for a task whose flight computer is to be used outside the simulator.

    Each field is a named input. A field that is itself a record gives an input for each of its own, as
    `left_position` or `target_velocity`.
    """

    __slots__ = ("_channels",)
    _class_channels: ClassVar[dict[str, Channel]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        own = {name: value for name, value in vars(cls).items() if isinstance(value, Channel)}
        cls._class_channels = cls._class_channels | own
        cls._declared = cls._declared | dict.fromkeys(own, ...)

    def __init__(self, **fields: Any) -> None:
        described = {name: value for name, value in fields.items() if isinstance(value, Input)}
        Record.__init__(self, **(fields | {name: each.value for name, each in described.items()}))
        added = {name: Channel(each.unit, each.meaning, each.frame) for name, each in described.items()}
        object.__setattr__(self, "_channels", self._class_channels | added)

    def __or__(self, changes: Mapping[str, Any]) -> Self:
        changed = super().__or__(changes)
        object.__setattr__(changed, "_channels", channels_of(self) | channels_of(changed))
        return changed

    def _flatten(self) -> tuple[Iterable[tuple[Any, Any]], Hashable]:
        names = tuple(vars(self))  # in their own order, which is that of the C struct
        return keyed(self, names), (names, tuple(channels_of(self).items()))

    @classmethod
    def _unflatten(cls, form: Any, values: Iterable[Any]) -> Self:
        names, channels = form
        readings = super()._unflatten(names, values)
        object.__setattr__(readings, "_channels", dict(channels))
        return readings


def channels_of(record: object) -> dict[str, Channel]:
    """What a record declares about its fields. Most records declare nothing."""
    return getattr(record, "_channels", {})
