"""`airschool sitl` against stand-ins for the two firmwares. docs/results.md has the real ones."""

import json
import runpy
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from conftest import EXAMPLES, ROOT
from helpers import IDEAL, make_config, trained, untrained
from pymavlink.dialects.v20 import common as mavlink
from typer.testing import CliRunner

import airschool
from airschool import AirschoolError, InputError, frames
from airschool.cli import main
from airschool.export import bundle
from airschool.export.formats.px4.module import fingerprint
from airschool.export.pilot import Pilot
from airschool.firmware import flight, plan, px4, px4_build, scores
from airschool.firmware.world import Moment, World
from airschool.report import firmware as report


def test_frames_and_motor_orders():
    assert frames.from_ned([[1, 2, 3]]).tolist() == [[1, -2, -3]] and frames.heading_to_ned(0.5) == -0.5
    facing_east = airschool.Quaternion(*frames.quaternion_from_ned([0.5**0.5, 0, 0, 0.5**0.5]))
    assert frames.to_ned(facing_east.axes()[0].parts) == pytest.approx([0, 1, 0])
    corners = np.array([[0, 1, 2, 3]])  # front right, rear right, rear left and front left
    assert frames.motors_to("PX4", corners).tolist() == [[0, 2, 3, 1]]
    for name in frames.MOTOR_ORDERS:
        assert (frames.motors_from(name, frames.motors_to(name, corners)) == corners).all()
    with pytest.raises(InputError, match="4 numbers"):
        frames.motors_to("px4", [1, 2, 3])
    with pytest.raises(InputError, match="must be numbers"):
        frames.from_ned([1, None, 3])


def test_the_accelerometer_feels_the_ground_and_not_a_fall():
    world = World(make_config("hover", IDEAL).task.drone, 0.0025, seed=0)
    standing = np.mean([world.step(np.zeros(4)).accelerometer for _ in range(50)], axis=0)
    assert standing == pytest.approx([0, 0, 9.81], abs=0.15)
    assert [world.step(np.ones(4)) for _ in range(600)][-1].position[2] > 0.5
    assert abs([world.step(np.zeros(4)) for _ in range(200)][-1].accelerometer[2]) < 1


def test_the_plan_is_smooth_but_for_its_step():
    times = np.arange(0, plan.DURATION, 0.01)
    assert max(abs(plan.setpoint_at(time).acceleration).max() for time in times) < 3


def test_scores_and_the_estimators_lag_have_their_known_values():
    times = np.arange(0, plan.DURATION, 0.01)
    position, level = plan.place_at(times) + np.array([0.03, 0, 0]), np.tile([1.0, 0, 0, 0], (len(times), 1))
    velocity, rates = np.gradient(position, times, axis=0), np.tile([0.3, 0.4, 9.0], (len(times), 1))
    truth = Moment(times, position, level, velocity, rates, rates, rates, 0 * times)
    attitudes = np.column_stack([times, level, rates])
    modes = ["policy" if plan.is_compared(time) else "PID" for time in times]
    record = flight.FlightRecord(
        truth, np.column_stack([times, position, velocity]), attitudes, modes, "landed", 0.4
    )
    score = scores.score(record, by_policy=True)
    assert [
        score[name] for name in ("success_rate", "hold_error", "rocking", "path_error", "true_path_error")
    ] == pytest.approx([1, 0.03, 0.5, 0.03, 0.03])
    assert (
        scores.score(record._replace(modes=["PID"] * len(times)), True)["ending"] == "left the policy early"
    )
    late = record._replace(places=np.column_stack([times + 0.04, position, velocity]))
    assert scores.estimator_errors(late)["position_lag"] == pytest.approx(0.04, rel=0.05)


