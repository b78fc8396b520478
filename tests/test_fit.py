import contextlib
import itertools
import json
import re
import struct
import zlib

import jax
import numpy as np
import pytest
from helpers import IDEAL, array, block, hovering, make_config, make_vehicle, trained
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from airschool import InputError
from airschool.cli import vehicles
from airschool.cli.main import app
from airschool.core.trees import settled
from airschool.core.vector import UP, ZERO, Vector
from airschool.fitting import plausibility
from airschool.fitting.fit import _Fitter, fit
from airschool.fitting.parameters import DRAG_UNIT
from airschool.fitting.start import starting_point
from airschool.fitting.thrust_curve import ThrustCurve
from airschool.logs import layouts
from airschool.logs.formats import sd_card
from airschool.logs.log import Log
from airschool.sensors.readings import DroneReadings, Target

TRUTH = {
    "vehicle.inertia": [2.4e-5, 2.1e-5, 3.99e-5],
    "vehicle.motor.thrust": [0.0, 0.0, 0.15],
    "vehicle.motor.lag": [0.045, 0.045],
    "vehicle.motor.torque_per_thrust": 0.01,
    "vehicle.drag.linear": [0.009, 0.009, 0.012],
    "vehicle.centre_of_mass": [0.002, -0.001, 0.0],
}
HEADER = "time_s,x_m,y_m,z_m,qw,qx,qy,qz,vx_m_per_s,vy_m_per_s,vz_m_per_s,"
HEADER += "rate_x_rad_per_s,rate_y_rad_per_s,rate_z_rad_per_s,motor_1,motor_2,motor_3,motor_4"


@pytest.fixture(scope="module")
def flight():
    """A minute of lively flight with sensor noise, as the columns of HEADER; and the accelerometer in g."""
    task, generator = make_config(settings=TRUTH).task, np.random.default_rng(0)
    pilot, vehicle = task.baseline(), task.vehicle
    targets = np.repeat(generator.uniform(-1, 1, (40, 4)), 150, axis=0)
    stirring = np.repeat(generator.normal(0, 0.08, (1500, 4)), 4, axis=0)

    def step(flying, wanted):
        (motion, memory), (target, stir) = flying, wanted
        memory, command = pilot.act(
            memory, DroneReadings.of(motion.body, Target(Vector(*target[:3]) + UP * 3, heading=target[3]))
        )
        command = (command + Vector(*stir)).clip(0.0, 1.0)
        felt = vehicle.thrusts(motion.rotor_speeds).sum() / (vehicle.mass * 9.80665)
        return (vehicle.step(motion, command, ZERO, 0.01), memory), (motion.body, command, felt)

    first = settled((hovering(vehicle, position=UP * 3.0), pilot.initial_memory()))
    body, commands, felt = jax.lax.scan(step, first, (np.float32(targets), np.float32(stirring)))[1]
    noisy = (
        array(part) + generator.normal(0, deviation, array(part).shape)
        for part, deviation in zip(body, (1e-3, 5e-4, 5e-3, 0.02), strict=True)
    )
    return np.column_stack([np.arange(6000) * 0.01, *noisy, array(commands)]), felt + generator.normal(
        0, 0.01, 6000
    )


def as_csv(rows, header=HEADER):
    return (
        "\n".join([header, *(",".join(f"{value:.6f}" for value in row).replace("nan", "") for row in rows)])
        + "\n"
    )


def run(*arguments):
    words = ["vehicle", *map(str, arguments), "--json"]
    return json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)


def sd_log(columns, rows, others=1):
    """The records of an event that nothing reads come first."""
    names = b"".join(name.encode() + b"\0" for name in columns)
    content = b"\xbc" + struct.pack("<HHH", 2, 2, 7) + b"other\0" + struct.pack("<H", 1) + b"x(B)\0"
    content += (
        struct.pack("<H", 1)
        + b"fixed\0"
        + struct.pack("<H", len(columns))
        + names
        + struct.pack("<HQB", 7, 0, 1) * others
    )
    form = struct.Struct("<HQ" + "".join(name[-2] for name in columns))
    content += b"".join(form.pack(1, *row) for row in rows)
    return content + struct.pack("<I", zlib.crc32(content))


