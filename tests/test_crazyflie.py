"""The exported app, driven in the firmware's units through a stand-in for its interfaces."""

import ctypes
import dataclasses
import functools
import shutil
import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from conftest import ROOT
from helpers import make_vehicle, trained, untrained

from airschool.core.errors import AirschoolError, InputError
from airschool.core.rotation import Quaternion
from airschool.core.vector import UP, ZERO, Vector
from airschool.drones.drone import Drone
from airschool.export import budget, bundle, c_source, compiled
from airschool.export.formats.crazyflie import app as crazyflie
from airschool.export.formats.crazyflie.boards import BRUSHED, BRUSHLESS, UPGRADED
from airschool.export.job import Export
from airschool.rollout.computer import FlightComputer
from airschool.tasks.hover import Hover
from airschool.vehicles.body import Body, meet_ground
from airschool.vehicles.multirotor import MultirotorState

STAND_IN = ROOT / "tests/firmware"
HEADERS = """autoconf FreeRTOS app controller controller_pid debug log param pid platform_defaults
    position_controller power_distribution task""".split()  # noqa: SIM905
COMPENSATED = "ENABLE_THRUST_BAT_COMPENSATED"
STOCK = f"PLATFORM_CF2 {COMPENSATED} CRAZYFLIE_21_PLUS"
KIT = f"PLATFORM_CF2 {COMPENSATED} CRAZYFLIE_THRUST_UPGRADE_KIT"
CF21BL = f"PLATFORM_CF21BL {COMPENSATED} THRUST_BAT_COMPENSATION_MAX_THRUST="
IDLE, POSITION, LEVEL_OUT = (0, 0, 0, 0), (1, 1, 1, 1), (0, 0, 1, 2)  # the modes of x, y, z and yaw


def step_of(controller):
    return bundle.job_for(controller, "test").step


@functools.cache
def step_for(board):
    computer = untrained("hover")
    task = dataclasses.replace(computer.task, drone=Drone(vehicle=board.vehicle()))
    return step_of(FlightComputer(task, computer.policy))


def starts_of(step):
    return crazyflie.starts_for(step, crazyflie.boards_for(step))


def written(folder, files):
    stand_ins = {f"{name}.h": '#include "stand_in.h"\n' for name in HEADERS}
    for name, text in (files | stand_ins).items():
        (folder / name.removeprefix("src/")).write_text(text, encoding="utf-8")
    return folder


def cc(folder, configuration, *arguments):
    own = [line.removesuffix("=y") for line in (folder / "app-config").read_text().split()]
    options = [f"-D{name}" for name in (*own, *(f"CONFIG_{name}" for name in configuration.split()))]
    command = ["cc", *compiled.STRICT, f"-I{STAND_IN}", *options, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False).stderr


def built(controller, folder):
    step = step_of(controller)
    starts = starts_of(step)
    written(folder, c_source.source(step, "test", False).files | crazyflie.app_files(step, starts, "test"))
    sources = *folder.glob("*.c"), STAND_IN / "stand_in.c"
    assert cc(folder, STOCK, "-shared", "-fPIC", *sources, "-lm", "-o", "app.so") == ""
    return folder, step, starts


@pytest.fixture(scope="module")
def hover(hover_run, tmp_path_factory):
    return built(hover_run.controller(), tmp_path_factory.mktemp("hover"))


@pytest.fixture(scope="module")
def adapt_any(tmp_path_factory):
    return built(trained("adapt-any").controller(), tmp_path_factory.mktemp("any"))


@functools.cache
def physics(deck):
    """A step of a Crazyflie that carries `deck` kg off its centre. The state is flat, as the app gets it."""
    vehicle = make_vehicle()
    vehicle = vehicle.replace(
        mass=vehicle.mass + deck, rotor_x=vehicle.rotor_x + deck / 4, rotor_y=vehicle.rotor_y + deck / 8
    )

    @jax.jit
    def advance(state, shares):
        body = Body(
            Vector(*state[:3]),
            Quaternion(state[9], *state[6:9]),
            Vector(*state[3:6]),
            Vector(*jnp.radians(state[13:16])),
        )
        command = Vector(*shares.clip(0, 1).mean(axis=0) ** 0.5)
        after = vehicle.step(MultirotorState(body, Vector(*state[16:])), command, ZERO, 0.01)
        return flattened(meet_ground(body, after.body)[0], after.rotor_speeds)

    return advance


