"""A policy and its baseline, flown on the same episodes."""

import math
import numbers
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

import jax
import numpy as np

from airschool.compiling import compiler
from airschool.control.controller import Controller
from airschool.core import tables
from airschool.core.errors import InputError
from airschool.core.random import Seed, check_seed
from airschool.core.trees import blank
from airschool.rollout import evaluation
from airschool.rollout.computer import FlightComputer
from airschool.rollout.episode import Episode
from airschool.rollout.evaluation import Results
from airschool.scoring import diagnosis, scores
from airschool.scoring.watched import watched
from airschool.tasks.task import Task

BATCH = 1024  # Always the same, so that any number of episodes uses one program and bounded memory.
MANY_EPISODES = 30_000  # Past this, a faster program repays its slower compiling.
MAX_EPISODES = 10_000_000


class Comparison:
    """Compiles as soon as it is made, which lets that overlap with training."""

    def __init__(
        self,
        world: Task,
        computer: FlightComputer,
        baseline: Controller | None,
        episodes: int = 0,
        batch: int = BATCH,
        ahead: bool = False,
    ) -> None:
        """With `ahead`, the baseline flies the first batch of seed 0 at once, beside a short training."""
        self._world, self._baseline, self._batch = world, baseline, batch
        effort: compiler.Effort = "full" if episodes > MANY_EPISODES else "less"
        seeds = evaluation.seeds(0, batch)
        starts = blank(evaluation.begin, world, seeds)
        self._begin = compiler.prepare(evaluation.begin, world, seeds, effort="none")
        self._fly_policy = compiler.prepare(evaluation.fly, world, watched(computer), starts, effort=effort)
        if baseline:
            self._fly_baseline = compiler.prepare(
                evaluation.fly, world, baseline, starts, effort="none" if ahead else effort
            )
        self._ahead = None
        if baseline and ahead:
            self._ahead = compiler.in_background(
                lambda: self._results(self._fly_baseline, baseline, self._starts(seeds))
            )

    def run(
        self,
        computer: FlightComputer,
        episodes: int,
        seed: int,
        watch: Callable[[int, int], None] = lambda *_: None,
        metrics: Sequence[diagnosis.Row] = (),
    ) -> dict[str, Any]:
        """`watch` is told how many episodes of how many are done. `metrics` are those of training."""
        seeds, batches = evaluation.seeds(seed, math.ceil(episodes / self._batch) * self._batch), []
        for first in range(0, episodes, self._batch):
            batch = Seed(*(np.asarray(words)[first : first + self._batch] for words in seeds))
            batches.append(self._fly(computer, batch, self._ahead if (seed, first) == (0, 0) else None))
            watch(min(first + self._batch, episodes), episodes)
        ours, theirs = jax.tree.map(lambda *parts: np.concatenate(parts)[:episodes], *batches)
        probed = {name: scores.by_episode(probe) for name, probe in ours.probes.items()}
        return {
            "episodes": episodes,
            "seed": seed,
            "policy": scores.score(ours),
            "baseline": scores.score(theirs) if theirs else None,
            "units": {name: measure.unit for name, measure in ours.measures.items()},
            "network": computer.policy.network.findings(tables.section(probed, "network")),
            "examples": scores.examples(ours),
            "warnings": diagnosis.warnings(self._world, ours, theirs, metrics),
        }

    def _fly(
        self, computer: FlightComputer, seeds: Seed, theirs: Future[Results] | None
    ) -> tuple[Results, Results | None]:
        """The two fly side by side, on worker threads."""
        starts = self._starts(seeds)
        ours = compiler.in_background(self._results, self._fly_policy, watched(computer), starts)
        if self._baseline and not theirs:
            theirs = compiler.in_background(self._results, self._fly_baseline, self._baseline, starts)
        return ours.result(), theirs.result() if theirs else None

    def _starts(self, seeds: Seed) -> Episode:
        return self._begin.result()(self._world, seeds)

    def _results(
        self, program: Future[jax.stages.Compiled], controller: Controller, starts: Episode
    ) -> Results:
        return jax.device_get(program.result()(self._world, controller, starts))


def check_request(episodes: Any, seed: Any) -> tuple[int, int]:
    if not isinstance(episodes, numbers.Integral) or not 1 <= int(episodes) <= MAX_EPISODES:
        raise InputError(f"The number of episodes must be from 1 to {MAX_EPISODES:,}, not {episodes!r}.")
    return int(episodes), check_seed(seed)
