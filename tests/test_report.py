import io
import json
import re
import shutil
import types

import gymnasium
import numpy as np
import pytest
from conftest import ROOT
from PIL import Image
from probes import Endless, Mirror
from scipy.stats import binomtest
from typer.testing import CliRunner

import airschool
from airschool.cli.main import app
from airschool.config.resolving import resolve
from airschool.pictures import curves
from airschool.report import reference
from airschool.report.page import render
from airschool.rollout.evaluation import Results
from airschool.runs.run import Run
from airschool.scoring import diagnosis, scores, stress

SCRIPT = "<script>alert(1)</script>"


def run_command(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False).stdout


def test_a_report_opens_with_the_verdict_and_holds_every_part(hover_run, visit, tmp_path):
    run = airschool.load(shutil.copytree(hover_run.path, tmp_path / "run"))
    margins = json.loads(run_command("stress", run.path, "--json"))["stresses"]
    assert [*margins] == [*stress.LADDERS]
    assert (
        0.005 < margins["delay"]["policy"]["limit"] < 0.1
        and 0.01 < margins["estimator_lag"]["policy"]["limit"] < 0.2
        and 0 < margins["sag"]["policy"]["limit"] < 0.3
    )
    run_command("report", run.path)
    page = visit((run.path / "report.html").read_text())
    titles = page.locator("h2").all_inner_texts()
    assert titles == [
        "Verdict",
        "Learning",
        "A typical episode",
        "The policy's worst episode",
        "Robustness",
        "Networks",
        "Settings",
    ]
    assert re.search(
        r"9\d\.\d% \(9\d\.\d% to \d+\.\d%\)", page.inner_text("table")
    ) and "motor loss" in page.inner_text("body")
    assert page.locator(".layer b").all_inner_texts() == ["20", "32", "32", "4"]

    # It replaces its own page, and nothing else.
    run_command("report", run.path)
    with pytest.raises(airschool.InputError, match="already exists"):
        run_command("report", run.path, "--out", run.path / "run.json")


def test_names_stay_text_and_an_unfinished_run_shows_what_there_is(visit, tmp_path):
    config = resolve("hover", None, None, 0, {"vehicle.name": SCRIPT}, None)
    untrained = Run.create(config, tmp_path / SCRIPT)
    stopped = airschool.load(shutil.copytree(ROOT / "tests/data/format-1", tmp_path / "stopped"))
    text = visit(render([untrained]), replays=0).inner_text("body")
    assert text.count(SCRIPT) == 3 and "Unfinished: 0 of 100" in text
    assert "Unfinished" in visit(render([stopped])).inner_text("body")
    assert SCRIPT in visit(render([untrained, stopped]), replays=0).inner_text("table")


def test_seeds_are_grouped_and_a_users_task_needs_no_extra_code(visit, tmp_path):
    settings = {"learner.iterations": 60, "learner.window": 5, "learner.quick_compile": True}
    runs = [
        airschool.train(
            Mirror,
            learner="bptt",
            seed=seed,
            settings=settings | {"learner.learning_rate": rate},
            out=tmp_path / f"{seed}-{rate}",
        )
        for seed, rate in [(0, 0.01), (1, 0.01), (0, 0.02)]
    ]
    rows = [row.split("\t")[:2] for row in visit(render(runs), replays=0).locator("tr").all_inner_texts()[1:]]
    assert rows == [["bptt, learner.learning_rate=0.01", "2"], ["bptt, learner.learning_rate=0.02", "1"]]
    assert "no baseline" in visit(render(runs[:1])).inner_text(".lead")
    with pytest.raises(airschool.InputError, match="stress"):
        runs[0].stress()


