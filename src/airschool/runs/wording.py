"""Scores in words, the same on the command line as in the report. It does not import JAX."""

import math
from collections.abc import Mapping
from typing import Any

Score = Mapping[str, Any]


def number(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.1f}" if abs(value) >= 100 else f"{value:.3g}"
    return "-" if value is None else str(value)


def percentage(share: float) -> str:
    """Rounded down, so that a single failure never shows as 100%."""
    return f"{math.floor(share * 1000 + 1e-4) / 10:.1f}%"


def players(result: Score) -> list[str]:
    return [who for who in ("policy", "baseline", "original", "export") if result.get(who)]


def table(result: Score, intervals: bool = False) -> list[list[str]]:
    """A row for each measure and ending, with a column for the policy and one for any baseline."""

    def cell(score: Score, name: str) -> str:
        form: Any = percentage if name == "success_rate" else number
        ends = score["intervals"][name] if intervals else None
        return form(score[name]) + (f" ({form(ends[0])} to {form(ends[1])})" if ends else "")

    scores, rows = [result[who] for who in players(result)], []
    for name, unit in ({"success_rate": ""} | result["units"] | {"mean_return": ""}).items():
        label = name.removesuffix("_rate" * (name == "success_rate")).replace("_", " ") + f" ({unit})" * bool(
            unit
        )
        rows.append([label, *(cell(score, name) for score in scores)])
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


def network(findings: Score) -> list[str]:
    lines = ["The network has {weights:,} weights, and does {multiply_adds:,} multiply-adds a step."]
    if "spikes" in findings:
        lines.append(
            "Its {neurons} neurons fire {spikes:.1f} spikes a step ({firing_share:.1%}), for "
            "{synaptic_operations:,.0f} synaptic operations. An MLP of its size does {mlp_multiply_adds:,} "
            "multiply-adds."
        )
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
            name.replace("_", " ") + f" ({found['unit']})" * bool(found["unit"]),
            *(cell(found[who]) for who in whose),
        ]
        for name, found in stresses.items()
    ]
