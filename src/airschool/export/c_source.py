"""The text of a policy's C files."""

import re
from typing import NamedTuple

import jinja2

from airschool.core.actions import Discrete
from airschool.drones.drone import Drone
from airschool.export import c_code
from airschool.export.step import Step
from airschool.rollout import evaluation

SELF_TEST_STEPS = 16

templates = jinja2.Environment(
    loader=jinja2.PackageLoader("airschool.export", "templates"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


class CSource(NamedTuple):
    files: dict[str, str]
    code: c_code.CFunction


def plain(text: object, longest: int = 120) -> str:
    """Users' text, with nothing left that could end a comment, join two lines or form a trigraph."""
    return re.sub(r"[^A-Za-z0-9 .,;:'()^+_/-]|/(?![A-Za-z0-9(])", "_", str(text))[:longest]


templates.filters |= {"literal": c_code.literal, "table": c_code.table, "plain": plain}


def source(step: Step, about: str, int8: bool) -> CSource:
    outputs = step.graph()
    # Whether it is usable comes first, and the memory last: until then the old one may still be read.
    targets = {
        "usable": outputs["usable"],
        "command": outputs["command"],
        "memory->state": outputs["next_memory"],
    }
    inputs = {name: f"input->{name}" for name in step.inputs} | {"memory": "memory->state"}
    code = c_code.CFunction(targets, inputs, int8)
    sample = step.sample(evaluation.seed_of(0, 0), SELF_TEST_STEPS)
    values = {
        "about": plain(about),
        "step": step,
        "code": code,
        "period": step.task.period,
        "meaning": meaning(step),
        "inputs": [*zip(*(sample.inputs[name] for name in step.inputs), strict=True)],
        "commands": sample.commands,
    }
    files = {
        name: templates.get_template(f"{name}.jinja").render(values)
        for name in ("policy.h", "policy.c", "self_test.c")
    }
    return CSource(files, code)


def meaning(step: Step) -> str:
    """Of the command."""
    task = step.task
    if not step.by_name:
        kind = "whole numbers" if isinstance(task.actions, Discrete) else "numbers"
        return f"the task's Gymnasium action: {kind} from {task.actions.low} to {task.actions.high}."
    if meaning := getattr(task, "command_meaning", None):
        return meaning
    drone = getattr(task, "drone", None)
    if not isinstance(drone, Drone) or step.fallback.size % drone.vehicle.rotors:
        return "the command that the task's `step` takes."
    if drone.control == "offboard":
        return "the thrust as a share of full, from 0 to 1; then the body rates about x, y and z, in rad/s."
    lines = [
        "each motor's command from 0 to 1, as the vehicle's thrust curve takes it. For a preset that is the",
        "wanted speed over the top speed. For a vehicle fitted to a log, it is the signal in that log.",
    ]
    rotors = zip(drone.vehicle.rotor_x, drone.vehicle.rotor_y, drone.vehicle.yaw_per_thrust, strict=True)
    for number, (x, y, yaw) in enumerate(rotors):
        place = f"{'front' if x > 0 else 'rear'} {'left' if y > 0 else 'right'}"
        spin = "anticlockwise" if yaw < 0 else "clockwise"
        lines.append(f" *   command[{number}]: {place}, turning {spin} seen from above")
    if step.fallback.size > drone.vehicle.rotors:
        lines.append(" * Each further drone's follow, in the same order.")
    return "\n".join(lines)
