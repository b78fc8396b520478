"""The world's sensors as the messages of PX4's simulator link."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import common as mavlink
from scipy.spatial.transform import Rotation

from airschool import frames
from airschool.firmware.world import MOCAP_LATENCY, MOCAP_NOISE, Moment, World

LATITUDE, LONGITUDE, ALTITUDE = 47.397742, 8.545594, 488.0  # PX4's usual place, in Zurich
EARTH_RADIUS = 6_371_000.0  # m
FIELD = np.array([0.2153, 0.0125, 0.4320])  # gauss there: north, east and down
FIELD_NOISE, BAROMETER_NOISE = 0.003, 0.1  # gauss and m
GPS_RATE, GPS_LATENCY = 10.0, 0.1  # Hz and s
GPS_ERROR, GPS_ERROR_TIME, GPS_SPEED_NOISE = np.array([0.3, 0.3, 0.5]), 100.0, 0.03  # m, s and m/s
SLOW_RATE, MOCAP_RATE = 50.0, 50.0  # Hz; the first is the magnetometer's and the barometer's
MOST_ACCELERATION, MOST_RATE = 15.9 * 9.80665, math.radians(1990)
INERTIAL, MAGNETOMETER_AND_BAROMETER = 0x3F, 0x1BC0

# What PX4 must be told about each kind of positioning. Its releases name the GPS's delay differently.
PARAMETERS: dict[str, dict[str, float]] = {
    "gps": {"EKF2_GPS_DELAY": 1000 * GPS_LATENCY, "SENS_GPS0_DELAY": 1000 * GPS_LATENCY},
    "mocap": {
        "EKF2_GPS_CTRL": 0,
        "EKF2_EV_CTRL": 11,
        "EKF2_HGT_REF": 3,
        "EKF2_MAG_TYPE": 5,
        "EKF2_EV_DELAY": 1000 * MOCAP_LATENCY,
        "EKF2_EVP_NOISE": 0.01,
    },
}


class Sensors:
    def __init__(self, world: World, positioning: str) -> None:
        self._world, self._positioning = world, positioning
        self._gps_error = np.zeros(3)
        self.lost, self.shift = False, np.zeros(3)  # the faults of the positioning

    def messages(self, now: Moment) -> Iterator[Any]:
        """The last one moves PX4's clock on."""
        world, microseconds = self._world, round(now.time * 1e6)
        if self._positioning == "gps" and world.is_due(GPS_RATE) and not self.lost:
            yield self._gps(microseconds)
        if self._positioning == "mocap" and world.is_due(MOCAP_RATE) and not self.lost:
            position, quaternion = world.captured()
            yaw, pitch, roll = _rotation(quaternion).as_euler("ZYX")
            variances = [MOCAP_NOISE**2] * 21
            place = frames.to_ned(position + self.shift)
            yield mavlink.MAVLink_vision_position_estimate_message(
                microseconds, *place, roll, pitch, yaw, variances, int(self.shift.any())
            )
        fields, field, height = INERTIAL, np.zeros(3), ALTITUDE
        if world.is_due(SLOW_RATE):
            fields |= MAGNETOMETER_AND_BAROMETER
            field = _rotation(now.quaternion).apply(FIELD, inverse=True)
            field += FIELD_NOISE * world.generator.normal(size=3)
            height += now.position[2] + BAROMETER_NOISE * world.generator.normal()
        yield mavlink.MAVLink_hil_sensor_message(
            microseconds,
            *frames.to_ned(now.accelerometer).clip(-MOST_ACCELERATION, MOST_ACCELERATION),
            *frames.to_ned(now.gyro).clip(-MOST_RATE, MOST_RATE),
            *field,
            abs_pressure=1013.25 * (1 - 2.25577e-5 * height) ** 5.25588,
            diff_pressure=0.0,
            pressure_alt=height,
            temperature=15.0,
            fields_updated=fields,
        )

    def _gps(self, microseconds: int) -> Any:
        then, normal = self._world.ago(GPS_LATENCY), self._world.generator.normal
        kept = math.exp(-1 / (GPS_RATE * GPS_ERROR_TIME))
        self._gps_error = kept * self._gps_error + (1 - kept**2) ** 0.5 * GPS_ERROR * normal(size=3)
        north, east, down = frames.to_ned(then.position + self._gps_error + self.shift)
        velocity = (100 * frames.to_ned(then.velocity + GPS_SPEED_NOISE * normal(size=3))).clip(-3e4, 3e4)
        return mavlink.MAVLink_hil_gps_message(
            time_usec=microseconds,
            fix_type=3,
            lat=round(1e7 * (LATITUDE + math.degrees(north / EARTH_RADIUS))),
            lon=round(
                1e7 * (LONGITUDE + math.degrees(east / EARTH_RADIUS) / math.cos(math.radians(LATITUDE)))
            ),
            alt=round(1000 * (ALTITUDE - down)),
            eph=round(100 * GPS_ERROR[0]),
            epv=round(100 * GPS_ERROR[2]),
            vel=round(math.hypot(*velocity[:2])),
            vn=round(velocity[0]),
            ve=round(velocity[1]),
            vd=round(velocity[2]),
            cog=65535,
            satellites_visible=14,
        )


def _rotation(quaternion: np.ndarray) -> Rotation:
    return Rotation.from_quat(np.roll(frames.quaternion_to_ned(quaternion), -1))
