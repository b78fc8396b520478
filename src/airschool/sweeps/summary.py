"""From finished trials to a ranking of points."""

import math
from typing import Any

from airschool.rollout.scores import across_seeds
from airschool.runs import wording
from airschool.runs.folder import Folder
from airschool.sweeps.plan import Plan


def merit(plan: Plan, trials: list[Folder]) -> float:
    """Higher is better. A point with a failed seed is the worst there is: its other seeds flatter it."""
    scores = [trial.result("selection") for trial in trials]
    values = [_worth(plan, score) for score in scores if score and score.get(plan.objective) is not None]
    return across_seeds(values)["iqm"] if len(values) == len(trials) else -math.inf


def _worth(plan: Plan, score: dict[str, Any]) -> float:
    # Success moves in steps of a thousandth and often ties, so the return settles what it cannot.
    tie_break = 1e-6 * math.asinh(score["mean_return"]) if plan.objective == "success_rate" else 0.0
    return (-1 if plan.minimise else 1) * score[plan.objective] + tie_break


def of_point(plan: Plan, place: int, trials: list[Folder]) -> dict[str, Any]:
    finished = [trial for trial in trials if trial.result("selection") is not None]
    results = [trial.result("evaluation") or {} for trial in finished]
    units = wording.measures(results[0]) if results else {}
    baseline = results[0]["baseline"] if results else None
    return {
        "number": place + 1,
        "settings": plan.points[place],
        "runs": [str(trial.path) for trial in finished],
        "units": units,
        "policy": {name: across_seeds([result["policy"][name] for result in results]) for name in units},
        "baseline": {name: baseline[name] for name in units} if baseline else None,
    }
