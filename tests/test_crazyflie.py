"""The exported app, driven in the firmware's units through a stand-in for its interfaces."""

import ctypes
import subprocess

import jax
import numpy as np
import pytest
from conftest import ROOT
from helpers import untrained

from airschool import InputError
from airschool.core.rotation import Quaternion
from airschool.core.trees import settled
from airschool.core.vector import UP, ZERO, Vector
from airschool.export import bundle, c_source, compiled
from airschool.export.formats import crazyflie
from airschool.sensors.readings import DroneReadings, Target
from airschool.vehicles.body import Body, meet_ground
from airschool.vehicles.multirotor import MultirotorState

HEADERS = "autoconf.h", "controller.h", "controller_pid.h", "log.h", "param.h", "platform_defaults.h"
IDLE, POSITION, LEVEL_OUT = (0, 0, 0), (1, 1, 1), (0, 0, 1)
UP_HIGH = Body(UP * 1.0)


def app_files(controller):
    step = bundle.job_for(controller, "test").step
    return c_source.source(step, "test", False).files | crazyflie.app_files(crazyflie.check(step), "test")


class Firmware:
    def __init__(self, library):
        self.library = library
        self.engage, self.flying, self.reason = (
            ctypes.POINTER(ctypes.c_uint8).in_dll(library, name).contents
            for name in ("param_engage", "log_flying", "log_reason")
        )

    def boot(self):
        self.library.controllerOutOfTreeInit()
        self.tick(Body(), IDLE)
        return self

    def tick(self, body, modes, target=(0, 0, 1)):
        """The forces as shares of THRUST_MAX, or None where the stock PID is to fly."""
        w, x, y, z = body.quaternion
        state, gyro = (
            np.float32([*body.position, *body.velocity, x, y, z, w]),
            np.degrees(np.float32([*body.body_rate])),
        )
        setpoint, control = np.float32([*target, *[0] * 16]), np.full(5, np.nan, np.float32)
        setpoint.view(np.int32)[14:17] = modes
        self.library.controllerOutOfTree(control.ctypes, setpoint.ctypes, gyro.ctypes, state.ctypes, 0)
        return {0: None, 2: control[:4]}[control.view(np.int32)[4]]


@pytest.fixture(scope="module")
def built(hover_run, tmp_path_factory):
    folder, stand_in = tmp_path_factory.mktemp("app"), ROOT / "tests/firmware"
    files = {name.removeprefix("src/"): text for name, text in app_files(hover_run.controller()).items()}
    for name, text in (files | dict.fromkeys(HEADERS, '#include "stand_in.h"\n')).items():
        (folder / name).write_text(text)
    sources = *folder.glob("*.c"), stand_in / "stand_in.c"
    subprocess.run(
        [
            "cc",
            *compiled.STRICT,
            "-shared",
            "-fPIC",
            f"-I{stand_in}",
            *sources,
            "-lm",
            "-o",
            folder / "app.so",
        ],
        check=True,
    )
    return Firmware(ctypes.CDLL(str(folder / "app.so")))


@pytest.fixture
def firmware(built):
    return built.boot()


def test_units_quaternion_order_and_forces_are_converted_and_held_for_ten_ticks(firmware, hover_run):
    nose_down = Quaternion.about(Vector(0.0, 1.0, 0.0), np.radians(10))
    body = Body(Vector(0.1, 0.0, 0.9), nose_down, Vector(0.0, 0.2, 0.0), Vector(0.0, 1.0, 0.0))
    state = {name: [*map(float, part)] for name, part in body._asdict().items()}
    pilot, firmware.engage.value = hover_run.pilot(), 1
    for _ in range(3):
        forces = pilot.act(**state, target=[0, 0, 1]) ** 2
        np.testing.assert_allclose(
            [firmware.tick(body, POSITION) for _ in range(10)], [forces] * 10, atol=1e-5
        )
    assert firmware.library.controllerOutOfTreeTest() & 1


@pytest.mark.parametrize(
    ("body", "modes", "reason"),
    [
        (UP_HIGH, LEVEL_OUT, 1),
        (UP_HIGH._replace(velocity=UP * np.nan), POSITION, 2),
        (UP_HIGH._replace(quaternion=Quaternion(0.7, 0.71, 0.0, 0.0)), POSITION, 3),
    ],
)
def test_it_hands_back_and_stays_back(firmware, body, modes, reason):
    firmware.engage.value = 1
    assert all(firmware.tick(UP_HIGH, POSITION) is not None for _ in range(10))
    resets = ctypes.c_int.in_dll(firmware.library, "pid_resets")
    before = resets.value
    assert firmware.tick(body, modes) is None and firmware.tick(UP_HIGH, POSITION) is None
    assert (firmware.engage.value, firmware.reason.value, resets.value) == (0, reason, before + 1)


def test_a_whole_flight_from_the_bench_to_a_lost_link(firmware, hover_run):
    task = hover_run.config.task
    stock = task.baseline()

    @jax.jit
    def advance(motion, memory, target, forces, by_stock):
        memory, command = stock.act(memory, DroneReadings.of(motion.body, Target(Vector(*target))))
        command = Vector(*jax.numpy.where(by_stock, command.array(), forces**0.5))
        after = task.vehicle.step(motion, command, ZERO, task.period)
        return after._replace(body=meet_ground(motion.body, after.body)[0]), memory

    motion, memory = settled((MultirotorState(Body(), Vector(0.0, 0.0, 0.0, 0.0)), stock.initial_memory()))

    def fly(seconds, modes, target):
        nonlocal motion, memory
        flown_by = []
        for _ in range(seconds * 100):
            forces, *_ = [firmware.tick(jax.device_get(motion.body), modes, target) for _ in range(10)]
            flown_by.append("stock" if forces is None else "policy" if forces.any() else "nobody")
            held = np.zeros(4, np.float32) if forces is None else forces
            motion, memory = advance(motion, memory, np.float32(target), held, forces is None)
        return [*dict.fromkeys(flown_by)], np.array(motion.body.position.parts)

    firmware.engage.value = 1  # Too soon: it must wait for a setpoint, and then for the take-off.
    assert fly(1, IDLE, (0, 0, 0))[0] == ["nobody"]
    assert fly(2, POSITION, (0, 0, 1))[0] == ["stock", "policy"]
    flown_by, position = fly(3, POSITION, (0.5, -0.3, 1.2))
    assert flown_by == ["policy"] and abs(position - [0.5, -0.3, 1.2]).max() < 0.02
    flown_by, position = fly(1, LEVEL_OUT, (0.5, -0.3, 1.2))
    assert flown_by == ["stock"] and position[2] > 1 and firmware.reason.value == 1
    assert fly(1, IDLE, (0, 0, 0))[0] == ["nobody"]


@pytest.mark.parametrize(
    ("task", "vehicle", "settings", "cause"),
    [
        ("pursuit", None, {}, "does not have"),
        ("hover", "x500", {}, "no Crazyflie|not a Crazyflie"),
        ("adapt-any", None, {"task.designs.mass": (1.0, 2.0)}, "no Crazyflie"),
        ("hover", None, {"network.widths": (256, 256)}, "does not fit"),
    ],
)
def test_a_policy_that_does_not_suit_is_refused(task, vehicle, settings, cause):
    with pytest.raises(InputError, match=cause):
        crazyflie.export(bundle.job_for(untrained(task, settings, vehicle=vehicle), "test"))
