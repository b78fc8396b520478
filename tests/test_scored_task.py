"""Only the user changes the task that is scored, and a score means what it says."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from conftest import EXAMPLES
from helpers import make_config, scored, starts
from probes import Mirror

import airschool
from airschool import Hover, InputError
from airschool.config.config import same_reward
from airschool.config.names import TASKS
from airschool.core import settings
from airschool.rollout import evaluation
from airschool.scoring import diagnosis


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
    ("ending", "low", "high"),
    [
        (lambda task, state: task.at_goal(state), 0.99, 1),
        (lambda task, state: task.error(state).norm() < 0.03, 0.99, 1),
        # It may stop a flight that is passing the goal, but that is no arrival.
        (lambda task, state: state.drone.air.velocity.norm() > 0, 0, 0),
    ],
)
def test_a_task_that_ends_at_its_goal_need_not_hold_it(ending, low, high):
    class Ends(Hover):
        def endings(self, state):
            return super().endings(state) | {"ended": ending(self, state)}

    task = make_config(Ends).task
    assert low <= scored(task, task.baseline())["success_rate"] <= high


def test_the_throw_follows_a_goal_that_is_moved_far_away():
    task = make_config(f"{EXAMPLES}/high_hover.py:HighHover", {"task.height": 10.0}).task
    assert task.error(starts(task, 200).state).norm().max() < 3.9
    assert scored(task, task.baseline())["success_rate"] > 0.99


@pytest.mark.parametrize(
    ("members", "said"),
    [
        ({"endings": lambda self, state: {"fell": True}}, "More training cannot help"),
        ({"at_goal": lambda self, state: state > 2}, "away from the goal"),
        ({"at_goal": lambda self, state: state > -0.5, "hold": 5.0}, "before it has held"),
    ],
)
def test_a_poor_score_comes_with_its_cause(members, said):
    class Idle(airschool.Controller):
        def act(self, memory, readings):
            return memory, jnp.zeros(1)

    task = type("Poor", (Mirror,), {"at_goal": lambda self, state: state > 2} | members)()
    results = jax.device_get(jax.jit(evaluation.fly)(task, Idle(), starts(task, 200)))
    assert np.mean(results.success) < 0.5 and said in diagnosis.of_failures(results, task)[0]
