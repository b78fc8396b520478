import re
import shlex

import pytest
from conftest import EXAMPLES, ROOT, slow_but
from helpers import block
from typer.testing import CliRunner

from airschool.cli import main
from airschool.config.names import TASKS
from airschool.config.resolving import resolve
from airschool.export import bundle
from airschool.runs.run import Run
from airschool.sweeps.study import Study

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_vehicle_file_and_the_config_file_are_accepted(tmp_path):
    (tmp_path / "vehicle.toml").write_text(block("vehicles.md", "toml"))
    (tmp_path / "config.toml").write_text(block("learners.md", "toml"))
    config = resolve("hover", None, tmp_path / "vehicle.toml", None, {}, tmp_path / "config.toml")
    assert (config.vehicle.name, config.learner.critic.widths) == ("my quad", (128, 128))


def test_the_tutorials_steps_make_up_the_example():
    steps = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8").split("### ")[1:-1]
    code = "\n".join(re.search("```python\n(.*?)```", step, re.DOTALL)[1] for step in steps)
    assert (EXAMPLES / "pillars.py").read_text(encoding="utf-8").endswith(code)


def commands(page):
    blocks = re.findall("```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    lines = (shlex.split(line, comments=True) for block in blocks for line in block.splitlines())
    # `sitl` needs a firmware, and has tests of its own.
    return [words[1:] for words in lines if words[:1] == ["airschool"] and words[1] != "sitl"]


IN_FULL = "README.md", "first-flight.md", "export.md", "your-vehicle.md"
QUICK = {page.name for page in PAGES} - {"first-flight.md", "export.md", "tutorial.md"}


@pytest.mark.parametrize("page", slow_but(filter(commands, PAGES), QUICK, lambda page: page.name))
def test_documented_commands_run(page, tmp_path, monkeypatch):
    """On the other pages, learning is left to the tasks' own tests: runs are made and opened, not trained."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(EXAMPLES)
    if page.name not in IN_FULL:
        monkeypatch.setattr(main, "_train", lambda run: None)
        monkeypatch.setattr(
            Run,
            "evaluate",
            lambda run, episodes, seed, settings, watch, vehicle: run.config.flying(vehicle).world(settings),
        )
        monkeypatch.setattr(main.printing, "comparison", lambda result: None)
        monkeypatch.setattr(Run, "stress", lambda run, vehicle: run.config.flying(vehicle))
        monkeypatch.setattr(main.printing, "unfinished", lambda result: None)
        monkeypatch.setattr(main.wording, "margins", lambda result: [["stress"]])
        monkeypatch.setattr(
            Run, "export", lambda run, format, out, int8, **_: bundle.check(format, out, int8)
        )
        monkeypatch.setattr(main.printing, "exported", lambda made, out: None)
        monkeypatch.setattr(Study, "finish", lambda *_: {"report": None, "failures": {}})
    for words in commands(page):
        quick = ["--set", "learner.iterations=80"] if words[0] == "distill" else []
        assert CliRunner().invoke(main.app, words + quick, catch_exceptions=False).exit_code == 0, words


def test_the_results_page_promises_a_score_for_every_default_recipe(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from check_recipes import broken, promises

    table = promises()
    assert table.keys() == TASKS.keys()
    assert not broken(table["hover"], {"success_rate": 0.995, "final_error": 0.005})
    assert len(broken(table["hover"], {"success_rate": 0.9, "final_error": 0.05})) == 2
