"""The air at an airfield, by the International Standard Atmosphere."""

from typing import NamedTuple

from airschool.core.arrays import Scalar

SEA_LEVEL_DENSITY = 1.225  # kg/m³
SEA_LEVEL_TEMPERATURE = 288.15  # K


class Weather(NamedTuple):
    density: Scalar = SEA_LEVEL_DENSITY  # kg/m³
    sound_speed: Scalar = 340.3  # m/s
    headwind: Scalar = 0.0  # m/s

    @staticmethod
    def at(elevation: Scalar, warming: Scalar, headwind: Scalar) -> Weather:
        """`warming` is the temperature above the standard one for that elevation, in K."""
        standard = 1 - 0.0065 * elevation / SEA_LEVEL_TEMPERATURE
        temperature = standard + warming / SEA_LEVEL_TEMPERATURE
        return Weather(
            SEA_LEVEL_DENSITY * standard**5.25588 / temperature, 340.3 * temperature**0.5, headwind
        )
