"""PX4's ULog files: what their topics mean."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from airschool import frames
from airschool.core.errors import InputError
from airschool.logs.formats import common, px4_airframes, ulog_topics
from airschool.logs.formats.px4_airframes import Parameters
from airschool.logs.formats.ulog_topics import Topic, UlogContent
from airschool.logs.raw import RawLog, Signal, Stream, Times

MAGIC = b"ULog\x01\x12\x35"
FASTER = "Set PX4's parameter SDLOG_PROFILE to 17, restart it, and fly again."
TOPICS = (
    "actuator_motors",
    "actuator_outputs",
    "battery_status",
    "esc_status",
    "sensor_combined",
    "vehicle_angular_velocity",
    "vehicle_attitude",
    "vehicle_land_detected",
    "vehicle_local_position",
)
_FIRST_MOTOR = 101  # among the functions of an output
_DSHOT_MAX = 1999
_PATCHY = 0.012  # s. `sensor_combined` comes every 5 ms or sooner, unless the logger drops it.
_MOTOR_PARAMETERS = re.compile(r"THR_MDL_FAC|CA_ROTOR\w+|PWM_\w*(MIN|MAX|FUNC)\d*|DSHOT_MIN")


def read(path: Path) -> list[RawLog]:
    with common.guarded(path, "a ULog"):
        return [interpret(ulog_topics.load(path, TOPICS), path, "Set SDLOG_PROFILE to 17, and log a flight.")]


def interpret(content: UlogContent, source: object, advice: str) -> RawLog:
    """`advice` says how to have a missing topic logged."""
    parameters, notes = content.parameters, list(content.notes)
    if kind := px4_airframes.other_vehicle(parameters):
        raise common.not_a_multirotor(source, kind)
    if parameters.get("CA_R_REV", 0):
        raise InputError(
            f"{source} is of a vehicle with reversible motors (CA_R_REV), which is not modelled."
        )
    first = {name: instances[0] for name, instances in content.topics.items()}
    rotors = px4_airframes.rotor_count(parameters) or _motors_in_use(first.get("actuator_motors", {}))
    factor = parameters.get("THR_MDL_FAC", 0.0)
    factor = factor if 0 < factor <= 1 else 0.0  # PX4 ignores any other value.
    commands = _allocated(first.get("actuator_motors", {}), rotors, factor)
    if commands is None:
        commands = _outputs(content.topics.get("actuator_outputs", []), parameters, rotors)
    simulated = "SITL" in content.hardware or parameters.get("SYS_HITL", 0) > 0
    if simulated:
        notes.append("The flight was simulated. PX4 then makes up its rotor speeds, so they were left out.")
    position = first.get("vehicle_local_position", {})
    streams = common.usable(
        {
            "body_rate": _gyro(first, notes),
            "accelerometer": _accelerometer(first.get("sensor_combined", {})),
            "quaternion": _attitude(first.get("vehicle_attitude", {})),
            "position": _estimate(position, ("x", "y", "z"), ("xy_valid", "z_valid")),
            "velocity": _estimate(position, ("vx", "vy", "vz"), ("v_xy_valid", "v_z_valid")),
            "commands": commands,
            "rotor_speeds": None if simulated else _speeds(first.get("esc_status", {}), parameters, rotors),
            "voltage": _voltage(content.topics.get("battery_status", [])),
            "airborne": _airborne(first.get("vehicle_land_detected", {})),
        }
    )
    common.require(
        streams,
        source,
        " ".join(["`sensor_combined` and `vehicle_angular_velocity` are missing.", advice, *content.notes]),
        " ".join(["`actuator_motors` and `actuator_outputs` are missing or idle.", advice, *content.notes]),
    )
    plan = px4_airframes.plan(parameters)
    if plan is None:
        notes.append("The log does not say where the motors are. They are in PX4's order.")
    if changed := sorted(filter(_MOTOR_PARAMETERS.fullmatch, content.changed)):
        notes.append(f"{', '.join(changed[:4])} changed during the log. The first values were used.")
    title = f"ULog, PX4 {content.version}".strip()
    return RawLog(title, streams, plan, (0.0, 1 - factor, factor), FASTER, tuple(notes))


def _columns(topic: Topic, names: Sequence[str]) -> Signal | None:
    if not names or not all(name in topic for name in ("timestamp", *names)):
        return None
    return np.column_stack([topic[name] for name in names]).astype(float)


def _array(topic: Topic, name: str, size: int) -> Signal | None:
    return _columns(topic, [f"{name}[{index}]" for index in range(size)])


def _published(topic: Topic) -> Times:
    return topic["timestamp"] * 1e-6


def _sampled(topic: Topic) -> Times:
    """Not every version and estimator fills in the time of the sample."""
    published = _published(topic)
    sampled = topic.get("timestamp_sample", topic["timestamp"]) * 1e-6
    return np.where(np.abs(published - sampled) < 0.5, sampled, published)


def _half_interval(topic: Topic, name: str) -> Times | float:
    """`sensor_combined` holds means over an interval that ends at its time, so they belong to the middle."""
    if name not in topic:
        return 0.0
    interval = topic[name] * (1.0 if topic[name].dtype.kind == "f" else 1e-6)  # It was once in seconds.
    return np.where((interval > 0) & (interval < 0.05), interval / 2, 0.0)


def _gyro(topics: dict[str, Topic], notes: list[str]) -> Stream | None:
    combined, controlled = topics.get("sensor_combined", {}), topics.get("vehicle_angular_velocity", {})
    raw, filtered = _array(combined, "gyro_rad", 3), _array(controlled, "xyz", 3)
    raw_step = np.inf if raw is None else common.usual_step(_published(combined))
    if filtered is not None and raw_step > max(_PATCHY, 1.5 * common.usual_step(_sampled(controlled))):
        notes.append("`sensor_combined` is missing or has gaps, so the filtered gyro was used.")
        return Stream(_sampled(controlled), frames.from_ned(filtered))
    if raw is None:
        return None
    return Stream(_published(combined) - _half_interval(combined, "gyro_integral_dt"), frames.from_ned(raw))


def _accelerometer(topic: Topic) -> Stream | None:
    force = _array(topic, "accelerometer_m_s2", 3)
    if force is None:
        return None
    offset = topic.get("accelerometer_timestamp_relative", 0) * 1e-6
    times = _published(topic) + offset - _half_interval(topic, "accelerometer_integral_dt")
    # A huge offset marks a row without a reading.
    return Stream(np.where(np.abs(offset) < 1, times, np.nan), frames.from_ned(force))


def _attitude(topic: Topic) -> Stream | None:
    quaternion = _array(topic, "q", 4)
    return None if quaternion is None else Stream(_sampled(topic), frames.quaternion_from_ned(quaternion))


def _estimate(topic: Topic, names: Sequence[str], flags: Sequence[str]) -> Stream | None:
    values = _columns(topic, names)
    if values is None:
        return None
    for flag in flags:
        if flag in topic:
            values[topic[flag] == 0] = np.nan
    return Stream(_sampled(topic), frames.from_ned(values))


def _voltage(batteries: list[Topic]) -> Stream | None:
    for battery in batteries:
        volts = _columns(battery, ["voltage_v"])
        if volts is not None:
            stream = Stream(_published(battery), np.where(volts > 0, volts, np.nan))
            if common.usable({"voltage": stream}):
                return stream
    return None


def _airborne(topic: Topic) -> Stream | None:
    landed = _columns(topic, ["landed"])
    return None if landed is None else Stream(_published(topic), 1.0 * (landed == 0))


def _motors_in_use(topic: Topic) -> int:
    count = 0
    while count < px4_airframes.MAX_ROTORS and np.nan_to_num(topic.get(f"control[{count}]", 0)).any():
        count += 1
    return count


def _allocated(topic: Topic, rotors: int, factor: float) -> Stream | None:
    """The allocator asks for a relative thrust, f u² + (1 - f) u, and the ESC is sent u."""
    thrust = _array(topic, "control", rotors)
    if thrust is None or not np.nan_to_num(thrust).any():
        return None
    thrust = np.where((thrust < -1e-6) | (thrust > 2), np.nan, np.clip(thrust, 0, 1))  # Below 0, it stops.
    # This form of the quadratic's root also holds where f is 0.
    divisor = 1 - factor + np.sqrt((1 - factor) ** 2 + 4 * factor * thrust)
    # A command acts from when it is sent. Its `timestamp_sample` is that of the gyro reading that led to it.
    return Stream(_published(topic), np.minimum(2 * thrust / np.maximum(divisor, 1e-12), 1))


def _pins(parameters: Parameters, rotors: int) -> tuple[str, list[int]] | None:
    """The group of outputs that has all the motors, and each motor's pin in it, counting from 0."""
    if not px4_airframes.allocates(parameters):
        pins = list(range(rotors))
        if parameters.get("MOT_ORDERING") == 1 and rotors >= 4:  # Betaflight's
            pins[:4] = 1, 2, 3, 0
        return "PWM_MAIN", pins
    groups: dict[str, dict[float, int]] = {}
    for name, function in parameters.items():
        if match := re.fullmatch(r"(\w+)_FUNC([0-9]{1,2})", name):
            groups.setdefault(match[1], {}).setdefault(function - _FIRST_MOTOR, int(match[2]) - 1)
    for group, motors in groups.items():
        if all(motor in motors for motor in range(rotors)):
            return group, [motors[motor] for motor in range(rotors)]
    return None


