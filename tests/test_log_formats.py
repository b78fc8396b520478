"""Each reader of flight logs, on small logs whose right values are known."""

import bz2
import contextlib
import os
import sqlite3
import struct
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from log_writers import (
    BLACKBOX_END,
    BLACKBOX_START,
    bag_types,
    blackbox_log,
    blackbox_parts,
    dataflash_log,
    sd_card_log,
    ulog_log,
    ulog_message,
    write_bag,
)
from rosbags.typesys import get_types_from_msg
from scipy.spatial.transform import Rotation

from airschool.core.errors import InputError
from airschool.logs.formats import (
    ardupilot_airframes,
    bag_records,
    blackbox,
    blackbox_encodings,
    blackbox_frames,
    common,
    dataflash_messages,
    px4_airframes,
    sd_card,
    ulog_topics,
)
from airschool.logs.formats.binary import reader_for

SEEDED = settings(
    derandomize=True,
    database=None,
    max_examples=60,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
ROWS = 40
TICKS = 5_000_000 + 2000 * np.arange(ROWS)  # microseconds
RAMP = np.arange(ROWS)
QUAD_X = [[1, -1], [-1, 1], [1, 1], [-1, -1]]  # forward and left, in PX4's and ArduPilot's order


@pytest.fixture
def read(tmp_path, capfd):
    """Reads bytes or a path as a user would, under a name that tells nothing."""

    def logs(source):
        if isinstance(source, bytes):
            (tmp_path / "log.txt").write_bytes(source)
            source = tmp_path / "log.txt"
        before = sorted(tmp_path.rglob("*"))
        try:
            return reader_for(source)(source)
        finally:
            assert capfd.readouterr() == ("", "")
            assert sorted(tmp_path.rglob("*")) == before

    return logs


def assert_first(log, **expected):
    for name, values in expected.items():
        np.testing.assert_allclose(log.streams[name].values[0], values, rtol=1e-4, atol=1e-4, err_msg=name)


def noted(log, text):
    return any(text in note for note in log.notes)


@st.composite
def spoilt(draw, content):
    """Damage of each kind, anywhere but in the bytes that name the format."""
    for _ in range(draw(st.integers(1, 3))):
        place = draw(st.integers(min(62, len(content)), len(content)))
        lost = draw(st.sampled_from([0, 1, 1, 4, 50, len(content)]))
        content = content[:place] + draw(st.binary(max_size=4)) + content[place + lost :]
    return content


# Blackbox


def vector(name, *values):
    return {f"{name}[{index}]": np.broadcast_to(value, ROWS) for index, value in enumerate(values)}


MOTORS = vector("motor", 548 + RAMP, 1048, 1548, 2048)
FLIGHT = {"time": TICKS} | vector("gyroADC", 90 + RAMP**2, -180, 45) | MOTORS


def decoded(content):
    return blackbox_frames.decode(content, lambda name: True)


@pytest.mark.parametrize(
    ("encodings", "content", "values"),
    [
        ([1, 0, 0], "ac02 03 feffffff0f", [300, -2, 2**31 - 1]),
        ([3, 3, 9], "05 fb7f", [-5, 5, 0]),
        ([6, 6, 6], "05 01 04", [-1, 0, 2]),
        ([7] * 6, "1b 47 8f", [1, -2, -1, 7, -8, -1]),
        ([7] * 6, "9f 20 01 e4 80 3412 ffff7f", [31, -32, 1, -128, 0x1234, 2**23 - 1]),
        ([8] * 4, "e4 f8 01 23 40", [0, -1, -128, 0x1234]),
        ([10] * 6, "5f 08 a0 7f ff", [15, -16, -8, -127, -1, -1]),
    ],
)
def test_blackbox_bytes_that_were_packed_without_the_tests_encoder(encodings, content, values):
    data = np.frombuffer(bytes.fromhex(content), np.uint8)
    fields, ends = blackbox_encodings.unpack(data, np.array([0]), encodings)
    assert np.concatenate(fields).tolist() == values and ends == len(data)


@pytest.mark.parametrize("encoding", [0, 1, 3, 6, 7, 8, 10])
@settings(SEEDED, max_examples=25)
@given(data=st.data())
def test_blackbox_returns_what_was_written_with_each_encoding_and_predictor(encoding, data):
    count = {7: 3, 8: 4, 10: 6}.get(encoding) or data.draw(st.integers(1, 10))
    bits = data.draw(st.integers(0, {3: 10, 8: 12}.get(encoding, 31)))
    rng = np.random.default_rng(data.draw(st.integers(0, 2**32)))
    columns = {"loopIteration": 4 * RAMP, "time": TICKS, "motor[0]": rng.integers(48, 2048, ROWS)}
    codes = {"loopIteration": (0, 1, 6, 9), "motor[0]": (11, 1, 3, 0)}
    for field in range(count):
        columns[f"x{field}"] = rng.integers(-(2**bits), 2**bits, ROWS) >> rng.integers(0, bits + 1, ROWS)
        first, later = data.draw(st.sampled_from([0, 4, 5, 8, 9, 11])), data.draw(st.integers(0, 3))
        codes[f"x{field}"] = first, encoding, later, encoding
    table = decoded(blackbox_log(columns, codes))
    np.testing.assert_equal(table.columns, columns)
    assert not table.notes


def test_blackbox_frames_are_read_across_the_windows_of_a_long_log(monkeypatch):
    monkeypatch.setattr(blackbox_frames, "_WINDOW", 50)
    monkeypatch.setattr(blackbox_frames, "_BATCH", 3)
    np.testing.assert_equal(decoded(blackbox_log(FLIGHT)).columns, FLIGHT)


def test_blackbox_passes_over_other_frames_and_keeps_a_pause_as_a_gap():
    times = TICKS + 3_000_000 * (RAMP >= 16)
    head, frames = blackbox_parts(FLIGHT | {"time": times})
    frames[1] += b"S\x81\x01\x00\x15" + b"G\x01\x02\x03" + b"E\x00\x85\x01" + b"E\x1e\x01\x00"
    frames[2] += b"E\x0d\x85IPIP" + b"E\x0d\x05\x03" + b"E\x0f\x04"
    frames[13:16] = [b"E\x0e\x40\x90\x01"]
    table = decoded(head + b"".join(frames) + BLACKBOX_END + b"\xff" * 99)
    assert table.columns["time"].tolist() == [*times[:13], *times[16:]] and not table.notes


def test_blackbox_time_goes_on_when_its_32_bits_wrap():
    times = decoded(blackbox_log(FLIGHT | {"time": (2**32 - 21_000 + 2000 * RAMP) % 2**32})).columns["time"]
    assert np.diff(times).tolist() == [2000] * (ROWS - 1)


@SEEDED
@given(st.data())
def test_a_cut_off_blackbox_log_gives_just_its_whole_frames(data):
    head, frames = blackbox_parts(FLIGHT)
    kept = data.draw(st.integers(1, ROWS - 1))
    part = frames[kept][: data.draw(st.integers(0, len(frames[kept]) - 1))]
    table = decoded(head + b"".join(frames[:kept]) + part + b"\xff" * data.draw(st.sampled_from([0, 300])))
    np.testing.assert_equal(table.columns, {name: values[:kept] for name, values in FLIGHT.items()})
    assert table.notes == (common.CUT_OFF,)


@SEEDED
@given(st.integers(9, 14), st.integers(0, 8), st.integers(1, 9))
def test_blackbox_drops_the_run_that_lost_bytes_and_nothing_else(frame, first, count):
    head, frames = blackbox_parts(FLIGHT)
    frames[frame] = frames[frame][:first] + frames[frame][first + count :]
    table = decoded(head + b"".join(frames) + BLACKBOX_END)
    kept = (RAMP < 8) | (RAMP >= 16)
    np.testing.assert_equal(table.columns, {name: values[kept] for name, values in FLIGHT.items()})
    assert noted(table, "damaged")


def test_a_damaged_blackbox_log_also_loses_a_run_that_is_in_step_but_shifted():
    rows = np.arange(800)
    head, frames = blackbox_parts({"time": 2000 * rows, "x": rows + 60 * np.isin(rows, range(83, 88))})
    table = decoded(head + b"".join(frames[:403] + frames[404:]) + BLACKBOX_END)
    assert table.columns["x"].tolist() == [*range(80), *range(88, 400), *range(408, 800)]


def test_betaflight_fields_come_in_our_units(read):
    more = vector("gyroUnfilt", 1800, -900, 450) | vector("accSmooth", 0, -1024, 2048)
    more |= vector("eRPM", 70, 140, 210, 280) | {"vbatLatest": np.full(ROWS, 1650)}
    more |= vector("imuQuaternion", 0, 0, round(0.6 * 32767))
    (log,) = read(b"A greeting\n" + blackbox_log(FLIGHT | more, header={"blackbox_high_resolution": 1}))
    assert_first(
        log,
        body_rate=[np.pi, -np.pi / 2, np.pi / 4],
        accelerometer=[0, -4.9033, 9.80665],
        quaternion=[0.8, 0, 0, 0.6],
        commands=[0.25, 0.5, 0.75, 1],
        rotor_speeds=np.array([1000, 2000, 3000, 4000]) * np.pi / 30,
        voltage=16.5,
    )
    np.testing.assert_allclose(log.streams["commands"].times, TICKS / 1e6)
    assert np.sign(log.plan.places).tolist() == [[-1, -1], [1, -1], [-1, 1], [1, 1]]
    assert log.plan.anticlockwise is None and log.title == "Blackbox, Betaflight 4.5.1"


@pytest.mark.parametrize(
    ("header", "counts", "volts"),
    [
        ({"Firmware revision": "Betaflight 3.5.7", "vbatcellvoltage": "33,35,43"}, 165, 16.5),
        ({"Firmware revision": "Betaflight 2025.12.1"}, 1650, 16.5),
        ({"Firmware revision": "Cleanflight 1.13.0", "vbatscale": 110}, 1365, 12.1),
    ],
)
def test_blackbox_voltage_has_the_unit_of_its_firmware(header, counts, volts, read):
    (log,) = read(blackbox_log(FLIGHT | {"vbatLatest": np.full(ROWS, counts)}, header=header))
    assert_first(log, voltage=volts)


@pytest.mark.parametrize(("mode", "rate"), [(6, 10), (3, 90)])
def test_old_betaflight_gives_the_unfiltered_gyro_in_one_debug_mode(mode, rate, read):
    header = {"Firmware revision": "Betaflight 4.2.9", "debug_mode": mode, "motorOutput": None}
    (log,) = read(
        blackbox_log(FLIGHT | vector("debug", 10, 0, 0, 0) | vector("eRPM", 0, 0, 0, 0), header=header)
    )
    assert log.streams["body_rate"].values[0, 0] == pytest.approx(np.radians(rate))
    assert_first(log, commands=[0, 0, 478 / 930, 1])
    assert set(log.streams) == {"body_rate", "commands"}


@pytest.mark.parametrize("up", [1, -1])
def test_indiflight_gives_its_estimates_with_either_frame_of_its_sensors(up, read):
    more = vector("quat", 4063.5, 4063.5, 4063.5, 4063.5) | vector("pos", 1000, 2000, -3000)
    more |= vector("vel", 100, 200, 300) | vector("omegaUnfiltered", 1, 2, 3, 4, 0, 0)
    more |= vector("accUnfiltered", 0, 0, up * 2048) | vector("gyroADCafterRpm", 180, up * 90, 0)
    (log,) = read(blackbox_log(FLIGHT | more, header={"Firmware revision": "Indiflight 5", "dshot_bidir": 1}))
    assert_first(log, quaternion=[0.5, 0.5, -0.5, -0.5], position=[1, -2, 3], velocity=[1, -2, -3])
    assert_first(
        log, rotor_speeds=[1, 2, 3, 4], accelerometer=[0, 0, 9.80665], body_rate=[np.pi, np.pi / 2, 0]
    )


def test_each_blackbox_log_of_a_file_is_returned_and_a_broken_one_is_named(read):
    first, third = read(blackbox_log(FLIGHT) + BLACKBOX_START + b"H Data" + blackbox_log(FLIGHT))
    assert first.title.endswith("log 1 of 3") and third.title.endswith("log 3 of 3")
    assert noted(first, "Log 2 of 3 has a damaged header")


def test_the_table_of_blackbox_explorer_reads_as_the_log_does(read):
    lines = ['"Product","Blackbox flight data recorder by Nicholas Sherlock"', '"motorOutput","48,2048"']
    lines += [
        '"gyroScale",1.7453292519943295e-8',
        ",".join(f'"{name}"' for name in ["loopIteration", *FLIGHT]),
    ]
    lines += [",".join(map(str, row)) for row in zip(RAMP, *FLIGHT.values(), strict=True)]
    ((table,), (log,)) = read("\n".join(lines).encode()), read(blackbox_log(FLIGHT))
    np.testing.assert_equal(table.streams, log.streams)
    (cut,) = read("\n".join(lines).encode()[:-12])
    assert len(cut.streams["commands"].times) == ROWS - 1 and noted(cut, "cut off")


# ULog


def topic(step=2000, **fields):
    columns = {"timestamp": (5_000_000 + step * RAMP).astype(np.uint64)}
    for name, values in fields.items():
        is_constant = not isinstance(values, np.ndarray)
        columns[name] = np.array([values] * ROWS) if is_constant else values
    return columns


def px4(changes=None, **topics):
    parameters = {"MAV_TYPE": 2, "CA_AIRFRAME": 0, "CA_ROTOR_COUNT": 4, "THR_MDL_FAC": 0.5}
    for rotor, (forward, left) in enumerate(QUAD_X):
        parameters |= {f"CA_ROTOR{rotor}_PX": 0.25 * forward, f"CA_ROTOR{rotor}_PY": -0.125 * left}
        parameters[f"CA_ROTOR{rotor}_KM"] = 0.05 if rotor < 2 else -0.05
    topics = {
        "sensor_combined": topic(
            gyro_rad=[1.0, 2, 3], gyro_integral_dt=2000, accelerometer_m_s2=[1.0, 2, -9]
        ),
        "actuator_motors": topic(control=[0.12, 0.375, 1, np.nan, np.nan]),
    } | topics
    if topics["actuator_motors"]:
        topics["actuator_motors"]["control"][1:, 3] = 0.5
    return [(name, each) for name, each in topics.items() if each], parameters | (changes or {})


def escs(*rpm_and_functions):
    """pyulog names the fields of nested messages in this way."""
    fields = {}
    for slot, (rpm, function) in enumerate(rpm_and_functions):
        fields |= {f"esc[{slot}].esc_rpm": rpm, f"esc[{slot}].actuator_function": function}
    return topic(**fields)


def test_ulog_topics_come_in_our_frames_at_the_times_of_their_samples(read):
    sampled = (TICKS - 700).astype(np.uint64)
    topics = px4(
        vehicle_attitude=topic(timestamp_sample=sampled, q=[0.5, 0.5, 0.5, 0.5]),
        vehicle_local_position=topic(x=1.0, y=2.0, z=-3.0, vx=4.0, vy=5.0, vz=6.0, xy_valid=RAMP < 30),
        vehicle_land_detected=topic(1_000_000, landed=RAMP < 2),
        battery_status=topic(voltage_v=15.5),
        esc_status=escs((300, 103), (100, 101), (400, 104), (200, 102)),
    )
    (log,) = read(ulog_log(*topics))
    assert_first(log, body_rate=[1, -2, -3], accelerometer=[1, -2, 9], quaternion=[0.5, 0.5, -0.5, -0.5])
    assert_first(log, position=[1, -2, 3], velocity=[4, -5, -6], voltage=15.5, commands=[0.2, 0.5, 1, np.nan])
    assert_first(log, rotor_speeds=np.array([100, 200, 300, 400]) * np.pi / 30)
    starts = [log.streams[name].times[0] for name in ("body_rate", "quaternion", "commands")]
    assert starts == pytest.approx([4.999, 4.9993, 5], abs=1e-7)
    assert np.isnan(log.streams["position"].values[30:]).all()
    assert log.streams["airborne"].values[:4, 0].tolist() == [0, 0, 1, 1]
    np.testing.assert_equal(log.plan, (np.array(QUAD_X) * [0.25, 0.125], (True, True, False, False)))
    assert log.thrust_shape == (0, 0.5, 0.5) and not log.notes


def test_what_a_simulation_makes_up_and_a_dead_voltage_are_left_out(read):
    topics = px4(battery_status=topic(voltage_v=0.03), esc_status=escs(*[(900, 101 + n) for n in range(4)]))
    (log,) = read(ulog_log(*topics, hardware="PX4_SITL"))
    assert set(log.streams) == {"body_rate", "accelerometer", "commands"} and noted(log, "simulated")


def test_the_filtered_gyro_stands_in_for_one_with_gaps(read):
    filtered = topic(xyz=[7.0, 0, 0])
    (whole,) = read(ulog_log(*px4(vehicle_angular_velocity=filtered)))
    patchy = topic(2000 + 50_000 * (RAMP > 9), gyro_rad=[1.0, 2, 3])
    (log,) = read(ulog_log(*px4(vehicle_angular_velocity=filtered, sensor_combined=patchy)))
    assert_first(whole, body_rate=[1, -2, -3])
    assert_first(log, body_rate=[7, 0, 0])


OLD_PX4 = {"SYS_CTRL_ALLOC": 0, "SYS_AUTOSTART": 4001, "PWM_MAIN_MIN": 1100, "PWM_MAIN_MAX": 1900}
PERMUTED = {f"PWM_AUX_FUNC{pin}": function for pin, function in enumerate([103, 0, 101, 104, 102], 1)}


@pytest.mark.parametrize(
    ("parameters", "outputs"),
    [
        (OLD_PX4 | {"PWM_MAIN_MIN1": -1, "PWM_MAIN_MAX4": 1600}, [1180, 1260, 1340, 1300, 0]),
        (OLD_PX4 | {"MOT_ORDERING": 1}, [1420, 1180, 1260, 1340, 0]),
        (OLD_PX4 | {"DSHOT_CONFIG": 600, "DSHOT_MIN": 0.5}, [1099, 1199, 1299, 1399, 0]),
        (PERMUTED | {"PWM_AUX_MIN3": 1500}, [1300, 0, 1550, 1400, 1200]),
    ],
)
def test_without_the_allocators_topic_the_commands_come_from_the_pins(parameters, outputs, read):
    topics, parameters = px4(parameters, actuator_motors=None, actuator_outputs=topic(output=[900.0] * 5))
    topics.append(("actuator_outputs", topic(output=np.add.outer(1.0 * RAMP, outputs))))
    (log,) = read(ulog_log(topics, parameters))
    assert_first(log, commands=[0.1, 0.2, 0.3, 0.4])
    assert np.sign(log.plan.places).tolist() == QUAD_X


def test_a_cut_off_ulog_gives_what_it_holds(read):
    (log,) = read(ulog_log(*px4())[:-5])
    assert sum(len(log.streams[name].times) for name in ("commands", "body_rate")) == 2 * ROWS - 1
    assert log.notes == (common.CUT_OFF,)


@pytest.mark.parametrize(
    "messages",
    [
        [b"a:float[60000] x;", b"b:a[60000] x;", b"sensor_combined:b[60000] x;"],
        [b"sensor_combined:sensor_combined x;"],
    ],
)
def test_a_ulog_format_that_would_fill_the_memory_is_refused(messages, read):
    formats = b"".join(ulog_message(b"F", message) for message in messages)
    with pytest.raises(InputError, match="more than 20,000 fields"):
        read(ulog_log([], {}) + formats + ulog_message(b"A", b"\0\0\0sensor_combined"))


def test_a_ulog_that_sends_pyulog_round_in_circles_comes_to_an_end(read):
    # At the unknown message, pyulog steps back by the length that it claims, and meets it again.
    with pytest.raises(InputError, match="has no gyro"):
        read(ulog_log([], {}) + ulog_message(b"Z", bytes(20)) + struct.pack("<HB", 24, 0))


# DataFlash

COPTER = {"FRAME_CLASS": 1, "FRAME_TYPE": 1, "MOT_PWM_MIN": 1100, "MOT_PWM_MAX": 1900, "MOT_THST_EXPO": 0.5}
COPTER |= {"MOT_SPIN_MIN": 0.1, "MOT_SPIN_MAX": 0.9, "AHRS_EKF_TYPE": 3}
IMU = "GyrX,GyrY,GyrZ,AccX,AccY,AccZ"


def rows(*instances, ticks=TICKS):
    return [(int(tick), *values) for tick in ticks for values in instances]


def copter(changes=None, **messages):
    messages = {
        "IMU": ("QBffffff", f"TimeUS,I,{IMU}", rows((1, *[7] * 6), (0, 1, 2, 3, 1, 2, -9))),
        "RCOU": ("QHHHHH", "TimeUS,C1,C2,C3,C4,C5", rows((1180, 1260, 1340, 1420, 1500))),
    } | messages
    return {name: each for name, each in messages.items() if each}, COPTER | (changes or {})


def test_dataflash_messages_come_in_our_frames_and_in_the_order_of_the_motors(read):
    functions = {f"SERVO{channel}_FUNCTION": each for channel, each in enumerate([34, 0, 36, 33, 35], 1)}
    messages = copter(
        functions,
        XKQ=("QBffff", "TimeUS,C,Q1,Q2,Q3,Q4", rows((0, 0.5, 0.5, 0.5, 0.5), (1, 1, 0, 0, 0))),
        XKF1=("QBffffff", "TimeUS,C,VN,VE,VD,PN,PE,PD", rows((0, 4, 5, 6, 1, 2, -3))),
        ESC=("QBff", "TimeUS,Instance,RPM,RawRPM", rows((0, 1, 200), (2, 1, 400), (3, 1, 100), (4, 1, 300))),
        BAT=("QBf", "TimeUS,Inst,Volt", rows((0, 15.5), (1, 5))),
        EV=("QB", "TimeUS,Id", [(5_000_000, 10), (6_000_000, 28), (7_000_000, 15), (99_000_000, 18)]),
    )
    (log,) = read(dataflash_log(*messages))
    assert_first(log, body_rate=[1, -2, -3], accelerometer=[1, -2, 9], quaternion=[0.5, 0.5, -0.5, -0.5])
    assert_first(log, position=[1, -2, 3], velocity=[4, -5, -6], voltage=15.5, commands=[0.4, 0.1, 0.5, 0.3])
    assert_first(log, rotor_speeds=np.array([100, 200, 300, 400]) * np.pi / 30)
    np.testing.assert_allclose(np.column_stack(log.streams["airborne"]), [[5, 0], [6, 1], [99, 0]])
    thrusts = np.polyval(log.thrust_shape[::-1], [0.1, 0.5, 0.9])
    np.testing.assert_allclose(thrusts, [0, 0.375, 1], atol=1e-6)
    assert np.sign(log.plan.places).tolist() == QUAD_X and log.plan.anticlockwise == (
        True,
        True,
        False,
        False,
    )
    assert log.title == "DataFlash, ArduCopter 4.6.2" and not log.notes


def test_dataflash_of_copter_3_3_has_other_names_and_units(read):
    ticks = TICKS // 1000
    messages = {
        "IMU": ("Iffffff", f"TimeMS,{IMU}", rows((1, 2, 3, 1, 2, -9), ticks=ticks)),
        "RCOU": ("Ihhhh", "TimeMS,Ch1,Ch2,Ch3,Ch4", rows((900, 1200, 1400, 1800), ticks=ticks)),
        "ATT": ("IccC", "TimeMS,Roll,Pitch,Yaw", rows((1000, -2000, 12000), ticks=ticks)),
        "CURR": ("Ih", "TimeMS,Volt", rows((1550,), ticks=ticks)),
    }
    (log,) = read(dataflash_log(messages, {"FRAME": 0, "RC3_MIN": 1000, "RC3_MAX": 1800}, "Frame: QUAD"))
    turn = Rotation.from_euler("ZYX", [-120, 20, 10], degrees=True).as_quat(scalar_first=True)
    assert_first(log, commands=[0, 0.25, 0.5, 1], voltage=15.5, quaternion=turn)
    assert log.streams["commands"].times[0] == 5 and log.plan.places[0].tolist() == [0, -1]


@pytest.mark.parametrize(("loops_late", "noise"), [(0, 0), (1, 0), (0, 0.03)])
def test_slow_outputs_are_filled_in_from_fast_demands_only_if_those_explain_them(loops_late, noise, read):
    rng, ticks = np.random.default_rng(0), 5_000_000 + 2500 * np.arange(1000)
    demands = rng.normal([0, 0, 0, 0.4], 0.04, (1000, 4))
    mixer = np.array([[-1, 1, 1, 2], [1, -1, 1, 2], [1, 1, -1, 2], [-1, -1, -1, 2]]) / 2
    commands = 0.1 + 0.8 * (np.sqrt(0.25 + 2 * demands @ mixer.T) - 0.5)
    pulses = np.rint(1100 + 800 * np.roll(rng.normal(commands, noise), loops_late, axis=0)).astype(int)
    messages = copter(
        RATE=("Qffff", "TimeUS,ROut,POut,YOut,AOut", list(zip(ticks, *demands.T, strict=True))),
        RCOU=("QHHHH", "TimeUS,C1,C2,C3,C4", list(zip(ticks, *pulses.T, strict=True))[::10]),
    )
    (log,) = read(dataflash_log(*messages))
    if noise:
        assert len(log.streams["commands"].times) == 100 and not log.notes
    else:
        np.testing.assert_allclose(log.streams["commands"].values, commands, atol=0.002)
        assert noted(log, "RATE")


def test_dataflash_reads_on_after_damage_and_up_to_a_cut(read):
    content = dataflash_log(*copter())
    place = content.index(struct.pack("<Q", TICKS[5]) + b"\0")
    (log,) = read(content[: place + 9] + b"\xa3\x95\x63" + content[place + 20 : -4])
    np.testing.assert_allclose(log.streams["body_rate"].times * 1e6, np.delete(TICKS, 5))
    assert len(log.streams["commands"].times) == ROWS - 1
    assert log.notes == (common.DAMAGED, common.CUT_OFF)


def test_every_known_layout_is_balanced_and_can_turn_about_each_axis():
    plans = [
        ardupilot_airframes.plan({"FRAME_CLASS": c, "FRAME_TYPE": t}, "") for c in range(6) for t in range(19)
    ]
    plans += [
        px4_airframes.plan({"SYS_AUTOSTART": n}) for n in (4040, 4900, 5001, 6001, 7001, 8001, 9001, 12001)
    ]
    plans = [plan for plan in plans if plan]
    assert len(plans) == 32
    for places, spins in plans:
        effects = np.column_stack([np.ones(len(places)), places, np.where(spins, 1, -1)])
        products = effects.T @ effects
        np.testing.assert_allclose(products, np.diag(np.diag(products)), atol=1e-9)


# Bags


def xyz(*values):
    return dict(zip("xyzw", values, strict=False))


def mavros(namespace="/uav1/mavros", landed=(0, 2)):
    times = 1.7e9 + RAMP / 50
    turned = xyz(0, 0, 0.5**0.5, 0.5**0.5)
    imu = {"angular_velocity": xyz(1, 2, 3), "linear_acceleration": xyz(1, 2, 9), "orientation": turned}
    odometry = {"pose": {"pose": {"position": xyz(1, 2, 3), "orientation": turned}}}
    odometry["twist"] = {"twist": {"linear": xyz(4, 0, 6)}}
    state = {"vtol_state": landed[0], "landed_state": landed[1]}
    pulses = [{"channels": [1100 + n, 1200 + n, 1300 + n, 1400 + n, 1500, 1000 + n]} for n in range(ROWS)]
    topics = {
        "imu/data": ("sensor_msgs/msg/Imu", [(time, imu) for time in times]),
        "rc/out": ("mavros_msgs/msg/RCOut", list(zip(times, pulses, strict=True))),
        "local_position/odom": ("nav_msgs/msg/Odometry", [(time, odometry) for time in times[::8]]),
        "battery": ("sensor_msgs/msg/BatteryState", [(time, {"voltage": 15.5}) for time in times[::8]]),
        "extended_state": ("mavros_msgs/msg/ExtendedState", [(time, state) for time in times[::8]]),
    }
    return {f"{namespace}/{name}": each for name, each in topics.items()}


def bag_file(folder, storage, topics, **options):
    path = write_bag(folder / "bag", storage, topics, **options)
    return path if path.is_file() else next(path.glob("bag.*"))


@pytest.mark.parametrize(
    "storage", ["ros1", "ros1+bz2", "ros1+lz4", "sqlite3", "sqlite3+message", "mcap", "mcap+storage"]
)
def test_mavros_topics_are_read_from_each_kind_of_bag(storage, read, tmp_path):
    (log,) = read(
        write_bag(tmp_path / "what? a #bag" if storage == "mcap" else tmp_path / "b", storage, mavros())
    )
    assert_first(log, body_rate=[1, 2, 3], accelerometer=[1, 2, 9], quaternion=[0.5**0.5, 0, 0, 0.5**0.5])
    assert_first(log, position=[1, 2, 3], velocity=[0, 4, 6], commands=[0.1, 0.2, 0.3, 0.4], voltage=15.5)
    assert_first(log, airborne=1)
    np.testing.assert_allclose(log.streams["commands"].times - 1.7e9, RAMP / 50, atol=1e-5)
    assert log.plan is None and len(log.notes) == 1 and noted(log, "Outputs 1 to 4")


@pytest.mark.parametrize("storage", ["ros1", "sqlite3", "mcap"])
def test_a_cut_off_bag_gives_what_it_holds(storage, read, tmp_path):
    content = bag_file(tmp_path, storage, mavros()).read_bytes()
    (log,) = read(content[: content.rindex(struct.pack("<HH", 1130, 1230))])
    assert 10 < len(log.streams["commands"].times) <= 30 and noted(log, "cut off")


def test_each_vehicle_of_a_bag_is_a_log_and_a_vtol_is_skipped(read, tmp_path):
    first, second = read(write_bag(tmp_path / "b", "ros1", mavros("/a") | mavros("") | mavros("/c", (3, 2))))
    assert (first.title[-2:], second.title[-2:]) == ("/a", " /") and noted(first, "VTOL")


def test_a_topic_without_stamps_is_timed_by_its_arrival(read, tmp_path):
    topics = mavros()
    for _, values in topics["/uav1/mavros/rc/out"][1]:
        values["header"] = {}
    (log,) = read(write_bag(tmp_path / "b", "ros1", topics))
    np.testing.assert_allclose(log.streams["commands"].times - 1.7e9, RAMP / 50, atol=1e-5)
    assert noted(log, "arrival")


def test_px4_msgs_are_read_by_the_bags_own_definitions(read, tmp_path):
    types = bag_types(is_ros1=False)
    sensors = "uint64 timestamp\nuint8 LIMIT = 3\nbool odd\nfloat32[3] gyro_rad"
    types.register(get_types_from_msg(sensors, "px4_msgs/msg/SensorCombined"))
    motors = "uint64 timestamp\nuint16 reversible_flags\nfloat32[12] control"
    types.register(get_types_from_msg(motors, "px4_msgs/msg/ActuatorMotors"))

    def published(**values):
        return [(tick / 1e6, {"timestamp": int(tick), **values}) for tick in TICKS]

    control = [0.1, 0.2, 0.3, 0.4, *[np.nan] * 8]
    topics = {
        "/px4_1/fmu/out/sensor_combined": ("px4_msgs/msg/SensorCombined", published(gyro_rad=[1, 2, 3])),
        "/px4_1/fmu/out/actuator_motors_v1": ("px4_msgs/msg/ActuatorMotors", published(control=control)),
    }
    (log,) = read(write_bag(tmp_path / "b", "mcap", topics, types))
    assert_first(log, body_rate=[1, -2, -3], commands=[0.1, 0.2, 0.3, 0.4])
    assert log.thrust_shape is None and noted(log, "THR_MDL_FAC")


@pytest.mark.parametrize("storage", ["ros1", "mcap"])
def test_a_bags_definitions_never_reach_the_compiler(storage, read, tmp_path, monkeypatch):
    path = write_bag(tmp_path / "b", storage, mavros(), definition="string from_the_bag=''' + print(1) + '''")
    compiled = []
    monkeypatch.setattr(
        "rosbags.typesys.store.exec", lambda *a: compiled.append(a[0]) or exec(*a), raising=False
    )
    sys.modules["airschool.logs.formats.bag_topics"]._types.cache_clear()
    (log,) = read(path)
    assert_first(log, body_rate=[1, 2, 3])
    assert compiled and not any("from_the_bag" in code for code in compiled)


def test_a_view_in_a_database_is_not_run(read, tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "b.db3")) as database:
        endless = "WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n) SELECT id, id, id FROM n"
        database.execute(f"CREATE VIEW topics(id, name, type) AS {endless}")
    with pytest.raises(InputError, match="view"):
        read(tmp_path / "b.db3")


