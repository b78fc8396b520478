"""The report's sections on flights inside real firmware."""

import contextlib
from typing import Any

from airschool.pictures.charts import Chart, Series
from airschool.report import plots
from airschool.runs.run import Run
from airschool.scoring import wording

KEPT = {
    "sitl-px4": "Inside PX4",
    "sitl-raptor": "Inside PX4's mc_raptor",
    "sitl-crazyflie": "Inside the Crazyflie's firmware",
}


def sections(run: Run) -> list[dict[str, Any]]:
    found = []
    for name, title in KEPT.items():
        if result := run.kept(name):
            # A damaged file is left out: flying again restores it.
            with contextlib.suppress(KeyError, TypeError):
                table, notes = wording.firmware_table(result), wording.firmware_notes(result)
                found.append({"title": title, "table": table, "notes": notes, "plots": _plots(result)})
    return found


def _plots(result: dict[str, Any]) -> list[plots.Plot]:
    traces = {"policy": result["policy"]["trace"], "the firmware's own": result["baseline"]["trace"]}
    longest = max(traces.values(), key=lambda trace: len(trace["time_s"]))
    charts = []
    for axis in "xyz":
        lines = [Series(who, trace["time_s"], trace[f"{axis}_m"]) for who, trace in traces.items()]
        target = Series("setpoint", longest["time_s"], longest[f"target_{axis}_m"], "dashes")
        charts.append(Chart("", "time (s)", f"estimated {axis} (m)", [*lines, target]))
    return [*map(plots.chart, charts)]
