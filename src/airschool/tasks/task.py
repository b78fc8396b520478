"""What a task is: a few small, pure functions that describe one episode of one aircraft."""

import abc
import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp

from airschool.control.controller import Controller
from airschool.core.actions import Actions
from airschool.core.measure import Measure
from airschool.core.random import Random
from airschool.core.scene import Map, Panel, Scene, Shape, rows
from airschool.core.settings import PlainSettings
from airschool.core.vector import Scalar
from airschool.nets.sets import Items
from airschool.vehicles.file import MultirotorFile
from airschool.vehicles.form import VehicleFile


class Task(PlainSettings):
    """The world is `reset`, `step` and `sense`. The judge is `rewards`, `endings`, `at_goal` and
    `measures`. The aircraft itself runs `observation`, `features`, `command` and `remember`, which
    therefore never see the state or a random number.
    """

    actions: eqx.AbstractVar[Actions]
    period: eqx.AbstractVar[float]  # s between actions
    duration: eqx.AbstractVar[float]  # s before the episode is cut off
    practising: bool = eqx.field(static=True, default=False, repr=False, kw_only=True)  # see `practice`
    practises: ClassVar[bool] = False  # whether anything depends on that
    hold: ClassVar[float] = 0.0  # s for which `at_goal` must have held when the episode ends
    always_static: ClassVar[tuple[str, ...]] = ("period", "duration", "hold")  # they fix the count of steps
    differentiable: ClassVar[bool] = False  # whether the rewards have a useful slope in the actions
    trained_in: ClassVar[tuple[str, ...]] = ("control",)  # settings that a policy must keep
    of_baseline: ClassVar[tuple[str, ...]] = ()  # settings that choose the baseline
    saturates: ClassVar[bool] = False  # whether good flying keeps the actions at their limits
    default_vehicle: ClassVar[str | None] = None  # a preset, for a task that has a `vehicle` field
    vehicle_file: ClassVar[type[VehicleFile]] = MultirotorFile  # the kind of vehicle that it takes
    # Plots for the report: an axis label, and the columns on it. By default each column has its own.
    traces: ClassVar[dict[str, tuple[str, ...]]] = {}
    # Settings that suit each learner. The first is the default. An entry such as "ppo+spiking" is added
    # for that kind of network, and makes that learner its default; "ppo+gpu" for `learner.device=gpu`.
    recipes: ClassVar[dict[str, dict[str, Any]]] = {"ppo": {}}

    @abc.abstractmethod
    def reset(self, random: Random) -> Any:
        """The state at the start of an episode."""

    @abc.abstractmethod
    def step(self, state: Any, command: Any, random: Random) -> Any:
        """The state one period later."""

    def sense(self, state: Any, random: Random) -> Any:
        """The readings: what the aircraft can know."""
        return state

    @abc.abstractmethod
    def rewards(self, before: Any, command: Any, after: Any) -> dict[str, Scalar]:
        """Named terms, which add up to the step's reward."""

    def endings(self, state: Any) -> dict[str, Scalar]:
        """Named conditions, any of which ends the episode. The time limit is not one of them."""
        return {}

    def at_goal(self, state: Any) -> Scalar:
        """An episode succeeds if this is true at its end, and has been for `hold` seconds."""
        return False

    def measures(self, before: Any, command: Any, after: Any) -> dict[str, Measure]:
        return {}

    def initial_recall(self) -> Any:
        """What the aircraft keeps from step to step to make its observation: filters and integrals."""
        return ()

    @abc.abstractmethod
    def observation(self, readings: Any, recall: Any) -> jax.Array:
        """One vector: all that the policy is told."""

    def features(self, observation: jax.Array) -> jax.Array:
        """The network's input, for a task whose observation has a fixed layout that is hard to learn from."""
        return observation

    def command(self, action: jax.Array, readings: Any, recall: Any) -> Any:
        """What `step` receives for an action."""
        return action

    def remember(self, recall: Any, readings: Any, command: Any) -> Any:
        return recall

    def privileged(self, state: Any) -> jax.Array:
        """Further inputs for a critic, which never flies."""
        return jnp.zeros(0)

    def dynamics(self, state: Any) -> dict[str, Scalar]:
        """Hidden physical quantities, each scaled to about -1 to 1, for the `extractor` to estimate."""
        return {}

    def items(self) -> Items | None:
        """For features and actions that belong to several things alike: what a `set` network needs."""
        return None

    def files(self) -> dict[str, Path]:
        """The settings that now name a file. A run keeps its own copy of each."""
        return {}

    def check(self) -> None:
        """Raise `InputError` if these settings ask for the impossible. Called before training."""

    def practice(self) -> "Task":
        """The task as it is trained on, where that differs from how it is scored."""
        return dataclasses.replace(self, practising=True) if self.practises else self

    def baseline(self) -> Controller | None:
        """The classical controller that a policy is compared with."""
        return None

    def columns(self, state: Any, command: Any) -> dict[str, Scalar]:
        """One row of a recorded flight. Names end in their unit."""
        leaves = jax.tree.leaves_with_path({"state": state, "command": command})
        return {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in leaves}

    def scene(self, state: Any, command: Any) -> Scene:
        """What a replay shows. By default, the path of the first two columns."""
        numbers = {name: value for name, value in self.columns(state, command).items() if jnp.size(value)}
        named = [(name, part) for name, value in numbers.items() for part in jnp.ravel(value)[:2]]
        names, point = zip(*(named * 2)[:2], strict=True)
        return Scene((Shape(rows(point), "dots", "blue", 12.0, trail=True),), names, to_scale=False)

    def panels(self, state: Any) -> dict[str, Panel]:
        """Further pictures of a flight for the report, by title."""
        return {}

    def showcase(self) -> "Task":
        """The conditions of the flight that those pictures, and the network's, are taken from."""
        return self

    def maps(self) -> dict[str, Map]:
        """Further pictures for the report that need no flight, by title."""
        return {}

    def stresses(self) -> dict[str, Callable[[float], "Task"]]:
        """For `airschool stress`: by name, a function from a level of hardship to the task under it."""
        return {}

    @property
    def time_limit(self) -> int:
        """The most steps in an episode."""
        return max(1, round(self.duration / self.period))
