"""What a task is: a few small, pure functions that describe one episode."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import equinox as eqx
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Real

from airschool.control.controller import Controller
from airschool.core.actions import Actions
from airschool.core.arrays import Command, Flag, Recall, Scalar, Sensed, State
from airschool.core.configurable import Configurable
from airschool.core.measure import Measure
from airschool.core.observation import Observed
from airschool.core.random import Random
from airschool.core.scene import Panel, Scene, Shape, rows
from airschool.core.settings import aid
from airschool.core.trees import numbers_by_path
from airschool.nets.sets import Items

type Recipes = dict[str, dict[str, Any]]  # by learner, settings by their keys
type Stresses = dict[str, Callable[[float], "Task"]]


class Task(Configurable):
    """A subclass must give `actions`, `period`, `duration`, `reset`, `step`, `observation` and `rewards`."""

    actions: eqx.AbstractVar[Actions]
    period: eqx.AbstractVar[float]  # s between actions
    duration: eqx.AbstractVar[float]  # s before the episode is cut off
    hold: ClassVar[float] = 0.0  # s for which `at_goal` must have held when the episode ends
    goal_endings: ClassVar[tuple[str, ...]] = ()  # the endings that count as arriving; others are failures
    differentiable: ClassVar[bool] = False  # whether the rewards have a useful gradient in the actions
    # Settings that suit each learner. The first is the default. An entry such as "ppo+spiking" or
    # "ppo+spiking+plain" is added to "ppo" when the user has chosen all that it names: see docs/hooks.md.
    recipes: ClassVar[Recipes] = {"ppo": {}}
    # Plots for the report: an axis label, and the columns on it. By default each column has its own.
    traces: ClassVar[dict[str, tuple[str, ...]]] = {}
    hand_made: ClassVar[tuple[str, ...]] = ()  # the parts of the observation that `plain_inputs` leaves out
    plain_inputs: bool = aid(False)  # A run sets it for `network.features=false`; `features` is then skipped.

    @property
    def time_limit(self) -> int:
        """The most steps in an episode."""
        return max(1, round(self.duration / self.period))

    # The world.

    @abc.abstractmethod
    def reset(self, random: Random) -> State:
        """The state at the start of an episode."""

    @abc.abstractmethod
    def step(self, state: State, command: Command, random: Random) -> State:
        """The state one period later."""

    def sense(self, state: State, random: Random) -> Sensed:
        """What the aircraft can know. If this is a `Readings`, its fields are the named inputs."""
        return state

    # The judge.

    @abc.abstractmethod
    def rewards(self, before: State, command: Command, after: State) -> dict[str, Scalar]:
        """Named terms, which add up to the step's reward."""

    def endings(self, state: State) -> dict[str, Flag]:
        """Named conditions, any of which ends the episode. The time limit is not one of them."""
        return {}

    def at_goal(self, state: State) -> Flag:
        """An episode succeeds if this is true at its end, and has been for `hold` seconds."""
        return False

    def measures(self, before: State, command: Command, after: State) -> dict[str, Measure]:
        return {}

    # The flight computer runs these once a step, in this order. They never see the state or `random`.

    def initial_recall(self) -> Recall:
        """What the aircraft keeps from step to step: filters and integrals."""
        return ()

    def filter_readings(self, readings: Sensed, recall: Recall) -> Sensed:
        """The readings with any estimates added, as the hooks below and a `Baseline` get them."""
        return readings

    @abc.abstractmethod
    def observation(self, readings: Sensed, recall: Recall) -> Observed:
        """All that the policy is told: one flat array, or named parts."""

    def features(self, observation: Any) -> Observed:
        """The network's input, for a task whose observation has a fixed layout that is hard to learn from."""
        return observation

    def command(self, action: Real[Array, "*actions"], readings: Sensed, recall: Recall) -> Command:
        """What `step` receives for an action."""
        return action

    def remember(self, recall: Recall, readings: Sensed, command: Command) -> Recall:
        return recall

    # Training.

    def check(self) -> None:
        """Raise `InputError` if these settings ask for the impossible. Called before training."""

    def practice(self) -> "Task":
        """The task as it is trained on, where that differs from how it is scored."""
        return self

    def staged(self, progress: Scalar) -> "Task":
        """The practice task at this point of training, from 0 to 1. It may change real numbers only."""
        return self

    def whereabouts(self, state: State) -> Any:
        """The part of the state that says how far along the flight is, for `learner.time_gain`."""
        return state.body.position

    def implied(self, asked: Mapping[str, Any]) -> dict[str, Any]:
        """Defaults that follow from the user's settings, such as from a file. `vehicle` may be among them."""
        return {}

    def privileged(self, state: State) -> Float[Array, " privileged"]:
        """Further inputs for a critic, which never flies."""
        return jnp.zeros(0)

    def dynamics(self, state: State) -> dict[str, Scalar]:
        """Hidden physical quantities, each scaled to about -1 to 1, for the `extractor` to estimate."""
        return {}

    def items(self) -> Items | None:
        """For features and actions that belong to several things alike: what a `set` network needs."""
        return None

    def image(self) -> tuple[int, int] | None:
        """The rows and columns of an image that the features begin with: what `network.channels` needs."""
        return None

    # Showing and comparing.

    def baseline(self) -> Controller | None:
        """The classical controller that a policy is compared with."""
        return None

    def columns(self, state: State, command: Command) -> dict[str, Scalar]:
        """One row of a recorded flight. Names end in their unit."""
        return numbers_by_path({"state": state, "command": command})

    def scene(self, state: State, command: Command) -> Scene:
        """What a replay shows. By default, the path of the first two numbers of `columns`."""
        columns = self.columns(state, command)
        numbers = [(name, number) for name, value in columns.items() for number in jnp.ravel(value)[:2]]
        first, second = numbers[0], numbers[min(1, len(numbers) - 1)]
        dot = Shape(rows((first[1], second[1])), "dots", "blue", 12.0, trail=True)
        return Scene((dot,), (first[0], second[0]), to_scale=False)

    def panels(self, state: State) -> dict[str, Panel]:
        """Further pictures of a flight for the report, by title."""
        return {}

    def stresses(self) -> Stresses:
        """For `airschool stress`: by name, a function from a level of hardship to the task under it.

        By default they are the `hardships` of its drones or its vehicle.
        """
        parts = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        hardships = {name: part.hardships() for name, part in parts.items() if hasattr(part, "hardships")}

        def under(kind: str, level: float) -> Task:
            worse = {name: each[kind](level) for name, each in hardships.items() if kind in each}
            return eqx.tree_at(lambda task: [getattr(task, name) for name in worse], self, [*worse.values()])

        return {kind: functools.partial(under, kind) for each in hardships.values() for kind in each}
