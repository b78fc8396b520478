"""A policy as C99: a header, its source and a self-test."""

import re
from typing import Any, NamedTuple

import jinja2
import numpy as np

from airschool.core.actions import Discrete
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
templates.filters |= {"literal": c_code.literal, "table": c_code.table}


class Source(NamedTuple):
    files: dict[str, str]
    code: c_code.Code


def plain(text: str) -> str:
    """Users' text, with nothing left that could end a comment, join two lines or form a trigraph."""
    return re.sub(r"[^A-Za-z0-9 .,+_-]", "_", text)[:80]


def source(step: Step, about: str, int8: bool) -> Source:
    outputs, task = step.graph(), step.controller.task
    # Whether it is usable comes first, and the memory last: until then the old one may still be read.
    targets = {
        "usable": outputs["usable"],
        "command": outputs["command"],
        "memory->state": outputs["next_memory"],
    }
    code = c_code.Code(
        targets, {name: f"input->{name}" for name in step.inputs} | {"memory": "memory->state"}, int8
    )
    inputs, commands = step.flight(evaluation.seed_of(0, 0), SELF_TEST_STEPS)
    values: dict[str, Any] = {
        "about": plain(about),
        "step": step,
        "code": code,
        "period": task.period,
        "meaning": _meaning(step),
        "inputs": [[inputs[name][index] for name in step.inputs] for index in range(SELF_TEST_STEPS)],
        "commands": np.asarray(commands),
    }
    files = {
        name: templates.get_template(f"{name}.jinja").render(values)
        for name in ("policy.h", "policy.c", "self_test.c")
    }
    return Source(files, code)


def _meaning(step: Step) -> str:
    task: Any = step.controller.task
    if step.takes_state:
        places = zip(task.vehicle.rotor_x, task.vehicle.rotor_y, task.vehicle.yaw_per_thrust, strict=True)
        rotors = (
            f"{'front' if x > 0 else 'rear'} {'left' if y > 0 else 'right'}, "
            f"turning {'anti' * (yaw < 0)}clockwise seen from above"
            for x, y, yaw in places
        )
        lines = (f" *   command[{number}]: {rotor}" for number, rotor in enumerate(rotors))
        return "\n".join(
            [
                "each rotor's wanted speed over its top speed, from 0 to 1; not thrust, and not PWM duty.",
                *lines,
            ]
        )
    whole = "whole numbers " * isinstance(task.actions, Discrete)
    return f"the task's Gymnasium action: {whole}from {task.actions.low} to {task.actions.high}."