def test_a_spoiled_log_gives_the_vehicle_back_within_5_percent_and_then_predicts(flight, tmp_path):
    rows = flight[0].copy()
    rows[1000:1003, 8], rows[2000, 12], rows[2500, 3] = np.nan, 6e6, -900
    standing = np.tile([0, 0, 0, 0, 1, *[0] * 13], (300, 1)).astype(float)
    standing[:, 0] = 60.5 + np.arange(300) * 0.01
    (tmp_path / "log.csv").write_text(as_csv(np.vstack([rows[:3000], rows[3050:], standing])))
    (tmp_path / "clean.csv").write_text(as_csv(flight[0][:1000]))

    printed = run("fit", tmp_path / "log.csv", "--vehicle", "crazyflie", "--out", tmp_path / "fitted.toml")
    assert "3 rows with blanks, 2 with spikes" in printed["notes"][0] and re.search(
        r"1.0 s of gaps, and 3.\d s on", printed["notes"][0]
    )
    config = make_config(vehicle=tmp_path / "fitted.toml")
    fitted = config.table()
    for key in TRUTH.keys() - {"vehicle.motor.thrust"}:
        np.testing.assert_allclose(fitted[key], TRUTH[key], rtol=0.05, err_msg=key)
    speeds = np.array([0.5, 0.7, 0.9])
    np.testing.assert_allclose(
        np.polyval(fitted["vehicle.motor.thrust"][::-1], speeds), 0.15 * speeds**2, rtol=0.05
    )
    assert 0 < printed["fit"]["lag, rising"]["standard_error"] < 0.002

    ours = run(
        "score", tmp_path / "fitted.toml", tmp_path / "clean.csv", "--plot", tmp_path / "new/errors.png"
    )
    preset = run("score", "crazyflie", tmp_path / "clean.csv")
    assert ours["physics"]["position"][-1] < min(0.02, preset["physics"]["position"][-1] / 5)
    moved = np.linalg.norm(flight[0][50:1000, 1:4] - flight[0][:950, 1:4], axis=1).mean()
    assert (
        ours["hold_still"]["position"][-1] == pytest.approx(moved, rel=1e-3)
        and (tmp_path / "new/errors.png").exists()
    )


@pytest.mark.slow
def test_the_imu_alone_gives_thrust_lag_and_inertia_but_not_drag(flight, tmp_path):
    rows, felt = flight
    columns = [f"{name}.{axis}(f)" for name in ("gyro", "acc") for axis in "xyz"] + [
        f"motor.m{n}(H)" for n in range(1, 5)
    ]
    records = [
        (round(row[0] * 1e6), *np.degrees(row[11:14]), 0, 0, up, *(row[14:] * 65535).round().astype(int))
        for row, up in zip(rows, felt, strict=True)
    ]
    (tmp_path / "log00").write_bytes(sd_log(columns, records))
    log = Log.read(tmp_path / "log00", 4)
    result = fit(make_config().vehicle, log)
    found = [
        *result.file.motor.lag,
        *result.file.inertia[:2],
        np.polyval(result.file.motor.thrust[::-1], 0.7),
    ]
    np.testing.assert_allclose(found, [0.045, 0.045, 2.4e-5, 2.1e-5, 0.15 * 0.49], rtol=0.05)
    assert result.file.drag == make_config().vehicle.drag
    assert all(error is None for name, _, error, _ in result.values if "drag" in name)

    sized = run("fit", tmp_path / "log00", "--mass", 0.0318, "--size", 0.092)
    assert sized["arm"] == pytest.approx(0.046, rel=0.01)
    assert sized["inertia"][:2] == pytest.approx([2.4e-5, 2.1e-5], rel=0.05)
    slow_gyro = log._replace(signals=log.signals | {"body_rate": log.signals["body_rate"] / 10})
    with pytest.raises(InputError, match=r"roll inertia .* unit of body_rate"):
        fit(make_config().vehicle, slow_gyro)


@pytest.mark.parametrize(
    ("order", "signs", "axes"),
    [([0, 2, 3, 1], [1, 1, 1], "roll and pitch"), ([0, 1, 2, 3], [1, -1, -1], "pitch")],
    ids=["PX4's motor order", "a gyro that is forward, right and down"],
)
def test_a_log_that_contradicts_the_layout_is_refused(order, signs, axes, flight):
    rows = flight[0]
    signals = {"commands": rows[:, 14:][:, order], "body_rate": rows[:, 11:14] * signs}
    with pytest.raises(InputError, match=f"do not turn the vehicle in {axes}"):
        fit(make_config().vehicle, Log(signals, np.ones(len(rows), bool), []))