def flattened(body, rotor_speeds=(0.0,) * 4):
    """The stand-in's `state_t`, then the gyro, then the rotors."""
    (w, x, y, z), (roll, pitch, yaw) = body.quaternion, body.quaternion.euler_angles()
    degrees = Vector(roll, -pitch, yaw, *body.body_rate) * (180 / np.pi)
    return jnp.stack([*body.position, *body.velocity, x, y, z, w, *degrees, *rotor_speeds])


class Crazyflie:
    """Just switched on, on the floor."""

    def __init__(self, app, folder, deck=0.0):
        self.library = ctypes.CDLL(shutil.copy(app[0] / "app.so", folder))  # A copy has its own variables.
        self.engage, self.flying, self.reason = (
            ctypes.POINTER(ctypes.c_uint8).in_dll(self.library, name).contents
            for name in ("param_engage", "log_flying", "log_reason")
        )
        self.controller, self.console_lines = (
            ctypes.c_uint8.in_dll(self.library, name) for name in ("chosen_controller", "console_lines")
        )
        self.advance, self.state = physics(deck), np.float32([0] * 9 + [1] + [0] * 10)
        self.target, self.heading = (0, 0, 1), 0
        self.library.controllerOutOfTreeInit()
        self.ticks(IDLE)

    def ticks(self, modes=POSITION, state=None):
        """The motors' shares of THRUST_MAX in each of ten ticks."""
        state = np.array(self.state if state is None else state, np.float32)
        setpoint = np.float32([*self.target, 0, 0, 0, 0, 0, self.heading, *[0] * 10])
        setpoint.view(np.int32)[14:18] = modes
        shares = np.empty((10, 4), np.float32)
        self.library.run(setpoint.ctypes, state[13:].ctypes, state.ctypes, shares.ctypes)
        return shares

    def fly(self, seconds, modes=POSITION):
        """The furthest that it was from the target."""
        furthest = 0
        for _ in range(round(seconds * 100)):
            self.state = np.array(self.advance(self.state, self.ticks(modes)))
            furthest = max(furthest, np.linalg.norm(self.state[:3] - self.target))
        return furthest

    def engaged(self):
        self.fly(8)
        self.engage.value = 1
        assert self.fly(2) < 0.025 and self.flying.value
        return self


def test_units_quaternion_order_and_forces_are_converted_and_held_for_ten_ticks(hover, tmp_path):
    (_, step, (start,)), drone = hover, Crazyflie(hover, tmp_path)
    drone.fly(12)
    nose_down = Quaternion.about(Vector(0.0, 1.0, 0.0), np.radians(10))
    body = Body(Vector(0.05, 0.0, 0.95), nose_down, Vector(0.0, 0.2, 0.0), Vector(0.0, 1.0, 0.0))
    given = {name: np.float32([*part]) for name, part in body._asdict().items()}
    given |= {"target": np.float32([0, 0, 1]), "target_velocity": np.zeros(3), "target_heading": np.zeros(1)}
    memory, act, drone.engage.value = start.memory, jax.jit(step), 1
    for _ in range(3):
        answer = act(given | {"memory": memory})
        memory, forces = answer["next_memory"], np.array(answer["command"]) ** 2
        np.testing.assert_allclose(drone.ticks(state=flattened(body)), [forces] * 10, atol=2e-4)
    assert drone.library.controllerOutOfTreeTest() & 1


def test_a_whole_flight_from_the_bench_to_a_stop(hover, tmp_path):
    drone = Crazyflie(hover, tmp_path)
    drone.engage.value, drone.target = 1, (0, 0, 0.2)  # Too soon, and then too low.
    assert not drone.ticks(IDLE).any()
    drone.fly(4)
    assert (drone.flying.value, drone.reason.value) == (0, 5)
    drone.target = 0, 0, 1
    drone.fly(1)
    assert not drone.flying.value  # It is still climbing.
    drone.fly(3)
    assert (drone.flying.value, drone.reason.value) == (1, 0)
    drone.target = 0.5, -0.3, 1.2
    drone.fly(3)
    assert drone.fly(1) < 0.02 and drone.flying.value
    assert not drone.ticks(IDLE).any() and (drone.engage.value, drone.reason.value) == (0, 1)


