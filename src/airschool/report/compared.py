"""What the comparison of several runs says. Runs that differ only in their seeds form a group."""

from collections.abc import Sequence
from typing import Any

from airschool.config.config import same_reward
from airschool.pictures import curves
from airschool.pictures.charts import Chart, Series
from airschool.report import plots, single
from airschool.runs.run import CURVE_POINTS, Run
from airschool.scoring import wording
from airschool.scoring.scores import across_seeds

ALL_CURVE_POINTS = 20_000  # in one chart


def content(runs: Sequence[Run]) -> dict[str, Any]:
    tasks: dict[str, list[Run]] = {}
    for run in runs:
        tasks.setdefault(run.config.code.task.name, []).append(run)
    sections = [_section(task, _grouped(members)) for task, members in tasks.items()]
    return {"title": f"{len(runs)} runs compared", "about": ["All of it is simulated."], "sections": sections}


def _grouped(runs: list[Run]) -> dict[str, list[Run]]:
    """Each group is named by what sets it apart."""
    tables = [{"learner": run.config.code.learner.name} | run.config.table() for run in runs]
    groups: dict[str, list[Run]] = {}
    named: dict[str, str] = {}
    for run, table in zip(runs, tables, strict=True):
        # Two learners, or two vehicles, differ in too many settings to list.
        alike = [
            other
            for other in tables
            if all(other.get(key) == table.get(key) for key in ("learner", "vehicle.name"))
        ]
        differences = [
            f"{key}={value}"
            for key, value in table.items()
            if any(other.get(key) != value for other in alike)
        ]
        name = ", ".join(filter(None, [table["learner"], table.get("vehicle.name"), *differences]))
        # A run that was stopped, or trained on other code, is no further seed of the same thing.
        if unfinished := run.unfinished:
            name += f", unfinished at {unfinished['iterations']:,} iterations"
        code = [source.origin[1:] for source in run.config.code.own().values() if source.origin]
        key = repr((table, unfinished, code))
        if key not in named:
            named[key] = f"{name}, as {run.path}" if name in groups else name
        groups.setdefault(named[key], []).append(run)
    return groups


def _section(task: str, groups: dict[str, list[Run]]) -> dict[str, Any]:
    results = {
        name: [single.evaluation(run) for run in runs if run.progress.iterations]
        for name, runs in groups.items()
    }
    units = {
        name: unit for found in results.values() for result in found for name, unit in result["units"].items()
    }
    measures, notes = wording.measures({"units": units}), [wording.OVER_SEEDS]
    configs = [runs[0].config for runs in groups.values()]
    if not same_reward([config.task for config in configs]):
        del measures["mean_return"]
        notes.append(wording.UNLIKE_REWARDS)
    table = [["", "seeds", *(wording.label(name, unit) for name, unit in measures.items())]]
    for name, found in results.items():
        table.append(
            [
                name,
                str(len(found)),
                *(_across([each["policy"].get(key) for each in found], key) for key in measures),
            ]
        )
        if found and found[0]["baseline"]:
            table.append(
                ["its baseline", "", *(_across([found[0]["baseline"].get(key)], key) for key in measures)]
            )
    returns, successes = [], []
    curve_points = min(CURVE_POINTS, ALL_CURVE_POINTS // sum(map(len, groups.values())) + 1)
    for colour, (name, runs) in enumerate(groups.items()):
        notes.append(f"{name}: {', '.join(_described(run) for run in runs)}")
        for place, run in enumerate(run for run in runs if run.progress.iterations):
            ended, label = (
                [row for row in run.metrics(curve_points) if "return" in row],
                "" if place else name[:60],
            )
            steps, values = curves.smoothed(ended, "return")
            returns.append(Series(label, steps, curves.last_ten(values), colour=colour))
            successes.append(Series(label, *curves.share(ended, "successes"), colour=colour))
    charts = [Chart("Success in training", "steps", "% of episodes", successes)]
    if same_reward([config.practice for config in configs]):
        charts.insert(0, Chart("Total reward", "steps", "reward for an episode", returns))
    return {"title": task, "table": table, "notes": notes, "plots": [*map(plots.chart, charts)]}


def _described(run: Run) -> str:
    return f"{run.path} (unfinished)" if run.unfinished else str(run.path)


def _across(values: list[float | None], measure: str) -> str:
    return wording.figure(measure, *across_seeds(values).values())
