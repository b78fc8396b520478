"""The `sweep` command, and `resume` for a sweep."""

import json
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from airschool.cli import printing
from airschool.cli.options import (
    AsJson,
    Changes,
    ClusterAddress,
    ConfigFile,
    LearnerName,
    TaskName,
    VehicleName,
    WorkerCount,
    parse,
    parse_axes,
)
from airschool.core.errors import TrainingError
from airschool.scoring import wording

Measure = Annotated[str | None, typer.Option(metavar="MEASURE", help="What to rank by, in place of success.")]


def sweep(
    task: TaskName,
    seeds: Annotated[int, typer.Option(help="How many to train for each point.")] = 3,
    grid: Annotated[
        list[str] | None, typer.Option(metavar="KEY=A,B", help="Try every combination; may be repeated.")
    ] = None,
    search: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=LOW..HIGH", help="Let Optuna choose; also log:LOW..HIGH, or A,B."),
    ] = None,
    points: Annotated[int, typer.Option(help="How many a search tries.")] = 20,
    maximise: Measure = None,
    minimise: Measure = None,
    learner: LearnerName = None,
    vehicle: VehicleName = None,
    changes: Changes = None,
    config: ConfigFile = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder; runs/TASK-sweep by default.")
    ] = None,
    workers: WorkerCount = None,
    cluster: ClusterAddress = None,
    as_json: AsJson = False,
) -> None:
    """Train many seeds, a grid of settings or a search, and rank the results."""
    from airschool.sweeps import study

    def started(path: Path) -> None:
        given = {"task": task, "learner": learner, "network": parse(changes).get("network.kind")}
        own = [
            word for kind, text in given.items() if ".py:" in str(text) for word in (f"--{kind}", str(text))
        ]
        again = shlex.join([str(path), *own, *(["--cluster", cluster] if cluster else [])])
        printing.error(f"Sweeping into {path}. If it is stopped, carry on with: airschool resume {again}")

    _show(
        study.sweep(
            task,
            seeds=seeds,
            grid=parse_axes(grid, "--grid"),
            search=parse_axes(search, "--search"),
            points=points,
            maximise=maximise,
            minimise=minimise,
            learner=learner,
            vehicle=vehicle,
            settings=parse(changes),
            config=config,
            out=out,
            workers=workers,
            cluster=cluster,
            watch=_watch,
            started=started,
        ),
        as_json,
    )


def resume(
    path: Path,
    task: str | None,
    learners: list[str],
    networks: list[str],
    accept_changes: bool,
    workers: int | None,
    cluster: str | None,
) -> None:
    from airschool.sweeps import study

    summary = study.resume_sweep(
        path,
        task,
        learner=learners,
        network=networks,
        accept_changes=accept_changes,
        workers=workers,
        cluster=cluster,
        watch=_watch,
    )
    _show(summary, as_json=False)


def _watch(path: Path, failure: str | None, ended: int, total: int) -> None:
    printing.error(f"{ended} of {total}: {path.name} " + (f"failed. {failure}" if failure else "finished."))


def _show(summary: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(summary))
    elif summary["report"]:
        if len(summary["points"]) > 1:
            printing.table(wording.points(summary))
            if not summary["same_reward"]:
                printing.say(wording.UNLIKE_REWARDS)
            printing.say(
                f"Point {summary['points'][0]['number']} ranked first, on other episodes than these:"
            )
        printing.table(wording.best_point(summary))
        printing.say(f"{wording.OVER_SEEDS}\nWrote {summary['report']}.")
    if failures := summary["failures"]:
        total = len(summary["points"]) * summary["seeds"]
        raise TrainingError(f"{len(failures)} of {total} trials failed. `airschool resume` tries them again.")
