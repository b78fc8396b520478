"""Teach aircraft to fly by reinforcement learning.

Importing this package is instant: JAX loads when one of the names below is first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from airschool.control.controller import Controller, Each, Guided
    from airschool.core.actions import Continuous, Discrete
    from airschool.core.errors import AirschoolError, InputError, TrainingError
    from airschool.core.inputs import Input, Readings
    from airschool.core.measure import Measure
    from airschool.core.observation import Observation
    from airschool.core.random import Random, Seed
    from airschool.core.records import Record
    from airschool.core.rotation import Quaternion
    from airschool.core.scene import Panel, Scene, Shape, cylinder, ring, rows
    from airschool.core.settings import setting
    from airschool.core.trees import select
    from airschool.core.vector import Vector
    from airschool.drones.drone import Drone
    from airschool.drones.imperfections import Imperfections
    from airschool.drones.rewards import RewardWeights
    from airschool.drones.throw import Throw
    from airschool.learners.learner import Learner
    from airschool.nets.layers import Network
    from airschool.nets.policy import Policy
    from airschool.nets.sets import Items
    from airschool.rollout.adjoint import reward_gradient
    from airschool.rollout.fleet import collect, empty_fleet
    from airschool.rollout.trials import try_out
    from airschool.runs.distilling import distill
    from airschool.runs.firmware import sitl
    from airschool.runs.run import Run, load, train
    from airschool.sensors.readings import Noise, Target
    from airschool.sweeps.study import resume_sweep, sweep
    from airschool.tasks.adaptive.adapt import Adapt
    from airschool.tasks.adaptive.adapt_any import AdaptAny
    from airschool.tasks.autopilot.task import Autopilot
    from airschool.tasks.baseline import Baseline, Filtered
    from airschool.tasks.course.task import Course
    from airschool.tasks.drone_task import DroneTask, Flight
    from airschool.tasks.goto import Goto
    from airschool.tasks.herding.classic import HerdClassic
    from airschool.tasks.herding.herd import Herd, HerdOne
    from airschool.tasks.hover import Hover
    from airschool.tasks.land import Land
    from airschool.tasks.landers.lander_2d import Lander2D
    from airschool.tasks.landers.lander_3d import Lander3D
    from airschool.tasks.landers.pursuit import Pursuit
    from airschool.tasks.liftoff import Liftoff
    from airschool.tasks.recipes import drone_recipes
    from airschool.tasks.takeoff.classic import TakeoffClassic
    from airschool.tasks.takeoff.task import Takeoff
    from airschool.tasks.task import Task
    from airschool.tasks.track import Track
    from airschool.vehicles.body import Body
    from airschool.vehicles.wind import Wind

_PUBLIC = {
    "control.controller": ["Controller", "Each", "Guided"],
    "core.actions": ["Continuous", "Discrete"],
    "core.errors": ["AirschoolError", "InputError", "TrainingError"],
    "core.inputs": ["Input", "Readings"],
    "core.measure": ["Measure"],
    "core.observation": ["Observation"],
    "core.random": ["Random", "Seed"],
    "core.records": ["Record"],
    "core.rotation": ["Quaternion"],
    "core.scene": ["Panel", "Scene", "Shape", "cylinder", "ring", "rows"],
    "core.settings": ["setting"],
    "core.trees": ["select"],
    "core.vector": ["Vector"],
    "drones.drone": ["Drone"],
    "drones.rewards": ["RewardWeights"],
    "drones.throw": ["Throw"],
    "learners.learner": ["Learner"],
    "nets.layers": ["Network"],
    "nets.policy": ["Policy"],
    "nets.sets": ["Items"],
    "rollout.adjoint": ["reward_gradient"],
    "rollout.fleet": ["collect", "empty_fleet"],
    "rollout.trials": ["try_out"],
    "runs.distilling": ["distill"],
    "runs.firmware": ["sitl"],
    "runs.run": ["Run", "load", "train"],
    "sensors.readings": ["Noise", "Target"],
    "sweeps.study": ["resume_sweep", "sweep"],
    "tasks.adaptive.adapt": ["Adapt"],
    "tasks.adaptive.adapt_any": ["AdaptAny"],
    "tasks.baseline": ["Baseline", "Filtered"],
    "tasks.course.task": ["Course"],
    "tasks.drone_task": ["DroneTask", "Flight"],
    "tasks.autopilot.task": ["Autopilot"],
    "drones.imperfections": ["Imperfections"],
    "tasks.goto": ["Goto"],
    "tasks.herding.classic": ["HerdClassic"],
    "tasks.herding.herd": ["Herd", "HerdOne"],
    "tasks.hover": ["Hover"],
    "tasks.land": ["Land"],
    "tasks.landers.lander_2d": ["Lander2D"],
    "tasks.landers.lander_3d": ["Lander3D"],
    "tasks.landers.pursuit": ["Pursuit"],
    "tasks.liftoff": ["Liftoff"],
    "tasks.recipes": ["drone_recipes"],
    "tasks.takeoff.classic": ["TakeoffClassic"],
    "tasks.takeoff.task": ["Takeoff"],
    "tasks.task": ["Task"],
    "tasks.track": ["Track"],
    "vehicles.body": ["Body"],
    "vehicles.wind": ["Wind"],
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = [*_MODULE_OF]


def __getattr__(name: str) -> Any:
    if name == "frames":
        return importlib.import_module("airschool.frames")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'airschool' has no attribute {name!r}")
    return getattr(importlib.import_module(f"airschool.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
