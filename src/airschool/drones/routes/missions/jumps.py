"""The order in which a mission's items are carried out, once its jumps have been taken."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from airschool.core.errors import InputError
from airschool.drones.routes.missions.commands import Flown
from airschool.drones.routes.missions.mission import MissionFile, MissionItem

MOST_ITEMS = 10_000  # counting every repeat


def unrolled(mission: MissionFile, path: Path) -> Iterator[MissionItem]:
    items = mission.items
    places = {item.number: place for place, item in enumerate(items)}
    uses = Counter(item.number for item in items)
    taken: Counter[int] = Counter()
    place = carried_out = 0
    while place < len(items):
        carried_out += 1
        if carried_out > MOST_ITEMS:
            raise InputError(
                f"{path} has more than the limit of {MOST_ITEMS:,} items, counting every repeat of a "
                "DO_JUMP. Split the mission, or lower the repeat counts."
            )
        item = items[place]
        if item.command != Flown.DO_JUMP:
            yield item
            place += 1
            continue
        target, repeats = item.parameters[:2]
        if not target.is_integer() or uses[int(target)] != 1:
            raise InputError(f"In {path}, {item.label} needs the number of one item, and has {target:g}.")
        if not repeats >= 0:
            raise InputError(
                f"In {path}, {item.label} has a repeat count of {repeats:g}, so it never ends. Give it a "
                "count such as 2."
            )
        if taken[place] < int(repeats):
            taken[place] += 1
            place = places[int(target)]
        else:
            if mission.for_ardupilot:  # It counts afresh if an outer loop comes round again. PX4 does not.
                taken[place] = 0
            place += 1
