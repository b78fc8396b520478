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

from airschool.cli import firmware, fitting, outputs, printing, streams, sweeps, vehicles
from airschool.cli.options import (
    AcceptChanges,
    AsJson,
    Changes,
    ClusterAddress,
    ConfigFile,
    EpisodeSeed,
    LearnerName,
    OtherVehicle,
    OwnLearner,
    OwnNetwork,
    OwnTask,
    RunFolder,
    TaskName,
    VehicleName,
    WorkerCount,
    open_from,
    parse,
)
from airschool.compiling import cache
from airschool.config.names import LEARNERS, TASKS
from airschool.core.errors import AirschoolError, InputError, shortage_explained
from airschool.export.formats import FORMATS
from airschool.scoring import wording
from airschool.vehicles import catalogue

if TYPE_CHECKING:
    from airschool.runs.run import Run

app = typer.Typer(
    help="Teach an aircraft to fly. Start with: airschool train hover",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
vehicles.app.command()(fitting.fit)
vehicles.app.command()(fitting.score)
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
    from airschool.config.resolving import resolve
    from airschool.runs.run import Run

    _train(Run.create(resolve(task, learner, vehicle, seed, parse(changes), config), out))


@app.command()
def resume(
    run: RunFolder,
    task: OwnTask = None,
    learner: OwnLearner = None,
    network: OwnNetwork = None,
    accept_changes: AcceptChanges = False,
    workers: WorkerCount = None,
    cluster: ClusterAddress = None,
) -> None:
    """Carry on training from the last checkpoint, or carry on a sweep."""
    from airschool.runs.folder import PLAN

    if os.path.isfile(run / PLAN):  # noqa: PTH113 (`Path.is_file` can raise)
        sweeps.resume(run, task, learner or [], network or [], accept_changes, workers, cluster)
    elif workers or cluster:
        raise InputError(f"--workers and --cluster are for a sweep, and {run} is not one.")
    else:
        _train(open_from(run, task, learner, network, accept_changes))


app.command()(sweeps.sweep)


@app.command()
def evaluate(
    run: RunFolder,
    episodes: Annotated[int, typer.Option(help="How many to fly.")] = 1000,
    seed: EpisodeSeed = 0,
    task: OwnTask = None,
    learner: OwnLearner = None,
    network: OwnNetwork = None,
    vehicle: OtherVehicle = None,
    changes: Changes = None,
    as_json: AsJson = False,
) -> None:
    """Score the policy and the baseline on the same unseen episodes."""
    opened = open_from(run, task, learner, network)
    with printing.progress_of_episodes() as watch:
        result = opened.evaluate(episodes, seed, parse(changes), watch, vehicle)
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
    learner: OwnLearner = None,
    network: OwnNetwork = None,
    vehicle: OtherVehicle = None,
    changes: Changes = None,
) -> None:
    """Fly one episode, and show or save it."""
    opened = open_from(run, task, learner, network)
    for file in filter(None, (csv_file, gif_file)):
        outputs.refuse_taken(file)
    flight = opened.record(seed, parse(changes), vehicle)
    printing.unfinished({"unfinished": opened.unfinished})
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
    learner: OwnLearner = None,
    network: OwnNetwork = None,
) -> None:
    """Write one offline page: the verdict, learning curves, replays, traces and settings."""
    from airschool.report.page import is_report, render

    opened = [open_from(run, task, learner, network) for run in dict.fromkeys(runs)]
    out = out or (runs[0] / "report.html" if len(opened) == 1 else Path("comparison.html"))
    if not (os.path.isfile(out) and is_report(out)):  # noqa: PTH113
        outputs.refuse_taken(out)
    outputs.write(out, render(opened).encode(errors="replace"))


