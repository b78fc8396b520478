"""From a batch of episodes to plain numbers, with how far they can be trusted."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from airschool.core.measure import Measure
from airschool.rollout.evaluation import Results

Z = 1.959964  # standard errors in a 95% interval
RESAMPLES = 2000


def score(results: Results) -> dict[str, Any]:
    """Sum up a batch in plain numbers. Every episode counts, failures too."""
    results = jax.device_get(results)
    summary: dict[str, Any] = {
        "success_rate": float(results.success.mean()),
        "mean_return": float(results.total_reward.mean()),
    }
    intervals = {
        "success_rate": wilson(results.success),
        "mean_return": _interval(results.total_reward, "mean"),
    }
    for name, measure in results.measures.items():
        intervals[name] = _interval(by_episode(measure), measure.over_episodes)
        overall = float(getattr(np, measure.over_episodes)(by_episode(measure)))
        summary[name] = overall if np.isfinite(overall) else None
    endings = {name: int(ending.sum()) for name, ending in results.endings.items()}
    return summary | {"endings": endings, "intervals": intervals}


def by_episode(measure: Measure) -> np.ndarray:
    """A finished measure's value in each episode."""
    values = np.asarray(measure.value)
    if measure.over_episode in ("mean", "rms"):
        values = values / np.maximum(measure.counts, 1)
    values = np.sqrt(values) if measure.over_episode == "rms" else values
    # An episode that ended before the measure began is the worst there is, not a perfect one.
    return np.where(measure.counts > 0, values, np.inf)


def examples(results: Results) -> dict[str, int]:
    """The places of a middling episode and of the worst: failures first, then by return."""
    order = np.lexsort((results.total_reward, results.success))
    return {"typical": int(order[len(order) // 2]), "worst": int(order[0])}


def wilson(successes: np.ndarray) -> list[float]:
    """The 95% interval of a share, which stays honest at none and at all."""
    count, share = len(successes), successes.mean()
    reach = Z * np.sqrt(count * share * (1 - share) + Z**2 / 4)
    return [
        float(np.clip((count * share + Z**2 / 2 + sign * reach) / (count + Z**2), 0, 1)) for sign in (-1, 1)
    ]


def across_seeds(values: Sequence[float | None]) -> dict[str, Any]:
    """The interquartile mean, which one lucky or failed seed cannot move, and its 95% bootstrap interval."""
    if not values or None in values:
        return {"iqm": None, "interval": None}
    count = len(values)
    resampled = np.random.default_rng(0).choice(np.array(values, float), (RESAMPLES, count))
    ordered = np.sort(np.vstack([np.array(values, float), resampled]))
    means = ordered[:, count // 4 : count - count // 4].mean(axis=1)
    interval = np.percentile(means[1:], [2.5, 97.5]).tolist()
    return {"iqm": float(means[0]), "interval": interval if count > 1 else None}


def _interval(values: np.ndarray, summary: str) -> list[float] | None:
    count = len(values)
    if summary == "min" or count < 10 or (summary == "mean" and not np.isfinite(values).all()):
        return None
    if summary == "mean":
        ends = values.mean(dtype=float) + Z * values.std(ddof=1, dtype=float) / count**0.5 * np.array([-1, 1])
    else:
        ends = np.sort(values)[[int(count / 2 - Z * count**0.5 / 2), int(count / 2 + Z * count**0.5 / 2)]]
    return ends.tolist() if np.isfinite(ends).all() else None
