"""What holds for every task, and the rules of each."""

import jax
import numpy as np
import pytest
from conftest import ROUGH, slow_but
from helpers import IDEAL, array, make_config, scored, trained

import airschool
from airschool.checking.checker import check_task
from airschool.config.names import TASKS
from airschool.core.random import Random, Seed
from airschool.core.rotation import Quaternion
from airschool.core.vector import UP, Vector
from airschool.drones.paths import CENTRE, Waves
from airschool.report.page import render
from airschool.rollout import episode as episodes
from airschool.rollout import evaluation
from airschool.vehicles.body import Body


@pytest.mark.parametrize("task", slow_but(TASKS, ("hover", "lander-2d", "herd-classic")))
def test_the_checker_passes(task):
    assert check_task(make_config(task).task) is None


@pytest.mark.parametrize("task", ["liftoff", "goto", "land", "track", "course"])
@pytest.mark.slow
def test_the_recipes_policy_and_the_baseline_succeed(task, visit):
    run = trained(task)
    assert scored(run.config.task, run.controller())["success_rate"] >= 0.99
    assert scored(run.config.task, run.config.task.baseline())["success_rate"] >= 0.97
    assert "Baseline: " in visit(render([run])).inner_text(".replay")


def test_the_figure_of_eight_is_tracked_unseen():
    run = trained("track")
    assert scored(run.config.world({"task.path": "figure-eight"}), run.controller())["rmse"] <= 0.02


@pytest.mark.slow
def test_thrust_and_rates_fly_too_and_the_pilot_still_gives_motors(tmp_path):
    run = airschool.train("hover", settings=ROUGH | {"task.control": "rates"}, out=tmp_path)
    assert run.evaluate()["policy"]["success_rate"] >= 0.99
    motors = run.pilot().act(
        position=[0, 0, 0], quaternion=[1, 0, 0, 0], velocity=[0, 0, 0], body_rate=[0, 0, 0], target=[0, 0, 0]
    )
    np.testing.assert_allclose(motors, run.config.task.drone.handling.hover_speeds.parts, atol=0.05)


def placed(task, **changes):
    episode = episodes.start(task, Seed())
    return episode._replace(state=episode.state._replace(**changes))


def test_heading_errors_take_the_short_way_round():
    facing = Quaternion.about(UP, np.radians(-170))
    assert np.degrees(facing.turn_to(np.radians(170))) == pytest.approx(-20, abs=1e-3)
    assert float(facing.turn_to(np.pi)) == pytest.approx(float(facing.turn_to(3 * np.pi)), abs=1e-5)


@pytest.mark.parametrize("who", ["policy", "baseline"])
def test_a_turn_through_180_degrees_is_a_short_one(who):
    run, point = trained("goto"), Vector(0.0, 0.0, 4.0)
    task = run.config.world(IDEAL)
    controller = run.controller() if who == "policy" else task.baseline()
    start = placed(
        task,
        body=Body(point, Quaternion.about(UP, np.radians(-170))),
        goal=point,
        heading=np.radians(170),
    )

    def step(flying, _):
        memory, command = controller.act(flying[1], episodes.sense(task, flying[0]))
        episode, _ = episodes.advance(task, flying[0], command)
        return (episode, memory), task.heading_error(episode.state)

    flying = jax.tree.map(jax.numpy.asarray, (start, controller.initial_memory()))
    errors = np.degrees(jax.lax.scan(step, flying, length=500)[1])
    assert abs(errors).max() < 20.5 and abs(errors[-1]) < 2


def test_a_vehicle_waits_on_the_ground_without_crashing():
    task = make_config("liftoff").task

    def step(episode, _):
        episode, outcome = episodes.advance(task, episode, Vector(0.0, 0.0, 0.0, 0.0))
        return episode, (episode.state.body.position.array(), outcome.terminated)

    positions, terminated = jax.lax.scan(step, episodes.start(task, Seed()), length=200)[1]
    assert (positions == 0).all() and not terminated.any()


@pytest.mark.parametrize(
    ("offset", "speed", "landed"), [(0.05, 0.2, True), (0.05, 0.4, False), (0.15, 0.2, False)]
)
def test_only_a_soft_touchdown_on_the_pad_is_a_landing(offset, speed, landed):
    task = make_config("land", IDEAL).task
    episode = placed(task, body=Body(Vector(offset, 0.0, 0.001), velocity=UP * -speed))
    _, outcome = episodes.advance(task, episode, task.drone.handling.hover_speeds)
    assert outcome.terminated and outcome.success == landed and outcome.endings["crashed"] != landed


def test_far_targets_span_the_stated_distance():
    task = make_config("goto").task
    distances = task.error(jax.jit(evaluation.begin)(task, evaluation.seeds(0, 2000)).state).norm()
    assert 19.9 < distances.max() <= 20.001


def test_a_paths_feed_forward_terms_are_its_derivatives():
    path = Waves.drawn(Random(Seed()), 6.0)
    target, slopes = jax.jvp(lambda time: path._replace(time=time).target(), (1.3,), (1.0,))
    for derivative, slope in zip(target[1:4], slopes[:3], strict=True):
        np.testing.assert_allclose(array(derivative), array(slope), atol=1e-5)


def test_the_built_in_paths_have_their_sizes():
    times = np.linspace(0, 5.5, 201)

    def positions(path):
        return jax.vmap(lambda time: path.later(time).target().position)(times)

    eight = array(positions(Waves.figure_eight(2.0, 5.5)))
    np.testing.assert_allclose(np.ptp(eight, axis=0), [2, 1, 0], atol=1e-4)
    np.testing.assert_allclose(eight[0], eight[-1], atol=1e-5)
    np.testing.assert_allclose((positions(Waves.circle(3.0, 5.5)) - CENTRE).norm(), 1.5, rtol=1e-5)
