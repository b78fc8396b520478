"""Flying a task under random actions, in search of mistakes that only its numbers show."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, PyTree

from airschool.checking.hooks import Hooks
from airschool.compiling import compiler
from airschool.control.controller import Controller
from airschool.core.arrays import Count, Memory
from airschool.core.errors import InputError
from airschool.core.random import Seed
from airschool.core.trees import settled
from airschool.rollout import episode as episodes
from airschool.rollout.episode import Episode
from airschool.tasks.drone_task import DroneTask
from airschool.tasks.task import Task

EPISODES, STEPS = 32, 200

NOT_FINITE = (
    "becomes NaN or infinite at step {step}, under random actions. Look for a division by zero, the root or "
    "logarithm of a negative number, or a value that grows without limit"
)
NOT_TRUTH = (
    "is a number other than true or false at step {step}. Compare it with a limit, as in `height < 0`, and "
    "use `~` only on such a comparison"
)


class Flying(NamedTuple):
    episode: Episode
    baseline: Memory
    ended: Bool[Array, ""]


def check(task: Task) -> None:
    hooks = Hooks(task)
    passed, strayed = jax.device_get(compiler.jit(_fly_all, "none")(task, task.baseline()))
    failures = [
        (int(np.argmin(good.all(axis=0))), order, key)
        for order, piece in enumerate(passed)
        for key, good in piece.items()
        if not good.all()
    ]
    if failures:
        step, _, (hook, what, fault) = min(failures)
        raise InputError(f"In {hooks.named(hook)}, {what} {fault.format(step=step + 1)}.")
    if strayed.mean() > 0.5:
        raise InputError(
            f"Most episodes of {type(task).__name__} start so far from their target that they end at once, "
            "as `strayed`. Start nearer to it in `reset`, or return more metres from `stray_distance()`."
        )


def _fly_all(task: Task, baseline: Controller | None) -> tuple[PyTree, Bool[Array, " episodes"]]:
    def step(flying: Flying, _: None) -> tuple[Flying, PyTree]:
        episode, memory = flying.episode, flying.baseline
        percept = episodes.perceive(task, episode)
        action = task.actions.from_output(episode.random("learner").signed((task.actions.outputs,)))
        recall, command = percept.answered(task, action)
        after, outcome = episodes.act(task, episode, action, percept)
        rewards = task.rewards(episode.state, command, after.state)
        # In the order that they are worked out, so that the first to fail is the cause.
        numbers = [
            ("reset", "the state", episode.state),
            ("observation", "the observation", percept.features(task)),
            ("command", "the command", command),
            ("remember", "the recall", recall),
            ("step", "the state", after.state),
            *(("rewards", f"the term {name!r}", term) for name, term in rewards.items()),
        ]
        if baseline:
            memory, own_command = baseline.act(memory, episodes.sense(task, episode))
            numbers.append(("baseline", "the command", own_command))
        truths = [
            ("endings", f"the ending {name!r}", value) for name, value in task.endings(after.state).items()
        ]
        truths.append(("at_goal", "the result", task.at_goal(after.state)))
        passed = [{(hook, what, NOT_FINITE): _finite(value)} for hook, what, value in numbers]
        passed += [
            {(hook, what, NOT_TRUTH): jnp.logical_or(value == 0, value == 1)} for hook, what, value in truths
        ]
        passed = jax.tree.map(lambda good: good | flying.ended, passed)
        return Flying(after, settled(memory), flying.ended | outcome.ended), passed

    def fly(index: Count) -> tuple[PyTree, Bool[Array, ""]]:
        episode = episodes.start(task, Seed().child(index))
        first = Flying(episode, settled(baseline.initial_memory()) if baseline else (), jnp.asarray(False))
        strayed = task.endings(episode.state).get("strayed", False) if isinstance(task, DroneTask) else False
        return jax.lax.scan(step, first, length=min(STEPS, task.time_limit))[1], jnp.asarray(strayed)

    return jax.vmap(fly)(jnp.arange(EPISODES))


def _finite(tree: PyTree) -> Bool[Array, ""]:
    leaves = [jnp.ravel(leaf) for leaf in jax.tree.leaves(tree)]
    return jnp.isfinite(jnp.concatenate([jnp.zeros(0), *leaves])).all()
