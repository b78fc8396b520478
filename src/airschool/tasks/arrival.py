"""Telling an episode that ends because it has reached its goal from one that ends there by chance."""

import jax.numpy as jnp

from airschool.core.arrays import Flag, State
from airschool.core.explain import is_users
from airschool.core.trees import any_of
from airschool.core.vector import UP, ZERO
from airschool.tasks.task import Task

AWAY = UP * 1000.0  # m


def arrived(task: Task, state: State) -> Flag:
    """Whether an ending that the user has added was set off by the goal, which then cannot be held.

    Such an ending would also stop a vehicle that rests on its target, and far from there it would agree with
    `at_goal`. A crash fails the first test, and an empty battery the second. The tasks that pass on a `hold`
    say how to rest there, in `resting_at`.
    """
    if not (hasattr(task, "resting_at") and is_users(task.endings.__func__.__code__.co_filename)):  # type: ignore[attr-defined]
        return False
    on_target, away = task.resting_at(state, ZERO), task.resting_at(state, AWAY)
    there, elsewhere, goal_elsewhere = task.endings(on_target), task.endings(away), task.at_goal(away)
    follows_goal = {
        name: jnp.logical_and(ended, there[name]) & (elsewhere[name] == goal_elsewhere)
        for name, ended in task.endings(state).items()
    }
    return any_of(follows_goal)
