"""Recorded flights as frames of SVG, and as traces."""

import fnmatch
import re
from typing import Any

import numpy as np

from airschool.pictures.charts import COLOURS, Chart, Series
from airschool.pictures.view import HEIGHT, WIDTH, Stroke, View, bounds, steps_in
from airschool.rollout.recording import Recording
from airschool.tasks.task import Task

FRAMES, MOST_TRACES, MOST_LINES = 80, 12, 16


def side_by_side(flights: dict[str, Recording], period: float) -> dict[str, Any]:
    """The same episode under each controller, on one camera and one clock."""
    scenes = [flight.scenes for flight in flights.values()]
    view, last = View(scenes[0], *map(bounds, scenes)), max(map(steps_in, scenes)) - 1
    steps = np.linspace(0, last, min(last + 1, FRAMES)).round().astype(int)
    grid, labels = view.backdrop()

    def screen(name: str, flight: Recording) -> dict[str, Any]:
        end = steps_in(flight.scenes) - 1
        shown = [*steps[steps < end], end]
        outcome, why = "succeeded" if flight.success else "did not succeed", flight.ending.replace("_", " ")
        return {
            "caption": f"{name}: {outcome}; ended at {end * period:.3g} s ({why})",
            "frames": ["".join(map(_svg, view.strokes(flight.scenes, step))) for step in shown],
        }

    return {
        "size": (WIDTH, HEIGHT),
        "grid": "".join(map(_svg, grid)),
        "labels": [(text, *pixel.round()) for text, pixel in labels],
        "times": (steps * period).round(3).tolist(),
        "screens": [screen(*each) for each in flights.items()],
    }


def traces(task: Task, flight: Recording) -> list[Chart]:
    """The columns against time. A target is dashed, in the colour of what should follow it."""
    columns = {
        name: values for name, values in flight.columns.items() if not re.match("time_s$|reward", name)
    }
    groups = {
        label: [name for pattern in patterns for name in fnmatch.filter(columns, pattern)]
        for label, patterns in task.traces.items()
    }
    groups = {label: names for label, names in groups.items() if names} or {name: [name] for name in columns}
    groups = dict([*groups.items()][:MOST_TRACES])
    groups["reward so far"] = [
        name for name, values in flight.columns.items() if name.startswith("reward_") and values.any()
    ]

    def series(name: str, names: list[str]) -> Series:
        followed = name.removeprefix("target_")
        label = re.sub(r"^reward_|_(m|rad|rev)(_per_s)?(?=$|\.)", "", name).replace("_", " ")
        style: Any = "line" if followed == name else "dashes"
        place = names.index(followed if followed in names else name)
        values = flight.columns[name].cumsum() if name.startswith("reward_") else flight.columns[name]
        return Series(label, flight.columns["time_s"], values, style, place)

    return [
        Chart("", "time (s)", label, [series(name, names) for name in names[:MOST_LINES]])
        for label, names in groups.items()
        if names
    ]


def _svg(stroke: Stroke) -> str:
    """Holds numbers and our own colours only, so the page may take it as markup."""
    colour, pixels = COLOURS[stroke.colour], stroke.pixels.round(1).tolist()
    if stroke.kind == "dots":
        path = "".join(f"M{x} {y}h0" for x, y in pixels)
    else:
        path = "M" + " ".join(f"{x} {y}" for x, y in pixels)
    if stroke.kind == "area":
        return f"<path d='{path}z' fill='{colour}'/>"
    return f"<path d='{path}' stroke='{colour}' stroke-width='{float(stroke.width)}'/>"