def bobbing(folder, thrust, usual=0.83, unit="fraction", logged=lambda commands: commands):
    """The arguments for 20 s of gentle climbs, with `thrust` giving each speed's thrust in any unit."""
    generator, times = np.random.default_rng(0), np.arange(2000) * 0.01
    commands = usual * (1 + 0.05 * np.sin(2.2 * times) + 0.035 * np.sin(7.8 * times))
    decay = np.exp(-0.01 / 0.07)
    speeds = [usual]
    for command in commands[:-1]:
        speeds.append(command + (speeds[-1] - command) * decay)
    felt = 9.80665 * thrust(np.array(speeds)) / thrust(usual) + generator.normal(0, 0.03, 2000)
    rates = 0.1 * np.sin(times[:, None] * [1.0, 1.3, 0.7])
    rows = np.column_stack([times, rates, np.zeros((2000, 2)), felt, *[logged(commands)] * 4])
    (folder / "log.csv").write_text(as_csv(rows, "t,p,q,r,a,b,c,m1,m2,m3,m4"))
    (folder / "log.toml").write_text(
        'time = { columns = ["t"], unit = "s" }\n'
        'body_rate = { columns = ["p", "q", "r"], unit = "rad/s" }\n'
        'accelerometer = { columns = ["a", "b", "c"], unit = "m/s2" }\n'
        f'commands = {{ columns = ["m1", "m2", "m3", "m4"], unit = "{unit}" }}\n'
    )
    return "fit", folder / "log.csv", "--columns", folder / "log.toml", "--out", folder / "v.toml"


def pulses(commands):
    return 1000 + 1000 * commands


@pytest.mark.parametrize("form", [{}, {"unit": "us", "logged": pulses}])
def test_a_narrow_log_of_linear_thrust_gives_a_straight_curve(form, tmp_path):
    run(*bobbing(tmp_path, lambda speed: speed, **form), "--mass", 0.04)
    fitted = make_config(vehicle=tmp_path / "v.toml").vehicle
    assert fitted.motor.thrust == pytest.approx([0, 0.118, 0], abs=0.004)
    assert fitted.motor.lag[0] == pytest.approx(0.07, rel=0.05)


def test_a_dead_band_keeps_the_thrust_that_the_log_shows(tmp_path):
    printed = run(*bobbing(tmp_path, lambda speed: (speed - 0.1) ** 2, usual=0.5), "--mass", 2)
    assert printed["fit"]["slope of the thrust there"]["value"] == pytest.approx(4.903 * 5, rel=0.02)
    assert any("dead band" in note for note in printed["notes"])


def test_drag_never_pushes(flight):
    signals = {"commands": flight[0][:, 14:], "velocity": flight[0][:, 8:11]}
    fitter = _Fitter(make_config().vehicle, Log(signals, np.ones(6000, bool), []))
    at_start = 0.0135 / (0.0318 * DRAG_UNIT)
    fitter.values |= {"drag_level": -at_start - 0.1, "drag_upward": -10.0}
    fitter.standard_errors |= {"drag_level": 0.1, "drag_upward": 0.1}
    fitter._make_drag_resist()
    assert fitter.vehicle().linear_drag.parts == pytest.approx((0, 0, 0.0168), abs=1e-7)
    assert fitter.standard_errors["drag_upward"] is None


def test_a_mass_alone_gives_a_size_that_suits_it_and_says_what_rests_on_that(tmp_path):
    printed = run(*bobbing(tmp_path, np.square, usual=0.5), "--mass", 2)
    assert 0.15 < printed["arm"] < 0.25 and printed["thrust_to_weight"] == pytest.approx(4, rel=0.03)
    assert re.search("# Assumed: a size of 0.378 m.* inertias.* --size", (tmp_path / "v.toml").read_text())
    config = make_config(vehicle=tmp_path / "v.toml")
    assert config.task.randomise.inertia == 0.5 and config.vehicle.motor.thrust[0] == 0


