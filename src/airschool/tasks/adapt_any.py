"""One policy for any quadrotor, which it is told nothing about."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from airschool.control.controller import Controller
from airschool.control.gains import Gains
from airschool.control.geometric import Geometric, Memory
from airschool.control.rates import RateLoop
from airschool.core.actions import Continuous
from airschool.core.errors import InputError
from airschool.core.random import Random
from airschool.core.settings import derived, group, setting
from airschool.core.vector import UP, ZERO, Scalar, Vector
from airschool.sensors.readings import Readings, Target
from airschool.tasks import hardships, onboard
from airschool.tasks.multirotor import Flight, MultirotorTask, Weights
from airschool.tasks.paths import Path
from airschool.tasks.recipes import recipes
from airschool.tasks.throw import Throw
from airschool.vehicles.body import GRAVITY
from airschool.vehicles.designs import Designs
from airschool.vehicles.handling import Handling
from airschool.vehicles.multirotor import Multirotor, MultirotorState
from airschool.vehicles.variation import Randomisation

# How the four rotors share thrust, roll, pitch and yaw.
PATTERNS = np.array([[1, 1, 1, 1], [-1, -1, 1, 1], [-1, 1, 1, -1], [-1, 1, -1, 1]], np.float32)
NEUTRAL = 0.6  # the rotor speed for an output of zero


class Mission(NamedTuple):
    design: Multirotor
    path: Path
    noise: Scalar  # this episode's share of the noise settings


class Recall(NamedTuple):
    """Filters that need no knowledge of the vehicle."""

    rotor_speeds: Vector  # the last command
    started: Scalar = 0.0
    drift: Vector = ZERO
    velocity: Vector = ZERO  # m/s, world, smoothed
    target_velocity: Vector = ZERO  # the same, of the target
    body_rate: Vector = ZERO  # rad/s, smoothed


class Informed(Controller):
    """The baseline: the geometric controller, given each vehicle's design."""

    typical: Geometric

    def initial_memory(self) -> Memory:
        return self.typical.initial_memory()

    def act(self, memory: Memory, readings: Readings) -> tuple[Memory, Vector]:
        assert readings.vehicle
        inner = self.typical.inner
        inner = RateLoop(readings.vehicle, Handling.of_symmetric(readings.vehicle), inner.delay, inner.gains)
        return Geometric(inner, self.typical.period).act(memory, readings)


