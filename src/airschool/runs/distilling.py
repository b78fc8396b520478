"""The run of a small student, made from the run of its teacher."""

import bisect
import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from airschool.core import tables
from airschool.core.errors import InputError
from airschool.runs.config import Config
from airschool.runs.run import Run

SHARE = 1 / 4  # of the teacher's weights


def student_of(
    teacher: Run, out: str | Path | None, settings: Mapping[str, Any], seed: int | None = None
) -> Run:
    """An untrained run on the teacher's task. Its network is the widest with a quarter of the weights."""
    config, changes = teacher.config, tables.flatten(settings)
    for key in changes:
        if not key.startswith(("learner.", "network.")):
            raise InputError(
                f"A student has its teacher's task, so {key} cannot be set. Set `network.…` or `learner.…`."
            )
    allowed = SHARE * _weights(teacher.controller().policy.network)
    inherited = {key: value for key, value in config.table().items() if not key.startswith("learner.")}
    inherited |= {"network.dropout": 0.0, "network.normalisation": "none"} | config.learner.student_network()
    student = Config.from_table(
        config.source, "distill", config.seed if seed is None else seed, inherited | changes, "its settings"
    )
    if "network.widths" not in changes:
        widest = student.network.widths

        def narrowed(width: int) -> Config:
            network = dataclasses.replace(student.network, widths=tuple(min(each, width) for each in widest))
            return dataclasses.replace(student, network=network)

        choices = range(1, max(widest, default=1) + 1)
        student = narrowed(
            max(
                1,
                bisect.bisect(
                    choices, allowed, key=lambda width: _weights(narrowed(width).untrained_policy().network)
                ),
            )
        )
    return Run.create(student, out, teacher)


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


def _weights(network: Any) -> int:
    return sum(map(np.size, jax.tree.leaves(network)))
