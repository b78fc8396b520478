"""What the multirotor tasks share: a vehicle in its air, asked to be at a target."""

import abc
from typing import Any, ClassVar, Literal, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp

from airschool.control.controller import Controller
from airschool.control.gains import Gains
from airschool.control.geometric import Geometric
from airschool.control.rates import RateLoop
from airschool.core.actions import Continuous
from airschool.core.measure import Measure
from airschool.core.random import Random
from airschool.core.scene import Scene, Shape, rows
from airschool.core.settings import derived, group, setting
from airschool.core.vector import ZERO, Scalar, Vector
from airschool.sensors.delay import DelayLine
from airschool.sensors.readings import Noise, Readings, Target
from airschool.tasks import hardships, onboard
from airschool.tasks.hardships import Stresses
from airschool.tasks.onboard import Recall
from airschool.tasks.task import Task
from airschool.vehicles import outlines
from airschool.vehicles.body import Body, meet_ground
from airschool.vehicles.handling import Handling
from airschool.vehicles.multirotor import Multirotor, MultirotorState
from airschool.vehicles.variation import Randomisation, Variation
from airschool.vehicles.wind import Air, Wind

CRASH_SPEED = 1.0  # m/s


class Flight(NamedTuple):
    """The state of a multirotor task."""

    body: Body
    rotor_speeds: Vector
    variation: Variation
    air: Air
    delay: DelayLine
    impact: Scalar  # m/s, the speed at which it met the ground in the last step; otherwise 0
    goal: Any  # whatever `start` returned for `target` to work from

    @property
    def last_command(self) -> Vector:
        return self.delay.history[0]


class Weights(eqx.Module):
    """Costs are rounded lengths, not squares: their pull does not fade near the target."""

    alive: float = setting(2.0, "Paid for every step, so that ending early does not pay.", ge=0, le=1000)
    position: float = setting(1.0, "Cost of the distance to the target.", "1/m", ge=0, le=1000)
    near: float = setting(0.0, "Paid in full at the target, and half at 10 cm.", ge=0, le=1000)
    velocity: float = setting(0.15, "Cost of the error in velocity.", "s/m", ge=0, le=1000)
    tilt: float = setting(0.4, "Cost of one minus the cosine of the tilt.", ge=0, le=1000)
    spin: float = setting(0.035, "Cost of the body rate.", "s/rad", ge=0, le=1000)
    jitter: float = setting(0.14, "Cost of changing the thrusts, relative to hover.", ge=0, le=1000)


