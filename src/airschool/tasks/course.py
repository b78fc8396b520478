"""The exercise of Udacity's quadcopter project, with its interface and reward, on right physics."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from airschool.control.controller import Controller, Prepared
from airschool.control.gains import Gains
from airschool.control.geometric import Geometric
from airschool.control.rates import RateLoop
from airschool.core.actions import Continuous
from airschool.core.errors import InputError
from airschool.core.measure import Measure
from airschool.core.random import Random
from airschool.core.rotation import Quaternion
from airschool.core.scene import Scene, Shape, rows
from airschool.core.settings import derived, setting
from airschool.core.trees import any_of
from airschool.core.vector import ZERO, Scalar, Vector
from airschool.sensors.readings import Readings, Target
from airschool.tasks import hardships, onboard
from airschool.tasks.recipes import recipe
from airschool.tasks.task import Task
from airschool.vehicles import outlines
from airschool.vehicles.body import Body
from airschool.vehicles.handling import Handling
from airschool.vehicles.multirotor import Multirotor, MultirotorState

TOP_SPEED = 900.0  # rev/s
TICK = 0.02  # s between poses
REPEATS = 3  # poses for each action
HOME = Vector(0.0, 0.0, 10.0)  # m, the exercise's start and target
HALF_WIDTH, CEILING = 150.0, 300.0  # m

GAINS = Gains(
    rate=1.37, tilt=0.74, tilt_limit=1.74, speed=0.65, position=0.34, braking=1.0, push=0.63, trim=0.18
)

Triple = tuple[float, float, float]


class State(NamedTuple):
    motion: MultirotorState
    poses: jax.Array  # x, y, z, roll, pitch and yaw after each tick of the last action, oldest first
    target: Vector
    steps: Scalar


class View(NamedTuple):
    poses: jax.Array
    target: Vector


def pose(body: Body) -> jax.Array:
    return Vector(*body.position, *body.quaternion.euler_angles()).array()


def estimate(view: View) -> Readings:
    """The exercise shows no velocities, so they come from the last two poses."""
    earlier, latest = (Vector(*jnp.unstack(row)).parts for row in view.poses[-2:])
    attitude = Quaternion.from_euler_angles(*latest[3:])
    turn = Quaternion.from_euler_angles(*earlier[3:]).inverse().compose(attitude)
    velocity = (Vector(*latest[:3]) - Vector(*earlier[:3])) * (1 / TICK)
    body_rate = Vector(*turn[1:]) * (jnp.sign(turn.w) * 2 / TICK)
    return Readings(Vector(*latest[:3]), attitude, velocity, body_rate, Target(view.target))


class Course(Task):
    """Actions are rotor speeds from 0 to 900, each held for three ticks of 0.02 s. The observation is
    the pose after each of them. Whatever part of the start and target is not set is drawn at random;
    positions are then shifted so that the target appears at (0, 0, 10).

    Success is staying within 0.5 m for the whole last second.
    """

    vehicle: Multirotor = derived()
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
    differentiable: ClassVar[bool] = True
    default_vehicle: ClassVar[str] = "course"
    traces: ClassVar[dict[str, tuple[str, ...]]] = {
        "position (m)": ("x_m", "y_m", "z_m", "target_*"),
        "attitude (rad)": ("*_rad",),
        "rotor speed (rev/s)": ("rotor_*",),
    }
    recipes: ClassVar[dict[str, dict[str, Any]]] = {
        "bptt": recipe(
            quick_compile=True, iterations=600, envs=64, window=25, fade=0.97, learning_rate=0.006
        ),
        "ppo": recipe(iterations=1000, discount=0.93),
        **dict.fromkeys(("ddpg", "td3", "sac"), recipe(iterations=1500, discount=0.93, reward_limit=300.0)),
        "hill-climb": recipe(iterations=1500),
        "es": recipe(),
    }

    def __post_init__(self) -> None:
        for name, place in ("target", self.target), ("start_pose", self.start_pose):
            if place and not (max(abs(place[0]), abs(place[1])) < HALF_WIDTH and 0 <= place[2] < CEILING):
                raise InputError(
                    f"task.{name} must be inside the world: x and y within 150 m, z from 0 to 300 m."
                )
        if self.vehicle:
            self.handling = Handling.of(self.vehicle)
            efforts = Vector(8.0, *Vector(20.0, 20.0, 2.0).map(min, self.handling.agility * 0.8))
            self.actions = onboard.motor_actions(self.vehicle, self.handling, efforts, 0.0, TOP_SPEED)

    @property
    def time_limit(self) -> int:
        """As in the exercise, the action that passes the run time is still flown."""
        return int(np.floor(self.duration / self.period + 1e-9)) + 1

    def reset(self, random: Random) -> State:
        drawn = (*HOME + 2 * random.signed_vector(), *Vector(0.3, 0.3, jnp.pi) * random.signed_vector())
        x, y, z, *angles = self.start_pose or drawn
        stir = 0.0 if self.start_pose else 1.0
        body = Body(
            Vector(x, y, z),
            Quaternion.from_euler_angles(*angles),
            Vector(*self.start_velocity or stir * random.signed_vector()),
            Vector(*self.start_rates or 0.5 * stir * random.signed_vector()),
        )
        target = Vector(*self.target or HOME + 3 * random.signed_vector())
        return State(
            MultirotorState(body, self.handling.hover_speeds), jnp.stack([pose(body)] * REPEATS), target, 0
        )

    def step(self, state: State, command: Vector, random: Random) -> State:
        def tick(motion: MultirotorState, _: None) -> tuple[MultirotorState, jax.Array]:
            motion = self.vehicle.fly(motion, command, ZERO, TICK, self.substeps)
            return motion, pose(motion.body)

        motion, poses = jax.lax.scan(tick, state.motion, length=REPEATS)
        return State(motion, poses, state.target, state.steps + 1)

    def sense(self, state: State, random: Random) -> View:
        return View(state.poses, state.target)

    def rewards(self, before: State, command: Vector, after: State) -> dict[str, Scalar]:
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

    def endings(self, state: State) -> dict[str, Scalar]:
        x, y, z = state.motion.body.position
        return {
            "crashed": state.poses[:, 2].min() <= 0,
            "strayed": (jnp.maximum(abs(x), abs(y)) > HALF_WIDTH) | (z > CEILING),
        }

    def at_goal(self, state: State) -> Scalar:
        return self._distance(state) <= 0.5

    def measures(self, before: State, command: Vector, after: State) -> dict[str, Measure]:
        distance = self._distance(after)
        return {
            "final_error": Measure(distance, "m"),
            "mean_error": Measure(distance, "m", over_episode="mean"),
        }

    def observation(self, readings: View, recall: Any) -> jax.Array:
        shift = self._apparent_target() - readings.target
        return (readings.poses + Vector(*shift, *ZERO).array()).ravel()

    def features(self, observation: jax.Array) -> jax.Array:
        """Errors and rates in the body frame. Raw poses would bury the velocity in their last digits."""
        readings = estimate(View(observation.reshape(REPEATS, 6), self._apparent_target()))
        error = readings.quaternion.to_body(readings.position - readings.target.position)
        return Vector(*onboard.motion(readings) * 0.5, *error / error.norm(4.0) * 2).array()

    def command(self, action: jax.Array, readings: View, recall: Any) -> Vector:
        return Vector(*jnp.unstack(action / TOP_SPEED))

    def baseline(self) -> Controller:
        """The geometric controller, on the same 18 numbers as a policy."""
        rates = RateLoop(self.vehicle, self.handling, self.period + TICK / 2, GAINS)
        return Prepared(Geometric(rates, self.period), estimate)

    def columns(self, state: State, command: Vector) -> dict[str, Scalar]:
        names = (
            "x_m",
            "y_m",
            "z_m",
            "roll_rad",
            "pitch_rad",
            "yaw_rad",
            "target_x_m",
            "target_y_m",
            "target_z_m",
        )
        speeds = {f"rotor_{number}_rev_per_s": speed * TOP_SPEED for number, speed in enumerate(command, 1)}
        return dict(zip(names, (*state.poses[-1], *state.target), strict=True)) | speeds

    def scene(self, state: State, command: Vector) -> Scene:
        marker = Shape(rows(state.target), "dots", "green", 9.0)
        return Scene(
            (marker, *outlines.multirotor(self.vehicle, state.motion.body)),
            extent=rows(state.target - 1, state.target + 1),
        )

    def stresses(self) -> hardships.Stresses:
        return hardships.of_vehicle(self)

    def _apparent_target(self) -> Vector:
        return Vector(*self.target or HOME)

    def _distance(self, state: State) -> Scalar:
        return (state.motion.body.position - state.target).norm()
