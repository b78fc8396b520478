"""The files of an out-of-tree flight mode for PX4."""

import hashlib
from typing import NamedTuple

import jax
import numpy as np

from airschool.core.errors import InputError
from airschool.export import flightworthy, handover
from airschool.export.c_source import plain, templates
from airschool.export.formats import c
from airschool.export.job import Export, Job
from airschool.export.step import Step
from airschool.rollout.computer import FlightComputer
from airschool.tasks.adaptive.adapt_any import AdaptAny
from airschool.tasks.autopilot.task import Autopilot
from airschool.tasks.drone_task import DroneTask
from airschool.tasks.goto import Goto
from airschool.vehicles.multirotor import Multirotor

FOLDER = "src/modules/airschool"
SOURCES = "airschool.cpp", "mode.h", "registration.h", "estimate.h", "target.h", "airframe.h"
MOST_ROTORS = 12
NEAR, FAR = 0.5, 20.0  # m: how far a target may be, for a policy without and with a way to approach it


class PX4Rotor(NamedTuple):
    """As PX4's parameters have it."""

    forward: float
    right: float
    anticlockwise: bool


def rotors_of(vehicle: Multirotor) -> list[PX4Rotor]:
    each = zip(vehicle.rotor_x, vehicle.rotor_y, vehicle.yaw_per_thrust, strict=True)
    return [PX4Rotor(float(x), -float(y), bool(yaw < 0)) for x, y, yaw in each]


def fingerprint(computer: FlightComputer) -> str:
    """A text that is compiled into the module, and tells which policy a build of PX4 holds."""
    weights = b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(computer.policy))
    return f"airschool policy {hashlib.sha256(weights).hexdigest()[:16]}"


def export(job: Job) -> Export:
    drone_task(job.step)
    made = c.export(job)
    flightworthy.require_success(flightworthy.success_rate(job, made))
    files = {f"{FOLDER}/{name}": content for name, content in made.files.items()}
    files |= {name: text.encode() for name, text in module_files(job).items()}
    return Export(
        files,
        f"The policy's own C: {made.checked} README.md says how to build the module with PX4.",
        scores=made.scores,
    )


def drone_task(step: Step) -> DroneTask:
    task = flightworthy.onboard_task(step, "PX4")
    if step.fallback.size != task.drone.vehicle.rotors or step.fallback.size > MOST_ROTORS:
        raise InputError(
            f"The policy gives {step.fallback.size} numbers, and PX4 takes one for each of up to "
            f"{MOST_ROTORS} rotors. Export it with --format c."
        )
    return task


def module_files(job: Job) -> dict[str, str]:
    task = drone_task(job.step)
    vehicle, any_size = task.drone.vehicle, isinstance(task, AdaptAny)
    values = {
        "about": plain(job.about),
        "fingerprint": fingerprint(job.scored),
        "rotors": rotors_of(vehicle),
        "any_size": any_size,
        "mass": vehicle.mass,
        "hover": float(task.drone.handling.hover_speeds.mean()),
        "reach": FAR if isinstance(task, Autopilot | Goto) else NEAR,
        "kept_high": isinstance(task, Autopilot),
        # `adapt-any` cannot know its vehicle beforehand, and the autopilot is made to start afresh in flight.
        "memory": job.step.fresh
        if isinstance(task, AdaptAny | Autopilot)
        else handover.starts_for(job.step, [vehicle])[0].memory,
        "rate": round(1 / task.period),
    }
    sources = {f"{FOLDER}/{name}": name for name in SOURCES} | {
        f"{FOLDER}/trained_for.h": "trained_for.h.jinja",
        f"{FOLDER}/CMakeLists.txt": "module.cmake",
        "src/CMakeLists.txt": "CMakeLists.txt",
        "README.md": "README.md.jinja",
    }
    return {name: templates.get_template(f"px4/{file}").render(values) for name, file in sources.items()}