@pytest.fixture
def px4_folder(tmp_path):
    build = tmp_path / "PX4 clone/build/px4_sitl_default"
    for folder in "bin", "etc/init.d-posix/airframes":
        (build / folder).mkdir(parents=True)
    (build / "etc/init.d-posix/rcS").touch()
    held = fingerprint(trained("autopilot").controller())
    program = f"#!/bin/sh\n# {held}\nexec '{sys.executable}' '{ROOT}/tests/px4/px4.py'\n"
    (build / "bin/px4").write_text(program)
    (build / "bin/px4").chmod(0o755)
    return tmp_path / "PX4 clone"


def stand_ins():
    return [
        each
        for each in psutil.process_iter(["cmdline"])
        if f"{ROOT}/tests/px4/px4.py" in (each.info["cmdline"] or ())
    ]


def test_the_link_flies_px4_in_lockstep_and_leaves_no_process(px4_folder, monkeypatch):
    monkeypatch.setattr(px4, "WARM_UP", 0.2)
    world = World(
        make_config("hover", {"task.wind.speed": 0.0}, vehicle="x500").task.drone, px4.PX4.period, 0
    )
    with px4.booted(px4.Setup(px4_build.builds_in(px4_folder)[0], "mocap"), world, True) as booted:
        record, (process,) = flight.fly(booted, True, 10.5), stand_ins()
    assert record.truth.position[-1] == pytest.approx([0, 0, plan.HEIGHT], abs=0.6)  # It has no integral.
    assert record.places[-1, 1:4] == pytest.approx(record.truth.position[-1], abs=0.02)
    assert (record.modes[500], record.modes[-1]) == ("Offboard", "policy")
    psutil.wait_procs([process], timeout=5)
    assert not stand_ins()


def test_px4_is_stopped_if_it_has_a_port_that_others_could_reach(px4_folder, monkeypatch):
    exposed = SimpleNamespace(laddr=SimpleNamespace(ip="0.0.0.0", port=14580))
    monkeypatch.setattr(psutil.Process, "net_connections", lambda *_: [exposed])
    with pytest.raises(AirschoolError, match=r"port 14580 on 0\.0\.0\.0"):
        airschool.sitl(trained("autopilot"), px4=px4_folder, settings={"task.estimator": "mocap"})
    psutil.wait_procs(stand_ins(), timeout=5)
    assert not stand_ins()


def test_a_px4_that_stops_is_quoted(px4_folder):
    (px4_folder / "build/px4_sitl_default/etc/init.d-posix/rcS").write_text("give-up")
    with pytest.raises(AirschoolError, match="no luck"):
        airschool.sitl(trained("autopilot"), px4=px4_folder)


def test_a_parameter_that_px4_lacks_is_refused(px4_folder, monkeypatch):
    monkeypatch.setattr(px4, "WARM_UP", 0.2)
    with pytest.raises(InputError, match="no parameter MISSPELT"):
        airschool.sitl(
            trained("autopilot"),
            px4=px4_folder,
            settings={"task.estimator": "mocap"},
            parameters={"MISSPELT": 1},
        )


def test_a_missing_or_wrong_firmware_is_named(px4_folder, tmp_path):
    (tmp_path / "crazyflie/src/modules/interface").mkdir(parents=True)
    for arguments, words in [
        ({}, "either --px4 or --crazyflie"),
        ({"px4": tmp_path / "nowhere"}, "no folder"),
        ({"px4": tmp_path}, "no build of PX4"),
        ({"px4": px4_folder}, "another policy"),
        ({"px4": px4_folder, "raptor": ROOT / "README.md"}, "policy.tar"),
        ({"px4": px4_folder, "fault": "gps"}, "positioning"),
        ({"px4": px4_folder, "parameters": {"X; reboot": 1}}, "--param"),
        ({"px4": px4_folder, "parameters": {"MC_ROLL_P": "$(reboot)"}}, "--param"),
        ({"crazyflie": px4_folder}, "not a clone of crazyflie-firmware"),
        ({"crazyflie": tmp_path / "crazyflie"}, "bindings"),
    ]:
        with pytest.raises(InputError, match=words):
            airschool.sitl(trained("track"), **arguments)


