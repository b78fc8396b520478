"""Choosing each setting's value from the defaults, the recipe and what the user has asked for."""

import difflib
from pathlib import Path
from typing import Any

from airschool.config import sources
from airschool.config.config import Config, Table, build_task, check_task, with_inputs
from airschool.config.measured import world_of
from airschool.config.names import LEARNERS
from airschool.config.sources import Code, LearnerLike, Source, TaskLike
from airschool.core import settings, tables
from airschool.core.errors import InputError, unknown
from airschool.nets.policy import Architecture
from airschool.tasks.drone_task import DroneTask
from airschool.tasks.recipes import PLAIN, paced
from airschool.tasks.task import Task
from airschool.vehicles import catalogue
from airschool.vehicles.file import MultirotorFile
from airschool.vehicles.slot import empty_slots

_OF_ANY_NETWORK = {"kind", "widths", "features", "scale_inputs", "whiten"}


def resolve(
    task: TaskLike | Source,
    learner: LearnerLike | Source | None = None,
    vehicle: str | Path | None = None,
    seed: int | None = None,
    changes: Table | None = None,
    file: Path | None = None,
) -> Config:
    """Later sources win: defaults, the recipe, an object's own values, the file, the arguments."""
    source = sources.find("task", task)
    asked = (tables.read_toml(file) if file else {}) | tables.flatten(changes or {})
    filed_learner, filed_seed = asked.pop("learner.name", None), asked.pop("seed", 0)
    chosen = sources.find("learner", learner or filed_learner or _default_learner(source))
    code = Code(source, chosen, sources.own_network(asked.get("network.kind")))
    if code.network and (ignored := tables.section(asked, "network").keys() - _OF_ANY_NETWORK):
        raise InputError(
            f"{code.network.name} is given only network.widths, so network.{min(ignored)} would do nothing."
        )

    users = tables.flatten(
        {"task": settings.changed(source.template), "learner": settings.changed(chosen.template)}
    )
    users |= asked
    described, place = _vehicle(source, vehicle, users)
    implied = {
        key: value for key, value in described.items() if key.startswith("task.") and isinstance(value, str)
    }
    table = described | chosen.template.suggests | _recipe(code, implied | users) | users
    sags = "task.imperfections.sag", "practice.imperfections.sag"
    if {*sags} <= table.keys() - users.keys():
        # A recipe's practice is never easier than the flight that was measured.
        table[sags[1]] = max((table[key] for key in sags), key=max)
    config = Config.from_table(code, filed_seed if seed is None else seed, table, place)
    if not isinstance(config.task, DroneTask) or config.task.rate == _own_rate(config.task):
        return config
    # A recipe is written for its task's own rate.
    of_learner = tables.flatten({"learner": settings.values(config.learner)})
    followed = paced(of_learner, config.task.rate / _own_rate(config.task))
    return Config.from_table(code, config.seed, table | followed | users, place)


def resolve_task(task: TaskLike, vehicle: str | Path | None, changes: Table) -> Task:
    """The task alone, as it is scored."""
    source = sources.find("task", task)
    own = tables.flatten({"task": settings.changed(source.template)})
    asked = {
        key: value
        for key, value in tables.flatten(changes).items()
        if not key.startswith(("learner.", "network."))
    }
    described, place = _vehicle(source, vehicle, own | asked)
    recipe = _recipe(Code(source, sources.find("learner", _default_learner(source))), {})
    of_policy = {key: value for key, value in recipe.items() if key.startswith("task.")}
    built, _ = build_task(source, described | of_policy | own | asked, place)
    check_task(source, built)
    return with_inputs(built, _has_features(recipe | tables.flatten(changes)))


def usual_network(config: Config) -> Architecture:
    """What the task's default recipe would train on the same inputs."""
    code = Code(config.code.task, sources.find("learner", _default_learner(config.code.task)), None)
    kept = {
        key: value for key, value in config.table().items() if key.startswith(("task.", "network.features"))
    }
    return settings.configure(Architecture(), tables.section(_recipe(code, kept), "network"), "network")


def _own_rate(task: DroneTask) -> float:
    return settings.default_of(task.__dataclass_fields__["rate"])


def _default_learner(source: Source) -> str:
    recipes = source.template.recipes
    if not (isinstance(recipes, dict) and recipes and all(isinstance(one, dict) for one in recipes.values())):
        raise InputError(
            f"{source.name}.recipes must give each learner its settings, as in "
            '{"ppo": {"learner.iterations": 500}}.'
        )
    for name in (name.partition("+")[0] for name in recipes):
        if name not in LEARNERS and difflib.get_close_matches(name.lower(), LEARNERS, cutoff=0.8):
            raise unknown(f"learner in {source.name}.recipes:", name, LEARNERS)
    return next(iter(recipes)).partition("+")[0]


def _has_features(table: Table) -> bool:
    chosen = {key: value for key, value in tables.section(table, "network").items() if key == "features"}
    return settings.configure(Architecture(), chosen, "network").features


def _words(users: Table) -> set[str]:
    """What a recipe's variants are chosen by: the user's values that are words, and switches that are on."""
    switches = {key.rpartition(".")[2] for key, value in users.items() if value is True}
    return switches | {value for value in users.values() if isinstance(value, str)}


def _recipe(code: Code, users: Table) -> dict[str, Any]:
    """A recipe may choose what the policy is. Whatever else it changes in the task is for practice only."""
    task, learner = code.task.template, code.learner.name
    recipe = tables.flatten(task.recipes.get(learner, {}))
    if code.learner.origin and learner not in task.recipes:
        # How the inputs are scaled is a fact about the task, so a user's learner is told it too.
        usual = tables.flatten(next(iter(task.recipes.values())))
        recipe |= {key: value for key, value in usual.items() if key == "network.scale_inputs"}
    words = _words(users)
    if not _has_features(users):
        recipe, words = recipe | PLAIN, words | {"plain"}
    for name, variant in task.recipes.items():
        base, *needed = name.split("+")
        if base == learner and needed and words.issuperset(needed):
            recipe |= tables.flatten(variant)
    of_policy, known, table = settings.with_role(task, "policy"), settings.values(task), {}
    for key, value in recipe.items():
        section, _, name = key.partition(".")
        if section == "vehicle":
            raise InputError(f"A recipe cannot change the vehicle that is scored. Take {key} out of it.")
        if section not in ("task", "practice") or name in of_policy:
            table[key] = value
        elif f"task.{name}" not in users and (name in known or section == "task"):
            table[f"practice.{name}"] = value
    return table


def _vehicle(source: Source, vehicle: str | Path | None, asked: Table) -> tuple[dict[str, Any], str]:
    """The settings that come from the vehicle's file or that the task implies, and that file's name."""
    slots = empty_slots(source.template)
    implied = source.template.implied(asked)
    usual = implied.pop("vehicle", slots[0].default if slots else None)
    if not (vehicle := vehicle or usual):
        return implied, ""
    described = implied | tables.flatten({"vehicle": tables.read_toml(catalogue.find(vehicle))})
    own = tables.nest(tables.section({**described, **asked}, "vehicle"))
    if slots and slots[0].form is MultirotorFile and own.keys() & {"uncertainty", "measured"}:
        described |= world_of(MultirotorFile.parse(own, str(vehicle)), source.template, asked)
    return described, str(vehicle)
