"""Mission Planner's waypoint files, which begin with `QGC WPL 110`."""

import math
import re
from pathlib import Path

from airschool.core.errors import InputError
from airschool.drones.routes.missions.commands import Flown
from airschool.drones.routes.missions.mission import MissionFile, MissionHome, MissionItem

_HEADER = re.compile(r'^[ \t"]*QGC[ \t]+WPL[ \t]+(\d{1,9})', re.IGNORECASE | re.MULTILINE)
_COLUMNS = "number, current, frame, command, four parameters, latitude, longitude, altitude and autocontinue"


def recognises(text: str, path: Path) -> bool:
    return bool(_HEADER.search(text[:2000])) or path.suffix.lower() == ".waypoints"


def read(text: str, path: Path) -> MissionFile:
    header = _HEADER.search(text)
    if not header or header[1] not in ("110", "120"):
        raise InputError(f"{path} must begin with the line QGC WPL 110. Save it again from Mission Planner.")
    header_line = len(text[: header.end()].splitlines())
    items = []
    for line, row in enumerate(text.splitlines()[header_line:], header_line + 1):
        if cells := _cells(row):
            items.append(_item(cells, f"In {path}, line {line}"))

    # The firmware counts the rows, whatever their numbers say. Where the two differ, a jump is ambiguous.
    in_order = all(item.number == items[0].number + row for row, item in enumerate(items))
    if not in_order and any(item.command == Flown.DO_JUMP for item in items):
        raise InputError(
            f"{path} has a DO_JUMP, but its items are not numbered in order. Number them from 0, and check "
            "the jump's target."
        )

    # Version 120 has no home. Mission Planner writes a command of 0 for one that was never set.
    home = None
    if header[1] == "110" and items and items[0].number == 0 and items[0].command in (0, Flown.WAYPOINT):
        first = items.pop(0)
        home = MissionHome(first.latitude, first.longitude, first.altitude)
    return MissionFile(items, home, speed=None, for_ardupilot=True)


def _cells(row: str) -> list[str]:
    row = row.partition("#")[0].replace('"', "").replace("\N{MINUS SIGN}", "-")
    cells = row.replace(";", " ").split()
    # Where spaces alone do not part the values, or a comma ends one, commas are not decimal marks.
    if len(cells) == 1 or any(cell.endswith(",") for cell in cells):
        return row.replace(",", " ").split()
    return [cell.replace(",", ".") for cell in cells]


def _item(cells: list[str], where: str) -> MissionItem:
    if len(cells) != 12:
        raise InputError(f"{where} has {len(cells)} values, and needs 12: {_COLUMNS}.")
    values = [_number(cell, where) for cell in cells]
    number, _, frame, command = values[:4]
    if not all(value.is_integer() and abs(value) < 1e9 for value in (number, frame, command)):
        raise InputError(f"{where} needs whole numbers for the item, its frame and its command.")
    return MissionItem(int(number), int(command), int(frame), tuple(values[4:8]), *values[8:11])


def _number(cell: str, where: str) -> float:
    try:
        value = float(cell)
    except ValueError:
        value = math.inf
    if math.isinf(value):
        raise InputError(f"{where} has {cell[:40]!r} where a number should be.")
    return value
