"""Tune the baseline's gains for a task, in the world that policies are scored in.

It prints an entry for `control/tunings.py`. The cross-entropy method searches for success and for the
task's own reward, on several vehicles and on episodes that no score uses.
"""

import argparse
import json

import jax
import numpy as np

from airschool.compiling import compiler
from airschool.config.resolving import resolve
from airschool.control.gains import Gains
from airschool.rollout import evaluation

POPULATION, ELITE, EPISODES, SEED = 24, 6, 64, 4242
VEHICLES = ["crazyflie", "x500", "racer-5in"]
SUCCESS_WORTH = 6.0  # of reward in every step


def is_gains(node):
    return isinstance(node, Gains)


def merits(task, baseline, starts, population):
    def merit(gains):
        tuned = jax.tree.map(lambda node: gains if is_gains(node) else node, baseline, is_leaf=is_gains)
        results = evaluation.fly(task, tuned, starts)
        return SUCCESS_WORTH * results.success.mean() + results.total_reward.mean() / task.time_limit

    return jax.vmap(merit)(population)


def cross_entropy(merits_of, first, deviation, generations):
    """The positive numbers of most merit. `deviation` is that of their logarithms, at the start."""
    generator, mean = np.random.default_rng(SEED), np.log(first)
    for generation in range(generations):
        logs = mean + deviation * generator.normal(size=(POPULATION, len(mean)))
        found = merits_of(np.exp(logs, dtype=np.float32), generation)
        elite = logs[np.argsort(-np.nan_to_num(found, nan=-np.inf))[:ELITE]]
        # Measured from the old mean, the deviation stays wide while the search is still moving.
        deviation = 0.7 * deviation + 0.3 * np.sqrt(((elite - mean) ** 2).mean(axis=0))
        mean = elite.mean(axis=0)
    return [float(f"{number:.3g}") for number in np.exp(mean)]


def tune(tasks, generations):
    first = next(node for node in jax.tree.leaves(tasks[0].baseline(), is_leaf=is_gains) if is_gains(node))
    deviation = np.full(len(first), 0.35)
    deviation[Gains._fields.index("least_lift")] = 0  # A higher one could not bring a light vehicle down.
    begin, score = compiler.jit(evaluation.begin, "none"), compiler.jit(merits, "less")

    def on_all(population, generation):
        gains, seeds = Gains(*population.T), evaluation.seeds(SEED + generation, EPISODES)
        return sum(np.asarray(score(task, task.baseline(), begin(task, seeds), gains)) for task in tasks)

    return Gains(*cross_entropy(on_all, first, deviation, generations))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task")
    parser.add_argument("--settings", type=json.loads, default={}, help="as JSON")
    parser.add_argument("--generations", type=int, default=50)
    arguments = parser.parse_args()
    vehicles = [None] if arguments.task == "adapt-any" else VEHICLES
    tasks = [resolve(arguments.task, vehicle=each, changes=arguments.settings).task for each in vehicles]
    print(tune(tasks, arguments.generations))


if __name__ == "__main__":
    main()
