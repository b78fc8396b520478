"""What gym-copter's two landers (Levy, 2020) have in common, on the shared multirotor.

Observations and actions keep the original's axes: x forward, y to the right, and in 3D z down.
"""

import abc
import dataclasses
from collections.abc import Callable
from typing import ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from airschool.control.controller import Controller
from airschool.core.actions import Continuous
from airschool.core.arrays import Count, Flag, Memory, Recall, Scalar
from airschool.core.measure import Measure
from airschool.core.random import Random
from airschool.core.rotation import Quaternion
from airschool.core.scene import Scene, Shape, rows
from airschool.core.settings import aid, derived, setting
from airschool.core.trees import any_of, select
from airschool.core.vector import ZERO, Vector, clip
from airschool.tasks.landers.descent import Descent, Seen
from airschool.tasks.task import Task
from airschool.vehicles import outlines
from airschool.vehicles.body import Body
from airschool.vehicles.handling import Handling
from airschool.vehicles.multirotor import Multirotor, MultirotorState
from airschool.vehicles.slot import vehicle_slot

PAD, BOUNDS = 2.0, 10.0  # m from the centre
BONUS = 100.0
LEVELLING = 0.02  # rad a step
# The original's gains suit this hover command, and this many rad/s² for a roll action of 1.
PHANTOM_HOVER, PHANTOM_AUTHORITY = 0.52368, 9.045


def normal_starts(random: Random) -> Vector:
    return Vector(random.normal(), random.normal())


def even_starts(random: Random) -> Vector:
    """Far starts are rare and decide the failures, so training draws evenly out to three deviations."""
    return 3 * random.signed_vector(2)


def original_rewards(task: "Lander", before: Descent, after: Descent) -> dict[str, Scalar]:
    seen = task.sense(after)
    lost = any_of(task.lost(seen))
    return {
        "approach": jnp.where(lost, 0.0, task.potential(seen) - task.potential(task.sense(before))),
        "lost": jnp.where(lost, -BONUS, 0.0),
        "landed": jnp.where(task.at_goal(after) & (after.grounded == after.verdict), BONUS, 0.0),
    }


def guiding_rewards(task: "Lander", before: Descent, after: Descent) -> dict[str, Scalar]:
    """The original's reward telescopes, which leaves a short window of flight no useful gradient."""
    seen = task.sense(after)
    offset, drift = Vector(seen.x, seen.y), Vector(seen.x_speed, seen.y_speed)
    funnel = jnp.minimum(2 * jax.lax.stop_gradient(offset.norm() + drift.norm()), 3.0)
    descent = clip(0.3 + 1.2 * (-seen.z - task.floor - funnel), -1.0, 5.0)
    return {
        "approach": -(drift + (0.9 * offset).limit(2.5)).norm(0.05),
        "descent": -Vector(seen.z_speed - descent).norm(0.1),
        "attitude": -seen.turning.norm(0.02),
        "tilt": -60 * jnp.maximum(Vector(seen.roll, seen.pitch).norm(0.02) - 0.4, 0.0),
        # Rolling while pitching makes a yaw that the policy can neither see nor stop.
        "yaw": -10 * Vector(after.motion.body.body_rate.z).norm(0.01),
        "failed": jnp.where(any_of(task.endings(after)) & ~task.at_goal(after), -3000.0, 0.0),
    }


