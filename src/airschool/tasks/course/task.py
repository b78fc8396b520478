"""The exercise of Udacity's quadcopter project, with its interface and reward, on right physics."""

from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from airschool.control.controller import Controller, Guided
from airschool.control.gains import Gains
from airschool.control.geometric import Geometric
from airschool.control.rates import RateLoop
from airschool.core.actions import Continuous
from airschool.core.arrays import Count, Flag, Recall, Scalar
from airschool.core.errors import InputError
from airschool.core.measure import Measure
from airschool.core.observation import Observation, others
from airschool.core.random import Random
from airschool.core.records import Record
from airschool.core.rotation import Quaternion
from airschool.core.scene import Scene, Shape, rows
from airschool.core.settings import derived, setting
from airschool.core.trees import any_of
from airschool.core.vector import ZERO, Vector
from airschool.drones import onboard
from airschool.tasks.course.poses import REPEATS, TICK, Poses, estimate, pose
from airschool.tasks.recipes import recipe
from airschool.tasks.task import Recipes, Task
from airschool.vehicles import outlines
from airschool.vehicles.body import Body
from airschool.vehicles.handling import Handling
from airschool.vehicles.multirotor import Multirotor, MultirotorState
from airschool.vehicles.slot import vehicle_slot

TOP_SPEED = 900.0  # rev/s
HOME = Vector(0.0, 0.0, 10.0)  # m, the exercise's start and target
HALF_WIDTH, CEILING = 150.0, 300.0  # m
MOTION_SCALE = 0.5  # of the features of the 100 Hz tasks
FAR_SCALE, FAR_KNEE = 2.0, 4.0  # The coarse error saturates past the knee, in m.

GAINS = Gains(
    rate=1.37, tilt=0.74, tilt_limit=1.74, speed=0.65, position=0.34, braking=1.0, push=0.63, trim=0.18
)

Triple = tuple[float, float, float]


class CourseState(Record):
    motion: MultirotorState
    poses: Float[Array, "3 6"]  # as in `Poses`
    target: Vector
    steps: Count


