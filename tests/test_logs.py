from pathlib import Path

import numpy as np
import pytest
from flights import as_csv, lively_flight, read_one
from helpers import block, make_config

from airschool import InputError
from airschool.fitting.fit import fit
from airschool.logs import layouts
from airschool.logs.log import Log
from airschool.logs.raw import RawLog, Stream


@pytest.fixture
def flight():
    return lively_flight()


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
    clean, other = (read_one(tmp_path / name).signals for name in ("clean", "saved"))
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
        read_one(tmp_path / "log.csv")
    (tmp_path / "columns.toml").write_text(block("logs.md", "toml"))
    signals = read_one(tmp_path / "log.csv", layouts.read(tmp_path / "columns.toml")).signals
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
        (lambda rows: as_csv(rows[:, [0, 1, 2, 3, 5, 6, 7, 4, *range(8, 18)]]), "logged as x, y, z, w"),
        (lambda rows: as_csv(rows * [*[1] * 11, *[np.pi / 180] * 3, *[1] * 4]), "in radians"),
        (lambda rows: as_csv(rows * [*[1] * 8, *[0.01] * 3, *[1] * 7]), "velocity .* not the rate"),
        (lambda rows: as_csv(negated(rows, 12, 13)), "axes are forward, right and down"),
        (lambda rows: as_csv(negated(rows, 5, 6, 7)), "turns the world into the body"),
        (lambda rows: as_csv(negated(rows, 2, 3, 6, 7, 9, 10, 12, 13)), "log is in north, east and down"),
        (lambda rows: as_csv(negated(rows, 2, 3, 9, 10)), "in different frames"),
        (lambda rows: as_csv(negated(rows, 9, 10)), "one of them is north, east and down"),
        (lambda rows: "\0\1\2" * 99, "no known kind of log"),
        (lambda rows: as_csv(rows).replace("0.500000", "half", 1), "line 52 has 'half'"),
    ],
)
def test_an_unusable_log_is_refused_with_the_reason(spoil, cause, flight, tmp_path):
    (tmp_path / "log.csv").write_text(spoil(flight[0][:900]))
    with pytest.raises(InputError, match=cause):
        read_one(tmp_path / "log.csv")


def negated(rows, *columns):
    return rows * np.where(np.isin(np.arange(18), columns), -1, 1)


@pytest.mark.parametrize(
    ("order", "signs", "cause"),
    [
        ([0, 2, 3, 1], [1, 1, 1], r"says. The motors are in PX4's .* as 1, 4, 2, 3"),
        ([1, 0, 2, 3], [1, 1, 1], "Betaflight's order.* as 2, 1, 3, 4"),
        ([3, 0, 1, 2], [1, 1, 1], "another order.* as 2, 3, 4, 1"),
        ([0, 1, 2, 3], [1, -1, -1], "forward, right and down.* body_rate.$"),
        ([0, 2, 3, 1], [1, -1, -1], "forward, right and down.* PX4's"),
        ([0, 1, 2, 3], [1, 1, -1], "yaws against"),
    ],
)
def test_a_wrong_motor_order_or_gyro_is_named(order, signs, cause, flight):
    rows = flight[0]
    signals = {
        "commands": rows[:, 14:][:, order],
        "body_rate": rows[:, 11:14] * signs,
        "elapsed": rows[:, :1],
    }
    with pytest.raises(InputError, match=cause):
        fit(make_config().vehicle, Log(signals, np.ones(len(rows), bool), []))


@pytest.mark.parametrize("rate", [250, 400, 2000])
def test_resampling_shifts_no_signal_in_time(rate):
    times = np.arange(5 * rate) / rate
    wave = np.sin(10 * times)[:, None]
    streams = {"body_rate": wave * [1, 1, 1], "accelerometer": wave * 0 + [0, 0, 9.8]}
    streams["commands"] = 0.5 + 0.01 * np.tile(wave, 4)
    signals = Log.of(
        RawLog("", {name: Stream(times, values) for name, values in streams.items()}), Path("log")
    ).signals
    clock = np.arange(10, 400) * 0.01
    assert signals["body_rate"][10:400, 0] == pytest.approx(np.sin(10 * clock), abs=0.002)
    # A command is held until the next, and stands for the step after its row.
    middle = clock + 0.005 - 0.5 / rate
    assert signals["commands"][10:400, 0] == pytest.approx(0.5 + 0.01 * np.sin(10 * middle), abs=3e-5)
