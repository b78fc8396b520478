import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from flights import TRUTH, as_csv, lively_flight, read_one, run, sd_log
from helpers import IDEAL, make_config, make_vehicle, trained
from scipy.signal import lfilter

from airschool import InputError
from airschool.core.vector import Vector
from airschool.fitting import flights, plausibility
from airschool.fitting.fit import _Fitter, fit
from airschool.fitting.parameters import DRAG_UNIT
from airschool.fitting.start import starting_point
from airschool.fitting.thrust_curve import ThrustCurve
from airschool.fitting.unexplained import Disturbance
from airschool.importers.draft import sketched
from airschool.logs.log import Log
from airschool.logs.raw import RawLog, RotorPlan, Stream
from airschool.vehicles.file import Measured


@pytest.fixture
def flight():
    return lively_flight()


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
    log = read_one(tmp_path / "log00")
    result = fit(make_config().vehicle, log)
    found = [
        *result.file.motor.lag,
        *result.file.inertia[:2],
        np.polyval(result.file.motor.thrust[::-1], 0.7),
    ]
    # A card's commands are read as samples of a faster loop, and these were held, which costs 2 ms of lag.
    np.testing.assert_allclose(found, [0.043, 0.043, 2.4e-5, 2.1e-5, 0.15 * 0.49], rtol=0.05)
    assert result.file.drag == make_config().vehicle.drag
    assert all(error is None for name, _, error, _ in result.values if "drag" in name)

    sized = run("fit", tmp_path / "log00", "--mass", 0.0318, "--size", 0.092)
    assert sized["arm"] == pytest.approx(0.046, rel=0.01)
    assert sized["inertia"][:2] == pytest.approx([2.4e-5, 2.1e-5], rel=0.05)
    slow_gyro = log._replace(signals=log.signals | {"body_rate": log.signals["body_rate"] / 10})
    with pytest.raises(InputError, match=r"roll inertia .* unit of body_rate"):
        fit(make_config().vehicle, slow_gyro)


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
    rows = flight[0]
    signals = {
        "commands": rows[:, 14:],
        "velocity": rows[:, 8:11],
        "body_rate": rows[:, 11:14],
        "elapsed": rows[:, :1],
    }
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
    assert re.search(
        "# Assumed: a size of 0.378 m.* inertias.* --size", (tmp_path / "v.toml").read_text(), re.S
    )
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
    scaled, _ = starting_point(racer, 8 * racer.mass, 4 * racer.build().arm, sketch=None, log=None)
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


@pytest.mark.parametrize(("gust", "tolerance"), [(0.0, 0.03), (1.0, 0.12)])
@pytest.mark.slow
def test_a_gentle_flight_with_delay_and_gusts_does_not_mislead(gust, tolerance, tmp_path):
    world = {key: 0.0 for key in IDEAL if "randomise" in key} | {"task.duration": 60, "task.wind.gust": gust}
    run = trained("track")
    columns = run.fly(settings=world | {"task.wind.speed": 0.0})
    (tmp_path / "log.csv").write_text(as_csv(zip(*columns.values(), strict=True), ",".join(columns)))
    start = make_config(settings=TRUTH | {"vehicle.mass": run.config.vehicle.mass}).vehicle
    fitted, truth = fit(start, read_one(tmp_path / "log.csv")).file, run.config.vehicle
    slopes = (each.motor.thrust[1] + 2 * 0.78 * each.motor.thrust[2] for each in (fitted, truth))
    assert next(slopes) == pytest.approx(next(slopes), rel=tolerance)
    assert fitted.motor.lag == pytest.approx(truth.motor.lag, rel=tolerance)
    assert fitted.inertia[:2] == pytest.approx(truth.inertia[:2], rel=0.03)


def test_delays_sag_buffeting_and_further_terms_are_each_measured_apart(tmp_path):
    rows = lively_flight(delay=2, sag=0.15, torque=4e-5, spin_up=4e-5)[0].copy()
    for columns in slice(1, 4), slice(8, 11):  # The position and the velocity are 40 ms late.
        rows[:, columns] = np.roll(rows[:, columns], 4, axis=0)
    (tmp_path / "log.csv").write_text(as_csv(rows[4:]))
    run("fit", tmp_path / "log.csv", "--vehicle", "crazyflie", "--out", tmp_path / "v.toml")
    fitted = make_config(vehicle=tmp_path / "v.toml").vehicle
    measured = fitted.measured
    assert (measured.delay, measured.estimate_delay) == pytest.approx((0.02, 0.04), abs=0.004)
    assert fitted.motor.lag == pytest.approx((0.045, 0.045), abs=0.005)
    assert fitted.inertia[:2] == pytest.approx(TRUTH["vehicle.inertia"][:2], rel=0.08)
    assert fitted.drag.linear == pytest.approx(TRUTH["vehicle.drag.linear"], rel=0.15)
    assert measured.sag == pytest.approx(0.15, abs=0.01)
    assert (measured.vibration, measured.position_noise) == pytest.approx((0.02, 0.001), rel=0.15)
    assert measured.torque[:2] == pytest.approx((4e-5, 4e-5), rel=0.35)
    assert fitted.motor.spin_up == pytest.approx(4e-5, rel=0.2)
    assert not any((fitted.motor.flapping, *fitted.motor.inflow, *fitted.drag.rotor_share))


