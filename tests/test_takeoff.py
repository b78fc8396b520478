import dataclasses

import gymnasium
import jax
import numpy as np
import pytest
from conftest import evaluated
from helpers import make_config, reference, scored

import airschool
from airschool import InputError
from airschool.core.random import Random, Seed
from airschool.core.vector import Vector
from airschool.report.page import render
from airschool.tasks.takeoff.procedure import Procedure
from airschool.tasks.takeoff.task import Departure
from airschool.vehicles.aeroplane import AeroplaneState
from airschool.vehicles.atmosphere import Weather

STANDARD = {f"task.{name}": (0.0, 0.0) for name in ("headwind", "elevation", "warming")} | {
    "task.load": (1.0, 1.0)
}
# A quarter of the recipe is too short to learn the default margin on every seed.
CAUTIOUS = {"vehicle": "cessna-172", "task.margin": 0.02}


def aeroplane(preset="a320", **changes):
    return dataclasses.replace(make_config("takeoff", vehicle=preset).task.vehicle, **changes)


def flying(speed, climb=0.0, pitch=0.0, height=1000.0, mass=70_000.0):
    return AeroplaneState(Vector(0.0, height), Vector(speed, climb), pitch, mass)


@pytest.fixture(scope="module")
def classic():
    return gymnasium.make("airschool.gym:airschool/TakeoffClassic-v0")


@pytest.mark.parametrize("name", ["bounce", "const8", "flat", "random", "rotate25"])
def test_the_published_model_replays_to_single_precision(name, classic):
    classic.reset(seed=0)
    for row in reference(f"takeoff_{name}")[1:]:
        seen, reward, terminated, _, _ = classic.step([row["thrust_index"], row["theta_deg"]])
        np.testing.assert_allclose(seen[:2] + 0.5, [row["x_m"], row["z_m"]], atol=0.505)
        np.testing.assert_allclose(seen[2:], [row["vx_m_per_s"], row["vz_m_per_s"]], atol=2e-4)
        assert reward == pytest.approx(row["reward_as_intended"], rel=1e-5) and terminated == row["done"]


@pytest.mark.parametrize("bad", [[6, 0], [0, -1], [0.5, 3], 3])
def test_a_choice_that_does_not_exist_is_refused(bad, classic):
    classic.reset(seed=0)
    with pytest.raises(InputError, match="action"):
        classic.step(bad)


@pytest.mark.slow
def test_ppo_beats_the_published_distance(brief, classic):
    run = brief("takeoff-classic", 100)
    result = evaluated(run)
    assert result["policy"]["distance"] < 1751.8 and result["baseline"]["distance"] == pytest.approx(
        1747.4, abs=0.1
    )
    assert run.pilot().predict(classic.reset(seed=0)[0]) in classic.action_space


def test_the_atmosphere_is_the_standard_one():
    assert Weather.at(1500, 0, 0)[:2] == pytest.approx((1.0581, 334.5), rel=2e-4)
    assert Weather.at(0, 20, 0).density == pytest.approx(1.225 * 288.15 / 308.15)


def test_a_jets_thrust_falls_as_openaps_does():
    thrusts = [aeroplane().engine.thrust(speed, Weather()) / 1000 for speed in (0, 40, 80)]
    np.testing.assert_allclose(thrusts, [235.8, 207.9, 184.5], atol=0.1)


def test_lift_is_across_the_airflow_and_drag_along_it():
    vehicle, air = aeroplane(), np.array([90.0, 10.0])
    force, _ = vehicle.forces(flying(80.0, 10.0, pitch=0.2), 0.0, Weather(headwind=10.0))
    force = np.array(force.parts) + np.array([0, 70_000 * 9.80665])
    lift = 0.6 + 5 * (0.2 - np.arctan2(10, 90))
    scale = 0.5 * 1.225 * 124 * np.linalg.norm(air) ** 3
    expected = [lift, -(vehicle.zero_drag + vehicle.induced_drag * lift**2)]
    np.testing.assert_allclose([force @ [-10, 90] / scale, force @ air / scale], expected, rtol=1e-3)


def test_the_stall_loses_lift_and_the_ground_adds_some():
    vehicle = aeroplane()
    (lift, drag), (stalled, more_drag) = (vehicle.coefficients(attack, 1000.0) for attack in (0.26, 0.33))
    assert stalled < 0.85 * lift and more_drag > 1.3 * drag
    (free, free_drag), (low, low_drag) = (vehicle.coefficients(0.1, height) for height in (1000.0, 0.0))
    assert 1.03 < low / free < 1.15 and low_drag < free_drag


