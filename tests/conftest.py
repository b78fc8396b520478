import functools
import gc
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import jax
import pytest
from playwright.sync_api import sync_playwright

import airschool
from airschool.compiling import compiler
from airschool.runs import driver
from airschool.scoring.comparison import Comparison

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
# Shared by the tests' processes and by later test runs, but never with the user's own cache.
os.environ["AIRSCHOOL_CACHE"] = str(ROOT / ".pytest_cache" / "airschool")
# Compiling is most of the tests' time, and most of their programs run for a moment. Only training with
# `quick_compile` is optimised. `.ci/run` trains once with all the options that users get.
REAL_OPTIONS = compiler._options
QUICKEST = REAL_OPTIONS("none") | {"xla_cpu_parallel_codegen_split_count": 1}  # The other core is busy too.
compiler._options = lambda effort: QUICKEST if effort == "none" else REAL_OPTIONS(effort)
REAL_JITTED = compiler._jitted
compiler._jitted = lambda function, effort, *rest: REAL_JITTED(
    function, "less" if effort == "less" and function is driver.iterate else "none", *rest
)
os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + " --xla_backend_optimization_level=0"
XLA_DEFAULTS = {"xla_backend_optimization_level": 3}
ROUGH = {"learner.quick_compile": False}  # Here that compiles soonest, which suits a short training.
gc.set_threshold(500_000)
# A shell's background job ignores Ctrl-C, and would pass that on to the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="module", autouse=True)
def forget_programs():
    """Each kernel takes memory maps of its own, and Linux allows a process only so many."""
    yield
    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_bytes().count(b"\n") > 30_000:
        jax.clear_caches()


def slow_but(cases, quick, id=str):
    """Parameters of which `make test` takes only those that are named."""
    return [
        pytest.param(case, id=id(case), marks=() if id(case) in quick else pytest.mark.slow) for case in cases
    ]


def command(*arguments):
    return [sys.executable, "-m", "airschool", *map(str, arguments)]


def cli(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, check=False, **options)


@pytest.fixture(scope="session")
def hover_run(tmp_path_factory):
    """The default recipe, trained once. Tests that change it work on a copy."""
    return airschool.train("hover", out=tmp_path_factory.mktemp("runs") / "hover")


@pytest.fixture(scope="session")
def brief(tmp_path_factory):
    """Trains a task's recipe for some or all of its length, once, and scores it on 256 episodes."""

    @functools.cache
    def run(task, iterations=None, learner=None, vehicle=None, **changes):
        settings = {"learner.quick_compile": True} | (
            {"learner.iterations": iterations} if iterations else {}
        )
        out = tmp_path_factory.mktemp(task)
        with mock.patch.multiple(
            "airschool.runs.run", EPISODES=256, Comparison=functools.partial(Comparison, batch=256)
        ):
            return airschool.train(
                task, learner=learner, vehicle=vehicle, settings=settings | changes, out=out
            )

    return run


def evaluated(run):
    """The scores that training ended with."""
    return json.loads((run.path / "evaluation.json").read_text())


@pytest.fixture(scope="session")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a report at phone width with the network off, checks what holds for all, and returns the page."""
    context = browser.new_context(offline=True, viewport={"width": 380, "height": 800})

    def open_page(html, replays=2):
        file, page, trouble = tmp_path / "visited.html", context.new_page(), []
        file.write_text(html, encoding="utf-8")
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("request", lambda request: request.url.startswith("http") and trouble.append(request.url))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: trouble.append(dialog.message) or dialog.dismiss())
        page.goto(file.as_uri())
        assert page.locator(".replay").count() == replays and file.stat().st_size < 8e6
        assert page.locator(".plot").count() == page.locator(".plot .cartesianlayer").count()
        for replay in page.locator(".replay").all():
            shown = []
            for place in "0", replay.locator("input").get_attribute("max"):
                replay.locator("input").fill(place)
                shown.append(replay.locator(".frame[display=inline]").first.inner_html())
            assert shown[0] != shown[1]
        assert not trouble and page.evaluate("document.documentElement.scrollWidth") <= 380
        return page

    yield open_page
    context.close()