class Course(Task):
    """Actions are rotor speeds from 0 to 900, each held for three ticks of 0.02 s. The observation is
    the pose after each of them. Whatever part of the start and target is not set is drawn at random;
    positions are then shifted so that the target appears at (0, 0, 10).

    Success is staying within 0.5 m for the whole last second.
    """

    vehicle: Multirotor = vehicle_slot("course")
    duration: float = setting(5.0, "The run time.", "s", static=True, ge=1, le=3600)
    target: Triple | None = setting(
        None, "By default within 3 m of (0, 0, 10) on each axis.", "m", static=False
    )
    start_pose: tuple[float, float, float, float, float, float] | None = setting(
        None,
        "Position, roll, pitch and yaw. By default within 2 m of (0, 0, 10), and 0.3 rad of level.",
        static=False,
    )
    start_velocity: Triple | None = setting(
        None, "By default up to 1 on each axis, or 0 with a set pose.", "m/s", static=False
    )
    start_rates: Triple | None = setting(
        None, "By default up to 0.5 on each axis, or 0 with a set pose.", "rad/s", static=False
    )
    bonus: float = setting(1.0, "Paid at every tick; the write-up has 2.", ge=0, le=1000)
    distance_cost: float = setting(0.3, "Cost of the distance along the axes.", "1/m", ge=0, le=1000)
    rotation_cost: float = setting(
        0.0, "Cost of the three angles; the write-up has 0.1.", "1/rad", ge=0, le=1000
    )
    substeps: int = setting(4, "Physics steps in each tick.", ge=1, le=100)
    handling: Handling = derived()
    actions: Continuous = derived()

    period: ClassVar[float] = TICK * REPEATS
    hold: ClassVar[float] = 1.0
    tolerance: ClassVar[float] = 0.5  # m
    differentiable: ClassVar[bool] = True
    traces: ClassVar[dict[str, tuple[str, ...]]] = {
        "position (m)": ("x_m", "y_m", "z_m", "target_*"),
        "attitude (rad)": ("*_rad",),
        "rotor speed (rev/s)": ("rotor_*",),
    }
    recipes: ClassVar[Recipes] = {
        "bptt": recipe(
            quick_compile=True, iterations=600, envs=64, window=25, fade=0.97, learning_rate=0.006
        ),
        "ppo": recipe(iterations=1000, discount=0.93),
        **dict.fromkeys(("ddpg", "td3", "sac"), recipe(iterations=1500, discount=0.93, reward_limit=300.0)),
        # Until it has turned to one heading, the network cannot tell which way a tilt will take it.
        "ddpg+plain": {
            "network.widths": (64, 64),
            "network.activation": "relu",
            "practice.rotation_cost": 0.4,
            "learner.iterations": 6000,
            "learner.discount": 0.96,
            "learner.capacity": 500_000,
            "learner.reach": 2.0,
            "learner.spread": 0.1,
        },
        "hill-climb": recipe(iterations=1500),
        "es": recipe(),
    }

    def __post_init__(self) -> None:
        for name, place in ("target", self.target), ("start_pose", self.start_pose):
            if place and not (max(abs(place[0]), abs(place[1])) < HALF_WIDTH and 0 <= place[2] < CEILING):
                raise InputError(
                    f"task.{name} must be inside the world: x and y within 150 m, z from 0 to 300 m."
                )
        if not isinstance(self.vehicle, str):
            self.handling = Handling.of(self.vehicle)
            efforts = Vector(8.0, *Vector(20.0, 20.0, 2.0).map(min, self.handling.agility * 0.8))
            self.actions = onboard.motor_actions(self.vehicle, self.handling, efforts, 0.0, TOP_SPEED)

    @property
    def time_limit(self) -> int:
        """As in the exercise, the action that passes the run time is still flown."""
        return int(np.floor(self.duration / self.period + 1e-9)) + 1

    def reset(self, random: Random) -> CourseState:
        position = HOME + 2 * random.signed_vector()
        angles = Vector(0.3, 0.3, jnp.pi) * random.signed_vector()
        stir = 1.0
        if self.start_pose:
            position, angles, stir = Vector(*self.start_pose[:3]), Vector(*self.start_pose[3:]), 0.0

        def given_or_drawn(given: Triple | None, centre: Vector, reach: float) -> Vector:
            return Vector(*given) if given else centre + random.signed_vector() * reach

        velocity = given_or_drawn(self.start_velocity, ZERO, stir)
        body_rate = given_or_drawn(self.start_rates, ZERO, 0.5 * stir)
        body = Body(position, Quaternion.from_euler_angles(*angles), velocity, body_rate)
        return self._standing(body, given_or_drawn(self.target, HOME, 3.0), steps=0)

    def resting_at(self, state: CourseState, offset: Vector) -> CourseState:
        return state | vars(self._standing(Body(state.target + offset), state.target, state.steps))

    def _standing(self, body: Body, target: Vector, steps: Count) -> CourseState:
        motion = MultirotorState(body, self.handling.hover_speeds)
        return CourseState(motion=motion, poses=jnp.stack([pose(body)] * REPEATS), target=target, steps=steps)

    def step(self, state: CourseState, command: Vector, random: Random) -> CourseState:
        def tick(motion: MultirotorState, _: None) -> tuple[MultirotorState, Float[Array, "6"]]:
            motion = self.vehicle.fly(motion, command, ZERO, TICK, self.substeps)
            return motion, pose(motion.body)

        motion, poses = jax.lax.scan(tick, state.motion, length=REPEATS)
        return state | {"motion": motion, "poses": poses, "steps": state.steps + 1}

    def sense(self, state: CourseState, random: Random) -> Poses:
        return Poses(state.poses, state.target)

    def rewards(self, before: CourseState, command: Vector, after: CourseState) -> dict[str, Scalar]:
        terms: dict[str, Scalar] = {
            "alive": REPEATS * self.bonus,
            "distance": -self.distance_cost * abs(after.poses[:, :3] - after.target.array()).sum(),
            "rotation": -self.rotation_cost * abs(after.poses[:, 3:]).sum(),
        }
        # The exercise lets a crash escape its costs. Here it pays for every step that is left, as if from
        # half the world further away, which is more than any flight of the default length can cost.
        rate = jax.lax.stop_gradient(jnp.minimum(sum(terms.values()), 0.0))
        rate = rate - REPEATS * (self.distance_cost * HALF_WIDTH + self.rotation_cost * 3 * jnp.pi)
        ended = any_of(self.endings(after))
        return terms | {"crash": jnp.where(ended, rate * (self.time_limit - after.steps + 1), 0.0)}

    def endings(self, state: CourseState) -> dict[str, Flag]:
        x, y, z = state.motion.body.position
        return {
            "crashed": state.poses[:, 2].min() <= 0,
            "strayed": (jnp.maximum(abs(x), abs(y)) > HALF_WIDTH) | (z > CEILING),
        }

    def at_goal(self, state: CourseState) -> Flag:
        return self._distance(state) <= self.tolerance

    def measures(self, before: CourseState, command: Vector, after: CourseState) -> dict[str, Measure]:
        distance = self._distance(after)
        return {
            "final_error": Measure(distance, "m"),
            "mean_error": Measure(distance, "m", over_episode="mean"),
        }

    def observation(self, readings: Poses, recall: Recall) -> Observation:
        shift = self._apparent_target() - readings.target
        return Observation(poses=readings.poses + Vector(*shift, *ZERO).array())

    def features(self, observation: Observation) -> Observation:
        """Errors and rates in the body frame. Raw poses would bury the velocity in their last digits."""
        readings = estimate(Poses(observation.poses, self._apparent_target()))
        motion = jax.tree.map(lambda part: part * MOTION_SCALE, onboard.motion(readings))
        error = onboard.error_body(readings)
        return motion | {"far_error": error / error.norm(FAR_KNEE) * FAR_SCALE} | others(observation, "poses")

    def command(self, action: Float[Array, "4"], readings: Poses, recall: Recall) -> Vector:
        return Vector(*jnp.unstack(action / TOP_SPEED))

    def baseline(self) -> Controller:
        """The geometric controller, on the same 18 numbers as a policy."""
        rates = RateLoop(self.vehicle, self.handling, self.period + TICK / 2, GAINS)
        return Guided(Geometric(rates, self.period), estimate)

    def columns(self, state: CourseState, command: Vector) -> dict[str, Scalar]:
        names = ["x_m", "y_m", "z_m", "roll_rad", "pitch_rad", "yaw_rad"]
        names += ["target_x_m", "target_y_m", "target_z_m"]
        speeds = {f"rotor_{number}_rev_per_s": speed * TOP_SPEED for number, speed in enumerate(command, 1)}
        return dict(zip(names, (*state.poses[-1], *state.target), strict=True)) | speeds

    def scene(self, state: CourseState, command: Vector) -> Scene:
        marker = Shape(rows(state.target), "dots", "green", 9.0)
        return Scene(
            (marker, *outlines.multirotor(self.vehicle, state.motion.body)),
            extent=rows(state.target - 1, state.target + 1),
        )

    def _apparent_target(self) -> Vector:
        return Vector(*self.target) if self.target else HOME

    def _distance(self, state: CourseState) -> Scalar:
        return (state.motion.body.position - state.target).norm()
