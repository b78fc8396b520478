"""ArduPilot's DataFlash logs: what their messages mean."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from airschool import frames
from airschool.core.errors import InputError
from airschool.logs.formats import ardupilot_airframes as airframes
from airschool.logs.formats import ardupilot_mixer, common, dataflash_messages
from airschool.logs.formats.dataflash_messages import Message
from airschool.logs.raw import RawLog, Signal, Stream

MAGIC = dataflash_messages.MAGIC + b"\x80"
TEXT_MAGIC = b"FMT, 128, 89, FMT"
FASTER = (
    "In ArduPilot's LOG_BITMASK, set Fast Attitude and Fast IMU (bits 0 and 18) and keep RC output (bit 10), "
    "and fly again."
)
_WANTED = re.compile(
    r"PARM|MSG|EV|IMU|GYR1?|ACC1?|RCOU|RCO[23]|RATE|ESC[1-8]?|[XNE]KF1|XKQ1?|NKQ1|ATT|ANG|BAT|CURR"
)
_INSTANCES = "I", "C", "Inst", "Instance"  # the fields that tell sensors, or estimators, of one kind apart
_ARMED, _DISARMED, _LANDED, _NOT_LANDED = 10, 11, 18, 28  # events
_GYRO, _FORCE = ("GyrX", "GyrY", "GyrZ"), ("AccX", "AccY", "AccZ")
_ESTIMATORS = {3: "XKF1", 2: "NKF1", 1: "EKF1"}  # by AHRS_EKF_TYPE
_QUATERNIONS = {"XKF1": ("XKQ", "XKQ1"), "NKF1": ("NKQ1",)}

type Messages = dict[str, Message]


def read(path: Path) -> list[RawLog]:
    with common.guarded(path, "a DataFlash log"):
        return [_interpret(*dataflash_messages.load(path, _WANTED), path)]


def refuse_text(path: Path) -> list[RawLog]:
    raise InputError(f"{path} is a DataFlash log turned into text. Give the .bin file that it was made from.")


def _interpret(messages: Messages, notes: list[str], path: Path) -> RawLog:
    damage = " ".join(notes)
    settings = _settings(messages.get("PARM", {}))
    greeting = "\n".join(_text(line) for line in messages.get("MSG", {}).get("Message", []))
    if kind := airframes.other_vehicle(settings, greeting):
        raise common.not_a_multirotor(path, kind)
    channels = airframes.channels(settings, greeting)
    shape = airframes.thrust_shape(settings)
    used = _ESTIMATORS.get(int(settings.get("AHRS_EKF_TYPE", 0)), "")
    estimator = next((name for name in (used, *_ESTIMATORS.values()) if name in messages), "")

    def vector(names: Sequence[str], fields: Sequence[str]) -> Stream | None:
        found = common.fastest(*(_stream(messages, name, fields) for name in names))
        return _converted(found, frames.from_ned)

    streams = common.usable(
        {
            "body_rate": vector(("GYR", "GYR1", "IMU"), _GYRO),
            "accelerometer": vector(("ACC", "ACC1", "IMU"), _FORCE),
            "quaternion": _attitude(messages, estimator),
            "position": vector([estimator], ("PN", "PE", "PD")),
            "velocity": vector([estimator], ("VN", "VE", "VD")),
            "commands": _commands(messages, channels, airframes.pulse_range(settings)),
            "rotor_speeds": _speeds(messages, channels, notes),
            "voltage": _voltage(messages),
            "airborne": _airborne(messages),
        }
    )
    motors = "`RCOU` is missing or idle. Set RC output (bit 10) in LOG_BITMASK."
    if not channels:
        motors = "the parameter FRAME_CLASS, which says how many there are, is missing or unknown."
    gyro = "`IMU` is missing. Set IMU (bit 7) in LOG_BITMASK."
    common.require(streams, path, f"{gyro} {damage}".strip(), f"{motors} {damage}".strip())
    if "commands" in streams and shape and (filled := _filled_in(messages, streams["commands"], shape)):
        streams["commands"] = filled
        notes.append("The commands between those of `RCOU` were worked out from the demands in `RATE`.")
    plan = airframes.plan(settings, greeting)
    if plan is None:
        notes.append("The layout of this FRAME_CLASS and FRAME_TYPE is not known. Motors are in their order.")
    version = re.search(r"Copter V([0-9.]+)", greeting)
    title = f"DataFlash, ArduCopter {version[1]}" if version else "DataFlash"
    return RawLog(title, streams, plan, shape, FASTER, tuple(notes))


def _text(field: bytes) -> str:
    return bytes(field).partition(b"\0")[0].decode("latin-1")


def _settings(message: Message) -> dict[str, float]:
    """Each parameter's first value."""
    settings: dict[str, float] = {}
    for name, value in zip(message.get("Name", []), message.get("Value", []), strict=False):
        if np.isfinite(value):
            settings.setdefault(_text(name), float(value))
    return settings