class AdaptAny(MultirotorTask):
    """Each episode has a new vehicle, thrown with its rotors at any speed up to hover. Half of the
    targets stand still, and the rest follow a random path.

    Success is staying within 10 cm for the whole last second.
    """

    duration = 8.0
    tolerance = 0.1
    reward = Weights(alive=4.0, near=0.7, tilt=0.1, spin=0.02, velocity=0.1, jitter=0.12)
    randomise = Randomisation(mass=0.0, inertia=0.15, centre_of_mass=0.03, lag=0.0, thrust=0.04)
    throw: Throw = group(Throw(position=2.0, velocity=1.5, body_rate=2.0))
    designs: Designs = group(Designs())
    moving: float = setting(0.5, "Share of episodes in which the target moves.", ge=0, le=1)
    hardship: dict[str, float] = derived()

    default_vehicle: ClassVar[None] = None  # type: ignore[assignment]
    gains: ClassVar[Gains] = Gains(
        response=0.0181,
        rate=1.27,
        yaw=0.164,
        yaw_share=0.623,
        heading=0.102,
        tilt=0.158,
        tilt_limit=0.648,
        speed=1.45,
        position=0.247,
        braking=0.214,
        push=0.488,
        trim=0.28,
        yaw_trim=0.823,
    )
    recipes: ClassVar[dict[str, dict[str, Any]]] = {
        name: recipe | {"network.kind": "gru", "network.widths": (24,)} if name in ("bptt", "ppo") else recipe
        for name, recipe in recipes(
            iterations=6000, window=100, restart=0.25, learning_rate=0.008, slope_limit=2.0, fade=0.99
        ).items()
    }

    def __post_init__(self) -> None:
        if self.control != "motors":
            raise InputError("adapt-any commands the motors: a rate loop would have to know the vehicle.")
        self.hardship = dict.fromkeys(hardships.of_vehicle(self), 0.0)
        self.vehicle = self.designs.typical()
        self.handling = Handling.of(self.vehicle)
        steering = PATTERNS.T * np.array([0.8, 0.3, 0.3, 0.3])
        self.actions = Continuous(-np.ones(4), np.ones(4), np.full(4, 2 * NEUTRAL - 1), steering)

    def any_vehicle(self) -> tuple[float, float]:
        return self.designs.mass

    def start(self, random: Random) -> tuple[MultirotorState, Mission]:
        design = self.designs.draw(random)
        handling = Handling.of_symmetric(design)
        spare = jnp.minimum(GRAVITY * (handling.thrust_to_weight - 1), 5.0)
        path = Path.drawn(random, jnp.where(random.uniform() < self.moving, spare * random.uniform(), 0.0))
        body = self.throw.draw(random, ZERO)
        body = body._replace(position=path.target().position + body.position * random.uniform())
        rotor_speeds = handling.hover_speeds * (0.5 + 0.5 * random.signed_vector(4))
        return MultirotorState(body, rotor_speeds), Mission(design, path, random.uniform())

    def flown(self, state: Flight) -> Multirotor:
        return state.variation.apply(hardships.worsened(state.goal.design, **self.hardship))

    def step(self, state: Flight, command: Vector, random: Random) -> Flight:
        goal = state.goal._replace(path=state.goal.path.later(self.period))
        return super().step(state, command, random)._replace(goal=goal)

    def target(self, state: Flight) -> Target:
        return jax.lax.stop_gradient(state.goal.path).target()

    def sense(self, state: Flight, random: Random) -> Readings:
        noise = jax.tree.map(lambda spread: spread * state.goal.noise, self.noise)
        measured = noise.measure(state.body, random)._asdict()
        return Readings(**measured, target=self.target(state), vehicle=state.goal.design)

    def stray_distance(self) -> Scalar:
        return 10.0

    def initial_recall(self) -> Any:
        return Recall(Vector(NEUTRAL, NEUTRAL, NEUTRAL, NEUTRAL))

    def observed(self, readings: Readings, recall: Any) -> Vector:
        to_body = readings.quaternion.to_body
        own, wanted, turning = self._changes(readings, recall)
        commands = recall.rotor_speeds - NEUTRAL
        motion = onboard.motion(readings).parts
        return Vector(
            *motion[:9],
            *(readings.body_rate * 0.4),
            *(commands.dot(Vector(*row)) for row in PATTERNS.tolist()),
            *(recall.drift * 4),
            *(to_body(wanted).limit(10.0) * 0.2),
            *(to_body(own + UP * GRAVITY).limit(50.0) * 0.15 - UP * 1.5),
            *(turning * 0.02).map(jnp.tanh),
        )

    def remember(self, recall: Any, readings: Readings, command: Vector) -> Any:
        own, wanted, turning = self._changes(readings, recall)
        return Recall(
            rotor_speeds=command,
            started=jnp.ones_like(recall.started),
            drift=onboard.drifted(recall.drift, readings, self.period),
            velocity=readings.velocity - own * (4 * self.period),
            target_velocity=readings.target.velocity - wanted * (1 * self.period),
            body_rate=readings.body_rate - turning * (1 * self.period),
        )

    def _changes(self, readings: Readings, recall: Recall) -> tuple[Vector, Vector, Vector]:
        """The vehicle's acceleration, the target's, and the angular acceleration."""
        rate = jax.lax.stop_gradient(recall.started) / self.period
        return (
            (readings.velocity - recall.velocity) * (rate / 5),
            (readings.target.velocity - recall.target_velocity) * (rate / 2),
            (readings.body_rate - recall.body_rate) * (rate / 2),
        )

    def privileged(self, state: Flight) -> jax.Array:
        return Vector(self.error(state).norm(), *self.dynamics(state).values(), *state.rotor_speeds).array()

    def dynamics(self, state: Flight) -> dict[str, Scalar]:
        design = state.goal.design
        handling = Handling.of_symmetric(design)
        return {
            "hover_command": (handling.hover_speeds.x - NEUTRAL) * 4,
            "roll_agility": jnp.log(handling.agility.x / 300) / 2,
            "yaw_agility": jnp.log(handling.agility.z / 30) / 3,
            "lag_rising": design.lag_rising * 20 - 1,
            "lag_falling": design.lag_falling * 7 - 1,
        }

    def stresses(self) -> hardships.Stresses:
        def stress(name: str) -> Callable[[float], Any]:
            return lambda level: eqx.tree_at(lambda task: task.hardship[name], self, level)

        return super().stresses() | {name: stress(name) for name in self.hardship}

    def baseline(self) -> Controller:
        return Informed(Geometric(self.rate_loop(), self.period))
