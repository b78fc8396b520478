"""What a sweep is asked to try. A point is one choice of the varied settings; a trial is one seed of it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pydantic

from airschool.core.errors import InputError, unknown
from airschool.rollout.evaluation import measure_names
from airschool.runs.config import Config
from airschool.runs.sources import Origin, TaskLike
from airschool.vehicles import catalogue

FORMAT = 1
MAX_TRIALS = 10_000

Point = dict[str, Any]  # by the keys of `--set`, with "learner" and "vehicle" beside them


class Range(pydantic.BaseModel):
    low: float
    high: float
    log: bool = False
    whole: bool = False


class Plan(pydantic.BaseModel):
    """The content of `sweep.json`."""

    format: int = FORMAT
    task: str
    origin: Origin | None
    fixed: Point
    seeds: int = pydantic.Field(ge=1)
    space: dict[str, Range | list[Any]]  # what a search may choose from; empty for a grid
    size: int = pydantic.Field(ge=1)  # points in all
    points: list[Point]  # a search adds to them as it goes
    objective: str
    minimise: bool
    files: list[str] = []  # those that the settings name; the sweep keeps a copy of each, by its place here

    def config(self, task: TaskLike, point: Point, seed: int, copies: Path | None = None) -> Config:
        chosen = self.fixed | point
        for key, value in chosen.items():
            if copies and isinstance(value, str) and value in self.files:
                chosen[key] = str(copies / self.copy_of(value))
        learner, vehicle = (str(chosen.pop(key, "")) or None for key in ("learner", "vehicle"))
        return Config.resolve(task, learner, vehicle, seed, chosen, None)

    def copy_of(self, file: str) -> str:
        return f"files/{self.files.index(file) + 1}{Path(file).suffix}"

    def checked(self, task: TaskLike) -> Plan:
        """Refuses a mistake before anything is trained. Notes the files, and the ranges of whole numbers."""
        plan = self.model_copy(deep=True)
        for place, point in enumerate(self.points or self._extremes()):
            config = self.config(task, point, 0)
            if not place:
                config.check_task()
                _check_objective(self.objective, config)
            chosen = self.fixed | point
            named = [chosen[f"task.{name}"] for name in config.task.files()]
            if "vehicle" in chosen and catalogue.find(chosen["vehicle"]).parent != catalogue.PRESETS:
                named.append(chosen["vehicle"])
            plan.files += [file for file in named if file not in plan.files]
            for key, axis in plan.space.items():
                if isinstance(axis, Range):
                    axis.whole = isinstance(config.table().get(key), int)
        return plan

    def _extremes(self) -> Iterator[Point]:
        """Each end and each choice of the search, with the other settings at their first."""
        axes = {
            key: [axis.low, axis.high] if isinstance(axis, Range) else axis
            for key, axis in self.space.items()
        }
        first = {key: values[0] for key, values in axes.items()}
        return (first | {key: value} for key, values in axes.items() for value in values)


def grid_points(grid: Mapping[str, Any], seeds: int) -> list[Point]:
    axes = {key: _choices(key, values) for key, values in grid.items()}
    check_size(math.prod(map(len, axes.values())), seeds)
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def search_space(search: Mapping[str, Any]) -> dict[str, Range | list[Any]]:
    return {
        key: _range(key, axis) if isinstance(axis, str) else _choices(key, axis)
        for key, axis in search.items()
    }


def check_size(points: int, seeds: int) -> None:
    if not (isinstance(points, int) and isinstance(seeds, int)) or min(points, seeds) < 1:
        raise InputError("The numbers of seeds and of points must be whole numbers, 1 or more.")
    if points * seeds > MAX_TRIALS:
        raise InputError(f"That makes {points * seeds:,} trials, and the limit is {MAX_TRIALS:,}. Try fewer.")


def _choices(key: str, values: Any) -> list[Any]:
    if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
        raise InputError(f"Give {key} a list of values to try, not {values!r}. Ranges are for a search.")
    return [plain(value) for value in values]


def plain(value: Any) -> Any:
    """As JSON holds it."""
    return str(value) if isinstance(value, Path) else value.tolist() if hasattr(value, "tolist") else value


def _range(key: str, text: str) -> Range:
    try:
        low, high = map(float, text.removeprefix("log:").split(".."))
    except ValueError:
        raise InputError(f"Give {key} as LOW..HIGH, as log:LOW..HIGH or as a list, not {text!r}.") from None
    log = text.startswith("log:")
    if not low < high or (log and low <= 0):
        raise InputError(f"The range {text} of {key} must rise" + ", from above zero" * log + ".")
    return Range(low=low, high=high, log=log)


def _check_objective(objective: str, config: Config) -> None:
    known = ["success_rate", "mean_return", *measure_names(config.task)]
    if objective not in known:
        raise unknown("measure", objective, known)