@pytest.mark.parametrize("policy", ["hover", "adapt_any"])
@pytest.mark.parametrize("modes", [POSITION, LEVEL_OUT], ids=["asked", "link lost"])
@pytest.mark.slow
def test_a_loaded_vehicle_stays_put_through_both_hand_overs(policy, modes, request, tmp_path):
    drone = Crazyflie(request.getfixturevalue(policy), tmp_path, deck=0.003).engaged()
    drone.fly(4)
    drone.target, last = drone.state[:3], drone.ticks()
    drone.engage.value, drone.heading = modes == LEVEL_OUT, drone.state[12]
    assert abs(drone.ticks(modes) - last).max() < 0.02  # in every tick, so none of them is garbage
    assert drone.fly(1, modes) < 0.01 and not drone.flying.value


@pytest.mark.parametrize(("modes", "heading"), [(POSITION, 0), (LEVEL_OUT, 150)])
def test_the_pid_does_not_snap_back_to_an_old_heading(hover, modes, heading, tmp_path):
    drone = Crazyflie(hover, tmp_path).engaged()
    drone.state = np.array(flattened(Body(UP, Quaternion.about(UP, np.radians(150))), drone.state[16:]))
    drone.engage.value = 0
    assert drone.fly(1, modes) < 0.01 and drone.state[12] > 100
    drone.fly(4, modes)
    assert drone.state[12] == pytest.approx(heading, abs=3)


@pytest.mark.parametrize(
    ("body", "modes", "reason"),
    [
        (Body(UP), LEVEL_OUT, 1),
        (Body(UP, velocity=UP * np.nan), POSITION, 2),
        (Body(UP, Quaternion(0.7, 0.71, 0.0, 0.0)), POSITION, 3),
    ],
)
def test_it_hands_back_and_stays_back(hover, body, modes, reason, tmp_path):
    drone = Crazyflie(hover, tmp_path).engaged()
    drone.ticks(modes, flattened(body))
    assert drone.fly(2) < 0.1
    assert (drone.engage.value, drone.flying.value, drone.reason.value) == (0, 0, reason)


def test_a_client_that_chooses_another_controller_does_not_turn_the_app_off(hover, tmp_path):
    drone = Crazyflie(hover, tmp_path, deck=0.003)
    drone.engage.value, drone.controller.value = 1, 2
    drone.fly(0.05, IDLE)
    assert (drone.controller.value, drone.console_lines.value, drone.engage.value) == (6, 1, 1)
    drone.fly(10)
    assert drone.flying.value
    drone.target, drone.controller.value = drone.state[:3], 1  # In flight, it is a call for the PID.
    assert drone.fly(1) < 0.01 and (drone.flying.value, drone.reason.value) == (0, 4)


@pytest.mark.parametrize(
    ("board", "configuration", "error"),
    [
        (BRUSHED, STOCK, ""),
        (BRUSHED, f"PLATFORM_CF2 {COMPENSATED} CRAZYFLIE_LEGACY_PROPELLERS", ""),
        (UPGRADED, KIT, ""),
        (BRUSHLESS, f"{CF21BL}200", ""),
        (BRUSHLESS, f"{CF21BL}250", ""),
        (BRUSHED, f"PLATFORM_CF2 {COMPENSATED}", "older than 2025.12"),
        (BRUSHLESS, f"PLATFORM_CF21BL {COMPENSATED}", "older than 2025.12"),
        (BRUSHED, "PLATFORM_CF2", COMPENSATED),
        (BRUSHED, KIT, "Wrong board"),
        (BRUSHED, f"{CF21BL}200", "Wrong board"),
        (UPGRADED, STOCK, "Wrong board"),
        (UPGRADED, f"{CF21BL}180", "Wrong board"),
        (BRUSHLESS, STOCK, "Wrong board"),
        (BRUSHLESS, KIT, "Wrong board"),
        (BRUSHLESS, f"{CF21BL}150", "Wrong thrust"),
        (BRUSHED, f"{STOCK} DECK_BIGQUAD", "Wrong board"),
        *((BRUSHED, f"PLATFORM_{name}", "Wrong board") for name in ("BOLT", "FLAPPER", "TAG")),
    ],
)
def test_only_the_right_board_and_firmware_compile(hover, board, configuration, error, tmp_path):
    step = step_for(board)
    assert [found for found, _ in crazyflie.boards_for(step)] == [board]
    files = crazyflie.app_files(step, [hover[2][0]._replace(board=board)], "test")
    written(tmp_path, files | {"policy.h": (hover[0] / "policy.h").read_text()})
    said = cc(tmp_path, configuration, "-fsyntax-only", "controller_airschool.c")
    assert error in said.partition("error")[2].partition("\n")[0] if error else said == ""


