"""The commands. Each parses its arguments, calls the library and hands the result to `printing`."""

import csv
import gc
import io
import json
import os
import shlex
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from airschool.cli import outputs, printing, sweeps, vehicles
from airschool.cli.options import (
    AsJson,
    Changes,
    ClusterAddress,
    ConfigFile,
    EpisodeSeed,
    LearnerName,
    OwnTask,
    RunFolder,
    TaskName,
    VehicleName,
    WorkerCount,
    parse,
)
from airschool.core.errors import AirschoolError, InputError
from airschool.runs import cache, wording
from airschool.runs.names import LEARNERS, TASKS
from airschool.vehicles import catalogue

if TYPE_CHECKING:
    from airschool.runs.run import Run

app = typer.Typer(
    help="Teach an aircraft to fly. Start with: airschool train hover",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(vehicles.app, name="vehicle")


@app.command("list")
def list_names(as_json: AsJson = False) -> None:
    """Show the tasks, learners and vehicles."""
    if as_json:
        print(json.dumps({"tasks": [*TASKS], "learners": [*LEARNERS], "vehicles": catalogue.names()}))
    else:
        printing.names({"Tasks": TASKS, "Learners": LEARNERS}, catalogue.names())


@app.command()
def train(
    task: TaskName,
    learner: LearnerName = None,
    vehicle: VehicleName = None,
    seed: Annotated[int | None, typer.Option(help="0 by default.")] = None,
    changes: Changes = None,
    config: ConfigFile = None,
    out: Annotated[
        Path | None, typer.Option(metavar="RUN", help="A new folder; runs/TASK by default.")
    ] = None,
) -> None:
    """Train a policy, then compare it with the task's classical baseline."""
    from airschool.runs.config import Config
    from airschool.runs.run import Run

    _train(Run.create(Config.resolve(task, learner, vehicle, seed, parse(changes), config), out))


@app.command()
def resume(
    run: RunFolder, task: OwnTask = None, workers: WorkerCount = None, cluster: ClusterAddress = None
) -> None:
    """Carry on training from the last checkpoint, or carry on a sweep."""
    from airschool.runs.folder import PLAN
    from airschool.runs.run import load

    if os.path.isfile(run / PLAN):  # noqa: PTH113 (`Path.is_file` can raise)
        sweeps.resume(run, task, workers, cluster)
    elif workers or cluster:
        raise InputError(f"--workers and --cluster are for a sweep, and {run} is not one.")
    else:
        _train(load(run, task))


app.command()(sweeps.sweep)


@app.command()
def evaluate(
    run: RunFolder,
    episodes: Annotated[int, typer.Option(help="How many to fly.")] = 1000,
    seed: EpisodeSeed = 0,
    task: OwnTask = None,
    changes: Changes = None,
    as_json: AsJson = False,
) -> None:
    """Score the policy and the baseline on the same unseen episodes."""
    from airschool.runs.run import load

    result = load(run, task).evaluate(episodes, seed, parse(changes))
    if as_json:
        print(json.dumps(result))
    else:
        printing.comparison(result)


@app.command()
def fly(
    run: RunFolder,
    csv_file: Annotated[
        Path | None, typer.Option("--csv", metavar="FILE", help="A new file for every step.")
    ] = None,
    gif_file: Annotated[Path | None, typer.Option("--gif", metavar="FILE", help="A new animation.")] = None,
    seed: EpisodeSeed = 0,
    task: OwnTask = None,
    changes: Changes = None,
) -> None:
    """Fly one episode, and show or save it."""
    from airschool.runs.run import load

    opened = load(run, task)
    for file in filter(None, (csv_file, gif_file)):
        outputs.refuse_taken(file)
    flight = opened.record(seed, parse(changes))
    printing.flight(flight.columns)
    if csv_file:
        text = io.StringIO()
        csv.writer(text).writerows([[*flight.columns], *zip(*flight.columns.values(), strict=True)])
        outputs.write(csv_file, text.getvalue().encode())
    if gif_file:
        from airschool.pictures.raster import gif

        outputs.write(gif_file, gif(flight.scenes, opened.config.task.period))
    if not csv_file and not gif_file:
        printing.say("Add --csv FILE to save every step and column, or --gif FILE to watch it.")


@app.command()
def report(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="One run, or several to compare.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="By default RUN/report.html, or comparison.html.")
    ] = None,
    task: OwnTask = None,
) -> None:
    """Write one offline page: the verdict, learning curves, replays, traces and settings."""
    from airschool.report.page import is_report, render
    from airschool.runs.run import load

    opened = [load(run, task) for run in dict.fromkeys(runs)]
    out = out or (runs[0] / "report.html" if len(opened) == 1 else Path("comparison.html"))
    if not (os.path.isfile(out) and is_report(out)):  # noqa: PTH113
        outputs.refuse_taken(out)
    outputs.write(out, render(opened).encode(errors="replace"))


