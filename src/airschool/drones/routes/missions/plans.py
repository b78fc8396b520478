"""QGroundControl's plans, which are JSON."""

import math
import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from airschool.core.errors import InputError
from airschool.drones.routes.missions.mission import MissionFile, MissionHome, MissionItem

ARDUPILOT = 3  # among MAVLink's MAV_AUTOPILOT


def _finite(value: float) -> float:
    if math.isinf(value):
        raise ValueError("it should be finite")
    return value


_Parameter = Annotated[
    float, BeforeValidator(lambda value: math.nan if value is None else value), AfterValidator(_finite)
]


# These follow the file, and so keep its names. Keys that do not bear on the path are left out.
class _SimpleEntry(BaseModel):
    type: Literal["SimpleItem"]
    command: int
    frame: int
    params: list[_Parameter] = Field(fail_fast=True)
    # Older plans keep the last three params here.
    coordinate: list[_Parameter] = Field(default=[], fail_fast=True)
    doJumpId: int | None = None
    autoContinue: bool = True


class _Transects(BaseModel):
    Items: list[_SimpleEntry] = Field(default=[], fail_fast=True)


class _ComplexEntry(BaseModel):
    type: Literal["ComplexItem"]
    complexItemType: str
    TransectStyleComplexItem: _Transects = _Transects()


class _MissionSection(BaseModel):
    items: list[Annotated[_SimpleEntry | _ComplexEntry, Field(discriminator="type")]] = Field(fail_fast=True)
    plannedHomePosition: tuple[_Parameter, _Parameter, _Parameter] | None = None
    hoverSpeed: float | None = None
    firmwareType: int = 0


class _RallySection(BaseModel):
    points: list[object] = []


class _PlanFile(BaseModel):
    mission: _MissionSection
    rallyPoints: _RallySection = _RallySection()


def recognises(text: str, path: Path) -> bool:
    """A run's copy has no suffix, so the text must be enough."""
    is_object = re.match(r"\s*\{", text)
    has_keys = is_object and re.search(r'"(mission|fileType|groundStation)"\s*:', text)
    return bool(has_keys) or path.suffix.lower() == ".plan"


def read(text: str, path: Path) -> MissionFile:
    try:
        plan = _PlanFile.model_validate_json(text)
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "the file"
        raise InputError(
            f"{path} is not a plan that can be read ({where}: {fault['msg']:.200}). Open it in "
            "QGroundControl, and save it again as a .plan."
        ) from None

    section, notes = plan.mission, []
    entries = [simple for entry in section.items for simple in _simple_entries(entry, path)]
    if not all(entry.autoContinue for entry in entries):
        notes.append("Items that wait for the operator (autoContinue is false) go on at once.")
    if plan.rallyPoints.points:
        notes.append("Rally points are not used.")
    items = [_item(entry, number, path) for number, entry in enumerate(entries, 1)]
    home = MissionHome._make(section.plannedHomePosition) if section.plannedHomePosition else None
    return MissionFile(items, home, section.hoverSpeed, section.firmwareType == ARDUPILOT, tuple(notes))


def _simple_entries(entry: _SimpleEntry | _ComplexEntry, path: Path) -> list[_SimpleEntry]:
    if isinstance(entry, _SimpleEntry):
        return [entry]
    if not entry.TransectStyleComplexItem.Items:
        raise InputError(
            f"{path} has a pattern, {entry.complexItemType[:40]!r}, whose waypoints are not stored in the "
            "file. Replace it with waypoints, or with a survey or corridor scan from a recent QGroundControl."
        )
    return entry.TransectStyleComplexItem.Items


def _item(entry: _SimpleEntry, place: int, path: Path) -> MissionItem:
    number = place if entry.doJumpId is None else entry.doJumpId
    values = entry.params + entry.coordinate
    if len(values) != 7:
        raise InputError(f"In {path}, item {number} has {len(values)} params, and needs 7.")
    return MissionItem(number, entry.command, entry.frame, tuple(values[:4]), *values[4:])
