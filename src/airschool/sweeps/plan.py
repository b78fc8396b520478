"""What a sweep is asked to try. A point is one choice of the varied settings; a trial is one seed of it."""

import itertools
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pydantic

from airschool.config import sources
from airschool.config.config import Config, Table, same_reward
from airschool.config.resolving import resolve
from airschool.config.sources import Kind, Source
from airschool.core import settings
from airschool.core.errors import InputError, unknown
from airschool.core.own_code import Origin
from airschool.rollout.evaluation import measure_names
from airschool.runs.migrations import present_settings
from airschool.vehicles import catalogue

FORMAT = 2
MAX_TRIALS = 10_000

Point = dict[str, Any]  # by the keys of `--set`, with "learner" and "vehicle" beside them
CODE_KEYS: dict[str, Kind] = {"learner": "learner", "learner.name": "learner", "network.kind": "network"}


class Range(pydantic.BaseModel):
    low: float
    high: float
    log: bool = False
    whole: bool = False


class OwnCode(pydantic.BaseModel):
    kind: Kind
    name: str
    origin: Origin | None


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
    code: dict[str, OwnCode] = {}  # a user's learners and networks, by the text that names each
    same_reward: bool | None = None  # whether every point pays alike; format 1 did not say

    def chosen(self, point: Point, own: Mapping[str, Source]) -> Point:
        """All of a point's settings. Code comes from `own`, which the user gave, and never from the plan."""
        chosen = self.fixed | point
        for key in CODE_KEYS.keys() & chosen.keys():
            if sources.is_own(chosen[key]) and isinstance(chosen[key], str):
                if chosen[key] not in own:
                    raise InputError(f"The sweep's {key} is {chosen[key]}, which it was not started with.")
                chosen[key] = own[chosen[key]]
        return chosen

    def config(
        self,
        task: Source,
        own: Mapping[str, Source],
        point: Point,
        seed: int,
        copies: Path | None = None,
        sibling: Table | None = None,
    ) -> Config:
        """`sibling` holds the settings of a trial of format 1, which had other defaults than today's."""
        chosen = self.chosen(point, own)
        if sibling:
            chosen = present_settings(self._shared(sibling, point) | chosen, 1)
        for key, value in chosen.items():
            if copies and isinstance(value, str) and value in self.files:
                chosen[key] = str(copies / self.copy_of(value))
        learner, vehicle = chosen.pop("learner", None), chosen.pop("vehicle", None)
        learner = learner if isinstance(learner, Source | None) else str(learner)
        return resolve(task, learner, str(vehicle) if vehicle else None, seed, chosen)

    def _shared(self, sibling: Table, point: Point) -> Point:
        """Those of a trial's settings that this point has too."""
        sections = {"task"} if point.keys() & CODE_KEYS.keys() else {"task", "learner", "network"}
        sections |= set() if "vehicle" in point else {"vehicle"}
        return {key: value for key, value in sibling.items() if key.partition(".")[0] in sections}

    def named_code(self) -> dict[str, Kind]:
        """The learners and networks that it names as FILE.py:Class."""
        points = [self.fixed, *(self.points or self._extremes())]
        named = {
            point[key]: kind
            for point in points
            for key, kind in CODE_KEYS.items()
            if isinstance(point.get(key), str)
        }
        return {name: kind for name, kind in named.items() if sources.is_own(name)}

    def copy_of(self, file: str) -> str:
        return f"files/{self.files.index(file) + 1}{Path(file).suffix}"

    def checked(self, task: Source, own: Mapping[str, Source]) -> Plan:
        """Refuses a mistake before anything is trained. Notes the files, and the ranges of whole numbers."""
        plan, tasks = self.model_copy(deep=True), []
        plan.code = {
            name: OwnCode(kind=kind, name=own[name].name, origin=own[name].origin)
            for name, kind in self.named_code().items()
        }
        for place, point in enumerate(self.points or self._extremes()):
            config = self.config(task, own, point, 0)
            if not place:
                config.check()
                _check_objective(self.objective, config)
            tasks.append(config.task)
            chosen = self.fixed | point
            named = [chosen.get(f"task.{key}") for key in settings.files(config.task)]
            if "vehicle" in chosen and catalogue.find(chosen["vehicle"]).parent != catalogue.PRESETS:
                named.append(chosen["vehicle"])
            plan.files += [file for file in named if file and file not in plan.files]
            for key, axis in plan.space.items():
                if isinstance(axis, Range):
                    axis.whole = isinstance(config.table().get(key), int)
        plan.same_reward = same_reward(tasks)
        if self.objective == "mean_return" and not plan.same_reward:
            raise InputError(
                "These points are paid by different rewards, so their returns cannot rank them. Rank by "
                "success_rate or by a physical measure, or vary `practice.…`, which changes training alone."
            )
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
    if isinstance(value, type):
        raise InputError(f'Other processes load {value.__name__}, so give it as "FILE.py:Class".')
    return str(value) if isinstance(value, Path) else value.tolist() if hasattr(value, "tolist") else value


def _range(key: str, text: str) -> Range:
    try:
        low, high = map(float, text.removeprefix("log:").split(".."))
    except ValueError:
        raise InputError(f"Give {key} as LOW..HIGH, as log:LOW..HIGH or as a list, not {text!r}.") from None
    log = text.startswith("log:")
    if not low < high or (log and low <= 0):
        start = ", from above zero" if log else ""
        raise InputError(f"The range {text} of {key} must rise{start}.")
    return Range(low=low, high=high, log=log)


def _check_objective(objective: str, config: Config) -> None:
    known = ["success_rate", "mean_return", *measure_names(config.task)]
    if objective not in known:
        raise unknown("measure", objective, known)
