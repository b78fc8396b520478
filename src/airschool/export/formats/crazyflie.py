"""An out-of-tree controller app for the Crazyflie's own firmware."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from airschool.compiling import compiler
from airschool.core import tables
from airschool.core.arrays import Scalar
from airschool.core.errors import InputError
from airschool.core.random import Random, Seed
from airschool.core.rotation import Quaternion
from airschool.core.trees import settled
from airschool.core.vector import UP, ZERO, Vector
from airschool.export import budget
from airschool.export.c_source import plain, templates
from airschool.export.formats import c
from airschool.export.job import Export, Job
from airschool.export.step import Step
from airschool.rollout import evaluation
from airschool.sensors.readings import Noise
from airschool.tasks.adaptive.adapt_any import AdaptAny
from airschool.tasks.drone_task import DroneTask
from airschool.vehicles import catalogue
from airschool.vehicles.body import Body
from airschool.vehicles.file import MultirotorFile
from airschool.vehicles.handling import Handling
from airschool.vehicles.multirotor import Multirotor, MultirotorState

INPUTS = ["position", "quaternion", "velocity", "body_rate", "target", "target_velocity", "target_heading"]
# The signs of x, y and the yaw torque, for M1 to M4.
LAYOUT = [[1, -1, -1, 1], [-1, -1, 1, 1], [-1, 1, -1, 1]]
APP_CONFIG = "CONTROLLER_OOT=y", "APP_ENABLE=y", "APP_PRIORITY=1", "APP_STACKSIZE=300"
MASSES = 0.02, 0.06  # kg: every Crazyflie 2.x, with room for decks
THRUST_ERROR = 0.15  # the share by which a policy's full thrust may differ from its board's
LEAST_SUCCESS, EPISODES = 0.8, 500
AIRBORNE = 0.25  # m, the lowest hover from which the policy takes over
HOLDS = 0.15  # m from the setpoint, in every trial of taking over
TRIALS, TRIAL_TIME = 16, 5.0


class Board(NamedTuple):
    """The numbers are those of the firmware's platform defaults."""

    name: str
    condition: str  # for the preprocessor
    defconfig: str
    setting: str  # what the README says to add to the configuration
    arms: tuple[float, float]  # m
    thrusts: tuple[float, float]  # N: the least and the most that its limit for a motor can be
    preset: str
    thrust: float  # N: that limit by default
    changes: tuple[tuple[str, float], ...] = ()  # to that preset

    @property
    def brushless(self) -> bool:
        return self is BRUSHLESS

    def vehicle(self) -> Multirotor:
        table = tables.read_toml(catalogue.find(self.preset)) | dict(self.changes)
        table["motor.thrust"] = [0.0, 0.0, self.thrust]
        return MultirotorFile.parse(tables.nest(table), self.preset).build()


BRUSHED = Board(
    name="a brushed Crazyflie 2.x with standard motors",
    condition="defined(CONFIG_CRAZYFLIE_21_PLUS) || defined(CONFIG_CRAZYFLIE_LEGACY_PROPELLERS)",
    defconfig="cf2_defconfig",
    setting="none, or `CONFIG_CRAZYFLIE_LEGACY_PROPELLERS=y` for the propellers from before the 2.1+",
    arms=(0.035, 0.048),
    thrusts=(0.12, 0.12),
    preset="crazyflie",
    thrust=0.12,
)
UPGRADED = BRUSHED._replace(
    name="a brushed Crazyflie 2.x with the thrust upgrade kit",
    condition="defined(CONFIG_CRAZYFLIE_THRUST_UPGRADE_KIT)",
    setting="`CONFIG_CRAZYFLIE_THRUST_UPGRADE_KIT=y`",
    thrusts=(0.18, 0.18),
    thrust=0.18,
    changes=(("mass", 0.0325), ("motor.torque_per_thrust", 0.005165)),
)
BRUSHLESS = Board(
    name="a Crazyflie 2.1 Brushless",
    condition="defined(CONFIG_PLATFORM_CF21BL)",
    defconfig="cf21bl_defconfig",
    setting="none for 0.2 N a motor; otherwise `CONFIG_THRUST_BAT_COMPENSATION_MAX_THRUST=`, in mN",
    arms=(0.048, 0.06),
    thrusts=(0.15, 0.25),
    preset="crazyflie-brushless",
    thrust=0.2,
)
BOARDS = BRUSHED, UPGRADED, BRUSHLESS


