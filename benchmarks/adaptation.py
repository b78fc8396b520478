"""The thesis's comparison on `adapt`: six controllers, at four ranges and under each fault.

Writes a table and a plot. Runs are kept in the output folder, so a second call only scores them.
"""

import argparse
from pathlib import Path

import jax
import matplotlib.pyplot as plt
import numpy as np
from jax.flatten_util import ravel_pytree
from scipy import stats

import airschool
from airschool.compiling import compiler
from airschool.core.random import Random, Seed
from airschool.core.vector import ZERO, Vector
from airschool.learners.extractor import told
from airschool.rollout import evaluation
from airschool.rollout.computer import FlightComputer
from airschool.scoring.scores import by_episode
from airschool.vehicles.body import Body
from airschool.vehicles.multirotor import MultirotorState

EPISODES, EVALUATION_SEED = 1000, 2027
FEED_FORWARD = {"network.kind": "mlp", "network.widths": (64, 64)}
RECIPES = {
    "feed-forward, nominal": (
        "bptt",
        FEED_FORWARD | {"task.randomise.range": 0.0, "task.rehearsed_faults": 0.0},
    ),
    "feed-forward, randomised": ("bptt", FEED_FORWARD),
    "recurrent": ("bptt", {}),
    "extractor": ("extractor", {}),
}
# The thesis's evaluation moves the centre of mass by the whole range; its training, by a third.
CONDITIONS = {
    **{
        f"{share:.0%}": {"task.randomise.range": share, "task.randomise.centre_of_mass": 1.0}
        for share in (0.0, 0.1, 0.2, 0.3)
    },
    "as trained": {"task.randomise.range": 0.3},
    **{
        kind: {"task.randomise.range": 0.0, "task.fault.kind": kind}
        for kind in ("motor", "propeller", "payload")
    },
}


def trained(name, seed, out):
    learner, settings = RECIPES[name]
    folder = out / f"{name.replace(', ', '-')}-{seed}"
    if not folder.exists():
        return airschool.train("adapt", learner=learner, seed=seed, settings=settings, out=folder)
    run = airschool.load(folder)
    if run.progress.iterations < run.config.learner.iterations:
        run.train()
    return run


def flown(world, controller):
    starts = compiler.jit(evaluation.begin, "less")(world, evaluation.seeds(EVALUATION_SEED, EPISODES))
    return jax.device_get(compiler.jit(evaluation.fly, "less")(world, controller, starts))


def figures(results):
    measures = {name: by_episode(measure) for name, measure in results.measures.items()}
    found = {
        "success, %": 100 * results.success.mean(),
        "final error, mm": 1000 * np.median(measures["final_error"]),
    }
    if "recovery_time" in measures:
        late = np.where(results.endings["time_limit"], measures["recovery_time"], np.inf)
        found["back within 5 cm in 2 s, %"] = 100 * np.mean(late <= 2)
    return found


def interval(values):
    """The mean, and half of its 95% interval across seeds."""
    spread = stats.sem(values) * stats.t.ppf(0.975, len(values) - 1) if len(values) > 1 else 0.0
    return np.mean(values), spread


def invisible_changes(task):
    """The combinations of the 15 quantities that least change one step of flight, from any state."""
    state = task.reset(Random(Seed()))
    nominal, unflatten = ravel_pytree(jax.tree.map(lambda leaf: 0.0 * leaf, state.drone.variation))

    def response(changes, sample):
        body = Body(velocity=Vector(*sample[:3]), body_rate=Vector(*3 * sample[3:6]))
        speeds, command = (Vector(*0.67 + 0.15 * part) for part in (sample[6:10], sample[10:]))
        vehicle = unflatten(changes)._replace(drag=0.0).apply(task.vehicle)
        after = vehicle.step(MultirotorState(body, speeds), command, ZERO, task.period).body
        return Vector(
            *(after.velocity / task.noise.velocity), *(after.body_rate / task.noise.body_rate)
        ).array()

    def labels(changes):
        return task.dynamics(state | {"drone": state.drone._replace(variation=unflatten(changes))})

    samples = np.random.default_rng(0).uniform(-1, 1, (500, 14))
    slopes = jax.jit(jax.vmap(jax.jacfwd(response), (None, 0)))(nominal, samples).reshape(-1, len(nominal))
    rows = jax.vmap(labels)(0.01 * np.eye(len(nominal)))  # They are linear in the changes.
    _, strengths, directions = np.linalg.svd(slopes @ np.linalg.pinv(np.stack([*rows.values()])), False)
    for strength, direction in zip(strengths[::-1][:4], directions[::-1], strict=False):
        parts = ", ".join(
            f"{name} {share:+.2f}" for name, share in zip(rows, direction, strict=True) if abs(share) > 0.15
        )
        print(f"{strength / strengths[0]:.1e} of the strongest effect: {parts}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/adaptation"))
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    runs = {
        name: [trained(name, 100 + seed, arguments.out) for seed in range(arguments.seeds)]
        for name in RECIPES
    }
    config, scores = runs["recurrent"][0].config, {}
    for condition, settings in CONDITIONS.items():
        world = config.world(settings)
        teachers = [
            FlightComputer(told(run.config.task), run.controller().policy.network.actor)
            for run in runs["extractor"]
        ]
        flights = {
            "model-based, nominal": [(world, config.task.baseline())],
            **{name: [(world, run.controller()) for run in group] for name, group in runs.items()},
            "given the truth": [(told(world), teacher) for teacher in teachers],
        }
        for name, group in flights.items():
            found = [figures(flown(*flight)) for flight in group]
            for figure in found[0]:
                scores.setdefault(figure, {}).setdefault(name, {})[condition] = interval(
                    [each[figure] for each in found]
                )

    lines = []
    _, plots = plt.subplots(len(scores), figsize=(10, 9), layout="constrained")
    for plot, (figure, rows) in zip(plots, scores.items(), strict=True):
        columns = [*rows["recurrent"]]
        lines += ["", f"| {figure} | {' | '.join(columns)} |", "|---" * (1 + len(columns)) + "|"]
        for index, (name, row) in enumerate(rows.items()):
            cells = (
                f"{mean:.1f}" + (f" ± {spread:.1f}" if spread >= 0.05 else "")
                for mean, spread in row.values()
            )
            lines.append(f"| {name} | {' | '.join(cells)} |")
            means, spreads = np.transpose([*row.values()])
            plot.bar(np.arange(len(row)) + 0.14 * (index - 2.5), means, 0.14, yerr=spreads, label=name)
        plot.set(xticks=range(len(columns)), xticklabels=columns, ylabel=figure)
    plots[1].set(yscale="log")
    plots[0].legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
    plt.savefig(arguments.out / "adaptation.png", dpi=90)
    (arguments.out / "adaptation.md").write_text("\n".join(lines), encoding="utf-8")
    print("\n".join(lines))
    print(runs["extractor"][0].evaluate(seed=EVALUATION_SEED)["network"])
    invisible_changes(config.task)


if __name__ == "__main__":
    main()
