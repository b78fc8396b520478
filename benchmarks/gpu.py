"""Check a GPU's results against the CPU's, and time both."""

import argparse
import concurrent.futures
import multiprocessing
import os
import statistics
import time
from pathlib import Path

import jax
import numpy as np
import workloads

import airschool
from airschool.compiling import compiler, devices
from airschool.config.names import TASKS
from airschool.config.resolving import resolve
from airschool.learners.replay import set_apart
from airschool.rollout import evaluation
from airschool.runs import driver

TRAINED = Path(__file__).parents[1] / "tests/data/trained"
ROUNDS = 5
LEARNING = [
    *(("hover", "bptt", {"learner.envs": envs}) for envs in (64, 256, 1024, 4096)),
    *(("hover", "ppo", {"learner.envs": envs}) for envs in (384, 1536)),
    *(("hover", "ppo", {"learner.device": "gpu", "learner.envs": envs}) for envs in (8192, 32768)),
    ("hover", "td3", {}),
    ("hover", "td3", {"network.widths": (256, 256)}),
    ("hover", "es", {}),
    *((task, None, {}) for task in ("adapt-any", "pursuit", "herd-one", "herd")),
]


def both():
    return devices.cpu(), devices.gpu()


def flown(name):
    """A kept policy, or else the task's baseline, on the same 1,024 episodes on each device."""
    if (TRAINED / name).exists():
        run = airschool.load(TRAINED / name)
        task, controller, who = run.config.task, run.controller(), "policy"
    else:
        task = resolve(name).task
        controller, who = task.baseline(), "baseline"

    def fly(task, controller, seeds):
        return evaluation.fly(task, controller, evaluation.begin(task, seeds))

    arguments = task, controller, evaluation.seeds(2027, 1024)
    programs = [compiler.prepare(fly, *arguments, effort="less", device=device) for device in both()]
    cpu, gpu = jax.device_get([program.result()(*arguments) for program in programs])
    gap = np.median(abs(gpu.total_reward - cpu.total_reward) / np.maximum(abs(cpu.total_reward), 1))
    return (
        f"| {name}, {who} | {cpu.success.sum()}, {gpu.success.sum()} "
        f"| {cpu.total_reward.mean():.6g}, {gpu.total_reward.mean():.6g} | {gap:.0e} |"
    )


def agreement():
    print("| Task | Successes: CPU, GPU | Mean return | Median relative gap in a return |\n|---|---|---|---|")
    with concurrent.futures.ProcessPoolExecutor(8, multiprocessing.get_context("spawn")) as pool:
        for row in pool.map(flown, sorted({*TASKS, *(run.name for run in TRAINED.iterdir())})):
            print(row, flush=True)


def rate(job, seconds=0.1):
    started, steps = time.perf_counter(), 0
    while time.perf_counter() - started < seconds:
        steps += job()
    return steps / (time.perf_counter() - started)


def in_turn(*jobs):
    """Million steps a second of each: the median and range of interleaved rounds, after two to warm up."""
    rounds = [[rate(job) / 1e6 for job in jobs] for _ in range(ROUNDS + 2)][2:]
    return " | ".join(
        f"{statistics.median(rates):.4g} ({min(rates):.4g} to {max(rates):.4g})"
        for rates in zip(*rounds, strict=True)
    )


def physics():
    print("| Vehicles | airschool, M steps/s | Crazyflow |\n|---|---|---|")
    for vehicles in 2**14, 2**17, 2**20:
        jobs = workloads.airschool_physics(vehicles, "gpu"), workloads.crazyflow_physics(vehicles, "gpu")
        print(f"| {vehicles:,} | {in_turn(*jobs)} |", flush=True)


def iteration(task, learner, settings, device):
    """Starts compiling the training driver's own program. Returns a job that runs it once."""
    config = resolve(task, learner, None, 0, settings)
    fixed = jax.device_put((config.learner, config.practice), device)
    state = set_apart(config.initial_state())
    program = compiler.prepare(driver.iterate, *fixed, *state, 0.0, donate=(2,), device=device)

    def job():
        nonlocal state
        state, metrics = program.result()(*fixed, *state, 0.0)
        return int(jax.device_get(metrics)["steps"])

    return job


def learning():
    print("| Learning | CPU, M steps/s | GPU |\n|---|---|---|")
    compiler._compilers = concurrent.futures.ThreadPoolExecutor(os.cpu_count())
    jobs = [[iteration(*row, device) for device in both()] for row in LEARNING]
    compiler._compilers.shutdown()  # Nothing is timed while anything compiles.
    for row, pair in zip(LEARNING, jobs, strict=True):
        print(f"| {row} | {in_turn(*pair)} |", flush=True)


def main():
    groups = {group.__name__: group for group in (agreement, physics, learning)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=[*groups], help=f"some of: {', '.join(groups)}")
    chosen = parser.parse_args().groups
    os.environ |= devices.SHARING
    if not devices.gpu():
        parser.error("JAX finds no GPU")
    for group in chosen:
        groups[group]()


if __name__ == "__main__":
    main()
