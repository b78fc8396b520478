"""The ready base for a task in which one multirotor flies to a target."""

import abc
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from jax import Array
from jaxtyping import Float

from airschool.control.controller import Controller
from airschool.core.actions import Continuous
from airschool.core.arrays import Flag, Recall, Scalar, Sensed, State
from airschool.core.errors import InputError
from airschool.core.measure import Measure
from airschool.core.observation import Observation
from airschool.core.random import Random
from airschool.core.records import Record
from airschool.core.rotation import Quaternion
from airschool.core.scene import Scene, Shape, rows
from airschool.core.settings import group, setting
from airschool.core.trees import numbers_by_path
from airschool.core.vector import UP, Vector
from airschool.drones.drone import PERIOD, TRACES, Drone, DroneState
from airschool.drones.rewards import RewardWeights
from airschool.sensors.readings import DroneReadings, Target
from airschool.tasks.recipes import drone_recipes
from airschool.tasks.task import Recipes, Task
from airschool.vehicles.body import Body

MOST_COLUMNS = 16  # A larger field of the state, such as an image, is left out of the record.


class Flight(Record):
    """The state of a task with one drone. Further keywords, or `|`, add the task's own world to it."""

    drone: DroneState

    @property
    def body(self) -> Body:
        return self.drone.body

    def __or__(self, changes: Mapping[str, Any]) -> Self:
        """Takes a new `body` too, which belongs to the drone."""
        others = {name: value for name, value in changes.items() if name != "body"}
        if "body" in changes:
            others["drone"] = others.get("drone", self.drone)._replace(body=changes["body"])
        return super().__or__(others)


class DroneTask(Task):
    """A subclass gives `reset`, which returns a `Flight`, and `target`.

    It can add to what any other hook returns, as in `super().sense(state, random) | {"name": value}`. That
    keeps the baseline, the pilot, the exports and the replay.
    """

    duration: float = setting(5.0, "Length of an episode.", "s", static=True, ge=1, le=3600)
    tolerance: float = setting(0.05, "How near the target counts as being there.", "m", gt=0, le=100)
    reward: RewardWeights = group(RewardWeights())
    drone: Drone = group(Drone(), inline=True)

    period: ClassVar[float] = PERIOD
    hold: ClassVar[float] = 1.0
    differentiable: ClassVar[bool] = True
    recipes: ClassVar[Recipes] = drone_recipes(iterations=1000, restart=0.1, slope_limit=5.0)
    traces: ClassVar[dict[str, tuple[str, ...]]] = TRACES

    @property
    def actions(self) -> Continuous:  # type: ignore[override]
        return self.drone.actions

    @abc.abstractmethod
    def target(self, state: State) -> Target:
        """Where the vehicle should be now."""

    def error(self, state: Flight) -> Vector:
        """From the target to the vehicle."""
        return state.body.position - self.target(state).position

    def stray_distance(self) -> Scalar:
        """How far from the target, in metres, ends the episode."""
        return 4.0

    def _require_ground(self) -> None:
        if not self.drone.ground:
            raise InputError(
                f"{type(self).__name__} needs a ground. Write `Drone(ground=True, …)`, or set only what "
                "differs in the class itself, as in `wind = Wind(…)`."
            )

    def step(self, state: State, command: Vector, random: Random) -> State:
        return state | {"drone": self.drone.step(state.drone, command, random)}

    def sense(self, state: State, random: Random) -> DroneReadings:
        return self.drone.sense(state.drone, random, self.target(state))

    def rewards(self, before: State, command: Vector, after: State) -> dict[str, Scalar]:
        return self.reward.terms(self.drone, before.drone, command, after.drone, self.target(after))

    def endings(self, state: State) -> dict[str, Flag]:
        crashed = {"crashed": state.drone.crashed} if self.drone.ground else {}
        return crashed | {"strayed": self.error(state).norm() >= self.stray_distance()}

    def at_goal(self, state: State) -> Flag:
        return self.error(state).norm() <= self.tolerance

    def resting_at(self, state: Flight, offset: Vector) -> Flight:
        target = self.target(state)
        heading = state.body.quaternion.heading() if target.heading is None else target.heading
        body = Body(target.position + offset, Quaternion.about(UP, heading), target.velocity)
        return state | {"body": body}

    def measures(self, before: State, command: Vector, after: State) -> dict[str, Measure]:
        distance = self.error(after).norm()
        jitter = self.drone.thrust_change(before.drone, command).norm() / self.drone.vehicle.rotors**0.5
        return {
            "final_error": Measure(distance, "m"),
            "mean_error": Measure(distance, "m", over_episode="mean"),
            "jitter": Measure(jitter, "hover thrusts a step", over_episode="mean"),
        }

    def initial_recall(self) -> Recall:
        return self.drone.initial_recall()

    def observation(self, readings: Sensed, recall: Recall) -> Observation:
        return self.drone.observation(readings, recall)

    def command(self, action: Float[Array, " actions"], readings: Sensed, recall: Recall) -> Vector:
        return self.drone.command(action, readings, recall)

    def remember(self, recall: Recall, readings: Sensed, command: Vector) -> Recall:
        return self.drone.remember(recall, readings, command)

    def privileged(self, state: State) -> Float[Array, " privileged"]:
        return Vector(self.error(state).norm(), state.drone.variation.mass, *state.drone.rotor_speeds).array()

    def baseline(self) -> Controller | None:
        return self.drone.baseline()

    def columns(self, state: State, command: Vector) -> dict[str, Scalar]:
        usual = self.drone.columns(state.drone, command, self.target(state).position)
        return usual | numbers_by_path(state._added(), most=MOST_COLUMNS)

    def scene(self, state: State, command: Vector) -> Scene:
        target = self.target(state).position
        marker = Shape(rows(target), "dots", "green", 9.0, trail=True)
        below = Vector(0.5, 0.5, 0.0 if self.drone.ground else 0.5)
        return Scene((marker, *self.drone.shapes(state.drone)), extent=rows(target - below, target + 0.5))
