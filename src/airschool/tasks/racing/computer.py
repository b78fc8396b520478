"""The part of a race that flies on board, and the settings on which a policy depends."""

from collections.abc import Mapping
from typing import Any, ClassVar

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from airschool.core.actions import Continuous
from airschool.core.arrays import Scalar
from airschool.core.errors import InputError
from airschool.core.observation import Observation
from airschool.core.rotation import LEVEL, Quaternion
from airschool.core.settings import Sizes, derived, group, setting
from airschool.core.vector import UP, Vector
from airschool.drones.drone import AS_PUBLISHED, Drone
from airschool.sensors.readings import Noise
from airschool.tasks.racing import controls, features
from airschool.tasks.racing.controls import Control
from airschool.tasks.racing.records import RaceReadings, RaceRecall
from airschool.tasks.task import Task
from airschool.vehicles.variation import Randomisation
from airschool.vehicles.wind import Wind
from airschool.worlds import course as courses
from airschool.worlds.course import RaceCourse


class RaceComputer(Task):
    course: str = setting(
        "lsy", f"{', '.join(courses.NAMES)}, or a course file.", role="policy", file_unless=courses.NAMES
    )
    commanded: Control = setting(
        "rates", "Each motor; thrust and body rates; or attitude and thrust.", key="control", role="policy"
    )
    rate: float = setting(50.0, "Commands a second.", "Hz", static=True, role="policy", ge=25, le=500)
    top_rates: Sizes = setting(
        (10.0, 10.0, 4.0), "The most that `rates` may ask for.", "rad/s", role="policy"
    )
    drone: Drone = group(
        Drone(
            "crazyflie-lsy",  # type: ignore[arg-type]
            noise=Noise(0.0, 0.0, 0.0, 0.0),
            randomise=Randomisation(
                mass=0.05, inertia=0.1, centre_of_mass=0.0, lag=0.0, thrust=0.0, drag=0.0
            ),
            wind=Wind(speed=0.0),
            delay=(0.0, 0.0),
            **AS_PUBLISHED,
        ),
        inline=True,
        without=("control", "hold_heading", "ground"),
    )
    layout: RaceCourse = eqx.field(static=True, default=None, repr=False)
    hull: tuple[float, float, float] = eqx.field(static=True, default=None, repr=False)
    actions: Continuous = derived()

    hand_made: ClassVar[tuple[str, ...]] = ("lift", "near_gate", "sighted")

    def __post_init__(self) -> None:
        self.layout = courses.read(self.course)[0]
        if not isinstance(self.drone.vehicle, str):
            width = round(3 * float(self.drone.vehicle.arm), 2)
            self.hull = self.layout.hull or (width, width, round(0.3 * width, 2))
            self.actions = controls.actions(self.commanded, self.drone)

    def implied(self, asked: Mapping[str, Any]) -> dict[str, Any]:
        name = str(asked.get("task.course", self.course))
        course, settings = courses.read(name)
        if "task.course" in settings:
            raise InputError("A course file cannot name another course. Take `course` out of its [task].")
        return {"task.course": name} | settings | ({"vehicle": course.vehicle} if course.vehicle else {})

    @property
    def period(self) -> float:  # type: ignore[override]
        return 1 / self.rate

    @property
    def command_meaning(self) -> str | None:
        """For an export's header, where the command is not the motors'."""
        return controls.MEANINGS.get(self.commanded)

    def initial_recall(self) -> RaceRecall:
        return RaceRecall()

    def _view(self, readings: RaceReadings) -> Quaternion | None:
        """The frame of its features and of its tilts; none for the body's."""
        if self.commanded != "attitude":
            return None
        if not self.layout.shuffle:
            return LEVEL
        # Seen from the next gate, all the legs of all layouts are alike.
        return features.next_gate(self.layout, readings).quaternion.levelled()

    def _felt(self, readings: RaceReadings, recall: RaceRecall) -> Scalar:
        vehicle = self.drone.vehicle
        force = (
            readings.velocity - recall.velocity
        ) * self.rate + vehicle.linear_drag * readings.velocity / vehicle.mass
        return (force / vehicle.gravity + UP).dot(readings.quaternion.axes()[2])

    def observation(self, readings: RaceReadings, recall: RaceRecall) -> Observation:
        course, view, strength = self.layout, self._view(readings), self.drone.handling.thrust_to_weight
        speed = (features.usual_leg(course) * strength * self.drone.vehicle.gravity) ** 0.5 * 0.65
        lift = Vector(
            *Vector(self._felt(readings, recall), recall.expected) * (2 / strength) - 1.5, 5 * recall.surplus
        )
        seen = features.of_motion(readings, view, speed) | {"lift": lift}
        seen |= features.of_gates(course, readings, view or readings.quaternion)
        if course.shuffle:
            return seen | features.of_surroundings(course, readings, view or readings.quaternion)
        return seen | features.of_known_course(course, readings)

    def command(self, action: Float[Array, " actions"], readings: RaceReadings, recall: RaceRecall) -> Vector:
        command = controls.command(self.commanded, self.drone, action, Vector(*self.top_rates))
        if self.commanded == "attitude" and self.layout.shuffle and (view := self._view(readings)):
            return controls.turned(command, view)
        return command

    def remember(self, recall: RaceRecall, readings: RaceReadings, command: Vector) -> RaceRecall:
        wanted = (
            controls.thrust_of(self.commanded, self.drone, command) * self.drone.handling.thrust_to_weight
        )
        share = self.period / (self.period + self.drone.vehicle.lag_rising)
        surplus = jnp.clip(self._felt(readings, recall) - recall.expected, -0.5, 0.5)
        return recall | {
            "velocity": readings.velocity,
            "expected": recall.expected + (wanted - recall.expected) * share,
            "surplus": recall.surplus + (surplus - recall.surplus) * (self.period / 0.5),
        }
