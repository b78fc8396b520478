"""Only the user changes the task that is scored, and a score means what it says."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from conftest import EXAMPLES
from helpers import FLAWLESS, make_config, scored, starts
from probes import Mirror

import airschool
from airschool import Hover, InputError
from airschool.checking import forms
from airschool.config.config import same_reward
from airschool.config.names import TASKS
from airschool.core import settings
from airschool.rollout import evaluation
from airschool.runs.run import recorded
from airschool.scoring import diagnosis

# A world in which the baseline never fails.
EASY = FLAWLESS | {
    "task.hold_heading": False,
    "task.heading_tolerance": 3.1416,
    "task.rocking_limit": 100.0,
    "vehicle.mass": 0.029,
    "vehicle.motor.lag": [0.07, 0.07],
}


class Idle(airschool.Controller):
    def act(self, memory, readings):
        return memory, jnp.zeros(1)


@pytest.mark.parametrize("task", TASKS)
def test_no_recipe_changes_the_scored_task_and_no_network_changes_the_learner(task):
    usual = make_config(task)
    of_policy = settings.with_role(usual.task, "policy")
    for name in usual.task.recipes:
        learner, _, kind = name.partition("+")
        config = make_config(task, {"network.kind": kind} if kind == "spiking" else {}, learner)
        changed = settings.values(config.task).items() - settings.values(usual.task).items()
        assert {key for key, _ in changed} <= of_policy
    if usual.learner.remembers:
        assert make_config(task, {"network.kind": "spiking"}).code.learner.name == usual.code.learner.name


def test_a_recipes_task_settings_are_for_practice_and_the_users_are_for_both():
    class Shaped(Hover):
        recipes = {"bptt": {"task.reward.near": 3.0, "task.reward.tilt": 0.0}}  # noqa: RUF012

    config = make_config(Shaped, {"task.reward.tilt": 0.7, "practice.wind.speed": 2.0})
    assert (config.task.reward.near, config.task.reward.tilt, config.task.wind.speed) == (0, 0.7, 0.5)
    assert (config.practice.reward.near, config.practice.reward.tilt, config.practice.wind.speed) == (
        3,
        0.7,
        2,
    )
    with pytest.raises(InputError, match="cannot differ in practice"):
        make_config("hover", {"practice.control": "rates"})


def test_rewards_are_the_same_only_if_they_pay_alike():
    def tasks(*changes):
        return [make_config("hover", each).task for each in ({}, *changes)]

    assert same_reward(tasks({"task.wind.speed": 2.0}, {"task.delay": 0.0}))
    assert not same_reward(tasks({"task.reward.near": 1.0}))
    assert not same_reward(tasks({"task.duration": 6.0}))


def test_a_sweep_refuses_to_rank_different_rewards_by_return(tmp_path):
    with pytest.raises(InputError, match="different rewards"):
        airschool.sweep(
            "hover", grid={"task.reward.alive": [1, 2]}, maximise="mean_return", out=tmp_path / "s"
        )


@pytest.mark.parametrize(
    ("ending", "named", "succeeds"),
    [
        (lambda task, state: task.at_goal(state), (), True),
        (
            lambda task, state: (task.error(state).norm() < 0.05) & (state.body.velocity.norm() < 0.1),
            (),
            True,
        ),
        # An obstacle inside the goal, unless the task says that it is the goal.
        (lambda task, state: task.error(state).norm() < 0.03, (), False),
        (lambda task, state: task.error(state).norm() < 0.03, ("ended",), True),
        # A battery that runs flat long after the goal was reached.
        (lambda task, state: state.time > 4.9, (), False),
    ],
)
def test_an_early_ending_is_a_success_only_if_it_is_an_arrival(ending, named, succeeds):
    class Ends(Hover):
        goal_endings = named

        def reset(self, random):
            return super().reset(random) | {"time": 0.0}

        def step(self, state, command, random):
            return super().step(state, command, random) | {"time": state.time + self.period}

        def endings(self, state):
            return super().endings(state) | {"ended": ending(self, state)}

    task = make_config(Ends, EASY).task
    score = scored(task, task.baseline())
    assert score["endings"]["ended"] == 200 and score["success_rate"] == succeeds


def test_any_task_that_ends_on_its_own_goal_need_not_hold_it():
    class Arrives(Mirror):
        hold = 3.0

        def at_goal(self, state):
            return state > 0

        def endings(self, state):
            return {"arrived": state > 0, "lost": state < -0.9}

    score = scored(Arrives(), Idle())
    assert score["success_rate"] == score["endings"]["arrived"] / 200 > 0.8


def test_a_drone_steps_in_the_period_of_its_task():
    class Slow(Hover):
        period = 0.02

    task = make_config(Slow).task
    flight = recorded(task, task.baseline(), 0, 0).columns
    speeds = np.diff(flight["x_m"]) / np.diff(flight["time_s"])
    np.testing.assert_allclose(speeds, flight["vx_m_per_s"][1:], atol=0.1)
    assert len(speeds) == 249 and abs(speeds).max() > 0.5


def test_a_setting_that_cannot_change_a_test_is_refused_there():
    class Tuned(Mirror):
        gain: float = 1.0
        drift: float = 0.0

        def step(self, state, command, random):
            return random.signed() + self.drift

        def observation(self, readings, recall):
            return jnp.stack([readings * self.gain])

    assert make_config(Tuned).world({"task.drift": 0.5}).drift == 0.5
    with pytest.raises(InputError, match="changes nothing in the world"):
        make_config(Tuned).world({"task.drift": 0.5, "task.gain": 2.0})


@pytest.mark.parametrize("base", [airschool.Lander2D, airschool.Takeoff, airschool.Course, airschool.Adapt])
def test_other_built_in_tasks_take_more_state_too(base):
    class Timed(base):
        def reset(self, random):
            return super().reset(random) | {"age": 0.0}

        def step(self, state, command, random):
            return super().step(state, command, random) | {"age": state.age + 1}

    assert jax.eval_shape(forms.check, make_config(Timed).task, airschool.Seed()) is None


def test_the_throw_follows_a_goal_that_is_moved_far_away():
    task = make_config(f"{EXAMPLES}/high_hover.py:HighHover", EASY | {"task.height": 10.0}).task
    assert task.error(starts(task, 200).state).norm().max() < 3.9
    assert scored(task, task.baseline())["success_rate"] >= 0.98


@pytest.mark.parametrize(
    ("members", "said"),
    [
        ({"endings": lambda self, state: {"fell": True}}, "More training cannot help"),
        ({"at_goal": lambda self, state: state > 2}, "away from the goal"),
        ({"at_goal": lambda self, state: state > -0.5, "hold": 5.0}, "before it has held"),
        (
            {"at_goal": lambda *_: True, "hold": 2.0, "endings": lambda self, state: {"done": state > 0}},
            "goal_endings",
        ),
    ],
)
def test_a_poor_score_comes_with_its_cause(members, said):
    task = type("Poor", (Mirror,), {"at_goal": lambda self, state: state > 2} | members)()
    results = jax.device_get(jax.jit(evaluation.fly)(task, Idle(), starts(task, 200)))
    assert np.mean(results.success) < 0.5 and said in diagnosis.of_failures(results, task)[0]
