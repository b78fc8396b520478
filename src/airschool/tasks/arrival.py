"""Which early endings are arrivals at the goal. Where the goal must be held, any other is a failure."""

import jax
import jax.numpy as jnp
import numpy as np

from airschool.core import tracing
from airschool.core.arrays import Flag, State
from airschool.core.explain import is_users
from airschool.core.vector import Vector
from airschool.tasks.task import Task

AWAY = 1000.0  # m
# The centre of the goal, and three places near its rim, in tolerances.
WITHIN = 0.95 * np.array([(0, 0, 0), (1, 0, 0), (-0.5, 0.85, 0), (0, -0.6, -0.8)], np.float32)


def arrivals(task: Task, state: State) -> dict[str, Flag]:
    """For each ending that may be an arrival, whether it is.

    Unless the task names them, they are those with which its goal could never be held.
    """
    if task.goal_endings:
        return dict.fromkeys(task.goal_endings, True)
    if not is_users(task.endings.__func__.__code__.co_filename):  # type: ignore[attr-defined]
        return {}
    return _fill_the_goal(task, state) if hasattr(task, "resting_at") else _are_the_goal(task, state)


def _fill_the_goal(task: Task, state: State) -> dict[str, Flag]:
    """Those that stop a vehicle resting anywhere in the goal, and that far away agree with `at_goal`.

    A crash fails the first test, as does an obstacle in part of the goal. A flat battery fails the second.
    """

    def judged(offset: jax.Array) -> tuple[dict[str, Flag], Flag]:
        resting = task.resting_at(state, Vector(*offset))  # type: ignore[attr-defined]
        return task.endings(resting), task.at_goal(resting)

    offsets = jnp.vstack([jnp.array([0, 0, AWAY]), WITHIN * task.tolerance])  # type: ignore[attr-defined]
    endings, at_goal = jax.vmap(judged)(offsets)
    at_goal = jnp.asarray(at_goal, bool)
    found: dict[str, Flag] = {}
    for name, ending in endings.items():
        ended = jnp.asarray(ending, bool)
        found[name] = (ended[0] == at_goal[0]) & ended[1] & (ended | ~at_goal).all()
    return found


def _are_the_goal(task: Task, state: State) -> dict[str, Flag]:
    """Those that are worked out exactly as `at_goal` is."""
    goal = tracing.fingerprint(type(task).at_goal, task, state)
    return {
        name: True
        for name in task.endings(state)
        if tracing.fingerprint(lambda task, state, name=name: task.endings(state)[name], task, state) == goal
    }
