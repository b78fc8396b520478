"""From a run's folder, and the code that its user trusts, back to its config."""

from typing import Any, NamedTuple

from airschool.config.config import Config
from airschool.config.sources import Code, Trusted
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
        **origins(code),
    )


def changes(folder: Folder, code: Code) -> tuple[str, ...]:
    described = folder.description()
    trained_with = described.origin, described.learner_origin, described.network_origin
    return tuple(
        source.name
        for source, origin in zip(code, trained_with, strict=True)
        if source and source.origin and origin and source.origin.differs_from(origin)
    )


def origins(code: Code) -> dict[str, Any]:
    network = code.network.origin if code.network else None
    return {"origin": code.task.origin, "learner_origin": code.learner.origin, "network_origin": network}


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
    described = folder.description()
    with folder.reading("run.json"):
        table = described.settings | (files_of or folder).task_files()
        return Config.from_table(code, described.seed, table, "its settings")