def test_a_chunk_is_unpacked_only_up_to_the_limit():
    assert len(bag_records.unpacked(bz2.compress(bytes(10**6)), "bz2", 1000)) == 1000


def test_a_chunk_that_fails_its_checksum_is_left_out(read, tmp_path):
    content = bytearray(bag_file(tmp_path, "mcap", mavros()).read_bytes())
    chunk = len(bag_records.MCAP_MAGIC)
    while content[chunk] != 6:
        chunk += 9 + struct.unpack_from("<Q", content, chunk + 1)[0]
    content[chunk + 33 : chunk + 37] = b"nope"
    with pytest.raises(InputError, match="damaged"):
        read(bytes(content))


# The Crazyflie's SD card

RECORDS = st.lists(
    st.tuples(st.integers(1, 10**6), st.floats(width=32), st.integers(-(2**15), 2**15 - 1)),
    min_size=2,
    max_size=20,
).map(lambda records: [(n * 10**6 + time, *values) for n, (time, *values) in enumerate(records)])


@SEEDED
@given(RECORDS, st.data())
def test_the_sd_card_reader_returns_what_was_written_and_the_whole_records_before_a_cut(records, data):
    content, head = sd_card_log(records)
    end = data.draw(st.just(len(content)) | st.integers(head + 16, len(content) - 1))
    columns, notes = sd_card.decode(content[:end], "it")
    table = np.column_stack([columns["time"] * 1e6, columns["a.x"], columns["b"]])
    np.testing.assert_allclose(table, records[: (end - head) // 16])
    assert bool(notes) == (end < len(content))


@SEEDED
@given(RECORDS, st.data())
def test_the_sd_card_reader_notices_any_change(records, data):
    content = bytearray(sd_card_log(records)[0])
    content[data.draw(st.integers(1, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    try:
        (said,) = sd_card.decode(bytes(content), "it")[1]
    except InputError as error:
        said = str(error)
    assert "damaged" in said


# All formats


def without(columns, name):
    return {field: values for field, values in columns.items() if not field.startswith(name)}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: blackbox_log(without(FLIGHT, "gyro")), "no gyro .* `blackbox_disable_gyro = OFF`"),
        (
            lambda: blackbox_log(without(FLIGHT, "motor")),
            "no motor signal .* `blackbox_disable_motors = OFF`",
        ),
        (lambda: blackbox_log(without(FLIGHT, "motor[3]")), "tricopter"),
        (
            lambda: blackbox_log(FLIGHT).replace(b"ding:1,0", b"ding:2,0"),
            "encoding 2",
        ),
        (lambda: ulog_log(*px4(sensor_combined=None)), "no gyro: `sensor_combined`.* SDLOG_PROFILE"),
        (lambda: ulog_log(*px4(actuator_motors=None)), "no motor signal: `actuator_motors`.* SDLOG_PROFILE"),
        (lambda: ulog_log(*px4({"MAV_TYPE": 1})), "a fixed wing"),
        (lambda: ulog_log(*px4({"MAV_TYPE": 22})), "a VTOL"),
        (lambda: ulog_log(*px4({"CA_AIRFRAME": 10})), "a helicopter"),
        (lambda: ulog_log(*px4({"CA_R_REV": 15})), "reversible"),
        (lambda: dataflash_log(*copter(IMU=None)), "no gyro: `IMU`.* LOG_BITMASK"),
        (lambda: dataflash_log(*copter(RCOU=None)), "no motor signal: `RCOU`.* LOG_BITMASK"),
        (lambda: dataflash_log(*copter({"FRAME_CLASS": 6})), "a helicopter"),
        (lambda: dataflash_log(*copter({"Q_ENABLE": 1}), "ArduPlane V4.5.7"), "a VTOL"),
        (lambda: dataflash_log(*copter(), "ArduRover V4.5.7"), "a rover"),
        (lambda: b"FMT, 128, 89, FMT, BBnNZ", "Give the .bin file"),
        (lambda: bag_records.ROS1_MAGIC, "no topics of MAVROS"),
    ],
)
def test_a_log_that_cannot_be_used_is_refused_with_the_cause(content, cause, read):
    with pytest.raises(InputError, match=cause):
        read(content())


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    bags = {
        kind: bag_file(tmp_path_factory.mktemp(kind), kind, mavros()) for kind in ("ros1", "mcap", "sqlite3")
    }
    logs = {"blackbox": blackbox_log(FLIGHT), "ulog": ulog_log(*px4()), "dataflash": dataflash_log(*copter())}
    return logs | {kind: path.read_bytes() for kind, path in bags.items()}


@pytest.mark.parametrize("kind", ["blackbox", "ulog", "dataflash", "ros1", "mcap", "sqlite3"])
@SEEDED
@given(data=st.data())
def test_any_damage_ends_in_sound_streams_or_a_clear_error(kind, data, samples, read):
    with contextlib.suppress(InputError):
        for log in read(data.draw(spoilt(samples[kind]))):
            for times, values in log.streams.values():
                assert len(times) == len(values) and (np.diff(times) > 0).all() and not np.isinf(values).any()


@pytest.mark.parametrize(
    ("kind", "module"),
    [("blackbox", blackbox), ("ulog", ulog_topics), ("dataflash", dataflash_messages), ("ros1", bag_records)],
)
def test_a_log_past_the_limit_of_size_is_refused(kind, module, samples, read, monkeypatch):
    monkeypatch.setattr(module, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="larger than the limit"):
        read(samples[kind])


def test_only_blackbox_is_read_without_the_extra(samples, read, monkeypatch):
    for name in "pyulog", "pymavlink.DFReader", "rosbags":
        monkeypatch.setitem(sys.modules, name, None)
    assert read(samples["blackbox"])
    for kind in "ulog", "dataflash", "mcap":
        with pytest.raises(InputError, match=r"^This needs the logs extra.*'\.\[logs\]'$"):
            read(samples[kind])


def test_other_files_have_no_reader(tmp_path):
    (tmp_path / "table.ulg").write_text("time,x\n0,1\n")
    (tmp_path / "card.bin").write_bytes(sd_card_log([(1, 2, 3)])[0])
    os.mkfifo(tmp_path / "pipe")
    assert not any(reader_for(tmp_path / name) for name in ("table.ulg", "card.bin", "pipe", "absent", ""))


def test_rows_with_a_repeated_or_damaged_time_are_left_out():
    times = np.array([-500, 1, 2, 2, 70, 3, np.nan, 4, 0, 5, 1e12, 6, 900])
    assert common.in_order(times).tolist() == [1, 2, 5, 7, 9, 11]
