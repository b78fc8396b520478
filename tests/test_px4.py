"""The exported PX4 module, flown through a stand-in for PX4's interfaces in both of their forms."""

import ctypes
import functools
import io
import re
import shutil
import subprocess
import tarfile

import jax
import numpy as np
import pytest
from conftest import ROOT
from helpers import make_config, make_vehicle, ring, trained, untrained
from scipy.special import expit

from airschool import InputError, frames
from airschool.core.rotation import Quaternion
from airschool.core.vector import UP, ZERO, Vector
from airschool.export import bundle, c_source
from airschool.export.formats.px4 import module
from airschool.rollout.computer import FlightComputer
from airschool.tasks.raptor import Raptor, RaptorNetwork
from airschool.vehicles.body import Body
from airschool.vehicles.handling import Handling
from airschool.vehicles.multirotor import MultirotorState

pytestmark = pytest.mark.skipif(not shutil.which("c++"), reason="There is no C++ compiler.")

WARNINGS = [
    "-Wall",
    "-Wextra",
    "-Werror",
    "-Wshadow",
    "-Wdouble-promotion",
    "-Wcast-align",
    "-Wno-missing-field-initializers",
]
OURS, HOLD, NAN = 23, 4, float("nan")
START = np.array([3.0, -2.0, 0.02])  # north, east and down: in mid-air, though z is nearly 0
CORNERS = [(1, 1, 1), (-1, -1, 1), (1, -1, -1), (-1, 1, -1)]  # PX4's motors: forward, right and anticlockwise


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    folder, job = (
        tmp_path_factory.mktemp("px4"),
        bundle.job_for(trained("autopilot").controller(), "*/ a test"),
    )
    files = c_source.source(job.step, job.about, False).files | module.module_files(job)
    for name, text in files.items():
        (folder / name.rpartition("/")[2]).write_text(text, encoding="utf-8")
    subprocess.run(["cc", "-fPIC", "-c", "policy.c", "self_test.c"], cwd=folder, check=True)
    headers = set(re.findall(r"#include <(\w+/[\w/.]+)>", "".join(files.values())))
    for form in "OLDER", "NEWER":
        for header in headers - ({"uORB/topics/setpoint_config.h"} if form == "OLDER" else set()):
            (folder / form / header).parent.mkdir(parents=True, exist_ok=True)
            (folder / form / header).write_text('#include "stand_in.h"\n')
        options = (
            "-std=c++17",
            "-Wfloat-equal",
            "-shared",
            "-fPIC",
            "-fno-gnu-unique",
            f"-D{form}",
            f"-I{form}",
            "-I.",
        )
        sources = ROOT / "tests/px4/commander.cpp", "policy.o", "self_test.o"
        command = ["c++", *WARNINGS, *options, f"-I{ROOT / 'tests/px4'}", *sources, "-o", f"{form}.so"]
        subprocess.run(command, cwd=folder, check=True)
    return folder


@functools.cache
def physics():
    vehicle = trained("autopilot").config.task.drone.vehicle
    return vehicle, jax.jit(lambda motion, signals: vehicle.step(motion, Vector(*signals), ZERO, 0.01))


class Flight:
    """A vehicle in a hover, under PX4 with these changes to its parameters."""

    def __init__(self, library, order=(0, 1, 2, 3), **changes):
        self.px4, self.order, self.model = (
            ctypes.CDLL(str(library)),
            [*order],
            changes.get("THR_MDL_FAC", 0.0),
        )
        self.px4.said.restype = ctypes.c_char_p
        vehicle = physics()[0]
        body = Body(Vector(*frames.from_ned(START)), Quaternion.about(UP, -1.0))
        self.motion = jax.tree.map(np.float32, MultirotorState(body, Handling.of(vehicle).hover_speeds))
        self.signals, self.shift, self.turn, self.spoil = (
            np.array(self.motion.rotor_speeds.parts),
            np.zeros(3),
            0,
            0,
        )
        side = float(vehicle.arm) / 2**0.5
        parameters = {"CA_AIRFRAME": 0, "CA_ROTOR_COUNT": 4, "MPC_THR_HOVER": 0.6}
        for motor, corner in enumerate(order):
            values = *(side * sign for sign in CORNERS[corner]), -1
            parameters |= {
                f"CA_ROTOR{motor}_{key}": value
                for key, value in zip(("PX", "PY", "KM", "AZ"), values, strict=True)
            }
        for name, value in (parameters | changes).items():
            self.px4.set_parameter(name.encode(), ctypes.c_double(value))
        assert self.px4.command(b"start") == 0
        self.fly(0.02)

    def __getitem__(self, name):
        return ctypes.c_int.in_dll(self.px4, name).value

    def __setitem__(self, name, value):
        ctypes.c_int.in_dll(self.px4, name).value = value

    @property
    def position(self):
        return frames.to_ned(self.motion.body.position.parts)

    @property
    def yaw(self):
        return frames.heading_to_ned(self.motion.body.quaternion.heading())

    def fly(self, seconds, setpoint=None, by_array=False):
        self.controls = np.zeros(12, np.float32)
        for _ in range(round(100 * seconds)):
            body = self.motion.body
            if self.turn:  # The estimate's heading has been reset, and its position has not.
                body = body._replace(quaternion=Quaternion.about(UP, -self.turn).compose(body.quaternion))
            vectors = frames.to_ned([body.velocity.parts, body.body_rate.parts]).ravel()
            state = np.float32(
                [*self.position + self.shift, *frames.quaternion_to_ned(body.quaternion), *vectors]
            )
            if setpoint is not None:
                self.px4.aim(np.float32(setpoint)[:].ctypes, by_array)
            state = np.float32(state + self.spoil)
            self.published = sum(self.px4.sample(state.ctypes, self.controls.ctypes) for _ in range(4))
            if self.published == 4:
                thrusts, model = self.controls[np.argsort(self.order)], self.model + 1e-4
                signals = (model - 1 + np.sqrt((1 - model) ** 2 + 4 * model * np.float64(thrusts))) / (
                    2 * model
                )
                self.signals = np.float32(frames.motors_from("px4", signals))
            self.motion = jax.device_get(physics()[1](self.motion, self.signals))
        return self