def test_a_disturbance_is_told_from_a_sensors_noise():
    generator, kept = np.random.default_rng(0), np.exp(-0.01 / 0.1)
    pushes = lfilter([(1 - kept**2) ** 0.5], [1, -kept], generator.normal(size=(40_000, 2)), axis=0) * [3, 0]
    errors = pushes * 0.01 + np.diff(generator.normal(0, 0.05, (40_001, 2)), axis=0)
    found = Disturbance.of(errors, np.ones(40_000, bool), np.arange(39_000))
    assert found.deviations == pytest.approx([3, 0], abs=0.3) and 0.06 < found.time < 0.13


def firmware_log(rows, felt, order, spins, every=1):
    """As a reader of a firmware's format would give it, with the motors in every so many rows."""
    places = np.array([[1, -1], [-1, -1], [-1, 1], [1, 1]])[order]
    streams = {
        "body_rate": Stream(rows[:, 0], rows[:, 11:14]),
        "accelerometer": Stream(rows[:, 0], np.outer(felt, [0, 0, 9.80665])),
        "commands": Stream(rows[::every, 0], rows[::every, 14:][:, order]),
    }
    raw = RawLog("a firmware", streams, RotorPlan(places, spins), faster="Set FAST.")
    return Log.of(raw, Path("log"))


def sketch(*numbers):
    return sketched("mine", *numbers).finished("the test")


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_order_comes_from_the_firmware_and_unknown_spins_from_the_flight(mirrored, flight):
    rows = flight[0] * np.where(np.arange(18) == 13, 1 - 2 * mirrored, 1)
    log = firmware_log(rows, flight[1], [1, 0, 2, 3], None)
    start, _ = starting_point(None, 0.03, 0.1, sketch, log, width=0.08)
    joined = flights.joined([log], start)
    start, _ = flights.with_true_spins(start, joined, given=False)
    assert [rotor.spin == "ccw" for rotor in start.rotor] == [not mirrored, mirrored] * 2
    assert start.rotor[0].position == pytest.approx((0.03, -0.04, 0))
    assert np.corrcoef(joined.signals["commands"][:5000].T, rows[:5000, 14:].T)[:4, 4:].argmax(
        axis=1
    ).tolist() == [0, 1, 2, 3]


def test_a_firmware_whose_rotors_are_not_the_vehicles_is_refused(flight):
    log = firmware_log(*flight, [0, 2, 3, 1], (False, False, True, True))
    with pytest.raises(InputError, match="turn the other way"):
        flights.joined([log], make_config().vehicle)


def test_a_slow_log_gives_the_thrust_and_names_the_setting_for_the_rest(flight):
    log = firmware_log(*flight, [0, 2, 3, 1], (True, True, False, False), every=10)
    start = make_config().vehicle
    result = fit(start, flights.joined([log], start))
    hover = np.median(flight[0][:, 14:])
    assert np.polyval(result.file.motor.thrust[::-1], hover) == pytest.approx(0.15 * hover**2, rel=0.05)
    assert (result.file.motor.lag, result.file.inertia) == (start.motor.lag, pytest.approx(start.inertia))
    assert "10 times a second, which is too slow. Set FAST." in result.notes[0]


@pytest.mark.slow
def test_measured_speeds_give_a_curve_for_the_commands_and_the_top_speed(flight):
    rows, felt = flight
    kept = np.exp(-0.01 / 0.045)
    speeds = 2500 * lfilter([0, 1 - kept], [1, -kept], rows[:, 14:], axis=0)
    streams = {
        "body_rate": rows[:, 11:14],
        "accelerometer": np.outer(felt, [0, 0, 9.80665]),
        "rotor_speeds": speeds,
    }
    streams["commands"] = np.maximum(rows[:, 14:] - 0.1, 0) / 0.9  # A command of 0 leaves the rotors idling.
    raw = RawLog(
        "", {name: Stream(rows[50:, 0], values[50:]) for name, values in streams.items()}, every_command=True
    )
    motor = fit(make_config().vehicle, Log.of(raw, Path("log"))).file.motor
    assert (motor.top_speed, *motor.lag) == pytest.approx((2500, 0.045, 0.045), rel=0.03)
    commands = np.array([0.4, 0.7, 1.0])
    assert np.polyval(motor.thrust[::-1], commands) == pytest.approx(
        0.15 * (0.1 + 0.9 * commands) ** 2, rel=0.04
    )


def test_what_was_measured_sets_the_world_of_training_and_of_tests(tmp_path):
    measured = Measured(
        delay=0.04, estimate_delay=0.1, sag=0.3, vibration=0.5, velocity_noise=0.1, torque=(1e-4, 0, 0)
    )
    (tmp_path / "v.toml").write_text(make_config().vehicle.model_copy(update={"measured": measured}).toml())
    config = make_config("autopilot", vehicle=tmp_path / "v.toml")
    for task in config.task, config.practice, make_config("autopilot").flying(tmp_path / "v.toml").task:
        drone = task.drone
        assert (*drone.delay, *drone.imperfections.sag) == pytest.approx((0.025, 0.055, 0, 0.375))
        assert drone.sensing.usual_lag + drone.sensing.velocity_filter / 2 == pytest.approx(0.1)
        assert drone.sensing.vibration == pytest.approx((0.4, 0.6))
        assert (drone.noise.velocity, drone.noise.position, drone.buffeting.torque) == (
            0.1,
            0.002,
            (1e-4, 0, 0),
        )
    assert make_config(settings={"task.delay": 0.0}, vehicle=tmp_path / "v.toml").task.drone.delay == (0, 0)
