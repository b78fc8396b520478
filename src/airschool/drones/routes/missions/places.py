"""Where a mission's items are, in metres from home: x is north, y is west and z is up."""

import math
from pathlib import Path

import numpy as np
from jaxtyping import Float

from airschool import frames
from airschool.core.errors import InputError
from airschool.drones.routes.missions import geodesy
from airschool.drones.routes.missions.mission import MissionFile, MissionHome, MissionItem
from airschool.drones.routes.route import FURTHEST

# MAVLink's frames (MAV_FRAME). The second of each pair differs only in how it is sent by radio.
ABOVE_SEA, ABOVE_HOME, ABOVE_TERRAIN = (0, 5), (3, 6), (10, 11)

Position = Float[np.ndarray, " 3"]


class MissionMap:
    """What it has to assume, it adds to `notes`."""

    def __init__(self, mission: MissionFile, path: Path, notes: list[str]) -> None:
        self._path, self._notes, self._for_ardupilot = path, notes, mission.for_ardupilot
        self._home = mission.home if mission.home and _has_place(mission.home) else None
        if self._home:
            self._require_degrees(self._home, "home")

    def beside(self, item: MissionItem, here: Position) -> Position:
        """The item's place on the map, at the height of `here`."""
        if not _has_place(item):
            return here
        self._require_global(item)
        self._require_degrees(item, item.label)
        if self._home is None:
            self._home = MissionHome(item.latitude, item.longitude, math.nan)
            self._notes.append(f"It has no home, so it starts on the ground below {item.label}.")
        origin = self._home.latitude, self._home.longitude
        offset = frames.from_ned(geodesy.north_east_down(origin, (item.latitude, item.longitude)))
        self._require_nearby(item, math.hypot(*offset))
        return np.array([offset[0], offset[1], here[2]])

    def above(self, item: MissionItem, here: Position) -> Position:
        """The item's height, at the place of `here`."""
        if math.isnan(item.altitude) or (item.altitude == 0 and self._for_ardupilot):
            return here
        self._require_global(item)
        height = item.altitude
        if item.frame in ABOVE_SEA:
            height -= self._home_altitude(item)
        if item.frame in ABOVE_TERRAIN:
            self._notes.append("Heights above terrain are flown as if the ground were level with home.")
        self._require_nearby(item, abs(height))
        return np.array([here[0], here[1], height])

    def _home_altitude(self, item: MissionItem) -> float:
        if self._home is None or math.isnan(self._home.altitude):
            raise InputError(
                f"In {self._path}, {item.label} has an altitude above sea level, but home's is not given. "
                "Set the home position, or make the altitudes relative."
            )
        if self._home.altitude == 0:
            self._notes.append("Altitudes above sea level count from home's, which is 0 m. Check that it is.")
        return self._home.altitude

    def _require_global(self, item: MissionItem) -> None:
        if item.frame not in ABOVE_SEA + ABOVE_HOME + ABOVE_TERRAIN:
            raise InputError(
                f"In {self._path}, {item.label} is in frame {item.frame}, which is not understood. Give a "
                "latitude and longitude, with an altitude above home (frame 3), sea level (0) or terrain "
                "(10)."
            )

    def _require_degrees(self, place: MissionItem | MissionHome, label: str) -> None:
        if not (abs(place.latitude) <= 90 and abs(place.longitude) <= 180):
            raise InputError(
                f"In {self._path}, {label} has a latitude of {place.latitude:g} and a longitude of "
                f"{place.longitude:g}. Give them in degrees, up to 90 and 180."
            )

    def _require_nearby(self, item: MissionItem, distance: float) -> None:
        if distance >= FURTHEST:
            raise InputError(
                f"In {self._path}, {item.label} is {distance / 1000:.4g} km from home, and the limit is "
                f"{FURTHEST / 1000:g}. Check its position, and that of home."
            )


def _has_place(place: MissionItem | MissionHome) -> bool:
    """Zero or nothing, for both latitude and longitude, means wherever the vehicle is."""
    return any(value != 0 and not math.isnan(value) for value in (place.latitude, place.longitude))
