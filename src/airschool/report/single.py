"""What the report of one run says."""

from typing import Any, Protocol, runtime_checkable

from airschool.compiling import compiler
from airschool.control.controller import Controller
from airschool.core import tables
from airschool.pictures import curves
from airschool.pictures.charts import Chart, Series
from airschool.report import diagram, firmware, plots, replay
from airschool.rollout.computer import FlightComputer
from airschool.runs.run import CURVE_POINTS, Run, recorded
from airschool.scoring import wording
from airschool.scoring.comparison import Comparison
from airschool.scoring.tuning import tuned_baseline
from airschool.tasks.task import Task

QUICK = 256  # episodes, for a run that has no evaluation of its own yet
PRACTICE = "These are from training, whose conditions or rewards differ from those that are scored above."

Section = dict[str, Any]


@runtime_checkable
class Showcased(Protocol):
    def showcase(self) -> Task:
        """The conditions of the flight that the panels are taken from."""


def content(run: Run) -> dict[str, Any]:
    config, progress = run.config, run.progress
    about = [
        f"{config.about} with seed {config.seed}: "
        f"{progress.steps:,} steps in {progress.seconds:.3g} s on {run.device}. All of it is simulated."
    ]
    if progress.iterations < config.learner.iterations:
        about.append(
            f"Unfinished: {progress.iterations:,} of {config.learner.iterations:,} iterations are done."
        )
    sections = _results(run) if progress.iterations else []
    sections.append({"title": "Networks", "networks": diagram.networks(run.taught().initial_state())})
    sections.append(
        {
            "title": "Settings",
            "settings": {key: str(value) for key, value in tables.flatten(config.table()).items()},
        }
    )
    return {"title": str(run.path), "about": about, "sections": sections}


def evaluation(run: Run) -> dict[str, Any]:
    if kept := run.kept("evaluation"):
        return kept
    task, policy = run.config.task, run.controller()
    return Comparison(task, policy, tuned_baseline(task), batch=QUICK).run(policy, QUICK, seed=0)


def _results(run: Run) -> list[Section]:
    task, policy, result = run.config.task, run.controller(), evaluation(run)
    sections: list[Section] = [
        {
            "title": "Verdict",
            "lead": wording.verdict(result),
            "warnings": result["warnings"],
            "table": [
                ["with 95% intervals", *wording.players(result)],
                *wording.table(result, intervals=True),
            ],
            "notes": wording.network(result["network"]),
        },
        {
            "title": "Learning",
            "notes": [] if run.config.practice is task else [PRACTICE],
            "plots": [*map(plots.chart, curves.learning(run.metrics(CURVE_POINTS)))],
        },
        *_flights(run, policy, result),
    ]
    baseline = tuned_baseline(task)
    if maps := baseline.maps() if baseline else {}:
        sections.append({"title": "Maps", "plots": [plots.plane(*each) for each in maps.items()]})
    if task.stresses():
        sections.append({"title": "Robustness"} | _margins(run.kept("stress")))
    return sections + firmware.sections(run)


def _flights(run: Run, policy: FlightComputer, result: dict[str, Any]) -> list[Section]:
    task, examples = run.config.task, result["examples"]

    def both(controller: Controller) -> dict[str, Any]:
        return {kind: recorded(task, controller, result["seed"], place) for kind, place in examples.items()}

    controllers = {"Policy": policy, "Baseline": tuned_baseline(task)}
    jobs = {who: compiler.in_background(both, each) for who, each in controllers.items() if each}
    sections: list[Section] = []
    for kind, title in ("typical", "A typical episode"), ("worst", "The policy's worst episode"):
        flights = {who: job.result()[kind] for who, job in jobs.items()}
        charts = [*map(plots.chart, replay.traces(task, flights["Policy"]))]
        sections.append(
            {"title": title, "replay": replay.side_by_side(flights, task.period), "plots": charts}
        )
    shown = jobs["Policy"].result()["typical"]
    if shown.panels and isinstance(task, Showcased):
        shown = recorded(task.showcase(), policy, result["seed"], examples["typical"])
    return sections + [
        {"title": title, "plots": plots.panel(panel, shown.columns["time_s"])}
        for title, panel in shown.panels.items()
    ]


def _margins(result: dict[str, Any] | None) -> Section:
    if not result:
        return {"notes": ["Not measured yet. Run `airschool stress` on this run, and make the report again."]}
    charts = []
    for name, found in result["stresses"].items():
        lines = [
            Series(who, found[who]["levels"], [100 * rate for rate in found[who]["success_rates"]])
            for who in wording.players(found)
        ]
        charts.append(Chart("", f"added {name.replace('_', ' ')} ({found['unit']})", "success (%)", lines))
    return {"table": wording.margins(result), "plots": [*map(plots.chart, charts)]}
