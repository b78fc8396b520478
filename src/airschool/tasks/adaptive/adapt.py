"""Fly a Crazyflie whose dynamics are unknown, and may change in flight (Cho et al., 2023)."""

import copy
import dataclasses
from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from airschool.control.gains import Gains
from airschool.core.arrays import Scalar
from airschool.core.measure import Measure
from airschool.core.observation import Observation, others
from airschool.core.random import Random
from airschool.core.records import Record
from airschool.core.rotation import Quaternion
from airschool.core.settings import group, setting
from airschool.core.vector import ZERO, Vector
from airschool.drones import onboard
from airschool.drones.drone import AS_PUBLISHED, Drone
from airschool.drones.rewards import RewardWeights
from airschool.sensors.readings import DroneReadings, Noise, Target
from airschool.tasks.drone_task import DroneTask, Flight
from airschool.tasks.recipes import drone_recipes, recipe
from airschool.tasks.task import Recipes
from airschool.vehicles.body import Body
from airschool.vehicles.faults import Fault, FaultSettings
from airschool.vehicles.multirotor import Multirotor
from airschool.vehicles.variation import Variation
from airschool.vehicles.wind import Wind

WIDEST = 0.3  # the relative change that `dynamics` reports as 1, whatever the range
RECOVERED = 0.05  # m
DISTANCE, SPEED, RATE = 6.0, 3.0, 2 * jnp.pi  # the thesis divides its observation by these
RATE_SCALE = 0.3  # s/rad, in the features


class Ranges(eqx.Module):
    """The thesis's 15 quantities, each drawn uniformly once an episode."""

    range: float = setting(0.3, "Share by which mass, inertias, lag, thrusts and torques vary.", ge=0, le=0.9)
    centre_of_mass: float = setting(
        1 / 3, "Its shift in x and y over a rotor's, as a share of the range.", ge=0, le=1
    )

    def draw(self, random: Random, vehicle: Multirotor) -> Variation:
        x, y, z = vehicle.inertia * (1 + random.signed_vector() * self.range)
        return Variation(
            mass=self.range * random.signed(),
            # No rigid body has more inertia about one axis than about the other two together.
            inertia=Vector(x, y, jnp.minimum(z, x + y)) / vehicle.inertia - 1,
            centre_of_mass=self.range * self.centre_of_mass * 0.5**0.5 * random.signed_vector(2),
            lag=self.range * random.signed(),
            thrust=self.range * random.signed_vector(vehicle.rotors),
            drag=0.0,
            torque=self.range * random.signed_vector(vehicle.rotors),
        )


class AdaptState(Flight):
    time: Scalar
    fault: Fault
    gyro_bias: Vector


class LastCommand(Record):
    """All that is kept by hand, so that any other memory is the network's own."""

    rotor_speeds: Vector


GAINS = Gains(
    response=0.0215,
    rate=2.16,
    yaw=0.158,
    yaw_share=1.12,
    heading=0.0646,
    tilt=0.109,
    tilt_limit=0.906,
    speed=1.13,
    position=0.333,
    braking=0.367,
    push=0.677,
    trim=0.528,
    yaw_trim=0.966,
)
_BPTT = {"window": 100, "restart": 0.15, "learning_rate": 0.01, "slope_limit": 5.0, "fade": 0.99}
_RECURRENT = {"network.kind": "gru", "network.widths": (32,)}

_SAC = {
    "repeat": 4,
    "discount": 0.96,
    "reach": 5.0,  # Balancing the most uneven vehicle takes several strong manoeuvres.
    "reward_scale": 0.035,
    "capacity": 1_000_000,
    "envs": 96,
    "critic.widths": (128, 128),
}
# The features saturate far from the target, so a critic cannot value a cost of distance there. It is paid for
# approaching instead, and enough for staying alive that straying never pays.
_SAC_REWARD = {"alive": 7.0, "position": 0.2, "near": 5.0, "spin": 0.08, "jitter": 0.2}
_SAC_TEACHER = {
    **recipe(iterations=5000, envs=16, window=50, **{f"sac.{key}": value for key, value in _SAC.items()}),
    **{f"practice.reward.{key}": value for key, value in _SAC_REWARD.items()},
    "practice.approach": 2.0,
    "practice.easy_starts": 0.25,
    "practice.rehearsed_faults": 0.0,
    "network.widths": (64, 64),
    "network.activation": "relu",
}


