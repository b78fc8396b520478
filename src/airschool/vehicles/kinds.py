"""Telling one kind of vehicle file from another."""

from collections.abc import Mapping
from typing import Any

from airschool.core.errors import InputError
from airschool.vehicles.aeroplane_file import AeroplaneFile
from airschool.vehicles.file import MultirotorFile
from airschool.vehicles.form import VehicleFile

_MARKS: dict[str, type[VehicleFile]] = {"rotor": MultirotorFile, "wing": AeroplaneFile}


def parse(table: Mapping[str, Any], source: str, wanted: type[VehicleFile] | None = None) -> VehicleFile:
    """A file with `[[rotor]]` tables is a multirotor's, and one with a `[wing]` an aeroplane's."""
    found = next((form for mark, form in _MARKS.items() if mark in table), wanted or MultirotorFile)
    if wanted and found is not wanted:
        raise InputError(f"The vehicle {source} is {found.kind}, where what is needed is {wanted.kind}.")
    return found.parse(table, source)