class MultirotorTask(Task):
    """A task of this kind says where episodes start, and may move the target or change the judging."""

    vehicle: Multirotor = derived()
    control: Literal["motors", "rates"] = setting("motors", "Actions: each motor, or thrust and body rates.")
    duration: float = setting(5.0, "Length of an episode.", "s", static=True, ge=1, le=3600)
    tolerance: float = setting(0.05, "How near the target counts as being there.", "m", gt=0, le=100)
    reward: Weights = group(Weights())
    noise: Noise = group(Noise())
    randomise: Randomisation = group(Randomisation())
    wind: Wind = group(Wind())
    delay: float = setting(0.015, "Each episode's delay is from 0 to this.", "s", static=True, ge=0, le=0.2)
    substeps: int = setting(1, "Physics steps in each control period.", ge=1, le=100)
    handling: Handling = derived()
    efforts: Vector = derived()
    actions: Continuous = derived()

    period: ClassVar[float] = 0.01
    hold: ClassVar[float] = 1.0
    differentiable: ClassVar[bool] = True
    default_vehicle: ClassVar[str] = "crazyflie"
    gains: ClassVar[Gains] = Gains()  # of the baseline and the inner loop
    traces: ClassVar[dict[str, tuple[str, ...]]] = {
        "position (m)": ("x_m", "y_m", "z_m", "target_x_m", "target_y_m", "target_z_m"),
        "attitude (rad)": ("roll_rad", "pitch_rad", "yaw_rad"),
        "velocity (m/s)": ("vx_m_per_s", "vy_m_per_s", "vz_m_per_s"),
        "motor command (of top speed)": ("motor_*",),
    }
    takes_state: ClassVar[bool] = True  # whether its readings are the arguments of `Pilot.act`
    has_ground: ClassVar[bool] = False  # at z = 0

    def __post_init__(self) -> None:
        if not self.vehicle:
            return
        self.handling = Handling.of(self.vehicle)
        self.efforts = onboard.strong_efforts(self.handling)
        if self.control == "rates":
            self.actions = onboard.rate_actions(self.vehicle, self.handling)
        else:
            self.actions = onboard.motor_actions(self.vehicle, self.handling, self.efforts, -1.0, 1.0)

    @abc.abstractmethod
    def start(self, random: Random) -> tuple[MultirotorState, Any]:
        """How the vehicle starts, and the episode's goal."""

    @abc.abstractmethod
    def target(self, state: Flight) -> Target:
        """Where the vehicle should be now."""

    def reset(self, random: Random) -> Flight:
        (body, rotor_speeds), goal = self.start(random)
        longest = self.delay / self.period
        return Flight(
            body=body,
            rotor_speeds=rotor_speeds,
            variation=self.randomise.draw(random, self.vehicle),
            air=self.wind.start(random),
            delay=DelayLine.filled(self.initial_recall().rotor_speeds, random.uniform(0, longest), longest),
            impact=0.0,
            goal=goal,
        )

    def flown(self, state: Flight) -> Multirotor:
        """The vehicle as it really is, now."""
        return state.variation.apply(self.vehicle)

    def step(self, state: Flight, command: Vector, random: Random) -> Flight:
        delay, arriving = state.delay.push(command)
        vehicle = self.flown(state)
        motion = MultirotorState(state.body, state.rotor_speeds)
        motion = vehicle.fly(motion, arriving, state.air.velocity, self.period, self.substeps)
        body, impact = (
            meet_ground(state.body, motion.body) if self.has_ground else (motion.body, state.impact)
        )
        air = self.wind.step(state.air, random, self.period)
        return state._replace(
            body=body, rotor_speeds=motion.rotor_speeds, air=air, delay=delay, impact=impact
        )

    def sense(self, state: Flight, random: Random) -> Readings:
        return Readings(*self.noise.measure(state.body, random), self.target(state))

    def stray_distance(self) -> Scalar:
        """How far from the target, in metres, ends the episode."""
        return 4.0

    def error(self, state: Flight) -> Vector:
        """From the target to the vehicle."""
        return state.body.position - self.target(state).position

    def rewards(self, before: Flight, command: Vector, after: Flight) -> dict[str, Scalar]:
        distance = self.error(after).norm(0.006)
        return {
            "alive": self.reward.alive,
            "position": -self.reward.position * distance,
            "near": self.reward.near * 0.1 / (0.1 + distance),
            "velocity": -self.reward.velocity * (after.body.velocity - self.target(after).velocity).norm(0.1),
            "tilt": -self.reward.tilt * (1 - after.body.quaternion.vertical().z),
            "spin": -self.reward.spin * after.body.body_rate.norm(0.3),
            "jitter": -self.reward.jitter * self._thrust_change(before, command).norm(0.08),
        }

    def endings(self, state: Flight) -> dict[str, Scalar]:
        crashed = {"crashed": state.impact > CRASH_SPEED} if self.has_ground else {}
        return crashed | {"strayed": self.error(state).norm() >= self.stray_distance()}

    def at_goal(self, state: Flight) -> Scalar:
        return self.error(state).norm() <= self.tolerance

    def measures(self, before: Flight, command: Vector, after: Flight) -> dict[str, Measure]:
        distance = self.error(after).norm()
        jitter = self._thrust_change(before, command).norm() / self.vehicle.rotors**0.5
        return {
            "final_error": Measure(distance, "m"),
            "mean_error": Measure(distance, "m", over_episode="mean"),
            "jitter": Measure(jitter, "hover thrusts a step", over_episode="mean"),
        }

    def initial_recall(self) -> Recall:
        return Recall(self.handling.hover_speeds, ZERO, 0.0)

    def observed(self, readings: Readings, recall: Recall) -> Vector:
        """The observation, in a form that a subclass can add to."""
        return onboard.observed(self.vehicle, self.efforts, readings, recall)

    def observation(self, readings: Readings, recall: Recall) -> jax.Array:
        return self.observed(readings, recall).array()

    def command(self, action: jax.Array, readings: Readings, recall: Recall) -> Vector:
        if self.control == "motors":
            return Vector(*jnp.unstack((action + 1) / 2))
        thrust, *rates = jnp.unstack(action)
        lift = (thrust + 1) / 2 * self.handling.thrust_to_weight * self.vehicle.gravity
        rate_error = Vector(*rates) * onboard.TOP_RATES - readings.body_rate
        return self.rate_loop().command(lift, rate_error, recall.rotor_speeds)

    def remember(self, recall: Recall, readings: Readings, command: Vector) -> Recall:
        return onboard.remembered(self.vehicle, self.period, recall, readings, command)

    def privileged(self, state: Flight) -> jax.Array:
        return Vector(self.error(state).norm(), state.variation.mass, *state.rotor_speeds).array()

    def any_vehicle(self) -> tuple[float, float] | None:
        """For a policy that is not trained for `vehicle` alone, the range of masses that it flies."""
        return None

    def baseline(self) -> Controller:
        return Geometric(self.rate_loop(), self.period)

    def rate_loop(self) -> RateLoop:
        return RateLoop(self.vehicle, self.handling, delay=(self.delay + self.period) / 2, gains=self.gains)

    def columns(self, state: Flight, command: Vector) -> dict[str, Scalar]:
        body = state.body
        vectors = {"{}_m": body.position, "target_{}_m": self.target(state).position}
        vectors |= {"v{}_m_per_s": body.velocity, "rate_{}_rad_per_s": body.body_rate}
        return {
            **{
                name.format(axis): part
                for name, vector in vectors.items()
                for axis, part in zip("xyz", vector, strict=True)
            },
            **{f"q{name}": part for name, part in body.quaternion._asdict().items()},
            **{f"motor_{number}": part for number, part in enumerate(command, 1)},
            **dict(zip(("roll_rad", "pitch_rad", "yaw_rad"), body.quaternion.euler_angles(), strict=True)),
        }

    def scene(self, state: Flight, command: Vector) -> Scene:
        target = self.target(state).position
        marker = Shape(rows(target), "dots", "green", 9.0, trail=True)
        return Scene(
            (marker, *outlines.multirotor(self.vehicle, state.body)),
            extent=rows(target - 0.5 * Vector(1.0, 1.0, not self.has_ground), target + 0.5),
        )

    def stresses(self) -> Stresses:
        def noisier(level: float) -> Task:
            return eqx.tree_at(
                lambda task: task.noise, self, jax.tree.map(lambda spread: spread * (1 + level), self.noise)
            )

        def windier(level: float) -> Task:
            wind = self.wind.speed + level, self.wind.gust + level / 4
            return eqx.tree_at(lambda task: (task.wind.speed, task.wind.gust), self, wind)

        return {"sensor_noise": noisier, "wind": windier} | hardships.of_vehicle(self)

    def _thrust_change(self, before: Flight, command: Vector) -> Vector:
        hover_thrust = self.vehicle.mass * self.vehicle.gravity / self.vehicle.rotors
        return (command - before.last_command) * self.handling.thrust_slopes * (1 / hover_thrust)
