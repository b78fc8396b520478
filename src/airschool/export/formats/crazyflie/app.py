"""The app's files, for a policy that fits the board and flies well enough."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from airschool.core.errors import InputError
from airschool.export import budget, handover
from airschool.export.c_source import plain, templates
from airschool.export.flightworthy import require_success, success_rate
from airschool.export.formats import c
from airschool.export.formats.crazyflie.boards import BOARDS, THRUST_ERROR, Board, boards_for, drone_task
from airschool.export.job import Export, Job
from airschool.export.step import Step
from airschool.tasks.adaptive.adapt_any import AdaptAny
from airschool.vehicles.multirotor import Multirotor

APP_CONFIG = "CONTROLLER_OOT=y", "APP_ENABLE=y", "APP_PRIORITY=1", "APP_STACKSIZE=300"


class BoardStart(NamedTuple):
    """How the policy takes over on one board."""

    board: Board
    speeds: Float[np.ndarray, " rotors"]
    memory: Float[np.ndarray, " memory"]


def export(job: Job) -> Export:
    vehicles = boards_for(job.step)
    made = c.export(job)
    require_room(made.budget)
    require_success(success_rate(job, made))
    starts = starts_for(job.step, vehicles)
    app = {name: text.encode() for name, text in app_files(job.step, starts, job.about).items()}
    return made._replace(
        files={f"src/{name}": content for name, content in made.files.items()} | app,
        checked=f"{made.checked} It took over from a simulated hover, and builds only for {_names(starts)}.",
    )


def require_room(lines: Sequence[budget.Line]) -> None:
    for line in lines:
        if line.used > line.available:
            raise InputError(
                f"The policy does not fit a Crazyflie: its {line.name} is {line.used:,} {line.unit}, against "
                f"{line.available:,}. Make a smaller one with `airschool distill`."
            )


def starts_for(step: Step, vehicles: Sequence[tuple[Board, Multirotor]]) -> list[BoardStart]:
    """For each board on which the policy can take over from a hover. Raises if there are none."""
    found = handover.starts_for(step, [vehicle for _, vehicle in vehicles])
    return [BoardStart(vehicles[place][0], speeds, memory) for place, speeds, memory in found]


def app_files(step: Step, starts: Sequence[BoardStart], about: str) -> dict[str, str]:
    task = drone_task(step)
    vehicle = task.drone.vehicle
    values = {
        "about": plain(about),
        "starts": starts,
        "names": _names(starts),
        "curve": None if isinstance(task, AdaptAny) else [*vehicle.thrust_curve],
        "least_millinewtons": math.ceil(1000 * sum(vehicle.thrust_curve) / (1 + THRUST_ERROR)),
        "ticks": round(task.period * 1000),
        "mass": vehicle.mass,
        "airborne": handover.AIRBORNE,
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


def _names(starts: Sequence[BoardStart]) -> str:
    return (
        "a Crazyflie 2.x" if len(starts) == len(BOARDS) else " or ".join(each.board.name for each in starts)
    )