class Adapt(DroneTask):
    """Starts at any attitude with its rotors stopped, within 1 m, 1 m/s and pi rad/s on each axis.

    Success is staying within 20 cm for the whole last second.
    """

    duration = 8.0
    tolerance = 0.2
    rocking_limit = 1000.0  # The thesis asks only for the distance.
    reward = RewardWeights(alive=6.0, near=0.5, tilt=0.2, spin=0.02, velocity=0.1, jitter=0.05)
    drone = Drone(
        vehicle="crazyflie-thesis",  # type: ignore[arg-type]
        noise=Noise(position=0.005, attitude=0.0, velocity=0.01, body_rate=0.0105),
        randomise=Ranges(),
        wind=Wind(speed=0.0),
        delay=(0.0, 0.0),
        gains=GAINS,
        **AS_PUBLISHED,
    )
    fault: FaultSettings = group(FaultSettings())
    rehearsed_faults: float = setting(0.5, "Share of training episodes given a fault.", ge=0, le=1)
    easy_starts: float = setting(
        0.0, "Share of starts that are drawn part of the way to a hover on the target.", ge=0, le=1
    )
    motor_noise: float = setting(0.0025, "Added to each rotor's speed at each step.", ge=0, le=0.1)
    gyro_drift: float = setting(1.75e-4, "Added to the gyro's bias at each step.", "rad/s", ge=0, le=0.1)
    stray: float = setting(30.0, "Distance at which a flight is given up.", "m", gt=2, le=1e4)
    approach: float = setting(0.0, "Paid for the speed towards the target.", "s/m", ge=0, le=1000)
    sparse: bool = setting(False, "Pay 1 for each step at the goal, and nothing else.")

    recipes: ClassVar[Recipes] = drone_recipes(iterations=2500, **_BPTT)
    recipes["bptt"] |= _RECURRENT
    recipes["extractor"] = recipe(iterations=2500, **{f"bptt.{key}": value for key, value in _BPTT.items()})
    recipes["extractor"] |= {"learner.bptt.envs": 64}
    recipes["extractor+sac"] = _SAC_TEACHER
    # From a throw it would never meet the reward, so most practice flights start nearer to the goal.
    recipes["ppo+sparse"] = recipe(iterations=1200, repeat=2, discount=0.993, critic_widths=(64, 64))
    recipes["ppo+sparse"] |= {"network.widths": (64, 64), "practice.easy_starts": 0.8}

    @property
    def differentiable(self) -> bool:  # type: ignore[override]
        return not self.sparse

    def practice(self) -> "Adapt":
        """Faults are rehearsed at any moment, and hopeless flights are given up sooner."""
        rehearsed = dataclasses.replace(
            self.fault, kind="any", chance=self.rehearsed_faults, time=3.0, scatter=3.0
        )
        fault = rehearsed if self.fault.kind == "none" else self.fault
        return dataclasses.replace(self, fault=fault, stray=min(self.stray, 10.0))

    def showcase(self) -> "Adapt":
        """The report's panels are taken from a flight with a fault."""
        kind = "propeller" if self.fault.kind == "none" else self.fault.kind
        return dataclasses.replace(self, fault=dataclasses.replace(self.fault, kind=kind))

    def reset(self, random: Random) -> AdaptState:
        position, angles, velocity, body_rate = (random.signed_vector() for _ in range(4))
        easing = copy.copy(random).at(0)  # This leaves the other draws as they are.
        hardness = jnp.where(easing.uniform() < self.easy_starts, easing.uniform(), 1.0)
        body = Body(
            position=position * hardness,
            quaternion=Quaternion.from_euler_angles(*angles * (2 * jnp.pi * hardness**3)),
            velocity=velocity * hardness,
            body_rate=body_rate * (jnp.pi * hardness),
        )
        fault = self.fault.draw(random, self.drone.vehicle.rotors)
        speeds = self.drone.handling.hover_speeds * (1 - hardness**2)
        drone = self.drone.reset(random, body, speeds, speeds)
        return AdaptState(drone=drone, time=0.0, fault=fault, gyro_bias=ZERO)

    def target(self, state: AdaptState) -> Target:
        return Target(ZERO)

    def changes(self, state: AdaptState) -> Variation:
        """How the vehicle differs from its file now, with any fault."""
        return jax.lax.stop_gradient(state.fault.worsen(state.drone.variation, state.time))

    def flown(self, state: AdaptState) -> Multirotor:
        return self.changes(state).apply(self.drone.vehicle)

    def step(self, state: AdaptState, command: Vector, random: Random) -> AdaptState:
        drone = self.drone.step(state.drone, command, random, vehicle=self.flown(state))
        bias = state.gyro_bias * (1 - self.period / 1000) + random.noise_vector() * self.gyro_drift
        speeds = drone.rotor_speeds + random.noise_vector(len(command)) * self.motor_noise
        return state | {
            "drone": drone._replace(rotor_speeds=speeds),
            "time": state.time + self.period,
            "gyro_bias": bias,
        }

    def sense(self, state: AdaptState, random: Random) -> DroneReadings:
        readings = super().sense(state, random)
        return readings | {"body_rate": readings.body_rate + state.gyro_bias}

    def stray_distance(self) -> Scalar:
        return self.stray

    def rewards(self, before: AdaptState, command: Vector, after: AdaptState) -> dict[str, Scalar]:
        if self.sparse:
            return {"goal": jnp.where(self.at_goal(after), 1.0, 0.0)}
        closing = (self.error(before).norm(0.01) - self.error(after).norm(0.01)) / self.period
        return super().rewards(before, command, after) | {"approach": self.approach * closing}

    def measures(self, before: AdaptState, command: Vector, after: AdaptState) -> dict[str, Measure]:
        measures = super().measures(before, command, after)
        if self.fault.kind == "none":
            return measures
        since = jnp.maximum(after.time - after.fault.time, 0.0)
        late = jnp.where(self.error(after).norm() > RECOVERED, since, 0.0)
        return measures | {"recovery_time": Measure(late, "s", over_episode="max")}

    def initial_recall(self) -> LastCommand:
        return LastCommand(rotor_speeds=self.drone.stopped)

    def remember(self, recall: LastCommand, readings: DroneReadings, command: Vector) -> LastCommand:
        return recall | {"rotor_speeds": Vector(*command)}

    def observation(self, readings: DroneReadings, recall: LastCommand) -> Observation:
        """The thesis's 18 numbers, then the last action. The rotation matrix is by rows."""
        attitude = readings.quaternion
        world_x, world_y, vertical = (Vector(*row) for row in zip(*attitude.axes(), strict=True))
        return Observation(
            error=onboard.error_body(readings) / DISTANCE,
            world_x=world_x,
            world_y=world_y,
            vertical=vertical,
            velocity_error=attitude.to_body(readings.velocity - readings.target.velocity) / SPEED,
            body_rate=readings.body_rate / RATE,
            last_action=recall.rotor_speeds * 2 - 1,
        )

    def features(self, observation: Observation) -> Observation:
        """Leaves out the heading, which does not matter, and rescales the rest."""
        motion = onboard.scaled_motion(
            observation.error * DISTANCE,
            observation.velocity_error * SPEED,
            observation.vertical,
            observation.body_rate * (RATE * RATE_SCALE),
        )
        last_action = observation.last_action + 1 - 2 * self.drone.handling.hover_speeds
        added = others(observation, *vars(motion), "world_x", "world_y", "vertical", "last_action")
        return motion | {"last_action": last_action} | added

    def privileged(self, state: AdaptState) -> Float[Array, " privileged"]:
        hidden = self.dynamics(state).values()
        return Vector(self.error(state).norm(), *hidden, *state.drone.rotor_speeds).array()

    def dynamics(self, state: AdaptState) -> dict[str, Scalar]:
        changes = self.changes(state)
        assert changes.torque is not None
        centre = changes.centre_of_mass * 2**0.5
        named = {"mass": changes.mass, "centre_x": centre.x, "centre_y": centre.y}
        named |= {f"inertia_{axis}": part for axis, part in zip("xyz", changes.inertia, strict=True)}
        named |= {"lag": changes.lag}
        named |= {f"thrust_{number}": part for number, part in enumerate(changes.thrust, 1)}
        named |= {f"torque_{number}": part for number, part in enumerate(changes.torque, 1)}
        return {name: change / WIDEST for name, change in named.items()}
