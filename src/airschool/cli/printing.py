"""Everything that the command line shows. Users' text is never read as markup."""

import contextlib
import math
import shlex
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table

from airschool.runs.names import Entry

if TYPE_CHECKING:
    from airschool.runs import checkpoint
    from airschool.runs.driver import Watcher
    from airschool.runs.run import Run

LOG_SECONDS = 5.0  # between lines of progress, when there is no terminal to draw a bar on

_out = Console(markup=False, highlight=False, emoji=False)
_err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def say(text: str = "") -> None:
    _out.print(text, soft_wrap=True)


def error(text: str) -> None:
    _err.print(text, soft_wrap=True)


def arguments(run: "Run") -> str:
    """What a command needs in order to open this run."""
    source = run.config.source
    task = ["--task", f"{source.origin.file}:{source.name}"] if source.origin else []
    return shlex.join([str(run.path), *task])


def names(groups: Mapping[str, Mapping[str, Entry]], vehicles: list[str]) -> None:
    for title, entries in groups.items():
        say(title)
        for name, entry in entries.items():
            say(f"  {name:<17}{entry.summary}")
    say("Vehicles\n  " + ", ".join(vehicles))


@contextlib.contextmanager
def progress_bar(run: "Run") -> Iterator["Watcher"]:
    config = run.config
    flying = f" on {config.vehicle.name}" if config.vehicle else ""
    _err.print(
        f"Training {config.source.name}{flying} with {config.learner_name}, into {run.path}", soft_wrap=True
    )
    columns = BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=_err, transient=True, disable=not _err.is_terminal) as bar:
        line, logged = bar.add_task("compiling", total=None), time.monotonic()

        def watch(progress: "checkpoint.Progress", metrics: dict[str, float]) -> None:
            nonlocal logged
            reward = sum(value for name, value in metrics.items() if name.startswith("reward."))
            text = f"{progress.steps:,} steps, reward {reward:.3g} a step"
            bar.update(line, description=text, completed=progress.iterations, total=config.learner.iterations)
            if not _err.is_terminal and time.monotonic() - logged > LOG_SECONDS:
                logged = time.monotonic()
                _err.print(f"{progress.iterations / config.learner.iterations:4.0%}  {text}")

        yield watch


def trained(run: "Run", result: dict[str, Any]) -> None:
    progress, path = run.progress, arguments(run)
    say(f"Learned for {progress.seconds:.2f} s, from {progress.steps:,} steps on {run.device}.")
    comparison(result)
    say(f"Next:\n  airschool fly {path} --csv flight.csv\n  airschool evaluate {path} --seed 1")


def comparison(result: dict[str, Any]) -> None:
    scores = {name: result[name] for name in ("policy", "baseline") if result[name]}
    table = Table(f"{result['episodes']:,} unseen episodes", box=box.SIMPLE_HEAD)
    for name in scores:
        table.add_column(name, justify="right")
    # Rounded down, so that a single failure never shows as 100%.
    table.add_row(
        "success",
        *(f"{math.floor(score['success_rate'] * 1000 + 1e-9) / 10:.1f}%" for score in scores.values()),
    )
    for name, unit in (result["units"] | {"mean_return": ""}).items():
        table.add_row(
            name.replace("_", " ") + f" ({unit})" * bool(unit),
            *(_number(score[name]) for score in scores.values()),
        )
    for ending in result["policy"]["endings"]:
        counts = [score["endings"][ending] for score in scores.values()]
        if any(counts):
            table.add_row(f"ended: {ending.replace('_', ' ')}", *map(str, counts))
    _out.print(table)
    network(result["network"])
    if result["baseline"] and result["baseline"]["success_rate"] > result["policy"]["success_rate"]:
        say("The baseline succeeds more often than this policy.")


def network(findings: Mapping[str, Any]) -> None:
    say(
        "The network has {weights:,} weights, and does {multiply_adds:,} multiply-adds a step.".format(
            **findings
        )
    )
    if "spikes" in findings:
        say(
            "Its {neurons} neurons fire {spikes:.1f} spikes a step ({firing_share:.1%}), for "
            "{synaptic_operations:,.0f} synaptic operations. An MLP of its size does {mlp_multiply_adds:,} "
            "multiply-adds.".format(**findings)
        )
    if "estimate_error" in findings:
        errors = (f"{name} {error:.2f}" for name, error in findings["estimate_error"].items())
        say(f"RMS error of the last estimate, where each quantity spans -1 to 1: {', '.join(errors)}.")
        if findings["unresolved"]:
            say(f"Flight hardly tells these from the others: {', '.join(findings['unresolved'])}.")


def flight(columns: Mapping[str, Any], saved: Path | None) -> None:
    steps = len(columns["time_s"])
    shown = [*columns][:4] + ["reward"] * ("reward" not in [*columns][:4])
    table = Table(*shown, box=box.SIMPLE_HEAD)
    for step in sorted({*range(0, steps, max(1, steps // 10)), steps - 1}):
        table.add_row(*(f"{columns[name][step]:.3f}" for name in shown))
    _out.print(table)
    say(f"Wrote {steps} steps to {saved}." if saved else "Add --csv FILE to save every step and column.")


def quantities(summary: Mapping[str, tuple[Any, str]]) -> None:
    table = Table(box=None, show_header=False)
    for name, (value, unit) in summary.items():
        text = ", ".join(map(_number, value)) if isinstance(value, list | tuple) else _number(value)
        table.add_row(name.replace("_", " "), f"{text} {unit}")
    _out.print(table)


def _number(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.1f}" if abs(value) >= 100 else f"{value:.3g}"
    return "-" if value is None else str(value)
