"""Follow a moving target."""

import dataclasses
import os
import pathlib
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from airschool.control.gains import Gains
from airschool.core.errors import unknown
from airschool.core.measure import Measure
from airschool.core.random import Random
from airschool.core.settings import derived, group, setting
from airschool.core.vector import UP, ZERO, Scalar, Vector
from airschool.sensors.readings import Readings, Target
from airschool.tasks.multirotor import Flight, MultirotorTask, Weights
from airschool.tasks.onboard import Recall
from airschool.tasks.paths import Path
from airschool.tasks.recipes import recipes
from airschool.tasks.throw import Throw
from airschool.vehicles.multirotor import MultirotorState
from airschool.vehicles.wind import Wind

PATHS = ("random", "figure-eight", "circle")
CATCH_UP = 2.0  # s at the start, which are not judged
OBSERVER = 14.0  # rad/s, the bandwidth of the estimate of unexplained forces


class Estimates(NamedTuple):
    """The policy is told only the target's position and velocity, so it works out the rest. World frame."""

    started: Scalar = 0.0
    target_velocity: Vector = ZERO
    target_acceleration: Vector = ZERO
    target_jerk: Vector = ZERO
    velocity: Vector = ZERO
    push: Vector = ZERO  # m/s² that thrust and gravity do not explain: drag, gusts, a wrong mass


class Track(MultirotorTask):
    """Starts within 0.5 m and 1.5 m/s of the target on each axis, in gusts of 1 m/s.

    Success is staying within 10 cm from 2 s to the end. The RMSE covers the same time.
    """

    duration = 13.0
    tolerance = 0.1
    reward = Weights(near=0.5, tilt=0.0, spin=0.003, velocity=0.05, jitter=0.03)
    wind = Wind(gust=1.0)
    throw: Throw = group(Throw(position=0.5, velocity=1.5, tilt=0.5))
    path: str = setting("random", "random, figure-eight, circle, or a file of waypoints or a trajectory.")
    speed: float = setting(1.0, "Along waypoints that have no times.", "m/s", static=True, gt=0, le=100)
    size: float = setting(
        2.0, "Length of the figure of eight, or diameter of the circle.", "m", gt=0, le=1000
    )
    lap: float = setting(5.5, "Time for a lap of either.", "s", gt=0, le=3600)
    acceleration: float = setting(
        6.0, "The most that a random path asks on a level axis.", "m/s²", ge=0, le=50
    )
    route: Any = derived()  # a file's path

    gains: ClassVar[Gains] = Gains(
        response=0.015, yaw=0.07, tilt=0.215, speed=1.21, position=0.315, push=0.4, trim=0.29, yaw_trim=1.36
    )
    recipes: ClassVar[dict[str, dict[str, Any]]] = recipes(iterations=1500, restart=0.08)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.route = None
        if self.path not in PATHS:
            if not (pathlib.Path(self.path).suffix or os.path.exists(self.path)):  # noqa: PTH110
                raise unknown("task.path", self.path, PATHS)
            from airschool.tasks.routes import Route  # SciPy's splines are slow to import.

            self.route = Route.read(pathlib.Path(self.path).expanduser(), self.speed)
            self.duration = round(CATCH_UP + self.route.duration, 2)

    def files(self) -> dict[str, pathlib.Path]:
        return {"path": pathlib.Path(self.path).expanduser()} if self.route else {}

    def check(self) -> None:
        if self.route:
            self.route.check(self.vehicle)

    def practice(self) -> "Track":
        return dataclasses.replace(self, practising=True) if self.route else self

    @property
    def hold(self) -> float:  # type: ignore[override]
        return self.duration - CATCH_UP

    def start(self, random: Random) -> tuple[MultirotorState, Path]:
        if self.route:
            # Training starts anywhere along it, or its far end would seldom be reached.
            path = Path((), random.uniform(0, self.duration - 1) if self.practising else 0.0)
        elif self.path == "random":
            path = Path.drawn(random, self.acceleration)
        else:
            path = (Path.circle if self.path == "circle" else Path.figure_eight)(self.size, self.lap)
        body = self.throw.draw(random, self._along(path).position)
        body = body._replace(velocity=body.velocity + self._along(path).velocity)
        return MultirotorState(body, self.handling.hover_speeds), path

    def step(self, state: Flight, command: Vector, random: Random) -> Flight:
        return super().step(state, command, random)._replace(goal=state.goal.later(self.period))

    def target(self, state: Flight) -> Target:
        return self._along(jax.lax.stop_gradient(state.goal))

    def _along(self, path: Path) -> Target:
        return self.route.target(path.time - CATCH_UP) if self.route else path.target()

    def measures(self, before: Flight, command: Vector, after: Flight) -> dict[str, Measure]:
        rmse = Measure(self.error(after).norm(), "m", over_episode="rms", counts=after.goal.time > CATCH_UP)
        usual = super().measures(before, command, after)
        return {name: usual[name] for name in ("final_error", "jitter")} | {"rmse": rmse}

    def initial_recall(self) -> Recall:
        return super().initial_recall()._replace(extra=Estimates())

    def observed(self, readings: Readings, recall: Recall) -> Vector:
        known, to_body = recall.extra, readings.quaternion.to_body
        ahead = (*to_body(known.target_acceleration - known.push) * 0.2, *to_body(known.target_jerk) * 0.1)
        return Vector(*super().observed(readings, recall), *ahead, *to_body(known.push) * 0.5)

    def remember(self, recall: Recall, readings: Readings, command: Vector) -> Recall:
        known, vehicle, period = recall.extra, self.vehicle, self.period
        # Limited and smoothed, so that a jump in the setpoint does not become a kick.
        acceleration = ((readings.target.velocity - known.target_velocity) * (known.started / period)).limit(
            20.0
        )
        change = jax.lax.stop_gradient(acceleration - known.target_acceleration) * 0.5
        jerk = known.target_jerk + ((change * (1 / period)).limit(40.0) - known.target_jerk) * 0.3

        lift = vehicle.thrusts(recall.rotor_speeds).sum() / vehicle.mass
        expected = readings.quaternion.axes()[2] * lift - UP * vehicle.gravity + known.push
        velocity = known.velocity * known.started + readings.velocity * (1 - known.started)
        surprise = readings.velocity - velocity
        estimates = Estimates(
            started=jnp.ones_like(known.started),
            target_velocity=readings.target.velocity,
            target_acceleration=known.target_acceleration + change,
            target_jerk=jerk,
            velocity=velocity + (expected + surprise * (1.4 * OBSERVER)) * period,
            push=(known.push + surprise * (OBSERVER**2 * period)).clip(-10.0, 10.0),
        )
        return super().remember(recall, readings, command)._replace(extra=estimates)
