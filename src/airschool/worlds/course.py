"""The course file: its form, and the checks that it can be flown."""

import itertools
import math
from pathlib import Path
from typing import Annotated, Any, Self

import pydantic
from pydantic import Field

from airschool.core import tables
from airschool.core.errors import InputError, unknown
from airschool.vehicles import catalogue
from airschool.vehicles.form import Table, first_fault
from airschool.worlds.obstacles import Frame

PRESETS = Path(__file__).parent / "presets"
NAMES = tuple(sorted(path.stem for path in PRESETS.glob("*.toml")))
MOST_THINGS, MOST_PASSES = 32, 64

Metres = Annotated[float, Field(ge=-1000, le=1000)]
Length = Annotated[float, Field(gt=0, le=1000)]
Spread = Annotated[float, Field(ge=0, le=100)]
Point = tuple[Metres, Metres, Metres]
Spreads = tuple[Spread, Spread, Spread]


class GateEntry(Table):
    position: Point
    yaw: float | None = None

    @pydantic.field_validator("yaw")
    @classmethod
    def _is_in_radians(cls, yaw: float | None) -> float | None:
        if yaw is not None and abs(yaw) > 6.2832:
            raise ValueError(f"it is in radians, so {yaw:g} degrees would be {math.radians(yaw):.3g}")
        return yaw


class PoleEntry(Table):
    position: tuple[Metres, Metres]
    height: Length = 1.55
    radius: Length = 0.015


class FrameEntry(Table):
    opening: Length = 0.4
    outside: Length = 0.72
    thickness: Length = 0.02
    stand: Spread = 0.1


class Scatter(Table):
    """Each episode moves a thing uniformly by up to this much, in m or rad, along or about each axis."""

    start: Spreads = (0.0, 0.0, 0.0)
    start_turn: Spreads = (0.0, 0.0, 0.0)
    gate: Spreads = (0.0, 0.0, 0.0)
    gate_turn: Spreads = (0.0, 0.0, 0.0)
    pole: Spreads = (0.0, 0.0, 0.0)


class Shuffle(Table):
    """The rules for a new layout in each episode. Gates keep their heights."""

    area: tuple[Length, Length]  # half the length and half the width, about the origin
    spacing: Length = 1.0  # the least from a gate to another, and from anything to the start
    pole_spacing: Length = 0.8  # the least from a pole to a gate
    turn: Annotated[float, Field(ge=0, le=1.5)] = 0.75  # the most that a gate faces off the way of travel
    corridor: Length = 0.5  # the most that a pole stands off its leg


class RaceCourse(Table):
    vehicle: str | None = None
    start: Point
    stop: Point | None = None
    passes: Annotated[int, Field(ge=1, le=MOST_PASSES)] | None = None
    radius: Length | None = None  # of waypoints, which take the place of framed gates
    sight: Length | None = None
    hull: tuple[Length, Length, Length] | None = None
    bounds: tuple[Point, Point] = ((-1000.0, -1000.0, 0.0), (1000.0, 1000.0, 1000.0))
    frame: FrameEntry = FrameEntry()
    scatter: Scatter = Scatter()
    shuffle: Shuffle | None = None
    gate: tuple[GateEntry, ...] = Field(min_length=1, max_length=MOST_THINGS)
    pole: tuple[PoleEntry, ...] = Field(default=(), max_length=MOST_THINGS)

    @property
    def length(self) -> int:
        """The gates that must be passed. Past the last one, they begin again."""
        return self.passes or len(self.gate)

    @property
    def square(self) -> Frame | None:
        return None if self.radius else Frame(**self.frame.model_dump())

    @property
    def points(self) -> list[tuple[float, float, float]]:
        """The start, each pass, and any stop."""
        passed = [self.gate[place % len(self.gate)].position for place in range(self.length)]
        return [self.start, *passed, *filter(None, [self.stop])]

    @pydantic.model_validator(mode="after")
    def _can_be_flown(self) -> Self:
        low, high = self.bounds
        named = {"the start": self.start, **({"the stop": self.stop} if self.stop else {})}
        named |= {f"gate {number}": gate.position for number, gate in enumerate(self.gate, 1)}
        for name, point in named.items():
            if not all(least <= part <= most for least, part, most in zip(low, point, high, strict=True)):
                raise ValueError(f"{name} is outside the bounds, or below the floor")
        if self.frame.outside <= self.frame.opening:
            raise ValueError("frame.outside must be more than frame.opening")
        if self.shuffle:
            if self.radius or self.stop or self.length != len(self.gate) or len(self.pole) > len(self.gate):
                raise ValueError("a shuffled course is one lap of framed gates, with at most a pole for each")
            return self
        for number, gate in enumerate(self.gate, 1):
            if (gate.yaw is None) == (self.radius is None):
                raise ValueError(f"gate {number} must have a yaw in radians, or else the course a radius")
            if self.square and gate.position[2] < low[2] + self.frame.opening / 2:
                raise ValueError(f"gate {number} is sunk in the floor: its position is that of its centre")
        for leg, ends in enumerate(itertools.pairwise(self.points), 1):
            if math.dist(*ends) < (2 * self.radius if self.radius else self.frame.opening / 2):
                raise ValueError(f"the two ends of leg {leg} are in the same place, or nearly")
        return self


def read(course: str) -> tuple[RaceCourse, dict[str, Any]]:
    """A preset or a file. Also returns the settings in its `[task]` table, by dotted key."""
    path = PRESETS / f"{course.lower()}.toml" if course.lower() in NAMES else Path(course).expanduser()
    if not (path.suffix or len(path.parts) > 1 or path.exists()):
        raise unknown("course", course, NAMES)
    flat = tables.read_toml(path)
    settings = {key: value for key, value in flat.items() if key.startswith("task.")}
    table = tables.nest({key: value for key, value in flat.items() if key not in settings})
    if isinstance(vehicle := table.get("vehicle"), str) and vehicle.lower() not in catalogue.names():
        table["vehicle"] = str(path.parent / Path(vehicle).expanduser()) if Path(vehicle).suffix else vehicle
    try:
        return RaceCourse.model_validate(table), settings
    except pydantic.ValidationError as error:
        raise InputError(f"In {path}, {first_fault(error).lstrip('.: ')}") from None