def _stream(
    messages: Messages, name: str, fields: Sequence[str], instance: int | None = None
) -> Stream | None:
    """Of the first instance, unless another is asked for."""
    message = messages.get(name, {})
    clock = next((clock for clock in ("SampleUS", "TimeUS", "TimeMS") if clock in message), None)
    if clock is None or not all(field in message for field in fields):
        return None
    times = message[clock] * (1e-3 if clock == "TimeMS" else 1e-6)
    rows = np.arange(len(times))
    for key in _INSTANCES:
        if key in message:
            rows = np.flatnonzero(message[key] == (instance or 0))
    rows = rows[common.in_order(times[rows], trim=name != "EV")]
    values = np.column_stack([message[field][rows] for field in fields]).astype(float)
    return Stream(times[rows], values) if len(rows) else None


def _converted(stream: Stream | None, convert: Callable[[Signal], Signal]) -> Stream | None:
    return None if stream is None else Stream(stream.times, convert(stream.values))


def _side_by_side(streams: Sequence[Stream | None]) -> Stream | None:
    """Streams that are written at about the same moments, as the columns of one."""
    present = [stream for stream in streams if stream is not None]
    if not present or len(present) < len(streams):
        return None
    times, columns = present[0].times, []
    reach = np.median(np.diff(times)) if len(times) > 1 else 0
    for stream in present:
        rows = common.nearest(stream.times, times)
        columns.append(np.where(np.abs(stream.times[rows] - times) <= reach, stream.values[rows, 0], np.nan))
    return Stream(times, np.column_stack(columns))


def _attitude(messages: Messages, estimator: str) -> Stream | None:
    found = [_stream(messages, name, ("Q1", "Q2", "Q3", "Q4")) for name in _QUATERNIONS.get(estimator, ())]
    for name in "ANG", "ATT", estimator:
        found.append(_converted(_stream(messages, name, ("Roll", "Pitch", "Yaw")), _from_angles))
    return _converted(common.fastest(*found), frames.quaternion_from_ned)


def _from_angles(degrees: Signal) -> Signal:
    """The quaternion of a yaw, then a pitch, then a roll."""
    (cr, cp, cy), (sr, sp, sy) = np.cos(np.radians(degrees.T) / 2), np.sin(np.radians(degrees.T) / 2)
    w, x = cr * cp * cy + sr * sp * sy, sr * cp * cy - cr * sp * sy
    y, z = cr * sp * cy + sr * cp * sy, cr * cp * sy - sr * sp * cy
    return np.column_stack([w, x, y, z])


def _commands(messages: Messages, channels: list[int], limits: tuple[float, float]) -> Stream | None:
    def output(channel: int) -> Stream | None:
        for name in "RCOU", "RCO2", "RCO3":
            for field in f"C{channel}", f"Ch{channel}", f"Chan{channel}":
                if field in messages.get(name, {}):
                    return _stream(messages, name, [field])
        return None

    def command(pulses: Signal) -> Signal:
        shares = (pulses - limits[0]) / (limits[1] - limits[0])
        return np.where(shares > 1.1, np.nan, np.clip(shares, 0, 1))

    return _converted(_side_by_side([output(channel) for channel in channels]), command)


def _filled_in(messages: Messages, commands: Stream, shape: tuple[float, float, float]) -> Stream | None:
    demands = _stream(messages, "RATE", ("ROut", "POut", "YOut", "AOut"))
    if demands is None or len(demands.times) < 2 * len(commands.times):
        return None
    demands.values[~(np.abs(demands.values) < 1e4)] = np.nan
    return ardupilot_mixer.remix(commands, demands, shape)


def _speeds(messages: Messages, channels: list[int], notes: list[str]) -> Stream | None:
    if "Instance" in messages.get("ESC", {}):
        field = "RawRPM" if "RawRPM" in messages["ESC"] else "RPM"  # The other is smoothed.
        instances = [channel - 1 for channel in channels]
        reporting = np.unique(messages["ESC"]["Instance"]).tolist()
        if len(reporting) == len(channels) and reporting != sorted(instances):
            notes.append("The ESCs are not numbered as the motors' channels are. The same order was assumed.")
            instances = [reporting[sorted(channels).index(channel)] for channel in channels]
        found = [_stream(messages, "ESC", [field], instance) for instance in instances]
    else:
        found = [_stream(messages, f"ESC{channel}", ["RPM"]) for channel in channels]
    return _converted(_side_by_side(found), lambda rpm: np.abs(rpm) * common.RPM)


def _voltage(messages: Messages) -> Stream | None:
    name = "BAT" if "BAT" in messages else "CURR"
    stream = _stream(messages, name, ["Volt"])
    in_hundredths = stream is not None and messages[name]["Volt"].dtype.kind in "iu"
    return _converted(stream, lambda volts: volts / 100) if in_hundredths else stream


def _airborne(messages: Messages) -> Stream | None:
    stream = _stream(messages, "EV", ["Id"])
    if stream is None or not np.isin(stream.values, (_LANDED, _NOT_LANDED)).any():
        return None
    rows = np.isin(stream.values[:, 0], (_ARMED, _DISARMED, _LANDED, _NOT_LANDED))
    times, events = stream.times[rows], stream.values[rows, 0]
    flying = events == _NOT_LANDED
    # Events are changes, so the log began in the other state.
    if events[0] in (_LANDED, _NOT_LANDED):
        gyro = _stream(messages, "IMU", _GYRO)
        if gyro is not None and gyro.times[0] < times[0]:
            times, flying = np.append(gyro.times[0], times), np.append(not flying[0], flying)
    return Stream(times, flying[:, None].astype(float))