class Start(NamedTuple):
    """How the policy takes over on one board."""

    board: Board
    speeds: Float[np.ndarray, " rotors"]  # at which it expects to hover
    memory: Float[np.ndarray, " memory"]


def export(job: Job) -> Export:
    vehicles = boards_for(job.step)
    made = c.export(job)
    require_room(made.budget)
    require_success(made.scores["export"]["success_rate"] if made.scores else _success_rate(job))
    starts = starts_for(job.step, vehicles)
    app = {name: text.encode() for name, text in app_files(job.step, starts, job.about).items()}
    return made._replace(
        files={f"src/{name}": content for name, content in made.files.items()} | app,
        checked=f"{made.checked} It took over from a simulated hover, and builds only for {_names(starts)}.",
    )


def boards_for(step: Step) -> list[tuple[Board, Multirotor]]:
    """The boards that the policy was trained for, each with its vehicle. Raises if there are none."""
    task = _drone_task(step)
    vehicle = task.drone.vehicle
    if isinstance(task, AdaptAny):
        masses, lifts = task.designs.mass, task.designs.thrust_to_weight
        trained = "{:g} to {:g} kg, with a thrust to weight of {:g} to {:g}".format(*masses, *lifts)
        found = [
            (board, each)
            for board, each in ((board, board.vehicle()) for board in BOARDS)
            if _within(each.mass, masses) and _within(Handling.of(each).thrust_to_weight, lifts)
        ]
    else:
        thrust = sum(vehicle.thrust_curve)
        trained = f"{vehicle.mass:g} kg, with arms of {vehicle.arm:.3g} m and {thrust:.3g} N for each motor"
        found = [
            (board, vehicle)
            for board in BOARDS
            if _within(vehicle.mass, MASSES)
            and _within(vehicle.arm, board.arms)
            and _within(thrust, board.thrusts, THRUST_ERROR)
        ]
    if not found:
        raise InputError(
            f"The policy was trained for a vehicle of {trained}, which is no Crazyflie. A brushed one has "
            "arms of 0.046 m, and its firmware gives 0.12 N, or 0.18 N with the thrust upgrade kit. A "
            "Brushless has 0.05 m and 0.15 to 0.25 N. Correct the vehicle file, train with --vehicle "
            "crazyflie or crazyflie-brushless, or train adapt-any."
        )
    return found


def require_room(lines: Sequence[budget.Line]) -> None:
    for line in lines:
        if line.used > line.available:
            raise InputError(
                f"The policy does not fit a Crazyflie: its {line.name} is {line.used:,} {line.unit}, against "
                f"{line.available:,}. Make a smaller one with `airschool distill`."
            )


def require_success(rate: float) -> None:
    if rate < LEAST_SUCCESS:
        raise InputError(
            f"The policy succeeds in only {rate:.1%} of simulated episodes, and firmware is written for "
            f"{LEAST_SUCCESS:.0%} or more. Train it for longer, or export it with --format c."
        )


def starts_for(step: Step, vehicles: Sequence[tuple[Board, Multirotor]]) -> list[Start]:
    """For each board on which the policy can take over from a hover. Raises if there are none.

    A fresh memory may mean stopped rotors or an unknown vehicle, so the policy is given the one that it
    has in a hover. The fresh one is kept where that fails, as it does for a memory that holds a place.
    """
    fly = compiler.jit(jax.vmap(functools.partial(_hover, step), (None, None, None, 0, None)), "none")
    seeds = evaluation.seeds(0, TRIALS)
    starts, nearest = [], math.inf
    for board, vehicle in vehicles:
        speeds = np.array(Handling.of(vehicle).hover_speeds.parts, np.float32)
        hovering = np.asarray(fly(vehicle, speeds, step.fresh, seeds, 0.0)[0])[0]
        for memory in hovering, step.fresh:
            furthest = float(np.max(fly(vehicle, speeds, memory, seeds, 1.0)[1]))
            nearest = min(nearest, furthest)
            if furthest <= HOLDS:
                starts.append(Start(board, speeds, memory))
                break
    if not starts:
        raise InputError(
            f"The policy cannot take over from a hover: in the simulator it went {nearest:.2f} m from the "
            f"setpoint, and {HOLDS} m is allowed. The app needs one that holds a setpoint anywhere in a room "
            "by giving rotor speeds. Train a task such as hover, or export it with --format c."
        )
    return starts


