"""A policy and its baseline, flown on the same episodes."""

import math
import numbers
from typing import Any

import jax
import numpy as np

from airschool.control.controller import Controller
from airschool.core import tables
from airschool.core.errors import InputError
from airschool.core.trees import blank
from airschool.rollout import diagnosis, evaluation, scores
from airschool.rollout.neural import NeuralController, Watched
from airschool.runs import compiler
from airschool.runs.config import check_seed
from airschool.tasks.task import Task

BATCH = 1024  # Always the same, so that any number of episodes uses one program and bounded memory.
MANY_EPISODES = 30_000  # Past this, a faster program repays its slower compiling.
MAX_EPISODES = 10_000_000


class Comparison:
    """Compiles as soon as it is made, which lets that overlap with training."""

    def __init__(
        self,
        world: Task,
        policy: NeuralController,
        baseline: Controller | None,
        episodes: int = 0,
        batch: int = BATCH,
    ) -> None:
        self._world, self._baseline, self._batch = world, baseline, batch
        effort: compiler.Effort = "full" if episodes > MANY_EPISODES else "least"
        seeds = evaluation.seeds(0, batch)
        starts = blank(evaluation.begin, world, seeds)
        self._begin = compiler.prepare(evaluation.begin, world, seeds, effort="none")
        self._fly_policy = compiler.prepare(evaluation.fly, world, Watched(policy), starts, effort=effort)
        self._fly_baseline = (
            compiler.prepare(evaluation.fly, world, baseline, starts, effort=effort) if baseline else None
        )

    def run(self, policy: NeuralController, episodes: int, seed: int) -> dict[str, Any]:
        seeds = evaluation.seeds(seed, math.ceil(episodes / self._batch) * self._batch)

        def results(fly: Any, controller: Controller | None) -> evaluation.Results:
            batches = []
            for first in range(0, episodes, self._batch):
                batch = jax.tree.map(lambda words, first=first: words[first : first + self._batch], seeds)
                starts = self._begin.result()(self._world, batch)
                batches.append(jax.device_get(fly.result()(self._world, controller, starts)))
            return jax.tree.map(lambda *parts: np.concatenate(parts)[:episodes], *batches)

        ours = compiler.in_background(results, self._fly_policy, Watched(policy))
        theirs = (
            compiler.in_background(results, self._fly_baseline, self._baseline) if self._baseline else None
        )
        probed = {name: scores.by_episode(probe) for name, probe in ours.result().probes.items()}
        return {
            "episodes": episodes,
            "seed": seed,
            "policy": scores.score(ours.result()),
            "baseline": scores.score(theirs.result()) if theirs else None,
            "units": {name: measure.unit for name, measure in ours.result().measures.items()},
            "network": policy.policy.network.findings(tables.section(probed, "network")),
            "examples": scores.examples(ours.result()),
            "warnings": diagnosis.of_flights(ours.result(), self._world),
        }


def check_request(episodes: Any, seed: Any) -> tuple[int, int]:
    if not isinstance(episodes, numbers.Integral) or not 1 <= int(episodes) <= MAX_EPISODES:
        raise InputError(f"The number of episodes must be from 1 to {MAX_EPISODES:,}, not {episodes!r}.")
    return int(episodes), check_seed(seed)
