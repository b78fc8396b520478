"""From a run's folder, and the code that its user trusts, back to its config."""

from typing import Any, NamedTuple

import numpy as np

from airschool.config.config import Config, require_usable_jax
from airschool.config.sources import Code, Trusted
from airschool.core import settings
from airschool.core.errors import InputError
from airschool.runs import witness
from airschool.runs.folder import Description, Folder


class Provenance(NamedTuple):
    """How the code that a run was opened with stands to the code that it was trained with."""

    trusted: Trusted
    changed: tuple[str, ...] = ()  # the names of the classes whose files differ
    accepted: bool = False  # whether the user has said that this does no harm


def description_of(config: Config) -> Description:
    code = config.code
    return Description(
        task=code.task.name,
        learner=code.learner.name,
        seed=config.seed,
        settings=config.table(),
        **origins(config),
    )


def changes(folder: Folder, config: Config) -> tuple[str, ...]:
    """The names of the user's classes that are not as they were in training."""
    described, code = folder.description(), config.code
    trained_with = described.origin, described.learner_origin, described.network_origin
    edited = tuple(
        source.name
        for source, origin in zip(code, trained_with, strict=True)
        if source and source.origin and origin and source.origin.differs_from(origin)
    )
    if not edited and described.witness and not witness.agrees(config.task, described.witness):
        return (code.task.name,)
    return edited


def origins(config: Config) -> dict[str, Any]:
    """What a run notes of the user's code."""
    code = config.code
    return {
        "origin": code.task.origin,
        "learner_origin": code.learner.origin,
        "network_origin": code.network.origin if code.network else None,
        "witness": witness.of(config.task) if code.task.origin else None,
    }


def code_of(folder: Folder, trusted: Trusted) -> Code:
    described = folder.description()
    task = trusted.source("task", described.task, described.origin, folder.path)
    learner = trusted.source("learner", described.learner, described.learner_origin, folder.path)
    if not described.network_origin:
        return Code(task, learner)
    name = str(described.settings.get("network.kind"))
    return Code(task, learner, trusted.source("network", name, described.network_origin, folder.path))


def config_of(folder: Folder, code: Code, files_of: Folder | None = None) -> Config:
    """A teacher's copies of files are those of its student, `files_of`."""
    require_usable_jax()
    described = folder.description()
    with folder.reading("run.json"):
        table = described.settings | (files_of or folder).task_files()
        return Config.from_table(code, described.seed, table, "its settings")


def require_same_values(config: Config, folder: Folder) -> None:
    """A run has its own settings, so other values in the task object that opens it would be ignored."""
    kept = settings.values(config.task)
    for key, value in settings.changed(config.code.task.template).items():
        if not np.array_equal(value, kept[key]) and key not in settings.files(config.task):
            raise InputError(
                f"{folder.path} was trained with task.{key} = {kept[key]!r}, not {value!r}. Open it with the "
                "task's class, and give other conditions to `evaluate` or `fly` as `settings`."
            )