def _limits(parameters: Parameters, group: str, pin: int) -> tuple[float, float]:
    """What a pin puts out for commands of 0 and of 1."""
    # Motors share a protocol, and the timers that run DShot have a rate below -1.
    timers = [parameters.get(f"{group}_TIM{timer}", 0) for timer in range(8)]
    if parameters.get("DSHOT_CONFIG", 0) > 0 or min(timers) < -1:
        return int(parameters.get("DSHOT_MIN", 0.055) * _DSHOT_MAX), _DSHOT_MAX
    limits = []
    for end, default in ("MIN", 1000.0), ("MAX", 2000.0):
        values = [
            parameters.get(name, -1) for name in (f"{group}_{end}{pin + 1}", f"{group}_{end}", f"PWM_{end}")
        ]
        limits.append(next((value for value in values if value >= 0), default))
    return limits[0], limits[1]


def _outputs(instances: list[Topic], parameters: Parameters, rotors: int) -> Stream | None:
    """The commands, from what was put out on the pins."""
    wiring = _pins(parameters, rotors) if rotors else None
    if wiring is None:
        return None
    group, pins = wiring
    low, high = np.transpose([_limits(parameters, group, pin) for pin in pins])
    # Each driver has an instance, in no fixed order. That of the motors is the one where all their pins move.
    best, most = None, 0
    for topic in instances:
        outputs = _columns(topic, [f"output[{pin}]" for pin in pins])
        if outputs is not None:
            changes = np.count_nonzero(np.diff(outputs, axis=0), axis=0).min()
            if changes > most:
                commands = (outputs - low) / (high - low)
                commands = np.where(commands > 1.1, np.nan, np.clip(commands, 0, 1))
                best, most = Stream(_published(topic), commands), int(changes)
    return best