def test_the_roll_starts_at_thrust_less_friction_burns_fuel_and_cannot_rotate():
    vehicle = aeroplane()
    after, _ = vehicle.step(flying(0.0, height=0.0), 1.0, 1.0, Weather(), 0.5)
    assert after.velocity.x == pytest.approx(0.5 * (235_800 / 70_000 - 0.02 * 9.80665), rel=1e-4)
    assert 70_000 - after.mass == pytest.approx(0.5 * 235_800 * 1.75e-5, abs=0.01)
    assert after.pitch == after.position.y == 0
    assert vehicle.step(flying(0.0, height=0.0), 0.0, 0.0, Weather(), 0.5)[0].velocity.x == 0
    assert vehicle.step(flying(90.0), 1.0, 1.0, Weather(), 0.5)[0].pitch == pytest.approx(0.035)


def test_the_cessnas_ground_roll_is_jsbsims():
    rows, task = reference("jsbsim_c172p_2400lb"), make_config("takeoff", STANDARD, vehicle="cessna-172").task
    rotate_at = 51 * 0.514444 / float(task.vehicle.stall_speed(1089, Weather()))
    pilot = Procedure(
        dataclasses.replace(task.vehicle, safe_speed=1.0, rotate_at=rotate_at, climb_pitch=np.radians(9)),
        task.period,
    )
    assert scored(task, pilot)["ground_roll"] == pytest.approx(
        rows["distance_m"][rows["on_ground"] == 1][-1], rel=0.1
    )


@pytest.mark.parametrize(
    ("preset", "ranges"),
    [("a320", [(74.5, 96), (1060, 2240), (1.5, 2.37)]), ("b737-800", [(75, 98), (1130, 2630), (1.37, 2.28)])],
)
def test_the_airliners_take_off_as_observed(preset, ranges):
    task = make_config("takeoff", STANDARD, vehicle=preset).task
    score = scored(task, task.baseline())
    for name, (low, high) in zip(("liftoff_speed", "ground_roll", "acceleration"), ranges, strict=True):
        assert low < score[name] < high
    assert score["success_rate"] == 1


@pytest.mark.parametrize(
    ("state", "ending"),
    [
        (flying(90.0, 10.0, 0.2, 26.0), "airborne"),
        (flying(72.0, 10.0, 0.2, 26.0), "too_slow"),
        (flying(90.0, 0.0, 0.27, 20.0), "stalled"),
        (flying(70.0, 0.0, 0.21, 0.0), "tail_strike"),
        (flying(70.0)._replace(position=Vector(4001.0, 0.0)), "overran"),
    ],
)
def test_each_limit_ends_the_take_off(state, ending):
    endings = make_config("takeoff").task.endings(Departure(aircraft=state, weather=Weather()))
    assert [name for name, ended in endings.items() if ended] == [ending]


def test_the_gradient_of_a_take_off_matches_finite_differences():
    task = make_config("takeoff", STANDARD).task

    @jax.jit
    def height(elevator):
        def step(_, state):
            return task.step(state, Vector(1.0, elevator), Random(Seed()))

        start = jax.tree.map(
            jax.numpy.asarray, Departure(aircraft=flying(85.0, pitch=0.15, height=1.0), weather=Weather())
        )
        return jax.lax.fori_loop(0, 15, step, start).aircraft.position.y

    np.testing.assert_allclose(
        jax.jvp(height, (0.3,), (1.0,))[1], (height(0.31) - height(0.29)) / 0.02, rtol=0.01
    )


def test_a_policy_takes_off_safely_and_shorter_than_the_procedure(brief):
    result = evaluated(brief("takeoff", 400, **CAUTIOUS))
    assert result["policy"]["success_rate"] > 0.99 and result["baseline"]["success_rate"] == 1
    assert result["policy"]["distance"] < result["baseline"]["distance"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"task.runway": 1200.0}, "needs at least"), ({"vehicle.engine.thrust": 50_000.0}, "too little thrust")],
)
def test_an_impossible_take_off_is_refused_before_training(settings, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        airschool.train("takeoff", settings=settings, out=tmp_path / "run")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("task", "vehicle", "settings", "cause"),
    [
        ("takeoff", "x500", {}, "is a multirotor"),
        ("hover", "a320", {}, "is an aeroplane"),
        ("takeoff", "a320", {"vehicle.wing.stall_angle": 15}, "radians"),
        ("takeoff", "a320", {"vehicle.engine.kind": "propeller"}, "top_speed"),
        ("takeoff", "a320", {"task.load": (1.0, 0.5)}, "lower end"),
        ("takeoff", "a320", {"task.control": "discrete"}, "discrete"),
    ],
)
def test_mistakes_are_named(task, vehicle, settings, cause):
    with pytest.raises(InputError, match=cause):
        make_config(task, settings, vehicle=vehicle)


@pytest.mark.slow
def test_the_reports_show_the_runway(brief, visit):
    for run in brief("takeoff", 400, **CAUTIOUS), brief("takeoff-classic", 100):
        assert "distance (m)" in visit(render([run])).text_content(".replay svg")
