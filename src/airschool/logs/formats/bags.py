"""Bags of ROS 1 and ROS 2: what the topics of MAVROS and of px4_msgs mean."""

import re
from pathlib import Path

import numpy as np

from airschool.core.errors import InputError
from airschool.logs.formats import bag_records, common, ulog
from airschool.logs.formats.bag_records import BagTopic, Receiver
from airschool.logs.formats.bag_topics import FlatRows, StampedRows
from airschool.logs.formats.ulog_topics import UlogContent
from airschool.logs.raw import RawLog, Signal, Stream

MAGICS = bag_records.ROS1_MAGIC, bag_records.MCAP_MAGIC, bag_records.SQLITE_MAGIC
MAX_TOPICS = 1000  # of those that we read
FASTER = (
    "Give the flight controller's own log instead, or have it stream SERVO_OUTPUT_RAW and HIGHRES_IMU "
    "to MAVROS at 200 Hz."
)
_MAVROS = {
    "imu/data": "sensor_msgs/msg/Imu",
    "imu/data_raw": "sensor_msgs/msg/Imu",
    "local_position/pose": "geometry_msgs/msg/PoseStamped",
    "local_position/odom": "nav_msgs/msg/Odometry",
    "local_position/velocity_local": "geometry_msgs/msg/TwistStamped",
    "local_position/velocity": "geometry_msgs/msg/TwistStamped",  # its name in older versions
    "rc/out": "mavros_msgs/msg/RCOut",
    "esc_status": "mavros_msgs/msg/ESCStatus",
    "esc_status/status": "mavros_msgs/msg/ESCStatus",
    "battery": "sensor_msgs/msg/BatteryState",
    "extended_state": "mavros_msgs/msg/ExtendedState",
}
_PX4_TOPIC = re.compile(r"(.*?)/?fmu/(?:out|in)/([a-z_]+?)(?:_v[0-9]+)?")
_ON_GROUND = 1  # MAVLink's landed state; 0 is unknown
_PULSES = 1000, 2000  # microseconds


class _Recording:
    """The topics that we read, by the namespace of their vehicle and then by their name within it."""

    def __init__(self) -> None:
        self.mavros: dict[str, dict[str, StampedRows]] = {}
        self.px4: dict[str, dict[str, FlatRows]] = {}
        self.count = 0

    def subscribe(self, topic: BagTopic) -> Receiver | None:
        if self.count > MAX_TOPICS:
            raise InputError(f"The bag has more than the limit of {MAX_TOPICS} topics of flight data.")
        for name, kind in _MAVROS.items():
            if topic.kind == kind and f"/{topic.name}".endswith(f"/{name}"):
                stamped = self.mavros.setdefault(topic.name.removesuffix(name).strip("/"), {})
                if name not in stamped:
                    stamped[name] = StampedRows(topic)
                    self.count += 1
                return stamped[name].receive
        match = _PX4_TOPIC.fullmatch(topic.name[:256])
        if match and match[2] in ulog.TOPICS and topic.kind.startswith("px4_msgs/"):
            flat = self.px4.setdefault(match[1].strip("/"), {})
            if match[2] not in flat:
                flat[match[2]] = FlatRows(topic)
                self.count += 1
            return flat[match[2]].receive
        return None


def read(path: Path) -> list[RawLog]:
    """One log for each vehicle in the bag."""
    common.library("rosbags")
    with common.guarded(path, "a ROS bag"):
        recording, notes = _Recording(), []
        for file in _files(path):
            notes += bag_records.scan(file, recording.subscribe)
        logs, faults = [], []
        for namespace in dict.fromkeys([*recording.mavros, *recording.px4]):
            source = f"{path} (/{common.printable(namespace)})"
            try:
                if namespace in recording.px4:
                    logs.append(_from_px4(recording.px4[namespace], namespace, source))
                else:
                    logs.append(_from_mavros(recording.mavros[namespace], namespace, source))
            except InputError as error:
                faults.append(str(error))
    if not logs:
        nothing = f"{path} has no topics of MAVROS or px4_msgs. Record mavros/imu/data and mavros/rc/out."
        raise InputError(" ".join([*(faults[:3] or [nothing]), *dict.fromkeys(notes)]))
    notes += [f"{fault} It was skipped." for fault in faults]
    return [log._replace(notes=tuple(dict.fromkeys([*notes, *log.notes]))) for log in logs]


def parts(folder: Path) -> list[Path]:
    """The files of a ROS 2 bag. Its metadata.yaml is not needed, and a cut-off recording has none."""
    found = [
        file for file in folder.iterdir() if file.suffix in (".db3", ".mcap", ".zstd") and file.is_file()
    ]
    return sorted(found, key=lambda file: (len(file.name), file.name))  # so that _10 follows _9


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [file for file in parts(path) if file.suffix != ".zstd"]
    if not files:
        raise InputError(f"{path} holds no .db3 or .mcap file. Unpack any .zstd file in it with `zstd -d`.")
    if len({re.sub(r"_[0-9]+$", "", file.stem) for file in files}) > 1:
        raise InputError(f"{path} holds the files of several bags. Give one of them.")
    return files


