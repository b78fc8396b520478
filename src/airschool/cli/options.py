"""The options that several commands share, and the reading of KEY=VALUE."""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from airschool.core.errors import InputError

if TYPE_CHECKING:
    from airschool.runs.run import Run

TaskName = Annotated[
    str, typer.Argument(metavar="TASK", help="A name from `airschool list`, or FILE.py:CLASS.")
]
RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A folder made by `train`.")]
LearnerName = Annotated[
    str | None,
    typer.Option(help="A name from `airschool list`, or FILE.py:CLASS; by default the task's best."),
]
OtherVehicle = Annotated[
    str | None,
    typer.Option(metavar="NAME|FILE", help="A preset or a vehicle file, in place of the run's own."),
]
VehicleName = Annotated[str | None, typer.Option(metavar="NAME|FILE", help="A preset or a vehicle file.")]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting; may be repeated.")
]
ConfigFile = Annotated[Path | None, typer.Option(metavar="FILE.toml", help="Settings from a file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
OwnTask = Annotated[str | None, typer.Option(metavar="FILE.py:CLASS", help="The task, if it is your own.")]
OwnLearner = Annotated[
    list[str] | None, typer.Option(metavar="FILE.py:CLASS", help="The learner, if it is your own.")
]
OwnNetwork = Annotated[
    list[str] | None, typer.Option(metavar="FILE.py:CLASS", help="The network, if it is your own.")
]
AcceptChanges = Annotated[
    bool, typer.Option("--accept-changes", help="Go on although your code has changed since training.")
]
EpisodeSeed = Annotated[int, typer.Option(help="Chooses the episodes. None of them is ever trained on.")]
WorkerCount = Annotated[
    int | None, typer.Option(help="A sweep's trials at a time; by default one for each core or worker.")
]
ClusterAddress = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run a sweep's trials on.")
]


def open_from(
    run: Path,
    task: str | None,
    learner: list[str] | None,
    network: list[str] | None,
    accept_changes: bool = False,
) -> "Run":
    from airschool.config.sources import Trusted
    from airschool.runs.run import open_run

    return open_run(
        run, Trusted({"task": [task], "learner": learner or [], "network": network or []}), accept_changes
    )


def parse(
    changes: list[str] | None, advice: str = "--set needs KEY=VALUE, such as learner.iterations=500"
) -> dict[str, Any]:
    pairs = _pairs(changes, advice)
    return {
        key: _value(f"[{text}]" if "," in text and not text.startswith("[") else text, text)
        for key, text in pairs
    }


def parse_axes(axes: list[str] | None, option: str) -> dict[str, Any]:
    """Each key's list of values, or its range as text."""
    parsed = {}
    for key, text in _pairs(axes, f"{option} needs KEY=VALUES, such as learner.envs=32,64"):
        if key in parsed:
            raise InputError(f"{option} has {key} twice. Give all of its values at once.")
        words = [_value(word, word) for word in map(str.strip, text.split(",")) if word]
        is_range = ".." in text and "," not in text and "/" not in text
        parsed[key] = text if is_range else _value(f"[{text}]", words)
    return parsed


def _pairs(given: list[str] | None, advice: str) -> list[tuple[str, str]]:
    for text in given or ():
        if "=" not in text:
            raise InputError(f"{advice}, not {text!r}.")
    return [(key.strip(), value.strip()) for key, value in (text.split("=", 1) for text in given or ())]


def _value(toml: str, otherwise: Any) -> Any:
    try:
        return tomllib.loads(f"value = {toml}")["value"]
    except ValueError, RecursionError:
        return otherwise
