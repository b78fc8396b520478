"""The ready base for a task in which one multirotor flies to a target."""

import abc
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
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
from airschool.drones.drone import TRACES, Drone, DroneState
from airschool.drones.rewards import RewardWeights
from airschool.sensors.readings import DroneReadings, Target
from airschool.tasks.recipes import USUAL_RATE, drone_recipes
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
    heading_tolerance: float = setting(0.1745, "How near a target's heading counts.", "rad", gt=0, le=3.1416)
    rocking_limit: float = setting(
        0.8, "The fastest roll and pitch that count as calm at the goal.", "rad/s", gt=0, le=1000
    )
    heading_cost: float = setting(0.15, "Cost of the error in heading.", "1/rad", ge=0, le=1000)
    rate: float = setting(USUAL_RATE, "Commands a second.", "Hz", static=True, role="policy", ge=50, le=500)
    reward: RewardWeights = group(RewardWeights())
    drone: Drone = group(Drone(), inline=True)

    hold: ClassVar[float] = 1.0
    differentiable: ClassVar[bool] = True
    recipes: ClassVar[Recipes] = drone_recipes(iterations=1000, restart=0.1, slope_limit=5.0)
    traces: ClassVar[dict[str, tuple[str, ...]]] = TRACES
    hand_made: ClassVar[tuple[str, ...]] = ("efforts", "drift")

    def __check_init__(self) -> None:
        if self.rate != USUAL_RATE and self.period != 1 / self.rate:
            raise InputError(f"{type(self).__name__} sets its own `period`, so task.rate would do nothing.")

    @property
    def period(self) -> float:  # type: ignore[override]
        return 1 / self.rate

    @property
    def pace(self) -> float:
        """Its rate, over the one for which filters and recipes are written."""
        return self.rate / USUAL_RATE

    @property
    def actions(self) -> Continuous:  # type: ignore[override]
        return self.drone.actions

    @abc.abstractmethod
    def target(self, state: State) -> Target:
        """Where the vehicle should be now."""

    def error(self, state: Flight) -> Vector:
        """From the target to the vehicle."""
        return state.drone.position - self.target(state).position

    def heading_error(self, state: Flight) -> Scalar:
        """The turn that would bring it to its target's heading; zero if any will do."""
        heading = self.target(state).heading
        return 0.0 if heading is None else state.body.quaternion.turn_to(heading)

    def heading_reward(self, state: Flight) -> Scalar:
        return -self.heading_cost * Vector(self.heading_error(state)).norm(0.02)

    def rocking(self, state: Flight) -> Scalar:
        """The rate of roll and pitch, beyond what the target's path calls for."""
        target, rate = self.target(state), state.body.body_rate[:2]
        if target.acceleration is not None and target.jerk is not None:
            lift = (target.acceleration + UP * self.drone.vehicle.gravity).norm()
            x, y, _ = state.body.quaternion.to_body(target.jerk) / lift
            rate = rate - Vector(-y, x)
        return rate.norm()

    def on_heading(self, state: Flight) -> Flag:
        return jnp.abs(self.heading_error(state)) <= self.heading_tolerance

    def is_calm(self, state: Flight) -> Flag:
        return self.rocking(state) <= self.rocking_limit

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
        target = self.target(after)
        terms = self.reward.terms(self.drone, before.drone, command, after.drone, target)
        return terms if target.heading is None else terms | {"heading": self.heading_reward(after)}

    def steady_rewards(
        self, before: State, command: Vector, after: State, target: Target
    ) -> dict[str, Scalar]:
        """The usual terms for a moving target, without charging for what no controller could help."""
        if (estimate := after.drone.estimate) and self.drone.sensing:
            # A lag that it cannot know puts it ahead by that lag times its speed.
            unknown_lag = jax.lax.stop_gradient(estimate.errors.lag) - self.drone.sensing.lag[0]
            target = target._replace(position=target.position + target.velocity * unknown_lag)
        return self.reward.terms(self.drone, before.drone, command, after.drone, target) | {
            "spin": -self.reward.spin * Vector(self.rocking(after)).norm(0.2),
            "yaw": -self.reward.spin * 0.4 * after.body.body_rate[2:].norm(0.3),
        }

    def endings(self, state: State) -> dict[str, Flag]:
        crashed = {"crashed": state.drone.crashed} if self.drone.ground else {}
        return crashed | {"strayed": self.error(state).norm() >= self.stray_distance()}

    def at_goal(self, state: State) -> Flag:
        return (self.error(state).norm() <= self.tolerance) & self.on_heading(state) & self.is_calm(state)

    def resting_at(self, state: Flight, offset: Vector) -> Flight:
        target = self.target(state)
        heading = state.body.quaternion.heading() if target.heading is None else target.heading
        body = Body(
            target.position + offset - (state.drone.position - state.body.position),
            Quaternion.about(UP, heading),
            target.velocity,
        )
        return state | {"body": body}

    def measures(self, before: State, command: Vector, after: State) -> dict[str, Measure]:
        distance = self.error(after).norm()
        jitter = self.drone.thrust_change(before.drone, command).norm() / self.drone.vehicle.rotors**0.5
        measures = {
            "final_error": Measure(distance, "m"),
            "mean_error": Measure(distance, "m", over_episode="mean"),
            "jitter": Measure(jitter, "hover thrusts a step", over_episode="mean"),
            # A task with nothing to hold ends early, so all of its flight counts.
            "rocking": Measure(self.rocking(after), "rad/s", over_episode="rms", last=self.hold or None),
        }
        if self.target(after).heading is None:
            return measures
        return measures | {"heading_error": Measure(jnp.abs(self.heading_error(after)), "rad")}

    def initial_recall(self) -> Recall:
        return self.drone.initial_recall()

    def observation(self, readings: Sensed, recall: Recall) -> Observation:
        if self.plain_inputs:  # This leaves the error in heading, without its integral.
            recall = recall | {"turn": 0.0}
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
