"""The charts of a run's learning, from its metrics."""

import numpy as np

from airschool.pictures.charts import Chart, Series

Rows = list[dict[str, float]]
POINTS = 300  # in a smoothed curve


def learning(rows: Rows) -> list[Chart]:
    ended = [row for row in rows if "return" in row]
    steps, returns, counts = (column(ended, name) for name in ("steps", "return", "episodes"))
    totals = [
        Series("episodes of one iteration", steps, returns, "dots", 5),
        Series("running mean", steps, np.cumsum(returns * counts) / np.cumsum(counts), colour=1),
        Series("mean of the last ten", steps, last_ten(returns), colour=0),
    ]
    terms = [Series(name, *smoothed(rows, f"reward.{name}")) for name in _names(rows, "reward.")]
    endings = [
        Series(name.replace("_", " "), *share(ended, f"ending.{name}")) for name in _names(ended, "ending.")
    ]
    return [
        Chart("Total reward", "steps", "reward for an episode", totals),
        Chart("Reward terms", "steps", "reward for a step", terms),
        Chart(
            "Why episodes ended",
            "steps",
            "% of episodes",
            [*endings, Series("success", *share(ended, "successes"), "dashes")],
        ),
    ]


def column(rows: Rows, name: str) -> np.ndarray:
    return np.array([row.get(name, 0.0) for row in rows], float)


def last_ten(values: np.ndarray) -> np.ndarray:
    sums = np.cumsum(values)
    return (sums - np.pad(sums, (10, 0))[: len(sums)]) / np.minimum(np.arange(len(sums)) + 1, 10)


def smoothed(rows: Rows, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The steps and the values, each averaged over equal groups of rows."""
    firsts = np.arange(0, len(rows), max(1, -(-len(rows) // POINTS)))
    sizes = np.diff(firsts, append=len(rows))
    steps, values = (np.add.reduceat(column(rows, each), firsts) / sizes for each in ("steps", name))
    return steps, values


def share(rows: Rows, name: str) -> tuple[np.ndarray, np.ndarray]:
    steps, counts = smoothed(rows, name)
    return steps, 100 * last_ten(counts) / last_ten(smoothed(rows, "episodes")[1])


def _names(rows: Rows, prefix: str) -> list[str]:
    """Of the metrics with this prefix that are ever other than zero."""
    names = (name for name in (rows[0] if rows else ()) if name.startswith(prefix))
    return [name.removeprefix(prefix) for name in names if column(rows, name).any()]