@pytest.mark.parametrize("configuration", [KIT, f"{CF21BL}150"])
def test_a_policy_for_any_vehicle_compiles_for_the_other_boards_too(adapt_any, configuration):
    assert cc(adapt_any[0], configuration, "-fsyntax-only", "controller_airschool.c") == ""


def test_a_policy_that_was_trained_from_the_ground_takes_over_with_its_rotors_turning():
    step = step_of(trained("liftoff").controller())
    (start,) = starts_of(step)
    assert not step.fresh[:4].any()
    np.testing.assert_allclose(start.memory[:4], start.speeds, atol=0.005)


class Homing(Hover):
    """Flies to where it started, and so cannot be given the memory of another flight."""

    def initial_recall(self):
        return super().initial_recall() | {"home": ZERO, "started": 0.0}

    def filter_readings(self, readings, recall):
        home = recall.home + readings.position * (1 - recall.started)
        return readings | {"target": readings.target._replace(position=home)}

    def remember(self, recall, readings, command):
        return super().remember(recall, readings, command) | {
            "home": readings.target.position,
            "started": 1.0,
        }


def test_a_memory_that_holds_a_place_starts_fresh_and_a_policy_that_drops_is_refused(hover_run):
    computer = hover_run.controller()
    step = step_of(FlightComputer(Homing(drone=computer.task.drone), computer.policy))
    assert (starts_of(step)[0].memory == step.fresh).all()
    with pytest.raises(InputError, match="cannot take over"):
        crazyflie.starts_for(step, [(BRUSHED, make_vehicle({"mass": 0.047}))])


@pytest.mark.parametrize(
    ("task", "vehicle", "settings", "cause"),
    [
        ("pursuit", None, {}, "does not have"),
        ("hover", "x500", {}, "no Crazyflie|not a Crazyflie"),
        ("hover", "crazyflie-thesis", {}, "0.149 N for each motor, which is no Crazyflie"),
        ("adapt-any", None, {"task.designs.mass": (1.0, 2.0)}, "no Crazyflie"),
        ("adapt-any", None, {"task.designs.thrust_to_weight": (4.0, 5.0)}, "no Crazyflie"),
    ],
)
def test_a_policy_that_does_not_suit_is_refused(task, vehicle, settings, cause):
    with pytest.raises(InputError, match=cause):
        crazyflie.export(bundle.job_for(untrained(task, settings, vehicle=vehicle), "test"))


@pytest.mark.parametrize(
    ("made", "cause"),
    [
        (Export({}, "flown", scores={"export": {"success_rate": 0.5}}), r"only 50\.0%"),
        (Export({}, "not flown, for want of a compiler"), r"only 0\.0%"),
        (Export({}, "", (budget.Line("RAM", 2, 1, "bytes", ""),)), "does not fit"),
    ],
)
def test_a_policy_that_seldom_succeeds_or_does_not_fit_is_refused(made, cause, monkeypatch):
    monkeypatch.setattr(crazyflie.c, "export", lambda job: made)
    with pytest.raises(InputError, match=cause):
        crazyflie.export(bundle.job_for(untrained("hover"), "test"))


def test_a_policy_that_overruns_the_tick_is_refused():
    step = step_of(untrained("hover", {"network.widths": (128, 128)}))
    with pytest.raises(InputError, match="does not fit a Crazyflie: its work"):
        crazyflie.require_room(budget.budget(c_source.source(step, "test", False), step.fresh.nbytes))


@pytest.mark.skipif(not shutil.which(budget.ARM[0]), reason="Arm's compiler is not installed.")
def test_a_policy_that_overruns_the_stack_of_the_self_test_is_refused_and_does_not_compile(hover, tmp_path):
    _, step, starts = hover
    greedy = {"policy.c": "float act(int i) { volatile float kept[250]; kept[i] = 1; return kept[0]; }\n"}
    source = c_source.CSource(greedy, c_source.c_code.CFunction({}, {}, False))
    with pytest.raises(InputError, match="its stack"):
        crazyflie.require_room(budget.budget(source, 0))
    options = crazyflie.app_files(step, starts, "test")["src/Kbuild"].partition("CFLAGS_policy.o +=")[2]
    with pytest.raises(AirschoolError, match="stack usage"):
        compiled.run_compiler([*budget.ARM, *options.split(), "-c", "policy.c"], greedy, tmp_path)
