"""Train the default recipes, and check each score against the table in docs/results.md."""

import argparse
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from recipes import EVALUATION_SEED

import airschool
from airschool.config.names import TASKS

RESULTS = Path(__file__).parents[1] / "docs/results.md"
QUICK = 13.0  # s of learning
# Another processor gives other weights, so a score may be this far outside the range of the seeds.
SUCCESS_SLACK, ERROR_SLACK, OTHER_SLACK = 0.03, 0.5, 0.02


class Promise(NamedTuple):
    seconds: float
    limits: dict[str, tuple[float, float]]  # for each measure


def span(text):
    numbers = [float(number.replace(",", "")) for number in re.findall(r"\d[\d,]*(?:\.\d+)?", text)]
    return numbers[0], numbers[-1]


def promises():
    section = RESULTS.read_text(encoding="utf-8").split("## The default recipes")[1].split("\n## ")[0]
    found = {}
    for task, learning, success, measure in re.findall(
        r"^\| `([\w-]+)`[^|]*\|(.*?)\|(.*?)\|(.*?)\|", section, re.M
    ):
        name, (low, high) = re.match(r"\D*", measure)[0].strip().lower().replace(" ", "_"), span(measure)
        if measure.strip().endswith("mm"):
            limits = {name: (0.0, high / 1000 * (1 + ERROR_SLACK))}
        else:
            limits = {name: (low * (1 - OTHER_SLACK), high * (1 + OTHER_SLACK))}
        if success.strip():
            limits["success_rate"] = span(success)[0] / 100 - SUCCESS_SLACK, 1.0
        found[task] = Promise(span(learning)[1], limits)
    return found


def broken(promise, score):
    """The measures that are outside their limits, in words."""
    return [
        f"{name} is {score[name]:.4g}, not from {low:.4g} to {high:.4g}"
        for name, (low, high) in promise.limits.items()
        if not low <= score[name] <= high
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=[*TASKS])
    parser.add_argument("--quick", action="store_true", help=f"only those that learn within {QUICK:g} s")
    parser.add_argument("--seed", type=int, default=100)
    arguments, table, failures = parser.parse_args(), promises(), 0
    for task in arguments.tasks:
        if arguments.quick and table[task].seconds > QUICK:
            continue
        with tempfile.TemporaryDirectory() as folder:
            run = airschool.train(task, seed=arguments.seed, out=folder)
            score, seconds = run.evaluate(seed=EVALUATION_SEED)["policy"], run.progress.seconds
        faults = broken(table[task], score)
        figures = ", ".join(f"{name} {score[name]:.4g}" for name in table[task].limits)
        print(f"{task}: {figures}, in {seconds:.3g} s. {'; '.join(faults) or 'As published'}.", flush=True)
        failures += bool(faults)
    raise SystemExit(f"{failures} of the recipes no longer reach their scores." if failures else 0)


if __name__ == "__main__":
    main()
