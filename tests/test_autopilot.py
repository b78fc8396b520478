"""The autopilot's hand-made parts, and a policy of its recipe in the benchmarks' separate simulator."""

import sys

import jax
import numpy as np
import pytest
from conftest import ROOT
from helpers import array, make_config, ring, scored, trained

import airschool
from airschool import Vector
from airschool.core.vector import UP, ZERO
from airschool.tasks.autopilot.guidance import Limits, Motion

sys.path.append(str(ROOT / "benchmarks"))
import real_flight

CRAZYFLIE = real_flight.VEHICLES["crazyflie"]
AT_REST = {"quaternion": [1, 0, 0, 0], "velocity": [0, 0, 0], "body_rate": [0, 0, 0]}
HEXACOPTER = {"vehicle.rotor": ring(6, 0.25), "vehicle.mass": 1.9}


@pytest.fixture(scope="module")
def flown():
    """By the name of each trial, the numbers in its cell of the benchmark's table."""
    cells = real_flight.column(CRAZYFLIE, trained("autopilot").pilot(), 0.01)
    return {name.partition(":")[0]: [float(part) for part in cell.split(",")] for name, cell in cells.items()}


@pytest.mark.slow
def test_it_is_calm_and_exact_when_late_or_weak(flown):
    assert (np.array(flown["the mix"]) < [0.65, 15, 3]).all()
    for name in "position and velocity 100 ms late", "commands 40 ms late", "thrust sagging by 25%":
        assert (np.array(flown[name]) < [3, 15, 3]).all(), name


def test_it_follows_paths_and_velocities_within_its_limits(flown):
    assert flown["figure of eight, in the mix"][0] < 6 and flown["the same with ideal sensors"][0] < 3
    assert flown["2 m/s step, clean"][0] < 50 and (np.array(flown["by velocity alone"]) < [50, 0.1]).all()
    assert (np.array(flown["20 m away"]) < [4, 45, 2]).all()


def test_it_takes_over_takes_off_lands_and_idles(flown):
    assert flown["taking over, clean"][0] < 1.5 and max(flown["on the ground"]) < 0.1
    assert (np.array(flown["1 m up and down"]) < [2, 0.4]).all()


def test_the_policy_and_the_baseline_succeed_at_every_mission():
    run = trained("autopilot")
    assert scored(run.config.task, run.controller())["success_rate"] >= 0.92
    assert scored(run.config.task, run.config.task.baseline())["success_rate"] >= 0.9


def test_no_target_means_velocity_alone_whatever_the_position():
    def commands(positions, **target):
        pilot = trained("autopilot").pilot()
        return [
            pilot.act(position=each, target_velocity=[1, 0, 0], **AT_REST, **target) for each in positions
        ]

    still = commands(np.zeros((20, 3)), target=None)
    np.testing.assert_array_equal(commands([None] * 20, target=None), still)
    np.testing.assert_array_equal(
        commands(np.random.default_rng(0).normal(size=(20, 3)), target=[5, 5, 5], velocity_only=1), still
    )
    with pytest.raises(airschool.InputError, match="`target` must be an array of numbers, not None"):
        trained("goto").pilot().act(position=[0, 0, 0], target=None, **AT_REST)


def test_the_baseline_has_the_same_pilot():
    run = trained("autopilot")
    idle, hover = (
        run.pilot(baseline=True).act(position=[0, 0, z], target=[0, 0, z], **AT_REST) for z in (0, 1)
    )
    np.testing.assert_allclose(
        [4 * idle, hover], [run.config.task.drone.handling.hover_speeds.parts] * 2, atol=1e-3
    )
    with pytest.raises(airschool.InputError, match="must be told its vehicle"):
        trained("adapt-any").pilot(baseline=True)
    with pytest.raises(airschool.InputError, match="names no inputs"):
        trained("course").pilot(baseline=True)


def test_adapt_any_is_scored_on_a_given_vehicle():
    run = trained("adapt-any")
    for vehicle in "crazyflie", "x500":
        flight, told = run.fly(vehicle=vehicle), run.pilot(baseline=True, vehicle=vehicle)
        hover = make_config(vehicle=vehicle).task.drone.handling.hover_speeds.x
        assert np.mean([flight[f"motor_{number}"][-200:] for number in (1, 2, 3, 4)]) == pytest.approx(
            hover, rel=0.03
        )
        np.testing.assert_allclose(
            told.act(position=[0, 0, 1], target=[0, 0, 1], **AT_REST), hover, atol=1e-3
        )
    with pytest.raises(airschool.InputError, match="four rotors in an X"):
        run.evaluate(vehicle="course")


