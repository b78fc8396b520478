"""Tune the baseline of `pursuit`: its tracker and its guidance together, on episodes that no score uses."""

import argparse
import json

import equinox as eqx
import jax
import numpy as np
from tune_baseline import SEED, cross_entropy

from airschool.compiling import compiler
from airschool.config.resolving import resolve
from airschool.rollout import evaluation

EPISODES = 64
OF_TRACKER = "memory", "floor", "surround", "gate", "area", "smoothing"
OF_GUIDANCE = "constant", "speed", "gain", "homing", "centring"


def numbers_of(baseline):
    tracker = [getattr(baseline.task.tracker, name) for name in OF_TRACKER]
    return tracker + [getattr(baseline, name) for name in OF_GUIDANCE]


def merit(task, baseline, starts, numbers):
    results = evaluation.fly(task, eqx.tree_at(numbers_of, baseline, [*numbers]), starts)
    return results.success.mean() - 0.2 * results.steps.mean() / task.time_limit


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--settings", type=json.loads, default={}, help="as JSON")
    parser.add_argument("--generations", type=int, default=30)
    arguments = parser.parse_args()
    task = resolve("pursuit", changes=arguments.settings).task
    baseline, begin, score = task.baseline(), compiler.jit(evaluation.begin, "none"), compiler.jit(merit)

    def merits(population, generation):
        starts = begin(task, evaluation.seeds(SEED + generation, EPISODES))
        found = jax.device_get([score(task, baseline, starts, numbers) for numbers in population])
        print(f"generation {generation}: mean merit {np.mean(found):.3f}", flush=True)
        return np.array(found)

    first = numbers_of(baseline)
    best = cross_entropy(merits, first, np.full(len(first), 0.6), arguments.generations)
    print(dict(zip(OF_TRACKER + OF_GUIDANCE, best, strict=True)))


if __name__ == "__main__":
    main()
