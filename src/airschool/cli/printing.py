"""Everything that the command line shows. Users' text is never read as markup."""

import contextlib
import shlex
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Column, Table

from airschool.config.names import Entry
from airschool.scoring import wording

if TYPE_CHECKING:
    from airschool.export.job import Export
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
    """What a command needs in order to open this run. One file of the user's need only be named once."""
    words, files = [str(run.path)], set()
    for kind, source in run.config.code.own().items():
        if source.origin and source.origin.file not in files:
            words += [f"--{kind}", source.argument]
            files.add(source.origin.file)
    return shlex.join(words)


def names(groups: Mapping[str, Mapping[str, Entry]], vehicles: list[str]) -> None:
    for title, entries in groups.items():
        say(title)
        for name, entry in entries.items():
            say(f"  {name:<17}{entry.summary}")
    say("Vehicles\n  " + ", ".join(vehicles))


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[int, int, str], None]]:
    """A bar on a terminal, and otherwise a line now and then."""
    columns = BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=_err, transient=True, disable=not _err.is_terminal) as bar:
        line, logged = bar.add_task("compiling", total=None), time.monotonic()

        def show(done: int, total: int, text: str) -> None:
            nonlocal logged
            bar.update(line, description=text, completed=done, total=total)
            if not _err.is_terminal and time.monotonic() - logged > LOG_SECONDS and done < total:
                logged = time.monotonic()
                error(f"{done / total:4.0%}  {text}")

        yield show


@contextlib.contextmanager
def progress_bar(run: "Run") -> Iterator["Watcher"]:
    def watch(progress: "checkpoint.Progress", metrics: dict[str, float]) -> None:
        reward = sum(value for name, value in metrics.items() if name.startswith("reward."))
        text = f"{progress.steps:,} steps, reward {reward:.3g} a step"
        show(progress.iterations, run.config.learner.iterations, text)

    error(f"Training {run.config.about}, into {run.path}")
    with _progress() as show:
        yield watch


@contextlib.contextmanager
def progress_of_episodes() -> Iterator[Callable[[int, int], None]]:
    with _progress() as show:
        yield lambda done, total: show(done, total, f"{done:,} of {total:,} episodes")


def unfinished(result: Mapping[str, Any]) -> None:
    if text := wording.unfinished(result):
        say(f"{text} This is the policy so far; `airschool resume` carries on.")


def trained(run: "Run", result: dict[str, Any]) -> None:
    progress, path = run.progress, arguments(run)
    say(f"Learned for {progress.seconds:.2f} s, from {progress.steps:,} steps on {run.device}.")
    comparison(result)
    say(f"Next:\n  airschool report {path}\n  airschool fly {path} --gif flight.gif --csv flight.csv")


def comparison(result: dict[str, Any]) -> None:
    unfinished(result)
    table([[f"{result['episodes']:,} unseen episodes", *wording.players(result)], *wording.table(result)])
    for line in wording.network(result["network"]):
        say(line)
    if result["baseline"] and result["baseline"]["success_rate"] > result["policy"]["success_rate"]:
        say("The baseline succeeds more often than this policy.")
    for warning in result["warnings"]:
        say(warning)


def teacher(result: dict[str, Any]) -> None:
    success, weights = wording.percentage(result["policy"]["success_rate"]), result["network"]["weights"]
    say(f"Its teacher, with {weights:,} weights, succeeds in {success} of the same episodes.")


def exported(result: "Export", out: Path) -> None:
    if result.scores:
        heading = [f"{result.scores['episodes']} episodes, in closed loop", *wording.players(result.scores)]
        table([heading, *wording.table(result.scores)])
    if result.budget:
        rows = (
            [f"{line.name} ({line.unit})", f"{line.used:,}", f"{line.available:,}", line.how]
            for line in result.budget
        )
        table([["on an STM32F405", "needs", "has about", ""], *rows])
    files = [str(out / name) for name in result.files]
    written = ", ".join(files) if len(files) < 5 else f"{len(files)} files into {out}"
    say(f"{result.checked}\nWrote {written}.")


def table(rows: list[list[str]]) -> None:
    """The first row is the heading, and the first column names each row."""
    drawn = Table(rows[0][0], *(Column(name, justify="right") for name in rows[0][1:]), box=box.SIMPLE_HEAD)
    for row in rows[1:]:
        drawn.add_row(*row)
    _out.print(drawn)


def flight(columns: Mapping[str, Any]) -> None:
    steps = len(columns["time_s"])
    shown = [*dict.fromkeys([*[*columns][:4], "reward"])]
    picked = sorted({*range(0, steps, max(1, steps // 10)), steps - 1})
    table([shown, *([f"{columns[name][step]:.3f}" for name in shown] for step in picked)])


def quantities(summary: Mapping[str, tuple[Any, str]]) -> None:
    table = Table(box=None, show_header=False)
    for name, (value, unit) in summary.items():
        text = (
            ", ".join(map(wording.number, value))
            if isinstance(value, list | tuple)
            else wording.number(value)
        )
        table.add_row(name.replace("_", " "), f"{text} {unit}")
    _out.print(table)


def rotors(places: list[tuple[float, float, str]], centre: tuple[float, ...]) -> None:
    """The layout from above, with each rotor's number and spin, and + for the centre of mass."""
    reach = max(max(abs(x), abs(y)) for x, y, _ in places)
    lines = [[" "] * 48 for _ in range(9)]
    marks = [(x, y, f"{number} {spin}") for number, (x, y, spin) in enumerate(places, 1)]
    for x, y, text in [(centre[0], centre[1], "+"), *marks]:
        row, column = (
            min(8, max(0, round(4 - 4 * x / reach))),
            max(0, round(20 - 9 * y / reach) - len(text) // 2),
        )
        lines[row][column : column + len(text)] = text
    say(
        "\n".join(
            ["", "front, seen from above".center(41).rstrip(), *("".join(line).rstrip() for line in lines)]
        )
    )
