"""How much hardship a policy bears, beside its baseline."""

import math
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from airschool.compiling import compiler
from airschool.control.controller import Controller
from airschool.core.arrays import Command, Memory, Scalar, Sensed
from airschool.core.errors import InputError
from airschool.core.observation import flat, unflat
from airschool.core.trees import blank, select
from airschool.core.vector import Vector
from airschool.rollout import evaluation
from airschool.scoring.tuning import tuned_baseline
from airschool.sensors.delay import DelayLine
from airschool.tasks.task import Task

EPISODES, PASS = 128, 0.9


class Ladder(NamedTuple):
    unit: str
    levels: tuple[float, ...]  # each is added to the task's own conditions


LADDERS = {
    "delay": Ladder("s", (0.01, 0.02, 0.03, 0.045, 0.06, 0.08, 0.12, 0.2)),
    "estimator_lag": Ladder("s", (0.02, 0.04, 0.06, 0.09, 0.12, 0.16, 0.2, 0.3)),
    "vibration": Ladder("rad/s", (0.1, 0.2, 0.4, 0.7, 1, 2, 4)),
    "sensor_noise": Ladder("times the task's", (1, 2, 4, 7, 12, 20, 40)),
    "wind": Ladder("m/s", (1, 2, 3, 5, 8, 12, 20)),
    "mass_error": Ladder("of the mass", (0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1)),
    "motor_lag": Ladder("s", (0.02, 0.04, 0.07, 0.1, 0.15, 0.25, 0.4)),
    "motor_loss": Ladder("of its thrust", (0.05, 0.1, 0.2, 0.3, 0.4, 0.55, 0.7)),
    "sag": Ladder("of the thrust", (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.55)),
}
OTHER = Ladder("", (0.1, 0.2, 0.5, 1, 2, 5, 10))  # for a stress of a user's own


class Late(Controller):
    """Another controller, whose commands arrive some periods late."""

    inner: Controller
    periods: Scalar
    like: Command  # any command, of real numbers
    longest: int = eqx.field(static=True)

    def initial_memory(self) -> Memory:
        return self.inner.initial_memory(), (Vector(*flat(self.like)),) * self.longest, False

    def act(self, memory: Memory, readings: Sensed) -> tuple[Memory, Command]:
        inner, history, started = memory
        inner, command = self.inner.act(inner, readings)
        numbers = Vector(*flat(command))
        history = select(started, history, (numbers,) * self.longest)
        line, arriving = DelayLine(self.periods, history).push(numbers)
        return (inner, line.history, started | True), unflat(arriving.array(), self.like)


def margins(task: Task, policy: Controller) -> dict[str, Any]:
    """Raises each hardship in turn, until success falls below 90%."""
    if not task.stresses():
        raise InputError(
            "This task has no conditions to stress. To change its settings, use `evaluate --set`."
        )
    controllers = {"policy": policy, "baseline": tuned_baseline(task)}
    jobs = {who: compiler.in_background(_climb, task, each) for who, each in controllers.items() if each}
    found = {who: job.result() for who, job in jobs.items()}
    return {
        "episodes": EPISODES,
        "stresses": {
            name: {"unit": LADDERS.get(name, OTHER).unit} | {who: found[who][name] for who in found}
            for name in found["policy"]
        },
    }


def limit(levels: list[float], rates: list[float]) -> float | None:
    """Where success crosses 90%, by a straight line between two levels. None if it never did."""
    if rates[-1] >= PASS:
        return None
    return float(np.interp(PASS, rates[:-3:-1], levels[:-3:-1]))


def _climb(task: Task, controller: Controller) -> dict[str, Any]:
    seeds, stresses = evaluation.seeds(0, EPISODES), task.stresses()
    starts = compiler.jit(evaluation.begin, "none")
    first = jax.tree.map(lambda leaf: leaf[0], jax.device_get(starts(task, seeds)))
    memory = controller.initial_memory()
    command = jax.eval_shape(evaluation.controlled_step, task, controller, first, memory).command
    longest = math.ceil(LADDERS["delay"].levels[-1] / task.period)

    def success(world: Task, delay: float | None = None) -> float:
        flown = (
            controller
            if delay is None
            else Late(
                controller, delay / task.period, blank(lambda: jax.tree.map(jnp.zeros_like, command)), longest
            )
        )
        return float(
            np.mean(compiler.jit(evaluation.fly, "less")(world, flown, starts(world, seeds)).success)
        )

    found, plain = {}, success(task)
    # Only Vectors of real numbers can be blended with the ones before them.
    parts = jax.tree.leaves(command, is_leaf=lambda node: isinstance(node, Vector))
    delayed = all(isinstance(part, Vector) for part in parts) and "delay" not in stresses
    for name in ["delay", *stresses] if delayed else stresses:
        levels, rates = [0.0], [plain]
        for level in map(float, LADDERS.get(name, OTHER).levels):
            if rates[-1] >= PASS:
                levels.append(level)
                rates.append(success(stresses[name](level)) if name in stresses else success(task, level))
        found[name] = {"limit": limit(levels, rates), "levels": levels, "success_rates": rates}
    return found
