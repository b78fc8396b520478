"""A mission, as either kind of file gives it."""

from typing import NamedTuple

from airschool.drones.routes.missions import commands

MAX_CHARACTERS = 10_000_000


class MissionItem(NamedTuple):
    """One MAVLink command. A parameter that the file leaves empty is NaN."""

    number: int  # by which a jump finds it, and a message names it
    command: int
    frame: int
    parameters: tuple[float, ...]  # the first four
    latitude: float  # degrees
    longitude: float
    altitude: float  # m, from the level that the frame names

    @property
    def label(self) -> str:
        return f"item {self.number} ({commands.name(self.command)})"


class MissionHome(NamedTuple):
    latitude: float
    longitude: float
    altitude: float  # m above sea level, or NaN


class MissionFile(NamedTuple):
    items: list[MissionItem]
    home: MissionHome | None
    speed: float | None  # m/s, until an item changes it
    for_ardupilot: bool  # or else for PX4, which takes a few commands differently
    notes: tuple[str, ...] = ()  # what the user should know about how it was read
