"""Flying an export beside the policy that was scored. One that flies worse is never written."""

from typing import Any

import jax
import numpy as np

from airschool.compiling import compiler
from airschool.control.controller import Controller
from airschool.core.errors import AirschoolError
from airschool.export.job import Job
from airschool.rollout import evaluation
from airschool.rollout.evaluation import Results
from airschool.scoring import scores

EPISODES = 500
# An export is refused for a loss that is both beyond chance and larger than these.
SUCCESS_LOST, RETURN_LOST = 0.02, 0.05


def flown(job: Job, exported: Controller) -> dict[str, Any]:
    task = job.scored.task
    starts = compiler.jit(evaluation.begin, "none")(task, evaluation.seeds(0, EPISODES))
    fly = compiler.jit(evaluation.fly, "less")
    original = compiler.in_background(fly, task, job.scored, starts)
    ours, theirs = jax.device_get((fly(task, exported, starts), original.result()))
    if is_worse(ours, theirs):
        remedy = "Export it without --int8." if job.int8 else "Please report this as a fault in airschool."
        raise AirschoolError(
            f"The export flies worse than the policy, so it was not written. In {EPISODES} episodes it "
            f"succeeds in {ours.success.mean():.1%} against {theirs.success.mean():.1%}, and earns "
            f"{ours.total_reward.mean():.4g} against {theirs.total_reward.mean():.4g}. {remedy}"
        )
    units = {name: measure.unit for name, measure in ours.measures.items()}
    return {
        "episodes": EPISODES,
        "units": units,
        "export": scores.score(ours),
        "original": scores.score(theirs),
    }


def is_worse(export: Results, original: Results) -> bool:
    """The two flew the same episodes, so they are compared in pairs."""

    def lost(ours: np.ndarray, theirs: np.ndarray, allowed: float) -> bool:
        losses = theirs.astype(float) - ours
        return bool(losses.mean() > max(allowed, 3 * losses.std() / len(losses) ** 0.5))

    scale = float(abs(original.total_reward).mean())
    return lost(export.success, original.success, SUCCESS_LOST) or lost(
        export.total_reward, original.total_reward, RETURN_LOST * scale
    )