def app_files(step: Step, starts: Sequence[Start], about: str) -> dict[str, str]:
    task = _drone_task(step)
    vehicle = task.drone.vehicle
    values = {
        "about": plain(about),
        "starts": starts,
        "names": _names(starts),
        "curve": None if isinstance(task, AdaptAny) else [*vehicle.thrust_curve],
        "least_millinewtons": math.ceil(1000 * sum(vehicle.thrust_curve) / (1 + THRUST_ERROR)),
        "ticks": round(task.period * 1000),
        "mass": vehicle.mass,
        "airborne": AIRBORNE,
        "frame": budget.STACK - budget.MATHS_STACK,
    }
    sources = {
        "src/controller_airschool.c": "controller.c.jinja",
        "src/board.h": "board.h.jinja",
        "src/resume_pid.h": "resume_pid.h",
        "src/Kbuild": "Kbuild.jinja",
        "README.md": "README.md.jinja",
        "Makefile": "Makefile.jinja",
    }
    return {
        **{
            name: templates.get_template(f"crazyflie/{file}").render(values) for name, file in sources.items()
        },
        "app-config": "".join(f"CONFIG_{line}\n" for line in APP_CONFIG),
        "Kbuild": "obj-y += src/\n",
    }


def _drone_task(step: Step) -> DroneTask:
    """Refuses a policy that cannot be wired to the firmware."""
    task = step.task
    if not isinstance(task, DroneTask) or [*step.inputs] != INPUTS:
        raise InputError(
            "This policy needs inputs that a Crazyflie's firmware does not have: that "
            "gives a state and a setpoint. Export it with --format c, or train a task such as hover."
        )
    vehicle = task.drone.vehicle
    if np.sign([[*vehicle.rotor_x], [*vehicle.rotor_y], [*vehicle.yaw_per_thrust]]).tolist() != LAYOUT:
        raise InputError(
            "The policy's rotors are not a Crazyflie's: front right (anticlockwise), rear right, rear left "
            "and front left. Train with --vehicle crazyflie."
        )
    if step.fallback.size != vehicle.rotors or not math.isclose(task.period, round(task.period, 3)):
        raise InputError(
            f"The policy gives {step.fallback.size} numbers every {task.period:g} s, and a Crazyflie takes "
            "four rotor speeds at whole milliseconds. Export it with --format c."
        )
    return task


def _hover(
    step: Step, vehicle: Multirotor, speeds: Array, memory: Array, seed: Seed, noisy: Array
) -> tuple[Array, Array]:
    """Hands over a vehicle at rest somewhere in a room. Gives the last memory, and the furthest it went."""
    random, period = Random(seed), step.task.period
    place = Vector(*random.signed_vector(2) * 3.0, random.uniform(AIRBORNE, 2.5))
    heading = jnp.pi * random.signed()
    noise = jax.tree.map(lambda deviation: deviation * noisy, Noise())
    setpoint = {"target": place.array(), "target_velocity": jnp.zeros(3), "target_heading": heading[None]}

    def advance(
        flight: tuple[MultirotorState, Array, Array], count: Array
    ) -> tuple[tuple[MultirotorState, Array, Array], Array]:
        motion, memory, arriving = flight
        sensed = noise.measure(motion.body, Random(seed, count))._asdict()
        given = {name: Vector(*value).array() for name, value in sensed.items()}
        answer = step(given | setpoint | {"memory": memory})
        # Each command arrives a step late, for the firmware's filters and its estimator.
        motion = vehicle.step(motion, Vector(*jnp.clip(arriving, 0.0, 1.0)), ZERO, period)
        return (motion, answer["next_memory"], answer["command"]), (motion.body.position - place).norm()

    first = MultirotorState(Body(place, Quaternion.about(UP, heading)), Vector(*speeds)), memory, speeds
    last, distances = jax.lax.scan(advance, settled(first), jnp.arange(1, 1 + round(TRIAL_TIME / period)))
    return last[1], jnp.where(jnp.isnan(distances), jnp.inf, distances).max()


def _success_rate(job: Job) -> float:
    """For a machine with no C compiler, on which the export was not flown."""
    task, computer = job.step.task, job.step.interface.computer
    episodes = compiler.jit(evaluation.begin, "none")(task, evaluation.seeds(0, EPISODES))
    return float(compiler.jit(evaluation.fly, "least")(task, computer, episodes).success.mean())


def _within(value: Scalar, span: Sequence[float], error: float = 0.0) -> bool:
    return span[0] * (1 - error) <= float(value) <= span[1] * (1 + error)


def _names(starts: Sequence[Start]) -> str:
    return (
        "a Crazyflie 2.x" if len(starts) == len(BOARDS) else " or ".join(each.board.name for each in starts)
    )
