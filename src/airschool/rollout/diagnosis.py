"""Saying in plain words what looks wrong with a training run."""

import numpy as np

from airschool.rollout.evaluation import Results
from airschool.rollout.scores import by_episode
from airschool.tasks.task import Task

SATURATED, JUMPY = 0.7, 0.15  # shares of the actions at a limit, and of their range crossed in a step


def of_flights(results: Results, task: Task) -> list[str]:
    found, time_limit = [], task.time_limit
    failed_early = ~results.success & (results.steps > 1) & (results.steps < time_limit)
    rate = (results.total_reward - results.last_reward) / np.maximum(results.steps - 1, 1)
    escaped = failed_early & (results.last_reward > rate * (time_limit - results.steps + 1)) & (rate < 0)
    others = results.total_reward[~failed_early]
    if escaped.mean() > 0.2 and (not others.size or results.total_reward[escaped].mean() > others.mean()):
        found.append(
            f"Crashing early pays better than flying: {escaped.mean():.0%} of episodes end early, and "
            "that costs them less than the steps they skip. Pay a constant for each step, or charge more "
            "for the ending."
        )
    if "saturation" in results.probes:
        saturation, jump = (by_episode(results.probes[name]).mean() for name in ("saturation", "jump"))
        if saturation > SATURATED and not task.saturates:
            found.append(
                f"The commands are saturated: {saturation:.0%} of them are at a limit. The vehicle may be "
                "too weak for the task, or effort may need a cost."
            )
        if jump > JUMPY:
            found.append(
                f"The commands jitter: they cross {jump:.0%} of their range at each step. Charge for "
                "changing them."
            )
    return found


def of_learning(rows: list[dict[str, float]], success_rate: float) -> list[str]:
    """Compares the first tenth of training with the last, by return and by the reward for a step."""

    def rose(values: list[float]) -> bool:
        tenth = max(2, len(values) // 10)
        early, late = np.array(values[:tenth]), np.array(values[-tenth:])
        return len(values) >= 4 and late.mean() - early.mean() > 3 * np.sqrt(
            (early.var() + late.var()) / tenth
        )

    rewards = [sum(value for name, value in row.items() if name.startswith("reward.")) for row in rows]
    if success_rate > 0.5 or rose(rewards) or rose([row["return"] for row in rows if "return" in row]):
        return []
    return [
        "Nothing was learned: the reward at the end of training is no higher than at the start. Train for "
        "longer, and check that the reward depends on the actions and that the observation shows enough."
    ]