def test_the_app_takes_over_in_the_crazyflies_loop_and_the_report_shows_it(tmp_path, monkeypatch):
    clone, stand_in = tmp_path / "firmware", ROOT / "tests/firmware"
    headers = """app controller controller_pid debug log param pid platform_defaults position_controller
        filter power_distribution axis3fSubSampler kalman_core mm_pose""".split()  # noqa: SIM905
    files = {f"src/modules/interface/{name}.h": f'#include "{stand_in}/estimator.h"\n' for name in headers}
    options = "PLATFORM_CF2", "ENABLE_THRUST_BAT_COMPENSATED", "CRAZYFLIE_21_PLUS"
    files["build/include/generated/autoconf.h"] = "".join(f"#define CONFIG_{name}\n" for name in options)
    for name, text in files.items():
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        (clone / name).write_text(text)
    sources = stand_in / "stand_in.c", stand_in / "estimator.c"
    subprocess.run(
        ["cc", "-shared", "-fPIC", *sources, "-lm", "-o", clone / "build/_cffirmware.so"], check=True
    )
    run = shutil.copytree(trained("autopilot").path, tmp_path / "run")
    monkeypatch.setattr(plan, "DURATION", 16.2)
    answer = CliRunner().invoke(
        main.app, ["sitl", str(run), "--crazyflie", str(clone), "--json"], catch_exceptions=False
    )
    result = json.loads(answer.stdout)
    assert result["policy"]["hold_error"] < min(0.03, result["baseline"]["hold_error"])
    (section,) = report.sections(airschool.load(run))
    assert section["table"][0][1:] == ["policy", "stock PID"] and len(section["plots"]) == 3


def test_the_offboard_example_sends_the_pilots_command_in_px4s_terms(tmp_path):
    computer = untrained("autopilot", {"task.control": "offboard"}, vehicle="x500")
    bundle.export(computer, "a test", "onnx", tmp_path)
    example, sent = runpy.run_path(EXAMPLES / "offboard.py"), []
    heard = [
        mavlink.MAVLink_local_position_ned_message(1000, 5, 6, -7, 0.1, 0.2, 0.3),
        mavlink.MAVLink_attitude_quaternion_message(1010, 0.8, 0, 0, 0.6, 0.4, 0.5, 0.6),
        mavlink.MAVLink_attitude_quaternion_message(1500, 0.8, 0, 0, 0.6, 0.4, 0.5, 0.6),  # too long after
        None,
    ]
    link = SimpleNamespace(
        wait_heartbeat=lambda: heard[0],
        recv_match=lambda **_: heard.pop(0),
        mav=SimpleNamespace(
            command_long_send=lambda *_: None, set_attitude_target_send=lambda *all: sent.append(all)
        ),
    )
    policy = example["Policy"](str(tmp_path / "policy.onnx"))
    example["fly"](link, policy, SimpleNamespace(to=[0, 1, 0], thrust_model=1.0))
    thrust, roll, pitch, yaw = Pilot(computer).act(
        position=[0, 0, 100],
        quaternion=[0.8, 0, 0, -0.6],
        velocity=[0.1, -0.2, -0.3],
        body_rate=[0.4, -0.5, -0.6],
        target=[0, -1, 100],
        target_heading=-2 * np.arctan2(0.6, 0.8),
    )
    assert policy.is_offboard and [each[-4:] for each in sent] == [
        pytest.approx((roll, -pitch, -yaw, thrust), abs=1e-3)
    ]
    loaded = "import runpy, sys; runpy.run_path(sys.argv[1]); sys.exit('jax' in sys.modules)"
    assert (
        subprocess.run([sys.executable, "-c", loaded, EXAMPLES / "offboard.py"], check=False).returncode == 0
    )
