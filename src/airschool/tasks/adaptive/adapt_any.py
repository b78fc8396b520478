"""One policy for any quadrotor, which it is told nothing about."""

import dataclasses
import functools
import math
from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from airschool.control import tunings
from airschool.control.controller import Controller
from airschool.control.gains import Gains
from airschool.control.geometric import Geometric, GeometricMemory
from airschool.control.rates import RateLoop
from airschool.core.actions import Continuous
from airschool.core.arrays import Scalar
from airschool.core.errors import InputError
from airschool.core.inputs import channel
from airschool.core.observation import Observation
from airschool.core.random import Random
from airschool.core.records import Record
from airschool.core.settings import derived, group, setting
from airschool.core.trees import select
from airschool.core.vector import UP, ZERO, Vector
from airschool.drones import onboard, rewards
from airschool.drones.drone import Drone
from airschool.drones.paths import Waves
from airschool.drones.rewards import RewardWeights
from airschool.drones.throw import Throw
from airschool.sensors.readings import DroneReadings, Target
from airschool.tasks.adaptive.sizing import NEUTRAL, PATTERNS, Sizing, efforts, mixed
from airschool.tasks.drone_task import DroneTask, Flight
from airschool.tasks.recipes import drone_recipes
from airschool.tasks.task import Recipes, Stresses
from airschool.vehicles.body import GRAVITY
from airschool.vehicles.designs import Designs
from airschool.vehicles.handling import Handling
from airschool.vehicles.multirotor import Multirotor
from airschool.vehicles.variation import Randomisation

IDLING = Vector(NEUTRAL, NEUTRAL, NEUTRAL, NEUTRAL)
STEERING = np.transpose(PATTERNS) * np.array([0.8, 0.3, 0.3, 0.3])
GENTLENESS = Vector(1.0, 0.5, 0.5, 0.6)  # of those, once they are sized to the vehicle
EASED_SHARE = 0.63  # of the tilt limit, that a target's acceleration may take on each axis

RATE_SCALE = 0.4  # s/rad
TARGET_ACCELERATION_SCALE, SPECIFIC_FORCE_SCALE = 0.2, 0.15  # s²/m
ANGULAR_ACCELERATION_SCALE = 0.02  # s²/rad