def _from_px4(topics: dict[str, FlatRows], namespace: str, source: str) -> RawLog:
    if not any(rows.fields for rows in topics.values()):
        raise InputError(
            f"{source} lacks the definitions of px4_msgs. Record with `ros2 bag record -s mcap`."
        )
    columns = {name: [rows.columns()] for name, rows in topics.items() if rows.count}
    damage = [common.DAMAGED] * any(rows.faults for rows in topics.values())
    advice = "List it in PX4's dds_topics.yaml and record it, or give the flight's ULog."
    log = ulog.interpret(UlogContent(columns, {}, set(), "", "", damage), source, advice)
    return log._replace(
        title=f"ROS bag, px4_msgs under /{common.printable(namespace)}",
        thrust_shape=None,
        faster="Give the flight's ULog instead. " + ulog.FASTER,
        notes=(*log.notes, "A bag holds no parameters, so THR_MDL_FAC was taken to be 0."),
    )


def _from_mavros(topics: dict[str, StampedRows], namespace: str, source: str) -> RawLog:
    """MAVROS has already turned everything into our frames."""
    notes = [common.DAMAGED] * any(rows.faults for rows in topics.values())
    timed = _timed({name: rows.table() for name, rows in topics.items() if rows.count}, notes)

    def part(name: str, columns: slice = slice(None)) -> Stream | None:
        return Stream(timed[name].times, timed[name].values[:, columns]) if name in timed else None

    state = part("extended_state")
    if state is not None and np.median(state.values[:, 0]) > 0:
        raise common.not_a_multirotor(source, "a VTOL")
    commands = _commands(part("rc/out"), source, notes)
    pose, odometry = "local_position/pose", "local_position/odom"
    streams = common.usable(
        {
            "body_rate": common.fastest(part("imu/data_raw", slice(3)), part("imu/data", slice(3))),
            "accelerometer": common.fastest(part("imu/data_raw", slice(3, 6)), part("imu/data", slice(3, 6))),
            "quaternion": common.fastest(
                part("imu/data", slice(6, 10)), part(pose, slice(3, 7)), part(odometry, slice(3, 7))
            ),
            "position": common.fastest(part(pose, slice(3)), part(odometry, slice(3))),
            "velocity": common.fastest(
                part("local_position/velocity_local"),
                part("local_position/velocity"),
                _world_velocity(part(odometry)),
            ),
            "commands": commands,
            "rotor_speeds": _speeds(part("esc_status") or part("esc_status/status"), commands),
            "voltage": part("battery"),
            "airborne": _airborne(state),
        }
    )
    common.require(
        streams,
        source,
        "imu/data and imu/data_raw are missing. Add them to the topics that are recorded.",
        "rc/out is missing or idle. Record it, and have the flight controller stream SERVO_OUTPUT_RAW.",
    )
    title = f"ROS bag, MAVROS under /{common.printable(namespace)}"
    return RawLog(title, streams, None, None, FASTER, tuple(notes))


def _timed(tables: dict[str, Signal], notes: list[str]) -> dict[str, Stream]:
    """By the stamps in the headers, which the link has not delayed, where they are on the IMU's clock."""
    lateness = {
        name: float(np.median(table[:, 0] - table[:, 1]))
        for name, table in tables.items()
        if table[:, 1].any()
    }
    usual = next((lateness[name] for name in _MAVROS if name in lateness), 0.0)
    streams = {}
    for name, table in tables.items():
        if abs(lateness.get(name, np.inf) - usual) < 1:
            streams[name] = Stream(table[:, 1], table[:, 2:])
        else:
            notes.append(f"The stamps of {name} are missing or on another clock. Times of arrival were used.")
            streams[name] = Stream(table[:, 0] - usual, table[:, 2:])
    return streams


def _commands(outputs: Stream | None, source: str, notes: list[str]) -> Stream | None:
    if outputs is None:
        return None
    # Quantiles, so that one damaged message does not make a motor of an unused output.
    low, high = np.quantile(outputs.values, [0.002, 0.998], axis=0)
    moving = np.flatnonzero(high > low)
    if len(moving) == 0:
        return None
    # The motors are the first outputs that move. A gimbal or a gripper may follow.
    rotors = int(np.sum(moving - moving[0] == np.arange(len(moving)))) // 2 * 2
    if rotors < 4:
        raise InputError(f"{source} is not of a multirotor: fewer than four outputs in a row move in rc/out.")
    first = moving[0]
    notes.append(
        f"A bag does not describe the vehicle. Outputs {first + 1} to {first + rotors} were taken for its "
        f"motors, with pulses from {_PULSES[0]} to {_PULSES[1]} µs."
    )
    shares = (outputs.values[:, first : first + rotors] - _PULSES[0]) / (_PULSES[1] - _PULSES[0])
    return Stream(outputs.times, np.where(shares > 1.2, np.nan, np.clip(shares, 0, 1)))


def _speeds(status: Stream | None, commands: Stream | None) -> Stream | None:
    if status is None:
        return None
    rpm = status.values[:, status.values.any(axis=0)]
    if rpm.shape[1] < 4 or (commands is not None and rpm.shape[1] != commands.values.shape[1]):
        return None
    return Stream(status.times, np.abs(rpm) * common.RPM)


def _world_velocity(odometry: Stream | None) -> Stream | None:
    """Odometry has the velocity in the body's frame."""
    if odometry is None:
        return None
    w, axis, velocity = odometry.values[:, 3:4], odometry.values[:, 4:7], odometry.values[:, 7:]
    return Stream(odometry.times, velocity + 2 * np.cross(axis, np.cross(axis, velocity) + w * velocity))


def _airborne(state: Stream | None) -> Stream | None:
    if state is None:
        return None
    known = state.values[:, 1] > 0
    return Stream(state.times[known], 1.0 * (state.values[known, 1:] != _ON_GROUND))
