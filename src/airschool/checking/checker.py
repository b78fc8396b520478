"""The checks that a user's task passes before it is trained, flown in Gymnasium or changed."""

import jax
from jaxtyping import PyTree

from airschool.checking import flights, forms, spelling
from airschool.checking.hooks import Hooks, require
from airschool.core import settings, tracing
from airschool.core.actions import Actions, Continuous
from airschool.core.arrays import Command
from airschool.core.explain import explained
from airschool.core.random import Seed
from airschool.core.trees import blank
from airschool.rollout import episode as episodes
from airschool.rollout.computer import Percept
from airschool.rollout.evaluation import first_step
from airschool.tasks.task import Task


def check_task(task: Task) -> None:
    """Raise `InputError`, with the line and the remedy, if anything about the task cannot work."""
    name = type(task).__name__
    spelling.check(type(task))
    settings.check(task, "task")
    with explained(f"{name}.actions"):
        actions = task.actions
    require(
        isinstance(actions, Actions),
        f"{name}.actions must be a `Continuous(low, high)` or a `Discrete(count)`.",
    )
    if isinstance(actions, Continuous):
        require(
            actions.low.shape == actions.high.shape and bool((actions.low <= actions.high).all()),
            f"{name}.actions needs a `low` and a `high` for each action, the lower first.",
        )
    with explained(f"{name}'s `duration`, `period` or `hold`"):
        require(task.period > 0 and task.duration > 0, f"{name}'s period and duration must be above zero.")
        require(
            round(task.hold / task.period) <= task.time_limit,
            f"{name} can never succeed: its goal must hold for {task.hold:g} s, and an episode lasts "
            f"{task.duration:g} s. Lower `hold`, or raise `duration`.",
        )
    with explained(name):
        jax.eval_shape(forms.check, task, Seed())
        forms.check_baseline(task)
        forms.check_interface(task)
        flights.check(task)


def check_practice(task: Task, practice: Task) -> None:
    hooks = Hooks(task)
    hooks.require(
        "practice", isinstance(practice, Task), "must return a task, such as `dataclasses.replace(self, …)`"
    )
    with explained(f"{type(task).__name__}, as `practice` returns it,"):
        jax.eval_shape(forms.check, practice, Seed())
    hooks.require(
        "practice",
        episodes.sizes(practice).features == episodes.sizes(task).features
        and practice.actions.outputs == task.actions.outputs,
        "must keep the observation and the actions as they are scored",
    )


def check_aids(task: Task, aided: Task) -> None:
    """A policy that practised on other features than it is scored on would fail without a word."""

    def features(task: Task) -> str:
        readings, recall = blank(_first_readings, task)
        return tracing.fingerprint(lambda *given: Percept.of(task, *given).features(task), readings, recall)

    require(
        features(task) == features(aided),
        "A recipe's `task.…` settings, and any `practice.…` ones, apply only in training, but these change "
        "what the policy observes. Set them on the task itself, or declare them with `setting(…, "
        'role="policy")`.',
    )


def check_world(task: Task, world: Task) -> None:
    with explained(type(task).__name__):
        trained_on, given = (jax.eval_shape(_first_readings, each)[0] for each in (task, world))
    require(
        [leaf.shape for leaf in jax.tree.leaves(trained_on)]
        == [leaf.shape for leaf in jax.tree.leaves(given)],
        "These settings change the shape of the readings, which is fixed by training. Train a new policy.",
    )


def check_felt(key: str, world: Task, without: Task) -> None:
    """A setting that only the flight computer, the baseline or training reads cannot change a test."""

    def program(task: Task) -> str:
        command = blank(first_step, task)[1]
        return tracing.fingerprint(lambda seed, command: _one_step(task, seed, command), Seed(), command)

    require(
        program(world) != program(without),
        f"{key} changes nothing in the world, and the policy and the baseline keep the value that they were "
        'trained with. Train again to change it, or declare it with `setting(…, role="baseline")`.',
    )


def _one_step(task: Task, seed: Seed, command: Command) -> PyTree:
    episode = episodes.start(task, seed)
    after, outcome = episodes.advance(task, episode, command)
    shown = task.measures(episode.state, command, after.state), task.scene(episode.state, command)
    return after.state, outcome, episodes.sense(task, after), shown, task.columns(episode.state, command)


def _first_readings(task: Task) -> tuple[PyTree, PyTree]:
    episode = episodes.start(task, Seed())
    return episodes.sense(task, episode), episode.recall