def test_a_hundred_times_the_metrics_make_no_larger_a_page(hover_run, tmp_path, monkeypatch):
    rows = hover_run.metrics()
    lines = "".join(json.dumps(row | {"steps": index}) + "\n" for index, row in enumerate(rows * 1000))
    run = airschool.load(shutil.copytree(hover_run.path, tmp_path / "run"))
    (run.path / "metrics.jsonl").write_text(lines)
    monkeypatch.setattr(
        "airschool.runs.checkpoint.Checkpoint.progress", run.progress._replace(metrics_bytes=len(lines))
    )
    assert len(run.metrics()) == 100_000 and len(render([run]).encode()) < 7e6


def test_pictures_need_no_screen_and_make_their_folder(hover_run, tmp_path):
    run_command("fly", hover_run.path, "--gif", tmp_path / "new/flight.gif")
    with Image.open(tmp_path / "new/flight.gif") as film:
        first = np.array(film.convert("RGB"))
        film.seek(film.n_frames - 1)
        assert film.n_frames > 50 and (first != np.array(film.convert("RGB"))).any()
    assert [axes.get_title() for axes in hover_run.plot().axes] == [
        "Total reward",
        "Reward terms",
        "Why episodes ended",
    ]
    assert Image.open(io.BytesIO(hover_run._repr_png_())).width > 1000

    envs = gymnasium.make_vec("airschool.gym:airschool/Hover-v0", 2, render_mode="rgb_array")
    envs.reset(seed=0)
    one, other = envs.render()
    assert one.dtype == np.uint8 and one.shape[2] == 3 and (one != other).any()


def test_tensorboard_gets_one_file_however_often_it_is_asked(hover_run, tmp_path):
    run = shutil.copytree(hover_run.path, tmp_path / "run")
    run_command("tensorboard", run)
    run_command("tensorboard", run)
    (events,) = (run / "tensorboard").iterdir()
    assert events.read_bytes().count(b"reward/position") == 100


def test_curves_and_intervals_match_their_definitions():
    values = np.arange(30.0) ** 2
    np.testing.assert_allclose(
        curves.last_ten(values), [values[max(0, end - 9) : end + 1].mean() for end in range(30)]
    )
    expected = binomtest(97, 100).proportion_ci(method="wilson")
    np.testing.assert_allclose(scores.wilson(np.arange(100) < 97), expected, atol=1e-6)
    assert stress.limit([0, 1, 2], [1.0, 0.95, 0.75]) == pytest.approx(1.25)
    assert stress.limit([0], [0.5]) == 0 and stress.limit([0, 1], [1.0, 0.9]) is None


def results(total, last, steps, **probes):
    probes = {"saturation": 0.0, "jump": 0.0} | probes
    probes = {
        name: airschool.Measure(np.array([value]), "", counts=np.ones(1)) for name, value in probes.items()
    }
    return Results(
        np.array([False]), np.array([total]), np.array([last]), np.array([steps]), np.zeros(1), {}, {}, probes
    )


@pytest.mark.parametrize(
    ("flown", "said"),
    [
        (results(-10, -1, 10), ["Crashing"]),
        (results(-509, -500, 10), []),
        (results(10, 1, 10), []),
        (results(-100, -1, 100, saturation=0.9, jump=0.01), ["saturated"]),
        (results(-100, -1, 100, saturation=0.1, jump=0.4), ["jitter"]),
    ],
)
def test_what_looks_wrong_is_said(flown, said):
    found = diagnosis.of_flights(flown, types.SimpleNamespace(time_limit=100, actions=Mirror.actions))
    assert len(found) == len(said) and all(word in line for word, line in zip(said, found, strict=True))


def test_a_run_that_learns_nothing_says_so_and_a_good_one_is_quiet(hover_run, tmp_path):
    settings = {"learner.iterations": 20, "learner.window": 5, "learner.quick_compile": True}
    flat = airschool.train(Endless, learner="bptt", settings=settings, out=tmp_path)
    assert "Nothing was learned" in flat.kept("evaluation")["warnings"][-1]
    assert hover_run.kept("evaluation")["warnings"] == []


def test_the_reference_is_current():
    assert (ROOT / "docs/reference.md").read_text(encoding="utf-8") == reference.markdown()