GAINS = Gains(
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
_RECURRENT = {"network.kind": "gru", "network.widths": (24,)}


class AdaptAnyState(Flight):
    design: Multirotor
    path: Waves
    noise: Scalar  # this episode's share of the noise settings


class InformedReadings(DroneReadings):
    design: Multirotor = channel("", "the vehicle that is flown, for the baseline", on_demand=True)


class Accelerations(DroneReadings):
    """The readings, with three rates of change differenced from them."""

    acceleration: Vector  # m/s², world
    target_acceleration: Vector  # m/s², world
    angular_acceleration: Vector  # rad/s², body


class AdaptAnyRecall(Record):
    """Filters that need no knowledge of the vehicle."""

    last_command: Vector = IDLING
    started: Scalar = 0.0
    drift: Vector = ZERO
    turn: Scalar | None = None  # the integral of small errors in heading, if one is held
    sizing: Sizing | None = None
    velocity: Vector = ZERO  # m/s, world, smoothed
    target_velocity: Vector = ZERO  # the same, of the target
    body_rate: Vector = ZERO  # rad/s, smoothed


class Informed(Controller):
    """The baseline: the geometric controller, given each vehicle's design."""

    typical: Geometric

    def initial_memory(self) -> GeometricMemory:
        return self.typical.initial_memory()

    def act(self, memory: GeometricMemory, readings: InformedReadings) -> tuple[GeometricMemory, Vector]:
        inner = self.typical.inner
        inner = RateLoop(readings.design, Handling.of_symmetric(readings.design), inner.delay, inner.gains)
        return dataclasses.replace(self.typical, inner=inner).act(memory, readings)


class AdaptAny(DroneTask):
    """Each episode has a new vehicle, thrown with its rotors at any speed up to hover. Half of the
    targets stand still, and the rest follow a random path.

    Success is staying within 10 cm and 10° and calm for the whole last second.
    """

    duration = 8.0
    tolerance = 0.1
    heading_cost = 0.4
    reward = RewardWeights(alive=5.0, position=1.5, near=0.4, tilt=0.1, spin=0.26, velocity=0.2, jitter=0.12)
    drone = Drone(
        vehicle=Designs().typical(),
        randomise=Randomisation(mass=0.0, inertia=0.15, centre_of_mass=0.03, lag=0.0, thrust=0.04),
        gains=GAINS,
        real_gains=tunings.ADAPT_ANY,
    )
    throw: Throw = group(Throw(position=2.0, velocity=1.5, body_rate=2.0))
    designs: Designs = group(Designs())
    moving: float = setting(0.5, "Share of episodes in which the target moves.", ge=0, le=1)
    handed_over: float = setting(0.0, "Share of episodes that start in level flight, not thrown.", ge=0, le=1)
    tilt_limit: float = setting(
        0.75,
        "Tilt past which the reward charges steeply.",
        "rad",
        static=True,
        role="policy",
        gt=0,
        le=3.1416,
    )
    sizing: bool = setting(
        True, "Scale the actions by how strongly the vehicle is felt to answer.", role="policy"
    )
    given: Multirotor | None = derived()  # flown in every episode, in place of a drawn design
    hardship: dict[str, float] = derived()  # the level of each that `stress` adds to every design

    actions: ClassVar[Continuous] = Continuous(-np.ones(4), np.ones(4), np.full(4, 2 * NEUTRAL - 1), STEERING)
    hand_made: ClassVar[tuple[str, ...]] = ("drift", "sizing")
    recipes: ClassVar[Recipes] = drone_recipes(
        iterations=4500, window=100, restart=0.17, learning_rate=0.012, slope_limit=4.0, fade=0.995
    )
    recipes["bptt"] |= _RECURRENT | {
        "practice.imperfections.spare_delay": 0.01,
        "practice.imperfections.spare_lag": 0.1,
        "practice.handed_over": 0.5,
    }
    recipes["ppo"] |= _RECURRENT

    def __post_init__(self) -> None:
        if self.drone.control != "motors":
            raise InputError("adapt-any commands the motors: a rate loop would have to know the vehicle.")
        self.drone = dataclasses.replace(self.drone, vehicle=self.designs.typical())
        self.hardship = dict.fromkeys([*self.drone.vehicle.hardships(), "sensor_noise"], 0.0)

    def on(self, vehicle: Multirotor) -> "AdaptAny":
        """The task with this vehicle in every episode."""
        if vehicle.layout() != self.drone.vehicle.layout():
            raise InputError(
                "adapt-any flies four rotors in an X, listed as front right (anticlockwise), rear right, "
                "rear left and front left. Put the vehicle's rotors in that order, or train autopilot for it."
            )
        return dataclasses.replace(self, given=vehicle)

    def reset(self, random: Random) -> AdaptAnyState:
        design = self.given or self.designs.draw(random)
        handling = Handling.of_symmetric(design)
        spare = jnp.minimum(GRAVITY * (handling.thrust_to_weight - 1), 5.0)
        path = Waves.drawn(random, jnp.where(random.uniform() < self.moving, spare * random.uniform(), 0.0))
        body = self.throw.draw(random, ZERO)
        body = body._replace(position=path.target().position + body.position * random.uniform())
        rotor_speeds = handling.hover_speeds * (0.5 + 0.5 * random.signed_vector(4))
        noise = random.uniform()
        level = body._replace(
            position=path.target().position, quaternion=body.quaternion.levelled(), body_rate=ZERO
        )
        body, rotor_speeds = select(
            random.uniform() < self.handed_over, (level, handling.hover_speeds), (body, rotor_speeds)
        )
        drone = self.drone.reset(random, body, rotor_speeds, IDLING)
        return AdaptAnyState(drone=drone, design=design, path=path, noise=noise)

    def step(self, state: AdaptAnyState, command: Vector, random: Random) -> AdaptAnyState:
        vehicle = state.design
        for name in vehicle.hardships():
            vehicle = vehicle.hardships()[name](self.hardship[name])
        drone = self.drone.step(state.drone, command, random, vehicle=state.drone.variation.apply(vehicle))
        return state | {"drone": drone, "path": state.path.later(self.period)}

    def target(self, state: AdaptAnyState) -> Target:
        return jax.lax.stop_gradient(state.path).target()._replace(heading=self.drone.heading())

    def sense(self, state: AdaptAnyState, random: Random) -> InformedReadings:
        share = state.noise + self.hardship["sensor_noise"]
        measured = self.drone.measure(
            state.drone, random, jax.tree.map(lambda each: each * share, self.drone.noise)
        )
        return InformedReadings(**measured._asdict(), target=self.target(state), design=state.design)

    def stray_distance(self) -> Scalar:
        return 10.0

    def rewards(self, before: AdaptAnyState, command: Vector, after: AdaptAnyState) -> dict[str, Scalar]:
        return self.steady_rewards(before, command, after, self.target(after)) | {
            "heading": self.heading_reward(after),
            "steep": rewards.steepness(after.body, self.tilt_limit),
        }

    def initial_recall(self) -> AdaptAnyRecall:
        return AdaptAnyRecall(turn=self.drone.heading(), sizing=Sizing() if self.sizing else None)

    def filter_readings(self, readings: DroneReadings, recall: AdaptAnyRecall) -> Accelerations:
        if self.tilt_limit < math.pi / 2:
            readings = readings | {"target": self._eased(readings.target, recall)}
        started = jax.lax.stop_gradient(recall.started) / self.period
        slow, quick = (started * share for share in self._smoothing())
        return Accelerations(
            **vars(readings),
            acceleration=(readings.velocity - recall.velocity) * slow,
            target_acceleration=(readings.target.velocity - recall.target_velocity) * quick,
            angular_acceleration=(readings.body_rate - recall.body_rate) * quick,
        )

    def _eased(self, target: Target, recall: AdaptAnyRecall) -> Target:
        """With any step in its velocity spread out, so that following it keeps to the tilt limit."""
        _, quick = self._smoothing()
        # The smoothed velocity trails an accelerating one by this much.
        trailing = GRAVITY * math.tan(EASED_SHARE * self.tilt_limit) * self.period / quick
        most = jnp.where(recall.started > 0, trailing, 1e9)
        excess = target.velocity - recall.target_velocity
        return target._replace(
            velocity=target.velocity - jax.lax.stop_gradient(excess - excess.clip(-most, most))
        )

    def observation(self, readings: Accelerations, recall: AdaptAnyRecall) -> Observation:
        to_body, commands = readings.quaternion.to_body, recall.last_command - NEUTRAL
        specific_force = to_body(readings.acceleration + UP * GRAVITY).limit(50.0)
        observation = onboard.motion(readings) | {
            "body_rate": readings.body_rate * RATE_SCALE,
            "last_command": Vector(*(commands.dot(row) for row in PATTERNS)),
            "drift": recall.drift * onboard.DRIFT_SCALE,
            "target_acceleration": to_body(readings.target_acceleration).limit(10.0)
            * TARGET_ACCELERATION_SCALE,
            "specific_force": specific_force * SPECIFIC_FORCE_SCALE - UP * 1.5,  # about zero in a hover
            "angular_acceleration": (readings.angular_acceleration * ANGULAR_ACCELERATION_SCALE).map(
                jnp.tanh
            ),
        }
        if sizing := jax.lax.stop_gradient(recall.sizing):
            asked = efforts(recall.last_command) - Vector(sizing.hover, 0.0, 0.0, 0.0)
            observation |= {
                "last_command": asked / sizing.scales / GENTLENESS * 4,
                "sizing": sizing.scales[:2].map(jnp.log) * Vector(2.0, 0.6),
            }
        if (off_heading := self.drone.off_heading(readings)) is None or recall.turn is None:
            return observation
        return observation | {
            "turn": onboard.heading_feature(off_heading, 0.0 if self.plain_inputs else recall.turn)
        }

    def command(self, action: Float[Array, " 4"], readings: Accelerations, recall: AdaptAnyRecall) -> Vector:
        speeds = super().command(action, readings, recall)
        if not (sizing := jax.lax.stop_gradient(recall.sizing)):
            return speeds
        sized = efforts(speeds - NEUTRAL) * GENTLENESS * sizing.scales
        return (mixed(sized) + sizing.hover).clip(0.0, 1.0)

    def _smoothing(self) -> tuple[float, float]:
        """The shares of a step's change that the slow filter and the quick ones take in."""
        return 1 / (1 + 4 * self.pace), 1 / (1 + self.pace)

    def remember(self, recall: AdaptAnyRecall, readings: Accelerations, command: Vector) -> AdaptAnyRecall:
        slow, quick = (self.period * (1 / share - 1) for share in self._smoothing())  # s that each trails by
        if (off_heading := self.drone.off_heading(readings)) is not None and recall.turn is not None:
            recall = recall | {"turn": onboard.turned(recall.turn, off_heading, self.period)}
        if recall.sizing:
            turning = readings.angular_acceleration
            lift = readings.quaternion.to_body(readings.acceleration + UP * GRAVITY).z
            recall = recall | {"sizing": recall.sizing.step(Vector(*command), turning, lift, self.period)}
        return recall | {
            "last_command": Vector(*command),
            "started": jnp.ones_like(recall.started),
            "drift": onboard.drifted(recall.drift, readings, self.period),
            "velocity": readings.velocity - readings.acceleration * slow,
            "target_velocity": readings.target.velocity - readings.target_acceleration * quick,
            "body_rate": readings.body_rate - readings.angular_acceleration * quick,
        }

    def privileged(self, state: AdaptAnyState) -> Float[Array, " privileged"]:
        hidden = self.dynamics(state).values()
        return Vector(self.error(state).norm(), *hidden, *state.drone.rotor_speeds).array()

    def dynamics(self, state: AdaptAnyState) -> dict[str, Scalar]:
        handling = Handling.of_symmetric(state.design)
        return {
            "hover_command": (handling.hover_speeds.x - NEUTRAL) * 4,
            "roll_agility": jnp.log(handling.agility.x / 300) / 2,
            "yaw_agility": jnp.log(handling.agility.z / 30) / 3,
            "lag_rising": state.design.lag_rising * 20 - 1,
            "lag_falling": state.design.lag_falling * 7 - 1,
        }

    def stresses(self) -> Stresses:
        def under(name: str, level: float) -> AdaptAny:
            return eqx.tree_at(lambda task: task.hardship[name], self, level)

        return super().stresses() | {name: functools.partial(under, name) for name in self.hardship}

    def baseline(self) -> Controller:
        if not self.given:
            return Informed(self.drone.baseline())
        return dataclasses.replace(self.drone, vehicle=self.given).baseline()
