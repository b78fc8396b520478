import functools
import re
from pathlib import Path

import jax
import numpy as np

import airschool
from airschool.compiling import compiler
from airschool.config.resolving import resolve
from airschool.core import tables
from airschool.core.vector import ZERO, Vector
from airschool.rollout import evaluation
from airschool.rollout.computer import FlightComputer
from airschool.scoring.scores import score
from airschool.vehicles import catalogue
from airschool.vehicles.body import Body
from airschool.vehicles.file import MultirotorFile
from airschool.vehicles.handling import Handling
from airschool.vehicles.multirotor import MultirotorState

MULTIROTORS = [name for name in catalogue.names() if "[[rotor]]" in catalogue.find(name).read_text()]
NO_DRAG = {"drag.linear": [0, 0, 0]}
FLAWLESS = {"task.estimator": "ideal"} | {
    f"task.imperfections.{name}": 0.0
    for name in ("sag", "dead_band", "ground_effect", "torque", "yaw_imbalance")
}
# No noise, delay, wind or randomisation either.
IDEAL = FLAWLESS | {"task.delay": 0.0, "task.wind.speed": 0.0}
IDEAL |= {f"task.noise.{name}": 0.0 for name in ("position", "attitude", "velocity", "body_rate")}
IDEAL |= {
    f"task.randomise.{name}": 0.0 for name in ("mass", "inertia", "centre_of_mass", "lag", "thrust", "drag")
}


def make_vehicle(changes=None, preset="crazyflie"):
    table = tables.read_toml(catalogue.find(preset)) | (changes or {})
    return MultirotorFile.parse(tables.nest(table), preset).build()


def make_config(task="hover", settings=None, learner=None, vehicle=None):
    return resolve(task, learner, vehicle, 0, settings)


def ring(count, radius=0.2):
    angles = 2 * np.pi * (np.arange(count) + 0.5) / count
    return [
        {"position": [radius * np.cos(angle), radius * np.sin(angle), 0], "spin": ("cw", "ccw")[index % 2]}
        for index, angle in enumerate(angles)
    ]


def hovering(vehicle, **body):
    return MultirotorState(Body(**body), Handling.of(vehicle).hover_speeds)


@jax.jit
def _simulate(vehicle, state, commands, wind, step):
    def advance(state, command):
        state = vehicle.step(state, Vector(*command), wind, step)
        return state, state

    return jax.lax.scan(advance, jax.tree.map(jax.numpy.float32, state), commands)[1]


def simulate(vehicle, state, commands, seconds=None, step=0.01, wind=ZERO):
    """The state after each step, under one command held for `seconds` or one command for each step."""
    commands = np.array(list(commands), np.float32)
    if seconds:
        commands = np.tile(commands, (round(seconds / step), 1))
    return jax.device_get(_simulate(vehicle, state, commands, wind, step))


def array(parts):
    return np.stack(list(parts), axis=-1)


def reference(name):
    return np.genfromtxt(Path(__file__).parent / "data" / f"{name}.csv", delimiter=",", names=True)


def starts(task, count):
    return compiler.jit(evaluation.begin, "less")(task, evaluation.seeds(7, count))


def scored(task, controller, count=200):
    return score(compiler.jit(evaluation.fly, "less")(task, controller, starts(task, count)))


def untrained(task, settings=None, learner=None, vehicle=None):
    """A controller whose numbers, its normaliser's too, are all moved well away from their first values."""
    config, generator = make_config(task, settings, learner, vehicle), np.random.default_rng(0)

    def shaken(leaf):
        change = generator.normal(size=np.shape(leaf)).astype(np.float32)
        return leaf + (0.3 * change / len(leaf) ** 0.5 if np.ndim(leaf) == 2 else 0.1 * abs(change))

    return FlightComputer(config.task, jax.tree.map(shaken, config.untrained_policy()))


def block(page, language):
    return re.search(
        f"```{language}\n(.*?)```",
        (Path(__file__).parents[1] / "docs" / page).read_text(encoding="utf-8"),
        re.DOTALL,
    )[1]


@functools.cache
def trained(task):
    """A run of the task's whole recipe, made earlier. See data/README.md."""
    return airschool.load(Path(__file__).parent / "data" / "trained" / task)