@pytest.mark.parametrize(
    ("thrust", "form", "options", "cause"),
    [
        (np.square, {}, "", "No log holds .* --mass KG.* --size M"),
        (np.square, {}, "--size 0.25", "No log holds"),
        (np.square, {}, "--mass nan", "--mass must be above zero"),
        (np.square, {}, "--mass 0.5 --size 250", "--size in m"),
        (np.square, {}, "--mass 40 --size 0.1", "--mass in kg"),
        (np.square, {}, "--vehicle crazyflie --mass 2", "do not suit 2 kg"),
        (np.square, {"unit": "uint16", "logged": pulses}, "--mass 2", 'at 2.8% of full .* unit = "us"'),
        (np.square, {"logged": pulses}, "--mass 2", 'times full.* unit = "us"'),
        (np.square, {"usual": 0.1}, "--mass 2", r"thrust to weight of \d+.* unit of the commands"),
        (lambda speed: speed**6, {}, "--mass 2", "to the power of"),
        (lambda speed: 2 - speed, {}, "--mass 2", "to the power of -"),
    ],
)
def test_an_absurd_fit_is_refused_with_its_likely_cause(thrust, form, options, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        run(*bobbing(tmp_path, thrust, **form), *options.split())
    assert not (tmp_path / "v.toml").exists()


def test_an_accelerometer_that_points_down_is_refused(tmp_path):
    arguments = bobbing(tmp_path, np.square)
    (tmp_path / "log.toml").write_text((tmp_path / "log.toml").read_text().replace('"c"', '"-c"'))
    with pytest.raises(InputError, match="points down"):
        run(*arguments, "--mass", 1)


def test_every_fitted_curve_rises_throughout_and_keeps_what_the_log_shows():
    speeds = np.linspace(0, 1, 101)
    for speed, exponent, at_rest in itertools.product((0.1, 0.5, 0.95), (0.5, 1, 1.4, 2, 3), (-1, 0, 0.9)):
        coefficients = ThrustCurve(speed, 2.0, exponent, at_rest).rising().coefficients()
        assert (np.diff(np.polyval(coefficients.parts[::-1], speeds)) > 0).all()
        assert ThrustCurve.of(coefficients, speed)[1:3] == pytest.approx((2.0, exponent))
        assert exponent > 2 or coefficients.x >= 0


def test_a_vehicle_is_scaled_to_a_given_size():
    racer = make_config(vehicle="racer-5in").vehicle
    scaled, _ = starting_point(racer, 8 * racer.mass, 4 * racer.build().arm, sketch=None)
    assert scaled.rotor[0].position == pytest.approx([0.155, -0.1962, 0])
    assert scaled.inertia == pytest.approx(32 * np.array(racer.inertia))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"lag_falling": 2.0}, "motor lag"),
        ({"linear_drag": Vector(0.2, 0.2, 0.0)}, "a drag of"),
        ({"drag_height": -0.5}, "height of the drag"),
        ({"yaw_per_thrust": Vector(-0.1, 0.1, -0.1, 0.1)}, "yaw torque"),
        ({"thrust_curve": Vector(0.0, 0.0, 0.05)}, "thrust to weight"),
    ],
)
def test_no_impossible_value_is_written(change, cause):
    start = make_vehicle()
    with pytest.raises(InputError, match=cause):
        plausibility.check_vehicle(start.replace(**change), start)


def test_the_fixed_rate_records_are_read_beside_a_faster_event(tmp_path):
    columns = [f"{name}.{axis}(f)" for name in ("gyro", "acc") for axis in "xyz"]
    columns += [f"motor.m{n}(H)" for n in range(1, 5)]
    records = [(10_000 * row, 60 * np.sin(row / 20), 0, 0, 0, 0, 1, *[45_000] * 4) for row in range(2000)]
    (tmp_path / "log.bin").write_bytes(sd_log(columns, records, others=8000))
    printed = run("fit", tmp_path / "log.bin", "--mass", 0.04)
    assert printed["hover_command"] == pytest.approx([45_000 / 65_535] * 4, rel=0.005)
    assert [path.name for path in tmp_path.iterdir()] == ["log.bin"]


def test_training_varies_a_vehicle_by_at_least_its_uncertainty(tmp_path):
    (tmp_path / "v.toml").write_text(
        make_config().vehicle.toml() + "[uncertainty]\nlag = 0.4\ninertia = 0.01\n"
    )
    randomise = make_config(vehicle=tmp_path / "v.toml").task.randomise
    assert (randomise.lag, randomise.inertia) == (0.4, 0.2)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: "\ufeffFlight 3, windy\n\n" + text.upper().replace(",", "\t").replace("\n", "\r\n\r\n"),
        lambda text: "# " + text.replace(",", " "),
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(saved, flight, tmp_path):
    for name, text in ("clean", as_csv(flight[0][:300])), ("saved", saved(as_csv(flight[0][:300]))):
        (tmp_path / name).write_text(text, encoding="utf-8")
    clean, other = (Log.read(tmp_path / name, 4).signals for name in ("clean", "saved"))
    assert all((clean[name] == other[name]).all() for name in clean)


