"""From finished trials to a ranking of points."""

import math
from typing import Any

from airschool.runs.folder import Folder
from airschool.scoring import wording
from airschool.scoring.scores import across_seeds
from airschool.sweeps.plan import Plan


def is_finished(trial: Folder) -> bool:
    return trial.result("selection") is not None and bool(trial.result("evaluation"))


def objective(plan: Plan) -> str:
    """A sweep of format 1 may have been asked to rank by returns that cannot be compared."""
    return "success_rate" if plan.objective == "mean_return" and plan.same_reward is False else plan.objective


def merit(plan: Plan, trials: list[Folder]) -> float:
    """Higher is better. A point with a failed seed is the worst there is: its other seeds flatter it."""
    scores = [trial.result("selection") for trial in trials]
    values = [_worth(plan, score) for score in scores if score and score.get(objective(plan)) is not None]
    return across_seeds(values)["iqm"] if len(values) == len(trials) else -math.inf


def _worth(plan: Plan, score: dict[str, Any]) -> float:
    name = objective(plan)
    worth = -score[name] if plan.minimise and name == plan.objective else score[name]
    # Success moves in steps of a thousandth and often ties, so the return settles what it cannot.
    if name == "success_rate" and plan.same_reward:
        worth += 1e-6 * math.asinh(score["mean_return"])
    return worth


def of_point(plan: Plan, place: int, trials: list[Folder]) -> dict[str, Any]:
    finished = [*filter(is_finished, trials)]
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