class Lander(Task):
    """Success is a soft landing within 2 m of the centre."""

    vehicle: Multirotor = vehicle_slot("phantom")
    duration: float = setting(200.0, "Length of an episode.", "s", static=True, ge=1, le=3600)
    practice_duration: float = setting(12.0, "The same, in training.", "s", static=True, ge=1, le=3600)
    guided: bool = setting(False, "Train on a smooth reward for a good approach. Scores are unaffected.")
    deviates: Callable[[Random], Vector] = aid(normal_starts)
    pay: Callable[["Lander", Descent, Descent], dict[str, Scalar]] = aid(original_rewards)
    resting: int = aid(0)  # steps that pay nothing, after a landing on the pad
    hover: Scalar = derived()  # motor command
    authority: Vector = derived()  # rad/s² for a roll or pitch action of 1
    actions: Continuous = derived()

    period: ClassVar[float] = 0.02
    differentiable: ClassVar[bool] = True
    traces: ClassVar[dict[str, tuple[str, ...]]] = {
        "position (m)": ("*_m",),
        "attitude (rad)": ("*_rad",),
        "velocity (m/s)": ("*_m_per_s",),
        "action": ("throttle", "*_action"),
    }
    axes: ClassVar[int]  # about which it can tilt
    floor: ClassVar[float]  # m, the height of contact

    def __post_init__(self) -> None:
        if isinstance(self.vehicle, str):
            return
        handling = Handling.of(self.vehicle)
        self.hover = handling.hover_speeds.mean()
        roll, pitch = (self.vehicle.torque(row * handling.thrust_slopes) for row in self.mixer())
        self.authority = Vector(roll.x / self.vehicle.inertia.x, pitch.y / self.vehicle.inertia.y)
        tilting = (1.5 / authority for authority in self.authority[: self.axes])
        ones = np.ones(1 + self.axes)
        neutral = [2 * self.hover - 1] + [0.0] * self.axes
        self.actions = Continuous(-ones, ones, neutral, np.diag([0.5 * self.hover, *tilting]))

    def mixer(self) -> tuple[Vector, Vector]:
        """What a roll and a pitch action of 1 add to each motor: exactly 1 or -1 on an X frame."""

        def unit_rms(arms: Vector) -> Vector:
            return arms / arms.dot(arms) ** 0.5 * len(arms) ** 0.5

        return unit_rms(self.vehicle.rotor_y), -unit_rms(self.vehicle.rotor_x)

    def practice(self) -> Self:
        return dataclasses.replace(
            self,
            duration=min(self.duration, self.practice_duration),
            deviates=even_starts,
            pay=guiding_rewards if self.guided else original_rewards,
            resting=0,
        )

    @abc.abstractmethod
    def start(self, deviates: Vector) -> Vector:
        """The position in the world, for two standard normal numbers."""

    @abc.abstractmethod
    def potential(self, seen: Seen) -> Scalar:
        """Each step pays its change."""

    @abc.abstractmethod
    def touching(self, seen: Seen) -> Flag: ...

    @abc.abstractmethod
    def verdict(self, seen: Seen, soft: Flag) -> Count:
        """The steps from contact until the crash or the landing counts."""

    @abc.abstractmethod
    def levelled(self, seen: Seen, attitude: Quaternion) -> Quaternion:
        """The attitude after one more step on the ground."""

    def confined(self, body: Body) -> Body:
        return body

    def reset(self, random: Random) -> Descent:
        return self.released(self.start(self.deviates(random)))

    def released(self, position: Vector) -> Descent:
        """As in the original, one step is taken at half throttle, with the rotors already turning."""
        motion = MultirotorState(Body(position), self.vehicle.thrust_scale * self.hover)
        return Descent(motion=self._flown(motion, Vector(*[0.0] * (1 + self.axes))))

    def step(self, state: Descent, command: Vector, random: Random) -> Descent:
        seen, body = self.sense(state, random), state.motion.body
        gentle = (seen.z_speed <= 1) & (jnp.abs(seen.y_speed) <= 2) & (jnp.abs(seen.roll) <= jnp.pi / 4)
        touching = state._replace(grounded=1, soft=gentle, verdict=self.verdict(seen, gentle))
        levelling = state.soft & (state.grounded < state.verdict)
        body = body._replace(
            quaternion=select(levelling, self.levelled(seen, body.quaternion), body.quaternion)
        )
        standing = state._replace(motion=state.motion._replace(body=body), grounded=state.grounded + 1)
        flying = state._replace(motion=self._flown(state.motion, command))
        return select(state.grounded > 0, standing, select(self.touching(seen), touching, flying))

    def _flown(self, motion: MultirotorState, command: Vector) -> MultirotorState:
        throttle, *tilts = command
        motors = Vector(*[(throttle + 1) / 2] * self.vehicle.rotors)
        for row, tilt in zip(self.mixer(), tilts, strict=False):
            motors = motors + row * tilt
        body, speeds = self.vehicle.step(
            motion._replace(body=self.confined(motion.body)), motors.clip(0.0, 1.0), ZERO, self.period
        )
        return MultirotorState(self.confined(body), speeds)

    def sense(self, state: Descent, random: Random | None = None) -> Seen:
        (x, y, z), attitude, (x_speed, y_speed, z_speed), rate = self.confined(state.motion.body)
        roll, pitch, _ = attitude.euler_angles()
        return Seen(x, x_speed, -y, -y_speed, -z, -z_speed, roll, rate.x, -pitch, -rate.y)

    def command(self, action: Float[Array, " actions"], readings: Seen, recall: Recall) -> Vector:
        return Vector(*jnp.unstack(action))

    def lost(self, seen: Seen) -> dict[str, Flag]:
        return {"out_of_bounds": jnp.maximum(jnp.abs(seen.x), jnp.abs(seen.y)) >= BOUNDS}

    def rewards(self, before: Descent, command: Vector, after: Descent) -> dict[str, Scalar]:
        return self.pay(self, before, after)

    def endings(self, state: Descent) -> dict[str, Flag]:
        judged, landed = (state.grounded > 0) & (state.grounded >= state.verdict), self.at_goal(state)
        rested = state.grounded >= state.verdict + self.resting
        return self.lost(self.sense(state)) | {
            "crashed": judged & jnp.logical_not(state.soft),
            "off_pad": judged & state.soft & ~landed,
            "landed": landed & rested,
        }

    def at_goal(self, state: Descent) -> Array:
        x, y, _ = state.motion.body.position
        return state.soft & (state.grounded >= state.verdict) & (x * x + y * y < PAD**2)

    def measures(self, before: Descent, command: Vector, after: Descent) -> dict[str, Measure]:
        seen = self.sense(after)
        return {
            "final_error": Measure(Vector(seen.x, seen.y).norm(), "m"),
            "touchdown_speed": Measure(after.motion.body.velocity.norm(), "m/s"),
        }

    def privileged(self, state: Descent) -> Float[Array, "3"]:
        _, attitude, _, rate = state.motion.body
        return Vector(self.potential(self.sense(state)), attitude.z, rate.z).array()

    def baseline(self) -> Controller:
        return Heuristic(self)

    @abc.abstractmethod
    def heuristic_throttle(self, seen: Seen) -> Scalar: ...

    def columns(self, state: Descent, command: Vector) -> dict[str, Scalar]:
        seen = self.sense(state)
        return {
            "height_m": -seen.z,
            "x_m": seen.x,
            "y_right_m": seen.y,
            "vx_m_per_s": seen.x_speed,
            "vy_right_m_per_s": seen.y_speed,
            "climb_m_per_s": -seen.z_speed,
            "roll_rad": seen.roll,
            "pitch_up_rad": seen.pitch,
        } | dict(zip(("throttle", "roll_action", "pitch_action"), command, strict=False))

    def scene(self, state: Descent, command: Vector) -> Scene:
        drone = outlines.multirotor(self.vehicle, self.confined(state.motion.body))
        flags = (
            Shape(rows((0, y, 0), (0, y, 1.4), (0, y - 0.6, 1.15), (0, y, 0.9)), colour="red")
            for y in (-PAD, PAD)
        )
        return Scene((outlines.pad(PAD), *flags, *drone), extent=rows((-3, -3, 0), (3, 3, 5)))


class Heuristic(Controller):
    """The original's PID. For other vehicles it is rescaled to ask for the same accelerations."""

    task: Lander

    def act(self, memory: Memory, seen: Seen) -> tuple[Memory, Vector]:
        throttle = (self.task.heuristic_throttle(seen) + 1) * (self.task.hover / PHANTOM_HOVER) - 1
        roll = (
            0.025 * (seen.roll - 0.05 * seen.y - 0.06 * seen.y_speed)
            + 0.05 * seen.roll
            - 0.4 * seen.roll_rate
        )
        pitch = (
            -0.025 * (seen.pitch + 0.05 * seen.x + 0.06 * seen.x_speed)
            - 0.05 * seen.pitch
            + 0.4 * seen.pitch_rate
        )
        tilts = Vector(roll, pitch) * PHANTOM_AUTHORITY / self.task.authority
        return memory, Vector(throttle, *tilts[: self.task.axes])
