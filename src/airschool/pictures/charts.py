"""A chart as plain data, for Matplotlib or the report's page to draw."""

from typing import Any, Literal, NamedTuple

# Okabe and Ito's colours, which the colour-blind can tell apart.
COLOURS = {
    "blue": "#0072b2",
    "orange": "#e07b00",
    "green": "#009e73",
    "red": "#d53e00",
    "purple": "#cc79a7",
    "sky": "#56b4e9",
    "yellow": "#e6c229",
    "ink": "#24303a",
    "faint": "#d9dfe4",
}
SERIES = [colour for name, colour in COLOURS.items() if name != "faint"]


class Series(NamedTuple):
    name: str
    x: Any
    y: Any
    style: Literal["line", "dashes", "dots"] = "line"
    colour: int | None = None  # a place in `SERIES`; by default, its own place in the chart


class Chart(NamedTuple):
    title: str
    x_label: str
    y_label: str
    series: list[Series]

    def coloured(self) -> list[tuple[Series, str]]:
        places = (place if each.colour is None else each.colour for place, each in enumerate(self.series))
        return [(each, SERIES[place % len(SERIES)]) for each, place in zip(self.series, places, strict=True)]