@app.command()
def stress(
    run: RunFolder,
    task: OwnTask = None,
    learner: OwnLearner = None,
    network: OwnNetwork = None,
    vehicle: OtherVehicle = None,
    as_json: AsJson = False,
) -> None:
    """Find how much delay, lag, vibration, noise, wind, extra mass and loss of thrust the policy bears."""
    result = open_from(run, task, learner, network).stress(vehicle)
    if as_json:
        print(json.dumps(result))
    else:
        printing.unfinished(result)
        printing.table(wording.margins(result))


@app.command()
def distill(
    run: RunFolder,
    out: Annotated[Path | None, typer.Option(metavar="RUN", help="A new folder for the student.")] = None,
    seed: Annotated[int | None, typer.Option(help="The teacher's by default.")] = None,
    changes: Changes = None,
    task: OwnTask = None,
    learner: OwnLearner = None,
    network: OwnNetwork = None,
    accept_changes: AcceptChanges = False,
) -> None:
    """Train a student with a quarter of a policy's weights, or with --set network.widths=…"""
    from airschool.runs.distilling import student_of

    teacher = open_from(run, task, learner, network, accept_changes)
    _train(student_of(teacher, out, parse(changes), seed), teacher)


@app.command()
def export(
    run: RunFolder,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    format: Annotated[str, typer.Option(metavar="|".join(FORMATS), help="What to write.")] = "c",
    int8: Annotated[bool, typer.Option("--int8", help="Store the weights in eight bits.")] = False,
    observation: Annotated[
        bool, typer.Option("--observation", help="Take the Gymnasium observation, and give the action.")
    ] = False,
    task: OwnTask = None,
    learner: OwnLearner = None,
    network: OwnNetwork = None,
    accept_changes: AcceptChanges = False,
) -> None:
    """Write the policy as C, ONNX or NIR, or for firmware. Each is run, and written only if it is right."""
    opened = open_from(run, task, learner, network, accept_changes)
    made = opened.export(format, out, int8=int8, observation=observation)
    printing.unfinished({"unfinished": opened.unfinished})
    printing.exported(made, out)


app.command()(firmware.sitl)


@app.command()
def tensorboard(
    run: RunFolder, task: OwnTask = None, learner: OwnLearner = None, network: OwnNetwork = None
) -> None:
    """Write a run's metrics, so far, for TensorBoard."""
    from airschool.adapters.tensorboard import write

    printing.say(
        "View them with: tensorboard --logdir "
        f"{shlex.quote(str(write(open_from(run, task, learner, network))))}"
    )


@app.command()
def reference(
    task: Annotated[
        str | None, typer.Argument(metavar="[TASK]", help="One task: a name, or FILE.py:CLASS.")
    ] = None,
) -> None:
    """Print every task, with its inputs and settings, as Markdown."""
    from airschool.report.reference import markdown, task_section

    streams.write_document("\n".join([*task_section(task, {})[1:], ""]) if task else markdown())


@app.command("cache")
def show_cache(clear: Annotated[bool, typer.Option("--clear", help="Empty it.")] = False) -> None:
    """Show where compiled programs are kept."""
    if clear:
        cache.clear()
    print(cache.location())


def _train(run: "Run", teacher: "Run | None" = None) -> None:
    run.require_unchanged("resumed")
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
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except OSError:
        status = status or 1
    os._exit(status)


def main() -> None:
    # Importing and tracing make many lasting objects, which the collector would visit again and again.
    gc.set_threshold(2_000_000)
    streams.make_sturdy()
    warnings.showwarning = lambda message, *_, **__: printing.error(f"Warning: {message}")
    try:
        with shortage_explained():
            app()
    except AirschoolError as error:
        printing.error(f"Error: {error}")
        _exit_now(2 if isinstance(error, InputError) else 1)
    except OSError as error:  # such as a full disk, under the output or the temporary files
        print(f"Error: Cannot use {error.filename or 'the output'}: {error.strerror}.", file=sys.stderr)
        _exit_now(1)
    except SystemExit as stop:
        if not isinstance(stop.code, int):
            raise
        _exit_now(stop.code)
