"""Catch an evading ball that is seen only by an event camera."""

import dataclasses
from typing import ClassVar, Literal

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from airschool.control.controller import Controller
from airschool.control.geometric import GeometricMemory
from airschool.core.actions import Continuous
from airschool.core.arrays import Flag, Scalar
from airschool.core.errors import InputError
from airschool.core.inputs import Readings, channel
from airschool.core.measure import Measure
from airschool.core.observation import Observation, others
from airschool.core.random import Random
from airschool.core.records import Record
from airschool.core.rotation import Quaternion
from airschool.core.scene import Panel, Scene, Shape, rows
from airschool.core.settings import group, setting
from airschool.core.vector import UP, ZERO, Vector
from airschool.drones.drone import AS_PUBLISHED, PERIOD, TRACES, Drone
from airschool.drones.throw import Throw
from airschool.sensors.events import EventCamera, EventFrame
from airschool.sensors.readings import BODY_RATE, QUATERNION, VELOCITY, DroneReadings, Target
from airschool.tasks.baseline import Baseline
from airschool.tasks.drone_task import Flight
from airschool.tasks.landers.ball import Ball, Quarry
from airschool.tasks.landers.recipes import PURSUIT_RECIPES
from airschool.tasks.landers.spot import Spot, Tracker
from airschool.tasks.task import Recipes, Task
from airschool.vehicles.body import Body

TOP_ACCELERATION = 8.0  # m/s², for an action of 1
ESCAPE = 10.0  # m

TILT_SCALE, BEARING_SCALE, SIZE_SCALE = 2.0, 2.0, 2.0
VELOCITY_SCALE = 0.4  # s/m
RATE_SCALE, DRIFT_SCALE = 0.2, 1.2  # s/rad


class Chase(Flight):
    ball: Ball
    frame: EventFrame
    time: Scalar


class EventReadings(Readings):
    """All that the vehicle knows. No position is among it, the ball's or its own."""

    events: Float[Array, " pixels"] = channel("", "each pixel's ON events less its OFF events, row by row")
    quaternion: Quaternion = QUATERNION
    velocity: Vector = VELOCITY
    body_rate: Vector = BODY_RATE


class Tracked(EventReadings):
    spot: Spot | None  # where the events have added up to, with this step's taken in


class PursuitRecall(Record):
    spot: Spot | None
    attitude_loop: GeometricMemory


class PursuitWeights(eqx.Module):
    approach: float = setting(
        1.0, "Cost of any relative velocity but a straight approach.", "s/m", ge=0, le=1000
    )
    miss: float = setting(
        0.0, "Cost of the offset at which it meets or passes the ball.", "1/m", ge=0, le=1e4
    )
    closing: float = setting(3.5, "The speed of that approach.", "m/s", gt=0, le=100)
    view: float = setting(4.0, "Cost of letting the ball near the edge of the image.", ge=0, le=1000)
    spin: float = setting(0.05, "Cost of the body rate.", "s/rad", ge=0, le=1000)
    catch: float = setting(100.0, "Paid for a catch. An escape costs ten times this.", ge=0, le=1e6)


