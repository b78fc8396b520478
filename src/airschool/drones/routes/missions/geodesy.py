"""Latitudes and longitudes as metres, on the WGS 84 ellipsoid."""

import math

import numpy as np
from jaxtyping import Float

EQUATORIAL_RADIUS = 6378137.0  # m
FLATTENING = 1 / 298.257223563
ECCENTRICITY_SQUARED = FLATTENING * (2 - FLATTENING)

Degrees = tuple[float, float]  # latitude and longitude


def north_east_down(origin: Degrees, place: Degrees) -> Float[np.ndarray, " 3"]:
    """From one point of the ellipsoid to another. The down is only the Earth curving away."""
    latitude, longitude = map(math.radians, origin)
    up = _normal(latitude, longitude)
    east = np.array([-math.sin(longitude), math.cos(longitude), 0.0])
    offset = _from_earths_centre(place) - _from_earths_centre(origin)
    return np.array([np.cross(up, east), east, -up]) @ offset


def _normal(latitude: float, longitude: float) -> Float[np.ndarray, " 3"]:
    level = math.cos(latitude)
    return np.array([level * math.cos(longitude), level * math.sin(longitude), math.sin(latitude)])


def _from_earths_centre(place: Degrees) -> Float[np.ndarray, " 3"]:
    latitude, longitude = map(math.radians, place)
    to_axis = EQUATORIAL_RADIUS / math.sqrt(1 - ECCENTRICITY_SQUARED * math.sin(latitude) ** 2)
    return to_axis * _normal(latitude, longitude) * [1, 1, 1 - ECCENTRICITY_SQUARED]
