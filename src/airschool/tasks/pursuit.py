"""Catch an evading ball that is seen only by an event camera."""

from typing import Any, ClassVar, Literal, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from airschool.control.controller import Controller
from airschool.control.geometric import Geometric, Memory
from airschool.core.actions import Continuous
from airschool.core.errors import InputError
from airschool.core.measure import Measure
from airschool.core.random import Random
from airschool.core.rotation import Quaternion
from airschool.core.scene import Panel, Scene, Shape, rows
from airschool.core.settings import group, setting
from airschool.core.vector import UP, ZERO, Scalar, Vector
from airschool.sensors.events import EventCamera, Frame
from airschool.sensors.readings import Readings, Target
from airschool.sensors.spot import Spot
from airschool.tasks.multirotor import Flight, MultirotorTask
from airschool.tasks.recipes import recipe
from airschool.tasks.throw import Throw
from airschool.vehicles import outlines
from airschool.vehicles.multirotor import MultirotorState

TOP_ACCELERATION = 8.0  # m/s², for an action of 1
CLOSING = 3.5  # m/s, the speed of approach that the reward asks for


class Ball(NamedTuple):
    position: Vector
    velocity: Vector
    whim: Vector  # m/s, where it would go if left alone


class Quarry(eqx.Module):
    """It wanders, and as the vehicle nears it flees both away and to the side."""

    radius: float = setting(0.25, "Its radius.", "m", gt=0, le=2)
    wander: float = setting(
        1.0, "Spread of its own speed on a level axis; half that upward.", "m/s", ge=0, le=20
    )
    flee: float = setting(2.0, "Speed added at no distance; half that at 2 m.", "m/s", ge=0, le=20)
    response: float = setting(0.4, "How long it takes to change speed.", "s", ge=0.01, le=100)

    def start(self, random: Random, chaser: Vector) -> Ball:
        """3 to 5 m above, and to the side by up to half of that on each axis."""
        whim = self._whim(random)
        return Ball(chaser + Vector(*(0.5 * random.signed_vector(2)), 1.0) * random.uniform(3, 5), whim, whim)

    def step(self, ball: Ball, chaser: Vector, random: Random, period: float) -> Ball:
        away = ball.position - chaser
        aside = Vector(away.x, away.y, 0.0)
        escape = away / away.norm(0.05) + aside / aside.norm(0.1)
        wanted = ball.whim + escape * (self.flee / (escape.norm(0.05) * (1 + away.dot(away) / 4)))
        velocity = ball.velocity + (wanted - ball.velocity) * (period / self.response)
        whim = ball.whim * (1 - period / 2) + self._whim(random) * period**0.5
        return Ball(ball.position + velocity * period, velocity, whim)

    def _whim(self, random: Random) -> Vector:
        return random.noise_vector() * Vector(1.0, 1.0, 0.5) * self.wander


class Chase(NamedTuple):
    ball: Ball
    frame: Frame
    time: Scalar


class Glimpse(NamedTuple):
    """All that the vehicle knows. No position is among it, the ball's or its own."""

    events: jax.Array
    quaternion: Quaternion
    velocity: Vector
    body_rate: Vector


class Recall(NamedTuple):
    spot: Spot
    inner: Memory  # of the attitude loop

    @property
    def rotor_speeds(self) -> Vector:
        return self.inner.rotor_speeds


class Weights(eqx.Module):
    approach: float = setting(
        1.0, "Cost of any relative velocity but a straight approach.", "s/m", ge=0, le=1000
    )
    view: float = setting(4.0, "Cost of letting the ball near the edge of the image.", ge=0, le=1000)
    spin: float = setting(0.05, "Cost of the body rate.", "s/rad", ge=0, le=1000)
    catch: float = setting(100.0, "Paid for a catch. An escape costs ten times this.", ge=0, le=1e6)


