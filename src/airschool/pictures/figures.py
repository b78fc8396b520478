"""Charts as a Matplotlib figure. It avoids pyplot, and so any screen."""

from matplotlib.figure import Figure

from airschool.pictures.charts import Chart

_STYLES = {"line": "-", "dashes": "--", "dots": "."}


def of(charts: list[Chart]) -> Figure:
    figure = Figure((4.2 * len(charts), 3.6), layout="constrained")
    for axes, chart in zip(figure.subplots(1, len(charts), squeeze=False)[0], charts, strict=True):
        for series, colour in chart.coloured():
            axes.plot(
                series.x,
                series.y,
                _STYLES[series.style],
                color=colour,
                markersize=2,
                label=series.name.replace("$", r"\$"),
            )
        axes.set(title=chart.title, xlabel=chart.x_label, ylabel=chart.y_label)
        axes.locator_params(axis="x", nbins=4)
        if chart.series:
            axes.legend(fontsize="small")
    return figure