@pytest.fixture
def boot(libraries, tmp_path_factory):
    def booted(form="NEWER", engaged=True, **changes):
        flight = Flight(shutil.copy(libraries / f"{form}.so", tmp_path_factory.mktemp("boot")), **changes)
        flight["nav_state"] = OURS if engaged else HOLD
        return flight.fly(0.05)

    return booted


@pytest.mark.parametrize(
    ("form", "changes"), [("NEWER", {}), ("OLDER", {"order": (2, 0, 3, 1), "THR_MDL_FAC": 0.7})]
)
def test_it_takes_over_and_follows_setpoints_in_px4s_frames_order_and_thrust_model(boot, form, changes):
    flight = boot(form, **changes).fly(1.0)
    assert flight["can_run"] and flight.published == 4 and np.isnan(flight.controls[4:]).all()
    assert abs(flight.position - START).max() < 0.02 and flight.yaw == pytest.approx(1.0, abs=0.05)
    target = START + np.array([1.0, 0.5, -0.4])
    flight.fly(4.0, [*target, NAN, NAN, NAN, 0.2, NAN], by_array=form == "OLDER")
    assert abs(flight.position - target).max() < 0.03 and flight.yaw == pytest.approx(0.2, abs=0.05)
    flight["nav_state"] = HOLD
    assert flight.fly(0.02).published == 0
    flight["nav_state"] = OURS
    assert flight.fly(0.05).published == 4


def test_it_flies_by_velocity_and_holds_its_place_when_setpoints_stop(boot):
    flight = boot().fly(2.0, [NAN, NAN, START[2], 0.0, 0.5, 0.0, NAN, NAN])
    assert flight.position - START == pytest.approx([0, 1, 0], abs=0.1)
    stopped = flight.fly(0.5).position
    assert abs(flight.fly(3.0).position - stopped).max() < 0.05 and flight["nav_state"] == OURS


def test_a_reset_of_the_estimator_moves_the_target_and_not_the_vehicle(boot):
    flight = boot().fly(0.5)
    flight.shift, flight.turn = np.array([4.0, 0.0, -2.0]), 0.3
    flight.px4.reset_estimate(*map(ctypes.c_float, (4.0, -2.0, 0.3)))
    assert abs(flight.fly(1.5).position - START).max() < 0.04 and flight.yaw == pytest.approx(1.0, abs=0.05)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (0, "position"),
        (4, "attitude"),
        (8, "position"),
        (11, "gyro"),
        ("stale", "position"),
        ("aim", "setpoint"),
    ],
)
def test_it_hands_back_on_unusable_input_and_never_publishes_a_nan(boot, fault, words):
    flight = boot().fly(0.3)
    flight["estimating"] = fault != "stale"
    flight.spoil = np.where(np.arange(13) == fault, NAN, 0.0)
    for _ in range(15):
        flight.fly(0.01, [NAN, 0, 0, NAN, 0, 0, 0, 0] if fault == "aim" else None)
        assert np.isfinite(flight.controls[:4]).all()
    assert flight["nav_state"] == HOLD and not flight["can_run"] and words in flight.px4.said().decode()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"CA_ROTOR_COUNT": 6}, "COUNT"),
        ({"CA_AIRFRAME": 1}, "multirotor"),
        ({"CA_ROTOR2_KM": 0.05}, "spin"),
        ({"CA_ROTOR0_PY": 0.0}, "place"),
        ({"CA_ROTOR1_AX": 0.5}, "point up"),
        ({"CA_R_REV": 1}, "reversible"),
        ({"MPC_THR_HOVER": 0.2}, "HOVER"),
        (
            {f"CA_ROTOR{n}_P{axis}": 0.2 * CORNERS[n][i] for n in range(4) for i, axis in enumerate("XY")},
            "size",
        ),
    ],
)
def test_another_airframe_cannot_arm_and_is_never_given_a_command(boot, changes, words):
    flight = boot(**changes)
    assert not flight["can_run"] and not flight.published and words in flight.px4.said().decode()


