"""Charts and panels in the form that plotly.js draws."""

import html
from typing import Any

import numpy as np

from airschool.core.arrays import AnyArray
from airschool.core.scene import Map, Panel
from airschool.pictures.charts import COLOURS, Chart, Series

Plot = dict[str, Any]
POINTS = 400  # the most in one line, or across one raster
_DIVERGING = [[0, COLOURS["blue"]], [0.5, "#f4f6f8"], [1, COLOURS["red"]]]


def chart(chart: Chart) -> Plot:
    def trace(series: Series, colour: str) -> dict[str, Any]:
        kept = slice(None, None, 1 + len(series.x) // (2 * POINTS))
        return {
            "name": html.escape(series.name, quote=False),  # plotly reads some tags in text.
            "showlegend": bool(series.name),
            "x": _numbers(series.x[kept]),
            "y": _numbers(series.y[kept]),
            "mode": "markers" if series.style == "dots" else "lines" if len(series.x) > 1 else "markers",
            "marker": {"color": colour, "size": 4},
            "line": {"color": colour, "width": 1.6, "dash": "dash" if series.style == "dashes" else "solid"},
        }

    return _plot(chart.title, chart.x_label, chart.y_label, [trace(*each) for each in chart.coloured()])


def panel(panel: Panel, times: np.ndarray) -> list[Plot]:
    values = panel.values
    if panel.kind == "pairs":
        return [
            chart(
                Chart(
                    name.replace("_", " "),
                    "time (s)",
                    "scaled to its range",
                    [Series("estimate", times, pair[:, 0]), Series("truth", times, pair[:, 1], "dashes")],
                )
            )
            for name, pair in zip(panel.names, values.swapaxes(0, 1), strict=True)
        ]
    if panel.kind == "raster":
        shown = values[:POINTS, :256]
        return [_plot("", "time (s)", "unit", [_heat(shown.T, x=_numbers(times[:POINTS]))])]
    # Each frame sums a tenth of the flight, as one step's image is often nearly empty.
    spans = [span for span in np.array_split(np.arange(len(times)), 10)[::3] if len(span)]
    return [
        _plot(
            f"{times[span[0]]:.2f} to {times[span[-1]]:.2f} s",
            "column (pixels)",
            "row (pixels)",
            [_heat(values[span].sum(axis=0))],
            square=True,
        )
        for span in spans
    ]


def plane(title: str, plane: Map) -> Plot:
    heat = _heat(plane.values.T, x=_numbers(plane.x), y=_numbers(plane.y)) | {"reversescale": True}
    return _plot(title, *plane.axes, [heat], square=True)


def _heat(values: AnyArray, **axes: Any) -> dict[str, Any]:
    numbers = [_numbers(row, 2) for row in values]
    return {
        "type": "heatmap",
        "z": numbers,
        "zmid": 0,
        "colorscale": _DIVERGING,
        "colorbar": {"thickness": 10},
        **axes,
    }


def _plot(title: str, x_label: str, y_label: str, data: list[dict[str, Any]], square: bool = False) -> Plot:
    x, y = (
        {
            "title": {"text": html.escape(label, quote=False), "standoff": 6},
            "automargin": True,
            "constrain": "domain",
        }
        for label in (x_label, y_label)
    )
    layout = {
        "xaxis": x,
        "yaxis": y | ({"scaleanchor": "x"} if square else {}),
        "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
        "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom"},
        "font": {"family": "system-ui, sans-serif", "size": 12},
    }
    return {"title": title, "figure": {"data": data, "layout": layout}}


def _numbers(values: Any, digits: int = 5) -> list[float | None]:
    return [
        float(f"{value:.{digits}g}") if np.isfinite(value) else None
        for value in np.asarray(values, float).tolist()
    ]