def test_a_mapping_gives_other_columns_their_units_and_signs(flight, tmp_path):
    rows = flight[0][:300]
    table = np.column_stack(
        [
            rows[:, 0] * 1000,
            np.degrees(rows[:, 11:14]) * [1, -1, -1],
            0 * rows[:, :2],
            flight[1][:300],
            rows[:, 14:] * 100,
        ]
    )
    (tmp_path / "log.csv").write_text(as_csv(table, "T,p,q,r,a,b,c,m1,m2,m3,m4"))
    with pytest.raises(InputError, match="--columns"):
        Log.read(tmp_path / "log.csv", 4)
    (tmp_path / "columns.toml").write_text(block("your-vehicle.md", "toml"))
    signals = Log.read(tmp_path / "log.csv", 4, layouts.read(tmp_path / "columns.toml")).signals
    np.testing.assert_allclose(
        np.hstack([signals["body_rate"], signals["commands"]]), rows[:, 11:], atol=1e-5
    )


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda rows: as_csv(rows)[:-40], "cut off"),
        (lambda rows: as_csv(rows * [1000, *[1] * 17]), "unit of its time"),
        (lambda rows: as_csv(rows * [*[1] * 14, *[65535] * 4]), "commands .* Check its unit"),
        (
            lambda rows: as_csv(rows * [1, *[0] * 17] + [0, 0, 0, 0, 1, *[0] * 9, *[0.1] * 4]),
            "never leaves the ground",
        ),
        (lambda rows: as_csv(rows - [*[0] * 14, *[2] * 4]), "commands .* out of range"),
        (lambda rows: as_csv(rows[:, [0, 1, 2, 3, 5, 6, 7, 4, *range(8, 18)]]), "columns are w, x, y, z"),
        (lambda rows: as_csv(rows * [*[1] * 11, *[np.pi / 180] * 3, *[1] * 4]), "body_rate .* its unit"),
        (lambda rows: as_csv(rows * [*[1] * 8, *[0.01] * 3, *[1] * 7]), "velocity .* not the rate"),
        (lambda rows: as_csv(rows).replace("0.500000", "half", 1), "line 52 has 'half'"),
    ],
)
def test_an_unusable_log_is_refused_with_the_reason(spoil, cause, flight, tmp_path):
    (tmp_path / "log.csv").write_text(spoil(flight[0][:300]))
    with pytest.raises(InputError, match=cause):
        Log.read(tmp_path / "log.csv", 4)


RECORDS = st.lists(
    st.tuples(st.integers(0, 2**40), st.floats(width=32), st.integers(-(2**15), 2**15 - 1)),
    min_size=2,
    max_size=20,
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(RECORDS, st.data())
def test_the_binary_reader_returns_what_was_written_and_notices_any_damage(records, data):
    content = sd_log(["a.x(f)", "b(h)"], records)
    columns = sd_card.decode(content, "it")
    np.testing.assert_allclose([columns["time"] * 1e6, columns["a.x"], columns["b"]], np.transpose(records))
    place, byte = data.draw(st.integers(1, len(content) - 5)), data.draw(st.integers(1, 255))
    changed = content[:place] + bytes([content[place] ^ byte]) + content[place + 1 :]
    for damaged in changed, content[:place]:
        with pytest.raises(InputError, match="damaged"):
            sd_card.decode(damaged, "it")
        # With a checksum that fits, it may be read or refused, but raises nothing else.
        with contextlib.suppress(InputError):
            sd_card.decode(damaged[:-4] + struct.pack("<I", zlib.crc32(damaged[:-4])), "it")


@pytest.mark.parametrize(("gust", "tolerance"), [(0.0, 0.02), (1.0, 0.12)])
@pytest.mark.slow
def test_a_gentle_flight_with_delay_and_gusts_does_not_mislead(gust, tolerance, tmp_path):
    world = {key: 0.0 for key in IDEAL if "randomise" in key} | {"task.duration": 60, "task.wind.gust": gust}
    run = trained("track")
    columns = run.fly(settings=world | {"task.wind.speed": 0.0})
    (tmp_path / "log.csv").write_text(as_csv(zip(*columns.values(), strict=True), ",".join(columns)))
    start = make_config(settings=TRUTH | {"vehicle.mass": run.config.vehicle.mass}).vehicle
    fitted, truth = fit(start, vehicles._log([tmp_path / "log.csv"], start, None)).file, run.config.vehicle
    slopes = (each.motor.thrust[1] + 2 * 0.78 * each.motor.thrust[2] for each in (fitted, truth))
    assert next(slopes) == pytest.approx(next(slopes), rel=tolerance)
    assert fitted.motor.lag == pytest.approx(truth.motor.lag, rel=tolerance)
    assert fitted.inertia[:2] == pytest.approx(truth.inertia[:2], rel=0.03)
