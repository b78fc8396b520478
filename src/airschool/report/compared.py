"""What the comparison of several runs says. Runs that differ only in their seeds form a group."""

from collections.abc import Sequence
from typing import Any

from airschool.pictures import curves
from airschool.pictures.charts import Chart, Series
from airschool.report import plots, single
from airschool.rollout.scores import across_seeds
from airschool.runs import wording
from airschool.runs.run import CURVE_POINTS, Run

ALL_CURVE_POINTS = 20_000  # in one chart


def content(runs: Sequence[Run]) -> dict[str, Any]:
    tasks: dict[str, list[Run]] = {}
    for run in runs:
        tasks.setdefault(run.config.source.name, []).append(run)
    sections = [_section(task, _grouped(members)) for task, members in tasks.items()]
    return {"title": f"{len(runs)} runs compared", "about": ["All of it is simulated."], "sections": sections}


def _grouped(runs: list[Run]) -> dict[str, list[Run]]:
    """Each group is named by what sets it apart."""
    tables = [{"learner": run.config.learner_name} | run.config.table() for run in runs]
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
        groups.setdefault(named.setdefault(repr(table), name), []).append(run)
    return groups


def _section(task: str, groups: dict[str, list[Run]]) -> dict[str, Any]:
    results = {
        name: [single.evaluation(run) for run in runs if run.progress.iterations]
        for name, runs in groups.items()
    }
    units = {
        name: unit for found in results.values() for result in found for name, unit in result["units"].items()
    }
    measures = wording.measures({"units": units})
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
    returns, successes, notes = [], [], [wording.OVER_SEEDS]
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
    charts = (
        Chart("Total reward", "steps", "reward for an episode", returns),
        Chart("Success in training", "steps", "% of episodes", successes),
    )
    return {"title": task, "table": table, "notes": notes, "plots": [*map(plots.chart, charts)]}


def _described(run: Run) -> str:
    return str(run.path) + " (unfinished)" * (run.progress.iterations < run.config.learner.iterations)


def _across(values: list[float | None], measure: str) -> str:
    return wording.figure(measure, *across_seeds(values).values())
