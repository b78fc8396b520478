"""Follow a moving target."""

import dataclasses
import os
from pathlib import Path
from typing import ClassVar

import jax
import jax.numpy as jnp

from airschool.control import tunings
from airschool.control.gains import Gains
from airschool.core.arrays import Scalar
from airschool.core.errors import unknown
from airschool.core.measure import Measure
from airschool.core.observation import Observation
from airschool.core.random import Random
from airschool.core.settings import aid, derived, group, setting
from airschool.core.vector import ZERO, Vector
from airschool.drones import observers
from airschool.drones.drone import Drone
from airschool.drones.observers import Observer
from airschool.drones.onboard import DroneRecall
from airschool.drones.paths import Waves
from airschool.drones.routes.route import Route
from airschool.drones.throw import Throw
from airschool.sensors.readings import DroneReadings, Target
from airschool.tasks.drone_task import DroneTask, Flight, RewardWeights
from airschool.tasks.recipes import drone_recipes
from airschool.tasks.task import Recipes
from airschool.vehicles.slot import empty_slots
from airschool.vehicles.wind import Wind

PATHS = ("random", "figure-eight", "circle")
RUNS_COPY = ("files", "task.path")  # where a run keeps its path's file
CATCH_UP = 2.0  # s at the start, which are not judged
ACCELERATION_SCALE, JERK_SCALE, PUSH_SCALE = 0.2, 0.1, 0.5

GAINS = Gains(
    response=0.015, yaw=0.07, tilt=0.215, speed=1.21, position=0.315, push=0.4, trim=0.29, yaw_trim=1.36
)


class TrackState(Flight):
    path: Waves  # for a file, only its time is used


class TrackRecall(DroneRecall):
    """The policy is told only the target's position and velocity, so it works out the rest. World frame."""

    started: Scalar = 0.0
    target_velocity: Vector = ZERO
    target_acceleration: Vector = ZERO
    target_jerk: Vector = ZERO
    velocity: Vector = ZERO
    push: Vector = ZERO  # m/s² that thrust and gravity do not explain: drag, gusts, a wrong mass


