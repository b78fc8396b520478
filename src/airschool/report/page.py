"""Putting the page together."""

import contextlib
import importlib.resources
from collections.abc import Sequence
from pathlib import Path

import jinja2
from markupsafe import Markup

from airschool.report import compared, single
from airschool.runs.run import Run


def is_report(path: Path) -> bool:
    """Whether this file is a page of ours, which can be made again and so may be replaced."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        return b'<meta name="generator" content="airschool">' in file.read(200)
    return False


def render(runs: Sequence[Run]) -> str:
    """The report of one run, or the comparison of several, as HTML that needs no network."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("airschool.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    library = importlib.resources.files("plotly") / "package_data" / "plotly.min.js"
    content = single.content(runs[0]) if len(runs) == 1 else compared.content(runs)
    return templates.get_template("page.html").render(**content, plotly=Markup(library.read_text("utf-8")))
