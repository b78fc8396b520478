"""The run of a small student, made from the run of its teacher."""

import bisect
import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from airschool.config import sources
from airschool.config.config import Config
from airschool.config.sources import Code
from airschool.core import tables
from airschool.core.errors import InputError
from airschool.nets.layers import count_weights
from airschool.runs.run import Run

SHARE = 1 / 4  # of the teacher's weights


def student_of(
    teacher: Run, out: str | Path | None, settings: Mapping[str, Any], seed: int | None = None
) -> Run:
    """An untrained run on the teacher's task. Its network is the widest with a quarter of the weights."""
    teacher.require_unchanged("distilled")
    teacher.warn_if_unfinished()
    config, changes = teacher.config, tables.flatten(settings)
    for key in changes:
        if not key.startswith(("learner.", "network.")):
            raise InputError(
                f"A student has its teacher's task, so {key} cannot be set. Set `network.…` or `learner.…`."
            )
    table = {key: value for key, value in config.table().items() if not key.startswith("learner.")}
    table |= (
        {"network.dropout": 0.0, "network.normalisation": "none"} | config.learner.student_network() | changes
    )
    network = config.code.network
    if table["network.kind"] != config.network.name:
        network = sources.own_network(table["network.kind"])
    code = Code(config.code.task, sources.built_in("learner", "distill"), network)
    student = Config.from_table(code, config.seed if seed is None else seed, table, "its settings")
    if "network.widths" not in changes:
        student = _widest(student, SHARE * count_weights(teacher.controller().policy.network))
    return Run.create(student, out, teacher)


def _widest(student: Config, most_weights: float) -> Config:
    def narrowed(width: int) -> Config:
        widths = tuple(min(each, width) for each in student.network.widths)
        return dataclasses.replace(student, network=dataclasses.replace(student.network, widths=widths))

    def weights(width: int) -> int:
        return count_weights(narrowed(width).untrained_policy().network)

    choices = range(1, max(student.network.widths, default=1) + 1)
    return narrowed(max(1, bisect.bisect(choices, most_weights, key=weights)))


def distill(
    teacher: Run,
    *,
    out: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
) -> Run:
    """Train a small student on a run's policy. The arguments are those of `airschool distill`."""
    run = student_of(teacher, out, settings or {}, seed)
    run.train()
    return run
