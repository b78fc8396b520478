"""The built-in tasks and learners by name. Listing them imports nothing."""

import pkgutil
from typing import Any, NamedTuple

from airschool.core.errors import unknown


class Entry(NamedTuple):
    where: str
    summary: str


TASKS = {
    "hover": Entry("airschool.tasks.hover:Hover", "recover from a throw and hold a point"),
}

LEARNERS = {
    "bptt": Entry("airschool.learners.bptt:BPTT", "gradients through the physics"),
    "ppo": Entry("airschool.learners.ppo:PPO", "proximal policy optimisation"),
}


def look_up(kind: str, name: str, entries: dict[str, Entry]) -> Any:
    if name not in entries:
        raise unknown(kind, name, entries)
    return pkgutil.resolve_name(entries[name].where)
