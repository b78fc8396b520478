"""Turns a bag's messages into columns of numbers.

rosbags compiles a message's definition to Python and runs it. So it is only ever given the definitions that
are written here or come with it, and never one from a bag.
"""

import array
import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from airschool.core.errors import InputError
from airschool.logs.formats import bag_records, common
from airschool.logs.formats.bag_records import BagTopic

MAX_MESSAGES = 5_000_000  # of one topic: over three hours at 400 Hz
CHANNELS = 16

_HEADER = "std_msgs/Header header\n"
_DEFINITIONS = {
    "mavros_msgs/msg/RCOut": _HEADER + "uint16[] channels",
    "mavros_msgs/msg/ExtendedState": _HEADER + "uint8 vtol_state\nuint8 landed_state",
    "mavros_msgs/msg/ESCStatusItem": _HEADER + "int32 rpm\nfloat32 voltage\nfloat32 current",
    "mavros_msgs/msg/ESCStatus": _HEADER + "mavros_msgs/ESCStatusItem[] esc_status",
    # BatteryState, before ROS Noetic gave it temperatures
    "sensor_msgs/msg/OldBatteryState": _HEADER
    + "float32 voltage\nfloat32[5] charge\nuint8[4] status\nfloat32[] cells\nstring location\nstring serial",
}


def _xyz(vector: Any) -> tuple[float, ...]:
    return vector.x, vector.y, vector.z


def _wxyz(quaternion: Any) -> tuple[float, ...]:
    return quaternion.w, *_xyz(quaternion)


def _pose(pose: Any) -> tuple[float, ...]:
    return *_xyz(pose.position), *_wxyz(pose.orientation)


def _padded(values: Sequence[float]) -> list[float]:
    return [*values, *[0] * CHANNELS][:CHANNELS]


# For each kind of message, the numbers that we keep.
NUMBERS: dict[str, Callable[[Any], Sequence[float]]] = {
    "sensor_msgs/msg/Imu": lambda imu: (
        *_xyz(imu.angular_velocity),
        *_xyz(imu.linear_acceleration),
        *_wxyz(imu.orientation),
    ),
    "sensor_msgs/msg/BatteryState": lambda battery: (battery.voltage,),
    "geometry_msgs/msg/PoseStamped": lambda stamped: _pose(stamped.pose),
    "geometry_msgs/msg/TwistStamped": lambda stamped: _xyz(stamped.twist.linear),
    "nav_msgs/msg/Odometry": lambda odometry: (
        *_pose(odometry.pose.pose),
        *_xyz(odometry.twist.twist.linear),
    ),
    "mavros_msgs/msg/RCOut": lambda outputs: _padded(outputs.channels[:CHANNELS].tolist()),
    "mavros_msgs/msg/ExtendedState": lambda state: (state.vtol_state, state.landed_state),
    "mavros_msgs/msg/ESCStatus": lambda status: _padded([esc.rpm for esc in status.esc_status]),
}


@functools.cache
def _types(is_ros1: bool) -> Any:
    typesys = common.library("rosbags.typesys")
    store = typesys.get_typestore(typesys.Stores.ROS1_NOETIC if is_ros1 else typesys.Stores.ROS2_JAZZY)
    for name, definition in _DEFINITIONS.items():
        store.register(typesys.get_types_from_msg(definition, name))
    return store


def _plain(message: bytes) -> bytes:
    """ROS 2 can pack each message on its own."""
    if message.startswith(bag_records.ZSTD_MAGIC):
        return bag_records.unpacked(message, "zstd", bag_records.MAX_MESSAGE)
    return message


def _check_count(count: int, topic: BagTopic) -> None:
    if count > MAX_MESSAGES:
        name = common.printable(topic.name)
        raise InputError(f"The bag's topic {name} has more than the limit of {MAX_MESSAGES:,} messages.")


class StampedRows:
    """A topic of one of the kinds in `NUMBERS`."""

    def __init__(self, topic: BagTopic) -> None:
        self.topic, self.count, self.faults = topic, 0, 0
        self.numbers = array.array("d")
        types = _types(topic.is_ros1)
        self.deserialize = types.deserialize_ros1 if topic.is_ros1 else types.deserialize_cdr
        self.kinds = [topic.kind]
        if topic.kind == "sensor_msgs/msg/BatteryState":
            self.kinds.append("sensor_msgs/msg/OldBatteryState")

    def receive(self, recorded: float, content: bytes) -> None:
        _check_count(self.count + self.faults, self.topic)
        for kind in self.kinds if len(content) <= bag_records.MAX_MESSAGE else ():
            try:
                message = self.deserialize(content if self.topic.is_ros1 else _plain(content), kind)
            except Exception:  # Its generated code raises whatever damaged bytes lead to.
                continue
            stamp = message.header.stamp.sec + message.header.stamp.nanosec * 1e-9
            self.numbers.extend([recorded, stamp, *NUMBERS[self.topic.kind](message)])
            self.count += 1
            return
        self.faults += 1

    def table(self) -> np.ndarray:
        """For each message: when it was recorded, the stamp in its header, and its numbers."""
        return np.array(self.numbers).reshape(self.count, -1)


class FlatRows:
    """A topic of px4_msgs. Their fields change with each release, so the bag's definition is needed.

    It is read as a list of plain numbers and arrays of them, up to the first field of any other kind.
    """

    _FIELD = re.compile(r"(bool|u?int(?:8|16|32|64)|float(?:32|64))(?:\[([1-9][0-9]?)\])?\s+(\w+)")

    def __init__(self, topic: BagTopic) -> None:
        self.topic, self.count, self.faults = topic, 0, 0
        self.records = bytearray()
        self.fields: dict[str, tuple[np.dtype, int]] = {}
        self.size = 0
        for line in topic.definition.partition("\n====")[0].splitlines():
            line = line.partition("#")[0].strip()
            if not line or "=" in line:  # a constant
                continue
            if not (field := self._FIELD.fullmatch(line)) or self.size > 1024:
                break
            kind = np.dtype("uint8" if field[1] == "bool" else field[1]).newbyteorder("<")
            self.size += -self.size % kind.itemsize  # Each number is aligned to its own size.
            names = [f"{field[3]}[{index}]" for index in range(int(field[2]))] if field[2] else [field[3]]
            for name in names:
                self.fields[name] = kind, self.size
                self.size += kind.itemsize

    def receive(self, recorded: float, content: bytes) -> None:
        _check_count(self.count + self.faults, self.topic)
        content = _plain(content)
        if content.startswith(b"\0\1") and len(content) >= 4 + self.size:  # Four bytes say: little-endian.
            self.records += content[4 : 4 + self.size]
            self.count += 1
        else:
            self.faults += 1

    def columns(self) -> dict[str, np.ndarray]:
        return {
            name: np.ndarray(self.count, kind, self.records, offset, (self.size,))
            for name, (kind, offset) in self.fields.items()
        }
