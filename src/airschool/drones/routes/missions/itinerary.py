"""Carrying out a mission's commands as a multirotor's firmware does, to get the legs that it flies."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from airschool.core.errors import InputError
from airschool.drones.routes.missions import commands, jumps
from airschool.drones.routes.missions.commands import Flown
from airschool.drones.routes.missions.mission import MissionFile, MissionItem
from airschool.drones.routes.missions.places import MissionMap, Position

# A file does not hold the firmware's parameters, so these are defaults.
CLIMB, DESCENT = 2.5, 1.5  # m/s, as in ArduPilot
# The least height of a return in m, and the slope of a cone that lowers it near home.
ARDUPILOT_RETURN, PX4_RETURN = (15.0, 3.0), (30.0, 1.0)

USUAL_SPEED = 1.0  # m/s; any other task.speed was chosen by the user
SLOWEST, FASTEST = 0.01, 100.0  # m/s
SAME_PLACE = 0.02  # m; files round their degrees to about a centimetre
# A plan knows no wind, so an airspeed (0) is a ground speed (1).
SPEED_TYPES = {0.0: "level", 1.0: "level", 2.0: "climb", 3.0: "descent"}
TAKEOFFS = Flown.TAKEOFF, Flown.VTOL_TAKEOFF
LANDINGS = Flown.LAND, Flown.VTOL_LAND
WAYPOINTS = Flown.WAYPOINT, Flown.SPLINE_WAYPOINT, Flown.LOITER_TIME, Flown.LOITER_UNLIM
MOVES = *TAKEOFFS, *LANDINGS, *WAYPOINTS, Flown.LOITER_TO_ALT, Flown.RETURN_TO_LAUNCH


class SpeedLimits(NamedTuple):
    level: float  # m/s
    climb: float = CLIMB
    descent: float = DESCENT


class MissionLeg(NamedTuple):
    start: Position
    end: Position
    limits: SpeedLimits
    curved: bool


class Stretch(NamedTuple):
    """Legs that are flown from rest to rest, and then a wait."""

    legs: list[MissionLeg]
    wait: float  # s


class Itinerary:
    """`stretches` start from home, which is the origin. `notes` say what was passed over or assumed."""

    def __init__(self, mission: MissionFile, path: Path, speed: float) -> None:
        self.stretches: list[Stretch] = []
        self.notes = list(mission.notes)
        self._mission, self._path = mission, path
        self._map = MissionMap(mission, path, self.notes)
        if mission.speed is not None:
            self._speed(mission.speed, "hoverSpeed")
            if speed not in (USUAL_SPEED, mission.speed):
                self.notes.append(f"Its hoverSpeed of {mission.speed:g} m/s is used, and task.speed is not.")
        self._usual = self._limits = SpeedLimits(mission.speed or speed)
        self._legs: list[MissionLeg] = []
        self._here = np.zeros(3)
        self._speed_is_given = mission.speed is not None
        self._airborne = self._landed = self._finished = False
        self._condition: MissionItem | None = None  # It holds back the commands after it.

        passed_over = []
        for item in jumps.unrolled(mission, path):
            if item.command in commands.PASSED_OVER:
                passed_over.append(commands.name(item.command))
            elif self._finished or (self._landed and item.command in MOVES and item.command not in TAKEOFFS):
                self.notes.append(f"It ends before {item.label}, which is never reached.")
                break
            else:
                self._carry_out(item)
        self._stop(0.0)
        if passed_over:
            names = ", ".join(dict.fromkeys(passed_over))
            self.notes.append(f"These commands do not move the vehicle, and are passed over: {names}.")

    def _carry_out(self, item: MissionItem) -> None:
        if item.command in MOVES:
            self._condition = None
        if item.command in TAKEOFFS:
            self._take_off(item)
        elif item.command in WAYPOINTS:
            self._visit(item)
        elif item.command in LANDINGS:
            self._fly_to(self._map.beside(item, self._here))
            self._land()
        elif item.command == Flown.RETURN_TO_LAUNCH:
            self._return_home()
        elif item.command == Flown.LOITER_TO_ALT:
            self._fly_to(self._map.beside(item, self._here))
            self._fly_to(self._map.above(item, self._here))
        elif item.command == Flown.DO_CHANGE_SPEED:
            self._change_speed(item)
        elif item.command in (Flown.DELAY, Flown.CONDITION_DELAY, Flown.CONDITION_DISTANCE):
            self._delay(item)
        else:
            raise self._refusal(item, "may change the path, and is not understood. Replace it with waypoints")

    def _take_off(self, item: MissionItem) -> None:
        if self._mission.for_ardupilot:  # It goes straight up, whatever place the item gives.
            top = self._map.above(item, self._here)
            if top[2] > self._here[2]:
                self._fly_to(top)
                self._stop(0.0)
        else:
            self._fly_to_item(item)
        self._airborne, self._landed = True, False

    def _visit(self, item: MissionItem) -> None:
        self._fly_to_item(item)
        if item.command == Flown.LOITER_UNLIM:
            self.notes.append(f"It ends at {item.label}, where it would hover for ever.")
            self._finished = True
        elif item.parameters[0] > 0:
            self._stop(item.parameters[0])

    def _fly_to_item(self, item: MissionItem) -> None:
        if not self._airborne:
            self._fly_to(self._map.above(item, self._here))
            self._stop(0.0)
            self._airborne = True
        end = self._map.above(item, self._map.beside(item, self._here))
        self._fly_to(end, curved=item.command == Flown.SPLINE_WAYPOINT)

    def _return_home(self) -> None:
        least, slope = ARDUPILOT_RETURN if self._mission.for_ardupilot else PX4_RETURN
        x, y, z = self._here
        height = max(z, min(least, slope * math.hypot(x, y)))
        self._stop(0.0)
        self._fly_to(np.array([x, y, height]))
        self._fly_to(np.array([0.0, 0.0, height]))
        self._land()
        self._finished = True

    def _land(self) -> None:
        x, y, z = self._here
        self._stop(0.0)
        self._fly_to(np.array([x, y, min(z, 0.0)]))
        self._stop(0.0)
        self._airborne, self._landed = False, True

    def _delay(self, item: MissionItem) -> None:
        seconds = item.parameters[0]
        holds_back_commands = item.command == Flown.CONDITION_DISTANCE or (
            item.command == Flown.CONDITION_DELAY and self._mission.for_ardupilot
        )
        if holds_back_commands:
            self._condition = item
            self.notes.append(f"{commands.name(item.command)} does not stop the vehicle, and is passed over.")
        elif seconds > 0:
            self._stop(seconds)
        elif seconds < 0 or any(part > 0 for part in item.parameters[1:]):
            raise self._refusal(item, "waits for a time of day. Give it a number of seconds")

    def _change_speed(self, item: MissionItem) -> None:
        kind, speed = item.parameters[:2]
        if self._condition:
            raise self._refusal(item, f"waits for {self._condition.label}. Put it straight after a waypoint")
        field = SPEED_TYPES.get(0 if math.isnan(kind) else kind)
        if field is None:
            raise self._refusal(item, f"has a speed type of {kind:g}. Give 0, 1, 2 or 3, and then the speed")
        if speed == -2:  # This asks for the default. Any other that is not above 0 changes nothing.
            self._limits = self._limits._replace(**{field: getattr(self._usual, field)})
        elif speed > 0:
            self._limits = self._limits._replace(**{field: self._speed(speed, item.label)})
            self._speed_is_given |= field == "level"

    def _fly_to(self, end: Position, curved: bool = False) -> None:
        if math.dist(self._here, end) < SAME_PLACE:
            return
        if not self._speed_is_given and math.dist(self._here[:2], end[:2]) > SAME_PLACE:
            self.notes.append(f"Where it gives no speed, task.speed is used: {self._usual.level:g} m/s.")
        self._legs.append(MissionLeg(self._here, end, self._limits, curved))
        self._here = end

    def _stop(self, wait: float) -> None:
        if self._legs or wait:
            self.stretches.append(Stretch(self._legs, wait))
        self._legs = []

    def _speed(self, speed: float, label: str) -> float:
        if not SLOWEST <= speed <= FASTEST:
            raise InputError(f"In {self._path}, {label} is {speed:g} m/s. Give {SLOWEST:g} to {FASTEST:g}.")
        return speed

    def _refusal(self, item: MissionItem, reason: str) -> InputError:
        return InputError(f"In {self._path}, {item.label} {reason}, or remove it.")