def _speeds(topic: Topic, parameters: Parameters, rotors: int) -> Stream | None:
    if "timestamp" not in topic or rotors == 0:
        return None
    slots = {}
    for slot in range(px4_airframes.MAX_ROTORS):
        functions = topic.get(f"esc[{slot}].actuator_function", np.zeros(0))
        if functions.any():
            slots[int(np.median(functions[functions != 0])) - _FIRST_MOTOR] = slot
    if not slots and (wiring := _pins(parameters, rotors)):  # Older versions report in the order of the pins.
        slots = dict(enumerate(wiring[1]))
    if not all(motor in slots for motor in range(rotors)):
        return None
    rpm = _columns(topic, [f"esc[{slots[motor]}].esc_rpm" for motor in range(rotors)])
    if rpm is None:
        return None
    times = _published(topic)
    reported = _columns(topic, [f"esc[{slots[motor]}].timestamp" for motor in range(rotors)])
    if reported is not None and reported.any():
        # ESCs report in turn. One that has fallen silent keeps its last value.
        ages = times[:, None] - reported * 1e-6
        fresh = np.abs(ages) < 0.5
        rpm[~fresh] = np.nan
        times = times - np.where(fresh, ages, 0).mean(axis=1)
    return Stream(times, np.abs(rpm) * common.RPM)