class Pursuit(MultirotorTask):
    """The action is a wanted acceleration in the world, which an attitude loop flies.

    Success is coming within 0.4 m of the ball's centre in 6 s, never having been 10 m from it.
    """

    duration = 6.0
    tolerance = 0.4
    reward: Weights = group(Weights())  # type: ignore[assignment]
    throw: Throw = group(Throw(position=0.0, velocity=0.5, tilt=0.15, body_rate=1.0))
    ball: Quarry = group(Quarry())
    camera: EventCamera = group(EventCamera())
    inputs: Literal["spot", "pixels"] = setting(
        "spot", "Give the network the events' centroid, or also every pixel."
    )

    hold: ClassVar[float] = 0.0
    trained_in: ClassVar[tuple[str, ...]] = ("control", "inputs", "camera.resolution", "camera.field_of_view")
    takes_state: ClassVar[bool] = False
    recipes: ClassVar[dict[str, dict[str, Any]]] = {
        "bptt": recipe(
            iterations=2500, envs=32, window=60, restart=0.1, fade=0.98, learning_rate=0.005, slope_limit=5.0
        ),
        "ppo": recipe(iterations=1000, horizon=64, epochs=2, discount=0.985),
        "bptt+spiking": {"network.widths": (64, 64)},
    }

    def __post_init__(self) -> None:
        if self.control != "motors":
            raise InputError("The actions of pursuit are accelerations. Leave task.control out.")
        super().__post_init__()
        self.actions = Continuous(-np.ones(3), np.ones(3), steering=np.eye(3) / 2)

    def start(self, random: Random) -> tuple[MultirotorState, Chase]:
        body = self.throw.draw(random, ZERO)
        ball = self.ball.start(random, body.position)
        frame = self.camera.first(self.camera.brightness(body, ball.position, self.ball.radius))
        return MultirotorState(body, self.handling.hover_speeds), Chase(ball, frame, 0.0)

    def target(self, state: Flight) -> Target:
        return Target(state.goal.ball.position, state.goal.ball.velocity)

    def step(self, state: Flight, command: Vector, random: Random) -> Flight:
        state = super().step(state, command, random)
        ball, frame, time = state.goal
        ball = self.ball.step(ball, state.body.position, random, self.period)
        brightness = self.camera.brightness(
            *jax.lax.stop_gradient((state.body, ball.position)), self.ball.radius
        )
        frame = self.camera.following(jax.lax.stop_gradient(frame), brightness, random)
        return state._replace(goal=Chase(ball, frame, time + self.period))

    def sense(self, state: Flight, random: Random) -> Any:
        return Glimpse(
            jax.lax.stop_gradient(state.goal.frame.events), *self.noise.measure(state.body, random)[1:]
        )

    def stray_distance(self) -> Scalar:
        return 10.0

    def rewards(self, before: Flight, command: Vector, after: Flight) -> dict[str, Scalar]:
        sight = -self.error(after)
        sight = sight / sight.norm(0.05)
        closing = after.body.velocity - after.goal.ball.velocity
        off_axis = 1 - after.body.quaternion.to_body(sight).z
        edge = 1 - np.cos(0.35 * self.camera.field_of_view)
        endings = self.endings(after)
        return {
            "approach": -self.reward.approach * (closing - sight * CLOSING).norm(0.1),
            "view": -self.reward.view * jnp.maximum(off_axis - edge, 0.0),
            "spin": -self.reward.spin * after.body.body_rate.norm(0.3),
            "catch": self.reward.catch * (1.0 * endings["caught"] - 10.0 * endings["strayed"]),
        }

    def endings(self, state: Flight) -> dict[str, Scalar]:
        return super().endings(state) | {"caught": self.at_goal(state)}

    def measures(self, before: Flight, command: Vector, after: Flight) -> dict[str, Measure]:
        return {
            "nearest": Measure(self.error(after).norm(), "m", over_episode="min"),
            "time": Measure(after.goal.time, "s"),
            "events": Measure(abs(after.goal.frame.events).sum(), "a step", over_episode="mean"),
        }

    def initial_recall(self) -> Any:
        return Recall(Spot(jnp.zeros(self.camera.resolution**2)), self._inner().initial_memory())

    def spot(self, glimpse: Glimpse, recall: Recall) -> Spot:
        return recall.spot.following(self.camera, glimpse.events, glimpse.quaternion, self.period)

    def observation(self, readings: Any, recall: Any) -> jax.Array:
        """The events; the attitude, velocity and rates; then the spot that the events add up to."""
        events, attitude, velocity, body_rate = readings
        spot = self.spot(readings, recall)
        rest = Vector(*attitude, *velocity, *body_rate, *spot.bearing, *spot.drift, spot.size)
        return jnp.concatenate([events, rest.array()])

    def features(self, observation: jax.Array) -> jax.Array:
        events, rest = jnp.split(observation, [self.camera.resolution**2])
        parts = jnp.unstack(rest)
        velocity, rate, bearing, drift = (Vector(*parts[first : first + 3]) for first in (4, 7, 10, 13))
        attitude, size = Quaternion(*parts[:4]), parts[16]
        own = (*attitude.axes()[2].parts[:2], *(velocity * 0.2), *(attitude.to_world(rate) * 0.1).parts[:2])
        summary = (
            2 * Vector(*own, *(bearing - UP * 0.8), *(drift.limit(2.0) * 0.6), jnp.tanh(size * 4)).array()
        )
        return jnp.concatenate([summary, events.clip(-1, 1)]) if self.inputs == "pixels" else summary

    def command(self, action: jax.Array, readings: Any, recall: Any) -> Any:
        return self.steered(Vector(*jnp.unstack(action)) * TOP_ACCELERATION, readings, recall)[1]

    def steered(self, acceleration: Vector, glimpse: Glimpse, recall: Recall) -> tuple[Memory, Vector]:
        target = Target(ZERO, glimpse.velocity, acceleration)
        return self._inner().act(recall.inner, Readings(ZERO, *glimpse[1:], target))

    def remember(self, recall: Any, readings: Any, command: Vector) -> Any:
        speeds = self.vehicle.spin(recall.rotor_speeds, command, self.period)[1]
        return Recall(self.spot(readings, recall), recall.inner._replace(rotor_speeds=speeds))

    def privileged(self, state: Flight) -> jax.Array:
        error = self.error(state)
        return Vector(*error, error.norm(), *(state.body.velocity - state.goal.ball.velocity)).array()

    def baseline(self) -> Controller:
        return Chaser(self)

    def scene(self, state: Flight, command: Vector) -> Scene:
        ball = Shape(rows(state.goal.ball.position), "dots", "red", 18.0, trail=True)
        return Scene((ball, *outlines.multirotor(self.vehicle, state.body)))

    def panels(self, state: Flight) -> dict[str, Panel]:
        image = state.goal.frame.events.reshape(self.camera.resolution, -1)
        return {"Events: ON is red and OFF is blue": Panel(image, "frames")}

    def _inner(self) -> Geometric:
        return Geometric(self.rate_loop(), self.period)


class Chaser(Controller):
    """The baseline: fly at the centroid of the events. Its three numbers were tuned by CMA-ES."""

    task: Pursuit
    speed: Scalar = 2.5  # m/s
    sideways: Scalar = 2.12  # the level part of that velocity is stretched by this
    gain: Scalar = 7.13  # 1/s, from an error in velocity to an acceleration

    def initial_memory(self) -> Recall:
        return self.task.initial_recall()

    def act(self, memory: Recall, readings: Glimpse) -> tuple[Recall, Vector]:
        bearing = self.task.spot(readings, memory).bearing
        velocity = bearing * Vector(self.sideways, self.sideways, 1.0) * self.speed
        wanted = ((velocity - readings.velocity) * self.gain).clip(-TOP_ACCELERATION, TOP_ACCELERATION)
        command = self.task.steered(wanted, readings, memory)[1]
        return self.task.remember(memory, readings, command), command