class Track(DroneTask):
    """Starts within 0.5 m and 1.5 m/s of the target on each axis and 45° of its heading, in gusts of 1 m/s.

    Success is staying within 10 cm and 10° and calm from 2 s to the end. The RMSE covers the same time.
    """

    duration = 13.0
    tolerance = 0.1
    rocking_limit = 2.0
    heading_cost = 0.3
    reward = RewardWeights(near=0.8, tilt=0.0, spin=0.07, velocity=0.03, jitter=0.08)
    drone = Drone(wind=Wind(gust=1.0), gains=GAINS, real_gains=tunings.TRACK)
    throw: Throw = group(Throw(position=0.5, velocity=1.5, tilt=0.5, heading=0.8))
    path: str = setting(
        "random",
        "random, figure-eight, circle, or a file: waypoints, a trajectory or a mission.",
        file_unless=PATHS,
    )
    speed: float = setting(1.0, "Where a file gives no times and no speed.", "m/s", static=True, gt=0, le=100)
    corner_radius: float = setting(
        0.1, "How far a path from a file may be from its straight legs.", "m", static=True, ge=0.02, le=100
    )
    size: float = setting(
        2.0, "Length of the figure of eight, or diameter of the circle.", "m", gt=0, le=1000
    )
    lap: float = setting(5.5, "Time for a lap of either.", "s", gt=0, le=3600)
    acceleration: float = setting(
        6.0, "The most that a random path asks on a level axis.", "m/s²", ge=0, le=50
    )
    observer: float = setting(
        5.0, "Bandwidth of the estimate of unexplained forces.", "rad/s", role="policy", gt=0, le=30
    )
    route: Route | None = derived()  # read from the file
    latest_start: float = aid(0.0)  # s along that route

    hand_made: ClassVar[tuple[str, ...]] = (
        *DroneTask.hand_made,
        "wanted_acceleration",
        "target_jerk",
        "push",
    )
    recipes: ClassVar[Recipes] = drone_recipes(iterations=1500, restart=0.15, slope_limit=5.0)
    # A half turn takes a Crazyflie longer than the catch-up, but a policy must be able to make one.
    recipes["bptt"] |= {"practice.throw.heading": jnp.pi}

    def __post_init__(self) -> None:
        self.route = None
        if self.path in PATHS:
            return
        file = Path(self.path).expanduser()
        if not (file.suffix or os.path.exists(file)):  # noqa: PTH110 (`Path.exists` can raise)
            raise unknown("task.path", self.path, PATHS)
        from airschool.drones.routes import files  # SciPy's splines are slow to import.

        if file.parts[-2:] == RUNS_COPY:
            # It was accepted when the run was made. The run must open, and can be tested on any vehicle.
            self.route = files.read_accepted(file, self.speed, self.corner_radius)
        else:
            self.route = files.read(file, self.speed, self.corner_radius)
            if not empty_slots(self):
                self.check()  # A new file may come with `evaluate` or `fly`, as well as with training.
        self.duration = round(CATCH_UP + self.route.duration, 2)

    def check(self) -> None:
        if self.route:
            self.route.check(self.drone.vehicle)

    def practice(self) -> "Track":
        """Training starts anywhere along a file's path, or its far end would seldom be reached."""
        return dataclasses.replace(self, latest_start=self.duration - 1) if self.route else self

    @property
    def hold(self) -> float:  # type: ignore[override]
        return self.duration - CATCH_UP

    def reset(self, random: Random) -> TrackState:
        if self.route:
            path = Waves((), random.uniform(0, self.latest_start) if self.latest_start else 0.0)
        elif self.path == "random":
            path = Waves.drawn(random, self.acceleration)
        elif self.path == "circle":
            path = Waves.circle(self.size, self.lap)
        else:
            path = Waves.figure_eight(self.size, self.lap)
        target = self._along(path)
        body = self.throw.draw(random, target.position)
        body = body._replace(velocity=body.velocity + target.velocity)
        return TrackState(drone=self.drone.reset(random, body), path=path)

    def step(self, state: TrackState, command: Vector, random: Random) -> TrackState:
        path = state.path.later(self.period)
        if self.route:
            # In single precision, a sum of periods would be a second out after half an hour.
            path = path._replace(time=jnp.round(path.time / self.period) * self.period)
        return super().step(state, command, random) | {"path": path}

    def target(self, state: TrackState) -> Target:
        return self._along(jax.lax.stop_gradient(state.path))

    def _along(self, path: Waves) -> Target:
        target = self.route.target(path.time - CATCH_UP) if self.route else path.target()
        return target._replace(heading=self.drone.heading())

    def rewards(self, before: TrackState, command: Vector, after: TrackState) -> dict[str, Scalar]:
        """A path's own rolling and pitching is not charged."""
        spin = Vector(self.rocking(after), after.body.body_rate.z).norm(0.3)
        return super().rewards(before, command, after) | {"spin": -self.reward.spin * spin}

    def measures(self, before: TrackState, command: Vector, after: TrackState) -> dict[str, Measure]:
        rmse = Measure(self.error(after).norm(), "m", over_episode="rms", counts=after.path.time > CATCH_UP)
        usual = super().measures(before, command, after)
        del usual["mean_error"]
        return usual | {"rmse": rmse}

    def initial_recall(self) -> TrackRecall:
        return TrackRecall(**vars(super().initial_recall()))

    def observation(self, readings: DroneReadings, recall: TrackRecall) -> Observation:
        to_body = readings.quaternion.to_body
        return super().observation(readings, recall) | {
            "wanted_acceleration": to_body(recall.target_acceleration - recall.push) * ACCELERATION_SCALE,
            "target_jerk": to_body(recall.target_jerk) * JERK_SCALE,
            "push": to_body(recall.push) * PUSH_SCALE,
        }

    def remember(self, recall: TrackRecall, readings: DroneReadings, command: Vector) -> TrackRecall:
        speeding_up = (readings.target.velocity - recall.target_velocity) * recall.started
        acceleration, jerk = observers.differenced(
            speeding_up, recall.target_acceleration, recall.target_jerk, self.period, self.pace
        )
        modelled = observers.modelled_acceleration(
            self.drone.vehicle, readings.quaternion, recall.rotor_speeds
        )
        velocity, push = Observer(recall.velocity, recall.push).step(
            readings.velocity, modelled, recall.started, self.observer, 10.0, self.period
        )
        return super().remember(recall, readings, command) | {
            "started": jnp.ones_like(recall.started),
            "target_velocity": readings.target.velocity,
            "target_acceleration": acceleration,
            "target_jerk": jerk,
            "velocity": velocity,
            "push": push,
        }
