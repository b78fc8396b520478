"""The app's files, for a policy that fits the board and flies well enough."""

import math
from collections.abc import Sequence

from airschool.compiling import compiler
from airschool.core.errors import InputError
from airschool.export import budget
from airschool.export.c_source import plain, templates
from airschool.export.formats import c
from airschool.export.formats.crazyflie.boards import BOARDS, THRUST_ERROR, boards_for, drone_task
from airschool.export.formats.crazyflie.handover import AIRBORNE, Start, starts_for
from airschool.export.job import Export, Job
from airschool.export.step import Step
from airschool.rollout import evaluation
from airschool.tasks.adaptive.adapt_any import AdaptAny

APP_CONFIG = "CONTROLLER_OOT=y", "APP_ENABLE=y", "APP_PRIORITY=1", "APP_STACKSIZE=300"
LEAST_SUCCESS, EPISODES = 0.8, 500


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


def app_files(step: Step, starts: Sequence[Start], about: str) -> dict[str, str]:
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


def _success_rate(job: Job) -> float:
    """For a machine with no C compiler, on which the export was not flown."""
    task, computer = job.step.task, job.step.interface.computer
    episodes = compiler.jit(evaluation.begin, "none")(task, evaluation.seeds(0, EPISODES))
    return float(compiler.jit(evaluation.fly, "least")(task, computer, episodes).success.mean())


def _names(starts: Sequence[Start]) -> str:
    return (
        "a Crazyflie 2.x" if len(starts) == len(BOARDS) else " or ".join(each.board.name for each in starts)
    )