class Pursuit(Task):
    """The action is a wanted acceleration, which an attitude loop flies. It is in the inputs' frame: the
    body's with `events`, and the world's with the tracker.

    Success is coming within 0.4 m of the ball's centre in 6 s, never having been 10 m from it.
    """

    duration: float = setting(6.0, "Length of an episode.", "s", static=True, ge=1, le=3600)
    tolerance: float = setting(0.4, "How near the ball's centre counts as a catch.", "m", gt=0, le=100)
    reward: PursuitWeights = group(PursuitWeights())
    drone: Drone = group(Drone("crazyflie-bare", **AS_PUBLISHED), inline=True)  # type: ignore[arg-type]
    throw: Throw = group(Throw(position=0.0, velocity=0.5, tilt=0.15, body_rate=1.0))
    ball: Quarry = group(Quarry())
    camera: EventCamera = group(EventCamera())
    tracker: Tracker = group(Tracker())
    inputs: Literal["events", "spot", "pixels"] = setting(
        "events", "Give the network the events; or the tracker's spot; or both.", role="policy"
    )

    period: ClassVar[float] = PERIOD
    actions: ClassVar[Continuous] = Continuous(-np.ones(3), np.ones(3), steering=np.eye(3) / 2)
    differentiable: ClassVar[bool] = True
    traces: ClassVar[dict[str, tuple[str, ...]]] = TRACES
    hand_made: ClassVar[tuple[str, ...]] = ("bearing", "bearing_rate", "spot_size")
    recipes: ClassVar[Recipes] = PURSUIT_RECIPES

    def __check_init__(self) -> None:
        if self.drone.control != "motors":
            raise InputError("The actions of pursuit are accelerations. Leave task.control out.")

    def reset(self, random: Random) -> Chase:
        body = self.throw.draw(random, ZERO)
        ball = self.ball.start(random, body.position)
        drone = self.drone.reset(random, body)
        frame = self.camera.first(body, ball.position, self.ball.radius, random)
        return Chase(drone=drone, ball=ball, frame=frame, time=0.0)

    def step(self, state: Chase, command: Vector, random: Random) -> Chase:
        drone = self.drone.step(state.drone, command, random)
        ball = self.ball.step(state.ball, drone.body.position, random, self.period)
        frame = self.camera.following(
            state.frame, drone.body, ball.position, self.ball.radius, random, self.period
        )
        return state | {"drone": drone, "ball": ball, "frame": frame, "time": state.time + self.period}

    def sense(self, state: Chase, random: Random) -> EventReadings:
        measured = self.drone.measure(state.drone, random)
        return EventReadings(
            events=state.frame.events
            if self.inputs == "events"
            else jax.lax.stop_gradient(state.frame.events),
            quaternion=measured.quaternion,
            velocity=measured.velocity,
            body_rate=measured.body_rate,
        )

    def error(self, state: Chase) -> Vector:
        """From the ball to the vehicle."""
        return state.body.position - state.ball.position

    def rewards(self, before: Chase, command: Vector, after: Chase) -> dict[str, Scalar]:
        sight = -self.error(after)
        sight = sight / sight.norm(0.05)
        closing = after.body.velocity - after.ball.velocity
        off_axis = 1 - after.body.quaternion.to_body(sight).z
        edge = 1 - np.cos(0.35 * self.camera.field_of_view)
        endings = self.endings(after)
        was_closing = self.error(before).dot(before.body.velocity - before.ball.velocity) < 0
        passes = endings["caught"] | (
            was_closing & (closing.dot(sight) <= 0) & (self.error(after).norm() < 1)
        )
        miss = self.error(after).cross(closing / closing.norm(0.3)).norm(0.1)
        return {
            "miss": -self.reward.miss * jnp.where(passes, miss, 0.0),
            "approach": -self.reward.approach * (closing - sight * self.reward.closing).norm(0.1),
            "view": -self.reward.view * jnp.maximum(off_axis - edge, 0.0),
            "spin": -self.reward.spin * after.body.body_rate.norm(0.3),
            "catch": self.reward.catch * (1.0 * endings["caught"] - 10.0 * endings["strayed"]),
        }

    def endings(self, state: Chase) -> dict[str, Flag]:
        return {"strayed": self.error(state).norm() >= ESCAPE, "caught": self.at_goal(state)}

    def at_goal(self, state: Chase) -> Flag:
        return self.error(state).norm() <= self.tolerance

    def measures(self, before: Chase, command: Vector, after: Chase) -> dict[str, Measure]:
        return {
            "nearest": Measure(self.error(after).norm(), "m", over_episode="min"),
            "time": Measure(after.time, "s"),
            "events": Measure(abs(after.frame.events).sum(), "a step", over_episode="mean"),
        }

    def initial_recall(self) -> PursuitRecall:
        spot = None if self.inputs == "events" else Spot(jnp.zeros(self.camera.resolution**2))
        return PursuitRecall(spot=spot, attitude_loop=self.drone.baseline().initial_memory())

    def filter_readings(self, readings: EventReadings, recall: PursuitRecall) -> Tracked:
        spot = recall.spot and self.tracker.following(
            recall.spot, self.camera, readings.events, readings.quaternion, self.period
        )
        return Tracked(**vars(readings), spot=spot)

    def observation(self, readings: Tracked, recall: PursuitRecall) -> Observation:
        sensed = Observation(
            events=readings.events,
            quaternion=readings.quaternion,
            velocity=readings.velocity,
            body_rate=readings.body_rate,
        )
        if not (spot := readings.spot):
            return sensed
        return sensed | {
            "bearing": spot.bearing,
            "bearing_rate": self.tracker.drift(spot),
            "spot_size": spot.size,
        }

    def features(self, observation: Observation) -> Observation:
        if self.inputs != "events":
            return self._with_spot(observation)
        to_body = observation.quaternion.to_body
        return Observation(
            events=observation.events,
            tilt=to_body(UP)[:2] * TILT_SCALE,
            velocity=to_body(observation.velocity) * VELOCITY_SCALE,
            body_rate=observation.body_rate * RATE_SCALE,
            **others(observation, "events", "quaternion", "velocity", "body_rate"),
        )

    def _with_spot(self, observation: Observation) -> Observation:
        attitude = observation.quaternion
        features = Observation(
            tilt=attitude.axes()[2][:2] * TILT_SCALE,
            velocity=observation.velocity * VELOCITY_SCALE,
            tilt_rate=attitude.to_world(observation.body_rate)[:2] * RATE_SCALE,
            bearing=(observation.bearing - UP * 0.8) * BEARING_SCALE,
            bearing_rate=observation.bearing_rate.limit(2.0) * DRIFT_SCALE,
            spot_size=jnp.tanh(observation.spot_size * 4) * SIZE_SCALE,
        )
        if self.inputs == "pixels":
            features |= {"events": observation.events.clip(-1, 1)}
        return features | others(observation, *vars(features), "events", "quaternion", "body_rate")

    def command(self, action: Float[Array, "3"], readings: Tracked, recall: PursuitRecall) -> Vector:
        acceleration = Vector(*jnp.unstack(action))
        if self.inputs == "events":
            acceleration = readings.quaternion.to_world(acceleration).clip(-1.0, 1.0)
        return self.steered(acceleration * TOP_ACCELERATION, readings, recall)

    def steered(self, acceleration: Vector, readings: Tracked, recall: PursuitRecall) -> Vector:
        """The motor command with which the attitude loop flies an acceleration."""
        body = Body(ZERO, readings.quaternion, readings.velocity, readings.body_rate)
        wanted = DroneReadings.of(body, Target(ZERO, readings.velocity, acceleration))
        return self.drone.baseline().act(recall.attitude_loop, wanted)[1]

    def remember(self, recall: PursuitRecall, readings: Tracked, command: Vector) -> PursuitRecall:
        speeds = self.drone.vehicle.spin(recall.attitude_loop.rotor_speeds, command, self.period)[1]
        return recall | {
            "spot": readings.spot,
            "attitude_loop": recall.attitude_loop._replace(rotor_speeds=speeds),
        }

    def image(self) -> tuple[int, int] | None:
        return (self.camera.resolution,) * 2 if self.inputs == "events" else None

    def privileged(self, state: Chase) -> Float[Array, "7"]:
        error = self.error(state)
        return Vector(*error, error.norm(), *(state.body.velocity - state.ball.velocity)).array()

    def baseline(self) -> Controller:
        return Navigator(dataclasses.replace(self, inputs="spot"))

    def columns(self, state: Chase, command: Vector) -> dict[str, Scalar]:
        return self.drone.columns(state.drone, command, state.ball.position)

    def scene(self, state: Chase, command: Vector) -> Scene:
        ball = Shape(rows(state.ball.position), "dots", "red", 18.0, trail=True)
        return Scene((ball, *self.drone.shapes(state.drone)))

    def panels(self, state: Chase) -> dict[str, Panel]:
        image = state.frame.events.reshape(self.camera.resolution, -1)
        return {"Events: ON is red and OFF is blue": Panel(image, "frames")}


class Navigator(Baseline):
    """The baseline: proportional navigation on the tracker's bearing, at a steady speed along it.

    benchmarks/tune_pursuit.py found its numbers, and those of the tracker.
    """

    task: Pursuit
    constant: Scalar = 0.66  # the navigation constant: it turns this many times as fast as the bearing
    speed: Scalar = 3.4  # m/s
    gain: Scalar = 2.6  # 1/s, from an error in that speed to an acceleration
    homing: Scalar = 8.8  # 1/s, at which its velocity across the bearing is taken away
    centring: Scalar = 10.1  # m/s², for each unit of the bearing's level part, to keep the ball in view

    def command(self, readings: Tracked, recall: PursuitRecall) -> Vector:
        assert readings.spot
        bearing, turning = readings.spot.bearing, self.task.tracker.drift(readings.spot)
        closing = readings.velocity.dot(bearing)
        wanted = (
            turning * (self.constant * self.speed)
            + bearing * (self.gain * (self.speed - closing))
            - (readings.velocity - bearing * closing) * self.homing
            + Vector(bearing.x, bearing.y, 0.0) * self.centring
        )
        return self.task.steered(wanted.clip(-TOP_ACCELERATION, TOP_ACCELERATION), readings, recall)
