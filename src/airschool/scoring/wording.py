"""Scores in words, the same on the command line as in the report. It does not import JAX."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

Score = Mapping[str, Any]

OVER_SEEDS = (
    "Each figure is the interquartile mean over seeds, with its 95% bootstrap interval, which is too narrow "
    "with fewer than about ten."
)
UNLIKE_REWARDS = "These runs are paid by different rewards, so their returns are not compared."


def number(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.1f}" if abs(value) >= 100 else f"{value:.3g}"
    return "-" if value is None else str(value)


def percentage(share: float) -> str:
    """Rounded down, so that a single failure never shows as 100%."""
    return f"{math.floor(share * 1000 + 1e-4) / 10:.1f}%"


def figure(measure: str, value: float | None, interval: Sequence[float] | None = None) -> str:
    form: Any = percentage if measure == "success_rate" and value is not None else number
    return form(value) + (f" ({form(interval[0])} to {form(interval[1])})" if interval else "")


def label(name: str, unit: str) -> str:
    words = "success" if name == "success_rate" else name.replace("_", " ")
    return f"{words} ({unit})" if unit else words


def measures(result: Score) -> dict[str, str]:
    """Each one's unit, in the order in which they are shown."""
    return {"success_rate": ""} | result["units"] | {"mean_return": ""}


def players(result: Score) -> list[str]:
    return [who for who in ("policy", "baseline", "original", "export") if result.get(who)]


def table(result: Score, intervals: bool = False) -> list[list[str]]:
    """A row for each measure and ending, with a column for the policy and one for any baseline."""

    def cell(score: Score, name: str) -> str:
        return figure(name, score[name], score["intervals"][name] if intervals else None)

    scores, rows = [result[who] for who in players(result)], []
    for name, unit in measures(result).items():
        rows.append([label(name, unit), *(cell(score, name) for score in scores)])
    for ending in scores[0]["endings"]:
        if any(counts := [score["endings"][ending] for score in scores]):
            rows.append([f"ended: {ending.replace('_', ' ')}", *map(str, counts)])
    return rows


def verdict(result: Score) -> str:
    """One is said to be ahead only where their 95% intervals do not meet."""
    ours, theirs = result["policy"], result["baseline"]
    text = (
        f"The policy succeeds in {percentage(ours['success_rate'])} of {result['episodes']:,} unseen episodes"
    )
    if not theirs:
        return f"{text}. The task has no baseline to compare with."
    (low, high), (their_low, their_high) = (score["intervals"]["success_rate"] for score in (ours, theirs))
    judgement = (
        "The policy is ahead."
        if low > their_high
        else "The baseline is ahead."
        if high < their_low
        else "By success, these episodes cannot tell them apart."
    )
    return f"{text}, and the baseline in {percentage(theirs['success_rate'])}. {judgement}"


def unfinished(result: Score) -> str:
    """What to say before the scores of a policy whose training was stopped, or else nothing."""
    if not result.get("unfinished"):
        return ""
    return "Unfinished: training stopped after {iterations:,} of {of:,} iterations.".format(
        **result["unfinished"]
    )


def network(findings: Score) -> list[str]:
    lines = ["The network has {weights:,} weights, and does {multiply_adds:,} multiply-adds a step."]
    if "spikes" in findings:
        lines.append(
            "Its {neurons} neurons fire {spikes:.1f} spikes a step ({firing_share:.1%}), for "
            "{synaptic_operations:,.0f} synaptic operations."
        )
    if "mlp_multiply_adds" in findings:
        lines.append("The task's default network does {mlp_multiply_adds:,} multiply-adds a step.")
    lines = [line.format(**findings) for line in lines]
    if "estimate_error" in findings:
        errors = (f"{name} {error:.2f}" for name, error in findings["estimate_error"].items())
        lines.append(
            f"RMS error of the last estimate, where each quantity spans -1 to 1: {', '.join(errors)}."
        )
        if findings["unresolved"]:
            lines.append(f"Flight hardly tells these from the others: {', '.join(findings['unresolved'])}.")
    return lines


def margins(result: Score) -> list[list[str]]:
    """A heading, then a row for each stress: the level at which success falls below 90%."""

    def cell(found: Score) -> str:
        if found["limit"] is None:
            return f"over {number(found['levels'][-1])}"
        return f"{found['limit']:.2g}" if len(found["levels"]) > 1 else "under 90% already"

    stresses = result["stresses"]
    whose = players(next(iter(stresses.values())))
    return [["added, until success is under 90%", *whose]] + [
        [
            label(name, found["unit"]),
            *(cell(found[who]) for who in whose),
        ]
        for name, found in stresses.items()
    ]


def firmware_table(result: Score) -> list[list[str]]:
    """One flight of `sitl` by the policy, and one by the firmware's own controller."""
    scores = result["policy"], result["baseline"]
    rows = [
        ["one simulated flight each", "policy", "PX4's own" if result["firmware"] == "px4" else "stock PID"]
    ]
    rows += [
        [label(name, unit), *(number(each[name]) for each in scores)]
        for name, unit in result["units"].items()
    ]
    return rows + [
        [name, *(each[name] for each in scores)] for name in ("modes", "ending") if name in scores[0]
    ]


def firmware_notes(result: Score) -> list[str]:
    source = "motion capture" if result["positioning"] == "mocap" else "satellites"
    lines = [
        f"The firmware's estimator had {source}, and errors are against its estimate unless they are called "
        "true. Its controller has its stock gains, but for any that are named below. "
        "Nothing here has flown on real hardware."
    ]
    if result["raptor"]:
        lines.append(f"The policy is {result['raptor']}, in mc_raptor.")
    if result["settings"]:
        lines.append(f"It was flown with {', '.join(map('='.join, result['settings'].items()))}.")
    if result["fault"]:
        lines.append(f"In a hover, {result['fault']}.")
    return lines


def can_show(name: str, result: Score) -> bool:
    """Whether a result that was read from a file is whole."""
    try:
        if name.startswith("sitl"):
            return bool(firmware_table(result) and firmware_notes(result))
        if name == "stress":
            return bool(margins(result))
        shown = verdict(result), table(result, intervals=True), network(result["network"])
        return all(shown) and {"warnings", "examples", "seed"} <= result.keys()
    except KeyError, TypeError, ValueError, AttributeError, StopIteration:
        return False


def best_point(summary: Score) -> list[list[str]]:
    """A sweep's best point beside the baseline, by every measure."""
    best = summary["points"][0]
    rows = [[f"{len(best['runs'])} of {summary['seeds']} seeds", *players(best)]]
    for name, unit in best["units"].items():
        theirs = [figure(name, best["baseline"][name])] if best["baseline"] else []
        rows.append([label(name, unit), figure(name, *best["policy"][name].values()), *theirs])
    return rows


def points(summary: Score) -> list[list[str]]:
    """A row for each point of a sweep, the best first."""
    names = [*dict.fromkeys(["success_rate", summary["objective"]])]
    if summary["same_reward"] and "mean_return" not in names:
        names.append("mean_return")
    rows = [["point", *summary["points"][0]["settings"], "seeds", *(label(name, "") for name in names)]]
    for point in summary["points"]:
        found = [point["policy"].get(name, {"iqm": None}) for name in names]
        figures = (figure(name, *each.values()) for name, each in zip(names, found, strict=True))
        seeds = f"{len(point['runs'])} of {summary['seeds']}"
        rows.append([str(point["number"]), *map(number, point["settings"].values()), seeds, *figures])
    return rows