def test_on_the_ground_it_idles_and_it_cannot_be_stopped_while_armed(boot):
    flight = boot()
    flight["landed"] = 1
    assert (
        not flight.fly(0.02, [0, 0, -5, 0, 0, 0, 0, 0]).controls[:4].any()
        and flight.px4.command(b"stop") == 1
    )


def test_the_bench_test_speeds_up_the_low_side(boot):
    flight = boot(engaged=False)
    flight["armed"] = 0
    nose_down = Quaternion.about(Vector(0.0, 1.0, 0.0), 0.35)
    state = np.float32([0, 0, 0, *frames.quaternion_to_ned(nose_down), *[0] * 6])
    assert not any(flight.px4.sample(state.ctypes, flight.controls.ctypes) for _ in range(200))
    assert flight.px4.command(b"status") == 0
    assert (
        float(flight.px4.said().decode().removeprefix("motor 4: ")) < flight.signals.mean() - 0.05
    )  # at the rear


def test_policies_that_px4_cannot_fly_are_refused(tmp_path, hover_run):
    for computer, words in [
        (untrained("takeoff"), "PX4 does not have"),
        (untrained("hover", {"task.control": "offboard"}), "offboard.py"),
    ]:
        with pytest.raises(InputError, match=words):
            bundle.export(computer, "a test", "px4", tmp_path)
    with pytest.raises(InputError, match="has none"):
        trained("herd").export("px4-raptor", tmp_path)
    with pytest.raises(InputError, match="--int8"):
        hover_run.export("px4-raptor", tmp_path, int8=True)


def test_rotors_are_given_in_px4s_axes():
    rotors = module.rotors_of(make_vehicle({"rotor": ring(6, 0.05)}))
    assert rotors[1] == (pytest.approx(0, abs=1e-6), pytest.approx(-0.05), True)


def test_the_raptor_file_has_the_students_actions_and_none_below_minus_one(tmp_path):
    config = make_config(Raptor, {"network.kind": RaptorNetwork}, vehicle="racer-5in")
    generator = np.random.default_rng(0)
    policy = jax.tree.map(
        lambda leaf: leaf + np.float32(0.3 * generator.normal(size=leaf.shape)), config.untrained_policy()
    )
    computer = FlightComputer(config.task, policy)
    made = bundle.export(computer, "a test\ntype: mlp", "px4-raptor", tmp_path)
    with tarfile.open(fileobj=io.BytesIO(made.files["policy.tar"])) as archive:
        members = {entry.name: archive.extractfile(entry).read() for entry in archive}

    def tensor(name):
        name = name if name.startswith("example") else f"actor/layers/{name}/parameters"
        shape = re.findall(rb"dim_\d: (\d+)", members[f"{name}/meta"])
        return np.frombuffer(members[f"{name}/data"], "<f4").reshape([*map(int, shape)])

    assert members["actor/meta"].count(b"\n") == 2 and tensor("0/weights").shape == (16, 22)
    assert -1 < (tensor("2/biases") - abs(tensor("2/weights")).sum(axis=1)).min() < -0.9
    ours, hidden = policy.initial_memory(), tensor("1/initial_hidden_state")
    for inputs, wanted in zip(tensor("example/input")[:, 0], tensor("example/output")[:, 0], strict=True):
        seen = tensor("1/weights_input") @ np.maximum(tensor("0/weights") @ inputs + tensor("0/biases"), 0)
        seen, recalled = (
            seen + tensor("1/biases_input"),
            tensor("1/weights_hidden") @ hidden + tensor("1/biases_hidden"),
        )
        reset, keep = expit(seen + recalled)[:32].reshape(2, 16)
        hidden = keep * hidden + (1 - keep) * np.tanh(seen[32:] + reset * recalled[32:])
        ours, action = computer.predict(ours, inputs)
        np.testing.assert_allclose(
            [tensor("2/weights") @ hidden + tensor("2/biases"), action], [wanted] * 2, atol=1e-5
        )


@pytest.mark.slow
def test_a_student_that_flies_badly_is_not_written(hover_run, tmp_path, monkeypatch):
    monkeypatch.setitem(Raptor.recipes["bptt"], "learner.iterations", 1)
    with pytest.raises(InputError, match="succeeds in only"):
        hover_run.export("px4-raptor", tmp_path / "out")
    assert not (tmp_path / "out").exists()
