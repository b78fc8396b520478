"""The field of a task, or of one of its parts, that holds the vehicle chosen for a run."""

import dataclasses
from typing import Any, NamedTuple

import equinox as eqx

from airschool.core import settings
from airschool.vehicles.file import MultirotorFile
from airschool.vehicles.form import VehicleFile


def vehicle_slot(default: str, form: type[VehicleFile] = MultirotorFile) -> Any:
    """Until a run fills it with a vehicle of this form, it holds the name of a preset or file."""
    return eqx.field(default=default, repr=False, metadata={"form": form})


class EmptySlot(NamedTuple):
    path: str  # of attributes, joined by dots
    default: str
    form: type[VehicleFile]


def empty_slots(module: eqx.Module) -> list[EmptySlot]:
    found = []
    for field in dataclasses.fields(module):
        value = getattr(module, field.name)
        if "form" in field.metadata and isinstance(value, str):
            found.append(EmptySlot(field.name, value, field.metadata["form"]))
        elif settings.is_group(field):
            found += [slot._replace(path=f"{field.name}.{slot.path}") for slot in empty_slots(value)]
    return found
