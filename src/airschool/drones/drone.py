"""One multirotor in its air, as a part that a task holds."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from airschool.control.gains import Gains
from airschool.control.geometric import Geometric
from airschool.control.rates import RateLoop
from airschool.core.actions import Continuous
from airschool.core.arrays import Flag, Scalar
from airschool.core.observation import Observation
from airschool.core.random import Random
from airschool.core.scene import Shape
from airschool.core.settings import derived, group, setting
from airschool.core.vector import Vector
from airschool.drones import onboard
from airschool.drones.onboard import DroneRecall
from airschool.sensors.delay import DelayLine
from airschool.sensors.readings import DroneReadings, Noise, Target
from airschool.vehicles import outlines
from airschool.vehicles.body import Body, meet_ground
from airschool.vehicles.handling import Handling
from airschool.vehicles.multirotor import Multirotor, MultirotorState
from airschool.vehicles.slot import vehicle_slot
from airschool.vehicles.variation import Randomisation, Randomiser, Variation
from airschool.vehicles.wind import Air, Wind

PERIOD = 0.01  # s: the usual control period, and the longest step of the physics
CRASH_SPEED = 1.0  # m/s

# For the report: an axis label, and the columns of `Drone.columns` that are plotted on it.
TRACES: dict[str, tuple[str, ...]] = {
    "position (m)": ("x_m", "y_m", "z_m", "target_x_m", "target_y_m", "target_z_m"),
    "attitude (rad)": ("roll_rad", "pitch_rad", "yaw_rad"),
    "velocity (m/s)": ("vx_m_per_s", "vy_m_per_s", "vz_m_per_s"),
    "motor command (of top speed)": ("motor_*",),
}

AnyRecall = TypeVar("AnyRecall", bound=DroneRecall)


class DroneState(NamedTuple):
    body: Body
    rotor_speeds: Vector
    variation: Variation  # how this episode's vehicle differs from its file
    air: Air
    delay: DelayLine
    impact: Scalar  # m/s, the speed at which it met the ground in the last step; otherwise 0

    @property
    def last_command(self) -> Vector:
        return self.delay.history[0]

    @property
    def crashed(self) -> Flag:
        return self.impact > CRASH_SPEED


class Drone(eqx.Module):
    """The vehicle, with its variation, wind, delay and sensors, and the software that flies on it.

    Its methods have the names of a task's hooks, and do that hook's work for one drone. It holds no state,
    so one `Drone` serves any number of vehicles alike. Its command is a Vector of rotor speeds, from 0 to 1.
    """

    vehicle: Multirotor = vehicle_slot("crazyflie")
    control: Literal["motors", "rates"] = setting(
        "motors", "Actions: each motor, or thrust and body rates.", role="policy"
    )
    noise: Noise = group(Noise())
    randomise: Randomiser = group(Randomisation())
    wind: Wind = group(Wind())
    delay: float = setting(0.015, "Each episode's delay is from 0 to this.", "s", static=True, ge=0, le=0.2)
    substeps: int = setting(1, "Physics steps in each 10 ms, or in any shorter period.", ge=1, le=100)
    ground: bool = setting(False, "Whether there is a ground, at z = 0.")
    period: float = eqx.field(static=True, default=PERIOD)  # s; a run sets it to that of the task
    gains: Gains = eqx.field(static=True, default=Gains())  # of the baseline and the inner loop
    handling: Handling = derived()
    strong_efforts: Vector = derived()
    actions: Continuous = derived()

    def __post_init__(self) -> None:
        # A copy made inside compiled code keeps what was worked out for the nominal vehicle.
        if isinstance(self.vehicle, str) or isinstance(self.vehicle.mass, jax.core.Tracer):
            return
        self.handling = Handling.of(self.vehicle)
        self.strong_efforts = onboard.strong_efforts(self.handling)
        if self.control == "rates":
            self.actions = onboard.rate_actions(self.vehicle, self.handling)
        else:
            self.actions = onboard.motor_actions(self.vehicle, self.handling, self.strong_efforts, -1.0, 1.0)

    @property
    def stopped(self) -> Vector:
        """The rotor speeds, or the command, with the motors off."""
        return Vector(*[0.0] * self.vehicle.rotors)

    # The world.

    def reset(
        self, random: Random, body: Body, rotor_speeds: Vector | None = None, command: Vector | None = None
    ) -> DroneState:
        """Its rotors turn at `rotor_speeds`, and it has been given `command`. Both default to hovering."""
        hovering, longest = self.handling.hover_speeds, self.delay / self.period
        return DroneState(
            body=body,
            rotor_speeds=hovering if rotor_speeds is None else rotor_speeds,
            variation=self.randomise.draw(random, self.vehicle),
            air=self.wind.start(random),
            delay=DelayLine.filled(
                hovering if command is None else command, random.uniform(0, longest), longest
            ),
            impact=0.0,
        )

    def step(
        self,
        state: DroneState,
        command: Vector,
        random: Random,
        force: Vector | None = None,
        vehicle: Multirotor | None = None,
    ) -> DroneState:
        """`force` is an outside one, in newtons in the world, that acts at the centre of mass.

        `vehicle` is flown in place of `flown(state)`, by a task that damages or replaces it.
        """
        delay, arriving = state.delay.push(Vector(*command))
        vehicle = self.flown(state) if vehicle is None else vehicle
        motion = MultirotorState(state.body, state.rotor_speeds)
        substeps = self.substeps * math.ceil(self.period / PERIOD - 1e-6)
        force = None if force is None else Vector(*force)
        motion = vehicle.fly(motion, arriving, state.air.velocity, self.period, substeps, force)
        body, impact = meet_ground(state.body, motion.body) if self.ground else (motion.body, state.impact)
        air = self.wind.step(state.air, random, self.period)
        return state._replace(
            body=body, rotor_speeds=motion.rotor_speeds, air=air, delay=delay, impact=impact
        )

    def sense(self, state: DroneState, random: Random, target: Target) -> DroneReadings:
        return DroneReadings.of(self.noise.measure(state.body, random), target)

    def flown(self, state: DroneState) -> Multirotor:
        """The vehicle as it really is in this episode."""
        return state.variation.apply(self.vehicle)

    def thrust_change(self, before: DroneState, command: Vector) -> Vector:
        """How far a command moves each rotor's thrust, as a share of its thrust in a hover."""
        hover_thrust = self.vehicle.mass * self.vehicle.gravity / self.vehicle.rotors
        return (Vector(*command) - before.last_command) * self.handling.thrust_slopes * (1 / hover_thrust)

    # The flight computer.

    def initial_recall(self) -> DroneRecall:
        return DroneRecall(rotor_speeds=self.handling.hover_speeds)

    def observation(self, readings: DroneReadings, recall: DroneRecall) -> Observation:
        return onboard.motion(readings) | {
            "efforts": onboard.expected_efforts(self.vehicle, self.strong_efforts, recall.rotor_speeds),
            "drift": recall.drift * onboard.DRIFT_SCALE,
            "turn": recall.turn * onboard.TURN_SCALE,
        }

    def command(
        self, action: Float[Array, " actions"], readings: DroneReadings, recall: DroneRecall
    ) -> Vector:
        if self.control == "motors":
            return Vector(*jnp.unstack((action + 1) / 2))
        thrust, *rates = jnp.unstack(action)
        lift = (thrust + 1) / 2 * self.handling.thrust_to_weight * self.vehicle.gravity
        rate_error = Vector(*rates) * onboard.TOP_RATES - readings.body_rate
        return self.rate_loop().command(lift, rate_error, recall.rotor_speeds)

    def remember(self, recall: AnyRecall, readings: DroneReadings, command: Vector) -> AnyRecall:
        return recall | {
            "rotor_speeds": self.vehicle.spin(recall.rotor_speeds, command, self.period)[1],
            "drift": onboard.drifted(recall.drift, readings, self.period),
            "turn": recall.turn * (1 - self.period / 2) + readings.body_rate.z * self.period,
        }

    def rate_loop(self) -> RateLoop:
        return RateLoop(self.vehicle, self.handling, delay=(self.delay + self.period) / 2, gains=self.gains)

    def baseline(self) -> Geometric:
        """The classical controller, which flies straight for the target."""
        return Geometric(self.rate_loop(), self.period)

    # The record.

    def columns(self, state: DroneState, command: Vector, target: Vector) -> dict[str, Scalar]:
        body = state.body
        vectors = {
            "{}_m": body.position,
            "target_{}_m": target,
            "v{}_m_per_s": body.velocity,
            "rate_{}_rad_per_s": body.body_rate,
        }
        columns: dict[str, Scalar] = {}
        for name, vector in vectors.items():
            columns |= {name.format(axis): part for axis, part in zip("xyz", vector, strict=True)}
        columns |= {f"q{name}": part for name, part in body.quaternion._asdict().items()}
        columns |= {f"motor_{number}": part for number, part in enumerate(command, 1)}
        roll, pitch, yaw = body.quaternion.euler_angles()
        return columns | {"roll_rad": roll, "pitch_rad": pitch, "yaw_rad": yaw}

    def shapes(self, state: DroneState) -> tuple[Shape, ...]:
        return outlines.multirotor(self.vehicle, state.body)

    def hardships(self) -> dict[str, Callable[[float], Drone]]:
        """For `airschool stress`. The scales in `handling` stay those of the nominal vehicle."""

        def noisier(level: float) -> Drone:
            noise = jax.tree.map(lambda deviation: deviation * (1 + level), self.noise)
            return eqx.tree_at(lambda drone: drone.noise, self, noise)

        def windier(level: float) -> Drone:
            wind = self.wind.speed + level, self.wind.gust + level / 4
            return eqx.tree_at(lambda drone: (drone.wind.speed, drone.wind.gust), self, wind)

        def worse(change: Callable[[float], Multirotor]) -> Callable[[float], Drone]:
            return lambda level: eqx.tree_at(lambda drone: drone.vehicle, self, change(level))

        of_vehicle = {name: worse(change) for name, change in self.vehicle.hardships().items()}
        return {"sensor_noise": noisier, "wind": windier} | of_vehicle
