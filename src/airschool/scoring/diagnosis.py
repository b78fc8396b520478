"""Saying in plain words what looks wrong with a training run."""

from collections.abc import Sequence

import numpy as np

from airschool.core.actions import Continuous
from airschool.rollout.evaluation import Results
from airschool.scoring.scores import by_episode
from airschool.tasks.drone_task import DroneTask
from airschool.tasks.task import Task

SATURATED, JUMPY = 0.7, 0.15  # shares of the actions at a limit, and of their range crossed in a step
POOR = 0.5  # the success rate below which the failures are explained
ROCKING = 0.25  # of the episodes, with an RMS rate of over half of the limit
AT_ONCE = 2  # steps, within which no policy could have kept an episode going

Row = dict[str, float]


def warnings(task: Task, policy: Results, baseline: Results | None, rows: Sequence[Row] = ()) -> list[str]:
    """`rows` are the metrics of training, if it has just ended."""
    found = of_failures(policy, task) + of_flights(policy, task)
    if policy.success.mean() < POOR and baseline and baseline.success.mean() < POOR:
        found.append(
            f"The baseline succeeds in only {baseline.success.mean():.0%} too, so the task may ask too much."
        )
    if rows and policy.success.mean() <= POOR and np.median(policy.steps) > AT_ONCE and not _learned(rows):
        found.append(
            "Nothing was learned: the reward at the end of training is no higher than at the start. Train "
            "for longer, and check that the reward depends on the actions and that the observation shows "
            "enough. `bptt` also needs a reward that changes smoothly, since a step has no gradient."
        )
    return found


def of_failures(results: Results, task: Task) -> list[str]:
    """How most of the failures ended, where they are most of the episodes or had no chance."""
    if type(task).at_goal is Task.at_goal:
        return ["The task has no `at_goal`, so no episode counts as a success. Add one to measure success."]
    failed = ~results.success
    at_goal = results.held > 0
    doomed = failed & ~at_goal & (results.steps <= AT_ONCE) & (task.time_limit > AT_ONCE)
    found = []
    if doomed.mean() > 0.05:
        found.append(
            f"{doomed.mean():.0%} of episodes end as `{_commonest(results, doomed)}` within {AT_ONCE} steps, "
            "before any policy could act. More training cannot help: move the start away from that ending."
        )
    if results.success.mean() >= POOR or (failed & ~doomed).mean() < 0.05:
        return found
    name = _commonest(results, failed & ~doomed)
    those = failed & ~doomed & results.endings[name]
    if at_goal[those].mean() > 0.5 and name == "time_limit":
        cause = f"at the goal, but before it has held for {task.hold:g} s. Lower `hold`, give it more time, "
        cause += "or widen its tolerance"
    elif at_goal[those].mean() > 0.5:
        cause = "at the goal, where that ending counts as a failure. If it means arriving, set "
        cause += f'`goal_endings = ("{name}",)`'
    elif name == "time_limit":
        cause = (
            "away from the goal. Check that the reward is highest where `at_goal` is true, and that the "
            "episode is long enough; then train for longer"
        )
        if isinstance(task, DroneTask):
            cause += ". A drone is at its goal only when it is also calm and on its heading"
    elif name == "diverged":
        cause = "because the reward stopped being a finite number. Look for a value that grows without limit"
    else:
        cause = f"typically after {np.median(results.steps[those]) * task.period:.3g} s. "
        cause += "Give the reward a cost that grows as that nears, or train for longer"
        if name not in ("crashed", "strayed"):
            cause += ". If that ending is the goal, make `at_goal` true there"
    return [*found, f"{those.mean():.0%} of episodes fail, ending as `{name}`: {cause}."]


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
    if isinstance(task, DroneTask) and task.hold and "rocking" in results.measures:
        rocking = by_episode(results.measures["rocking"])
        if (share := (np.isfinite(rocking) & (rocking > task.rocking_limit / 2)).mean()) > ROCKING:
            found.append(
                f"The vehicle rocks in {share:.0%} of episodes, and that counts against success. Train with "
                "at least the delay and the estimator of this world, or raise `task.reward.spin`."
            )
    if isinstance(task.actions, Continuous):
        saturation, jump = (by_episode(results.probes[name]).mean() for name in ("saturation", "jump"))
        if saturation > SATURATED and not task.actions.saturates:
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


def _commonest(results: Results, among: np.ndarray) -> str:
    return max(results.endings, key=lambda name: int(results.endings[name][among].sum()))


def _learned(rows: Sequence[Row]) -> bool:
    """Compares the first tenth of training with the last, by the reward for a step and by return."""
    rewards = [sum(value for name, value in row.items() if name.startswith("reward.")) for row in rows]
    return _rose(rewards) or _rose([row["return"] for row in rows if "return" in row])


def _rose(values: list[float]) -> bool:
    if len(values) < 4:
        return False
    tenth = max(2, len(values) // 10)
    early, late = np.array(values[:tenth]), np.array(values[-tenth:])
    standard_error = np.sqrt((early.var() + late.var()) / tenth)
    return bool(late.mean() - early.mean() > 3 * standard_error)