@app.command()
def stress(run: RunFolder, task: OwnTask = None, as_json: AsJson = False) -> None:
    """Find how much delay, noise, wind, extra mass, motor lag and motor loss the policy bears."""
    from airschool.runs.run import load

    result = load(run, task).stress()
    if as_json:
        print(json.dumps(result))
    else:
        printing.table(wording.margins(result))


@app.command()
def distill(
    run: RunFolder,
    out: Annotated[Path | None, typer.Option(metavar="RUN", help="A new folder for the student.")] = None,
    seed: Annotated[int | None, typer.Option(help="The teacher's by default.")] = None,
    changes: Changes = None,
    task: OwnTask = None,
) -> None:
    """Train a student with a quarter of a policy's weights, or with --set network.widths=…"""
    from airschool.runs.distilling import student_of
    from airschool.runs.run import load

    teacher = load(run, task)
    _train(student_of(teacher, out, parse(changes), seed), teacher)


@app.command()
def export(
    run: RunFolder,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    format: Annotated[str, typer.Option(metavar="c|onnx|crazyflie", help="What to write.")] = "c",
    int8: Annotated[bool, typer.Option("--int8", help="Store the weights in eight bits.")] = False,
    task: OwnTask = None,
) -> None:
    """Write the policy as C, as ONNX or as a Crazyflie app. C is compiled and flown in the simulator."""
    from airschool.export import bundle
    from airschool.runs.run import load

    printing.exported(bundle.export(load(run, task), format, out, int8))


@app.command()
def tensorboard(run: RunFolder, task: OwnTask = None) -> None:
    """Write a run's metrics, so far, for TensorBoard."""
    from airschool.adapters.tensorboard import write
    from airschool.runs.run import load

    printing.say(f"View them with: tensorboard --logdir {shlex.quote(str(write(load(run, task))))}")


@app.command()
def reference() -> None:
    """Print every task and setting, as Markdown."""
    from airschool.report.reference import markdown

    print(markdown(), end="")


@app.command("cache")
def show_cache(clear: Annotated[bool, typer.Option("--clear", help="Empty it.")] = False) -> None:
    """Show where compiled programs are kept."""
    if clear:
        cache.clear()
    print(cache.location())


def _train(run: "Run", teacher: "Run | None" = None) -> None:
    try:
        with printing.progress_bar(run) as watch:
            result = run.train(watch)
    except KeyboardInterrupt:
        printing.error(f"Stopped. Carry on with: airschool resume {printing.arguments(run)}")
        _exit_now(130)
    printing.trained(run, result)
    if teacher:
        printing.teacher(teacher.kept("evaluation") or teacher.evaluate())


def _exit_now(status: int) -> None:
    """An ordinary exit would wait for any program still compiling, then spend half a second on JAX."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def main() -> None:
    # Importing and tracing make many lasting objects, which the collector would visit again and again.
    gc.set_threshold(2_000_000)
    warnings.showwarning = lambda message, *_, **__: printing.error(f"Warning: {message}")
    try:
        app()
    except AirschoolError as error:
        printing.error(f"Error: {error}")
        _exit_now(2 if isinstance(error, InputError) else 1)
    except SystemExit as stop:
        if not isinstance(stop.code, int):
            raise
        _exit_now(stop.code)
