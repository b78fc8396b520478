"""What the files of all kinds of vehicle have in common."""

import abc
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, ClassVar, Self

import pydantic
from pydantic import Field

from airschool.core.errors import InputError, unknown
from airschool.vehicles import tidy

Number = Annotated[float, Field(ge=-1e6, le=1e6)]
Positive = Annotated[float, Field(ge=1e-12, le=1e6)]
NotNegative = Annotated[float, Field(ge=0, le=1e6)]


def first_fault(error: pydantic.ValidationError) -> str:
    """Its place in a table, and the reason."""
    first = error.errors()[0]
    place = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
    return f"{place}: {first['msg'].removeprefix('Value error, ').rstrip('.')}"


class Table(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _keys_are_known(cls, table: Any) -> Any:
        for key in table if isinstance(table, Mapping) else ():
            if key not in cls.model_fields:
                raise unknown("key", key, cls.model_fields)
        return table


class VehicleFile(Table):
    kind: ClassVar[str]  # for messages
    name: str = "unnamed"

    @classmethod
    def parse(cls, table: Mapping[str, Any], source: str) -> Self:
        try:
            return cls.model_validate(table)
        except pydantic.ValidationError as error:
            missing = [each["loc"] for each in error.errors() if each["type"] == "missing"]
            if ("rotor",) in missing and ("mass",) not in missing:
                raise InputError(
                    f"The vehicle {source} has no rotors yet. It needs a [motor] table, and a [[rotor]] "
                    "table for each rotor. A draft from `vehicle import` has examples of both as comments."
                ) from None
            raise InputError(f"In {source}, vehicle{first_fault(error)}") from None

    def toml(self, notes: Iterable[str] = ()) -> str:
        """As a file, under comments. Values that are their defaults are left out."""
        return tidy.toml(self, notes)

    @abc.abstractmethod
    def summary(self) -> dict[str, tuple[Any, str]]:
        """Its main figures, each with its unit."""

    @abc.abstractmethod
    def build(self) -> Any:
        """The vehicle that it describes."""