def test_the_reference_reaches_a_far_target_within_its_limits():
    limits, goal = Limits(), Vector(15.0, -8.0, 6.0)

    def step(now, _):
        position, motion = now
        motion = limits.steered(motion, goal - position, ZERO, position.z, False, 0.01)
        return (position + motion.velocity * 0.01, motion), (position, motion.velocity)

    positions, velocities = map(array, jax.lax.scan(step, (UP, Motion()), length=1200)[1])
    assert np.linalg.norm(velocities, axis=1).max() == pytest.approx(limits.speed, rel=0.01)
    assert np.linalg.norm(np.diff(velocities, axis=0), axis=1).max() / 0.01 <= limits.acceleration
    assert (positions[:, 0] < 15.03).all() and np.allclose(positions[-1], goal.parts, atol=1e-3)


def heights_and_thrusts(pilot, grounds, starts, target, seconds=10):
    """Level flights along the vertical alone, one for each ground. Thrusts are over the weight."""
    height, climb, speeds = np.array(starts, float), np.zeros(len(starts)), np.zeros(len(starts))
    hover, log = np.sqrt(CRAZYFLIE.hover), []
    speeds[height > grounds] = hover
    for _ in range(seconds * 100):
        state = AT_REST | {"position": np.outer(height, [0, 0, 1]), "velocity": np.outer(climb, [0, 0, 1])}
        speeds += (pilot.act(**state, **target).mean(axis=1) - speeds) * 0.13
        climb += ((speeds / hover) ** 2 - 1) * 9.81 * 0.01
        height = np.maximum(height + climb * 0.01, grounds)
        climb[height <= grounds] = 0
        log.append((height, (speeds / hover) ** 2))
    return np.transpose(log, (1, 0, 2))


@pytest.mark.parametrize("baseline", [False, True])
@pytest.mark.slow
def test_it_lands_and_waits_on_a_ground_that_is_not_quite_at_zero(baseline):
    grounds = np.tile([-0.12, -0.05, -0.035, 0, 0.05, 0.12], 2)
    starts = np.where(np.arange(12) < 6, grounds, 1.0)
    heights, thrusts = heights_and_thrusts(
        trained("autopilot").pilot(baseline), grounds, starts, {"target": [0, 0, 0]}
    )
    assert np.diff(heights, axis=0)[50:].max() < 2e-4 and (heights[:, :6] == grounds[:6]).all()
    assert (heights[700:] == grounds).all() and thrusts[700:].max() < 0.1


@pytest.mark.parametrize("baseline", [False, True])
def test_it_lands_by_velocity_at_any_height(baseline):
    grounds, sinking = np.array([-5.0, 0.8]), {"target": None, "target_velocity": [0, 0, -0.3]}
    heights, thrusts = heights_and_thrusts(
        trained("autopilot").pilot(baseline), grounds, grounds + 0.5, sinking, 5
    )
    assert (heights[-1] == grounds).all() and thrusts[-1].max() < 0.1


def test_it_holds_zero_where_that_is_mid_air():
    pilot = trained("autopilot").pilot()
    heights, _ = heights_and_thrusts(pilot, np.full(3, -99), [0, 1, -1], {"target": [0, 0, 0]})
    assert abs(heights[-200:]).max() < 0.01 and heights[:, :2].min() > -0.3


def test_a_setpoint_that_is_renewed_only_ten_times_a_second_is_followed():
    def held(time):
        return real_flight.moving(np.floor(time * 10) / 10)

    trial = real_flight.Trial("held", real_flight.CLEAN, held)
    _, log = real_flight.fly(CRAZYFLIE, trained("autopilot").pilot(), 0.01, [trial])
    assert log["error"][-300:].mean() < 0.1 and log["tilt"][-300:].max() < 25


@pytest.mark.parametrize("rotors", [6, 8])
def test_the_other_rotors_make_up_for_a_dead_one(rotors):
    task = make_config("autopilot", HEXACOPTER | {"vehicle.rotor": ring(rotors, 0.25)}, vehicle="x500").task
    vehicle, speeds = task.vehicle, task.drone.handling.hover_speeds
    for dead in np.eye(rotors)[[0, 3]]:
        unexplained = -vehicle.torque(vehicle.thrusts(speeds) * dead) / vehicle.inertia
        losses = task.spare_rotors.losses(vehicle, speeds, unexplained)
        np.testing.assert_array_equal(losses.array(), dead)
        thrusts = vehicle.thrusts(task.spare_rotors.shared_out(vehicle, speeds, losses)) * (1 - dead)
        np.testing.assert_allclose(
            [thrusts.sum(), *vehicle.torque(thrusts)], [1.9 * 9.80665, 0, 0, 0], atol=0.03
        )


@pytest.mark.slow
def test_a_hexacopter_flies_on_when_a_motor_dies():
    settings = HEXACOPTER | {"task.dead_motor": 1.0, "task.mission": "hold"}
    task = make_config("autopilot", settings, vehicle="x500").task
    result = scored(task, task.baseline(), 64)
    assert result["endings"]["time_limit"] >= 61 and result["final_error"] < 0.1
