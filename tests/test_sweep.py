import json
import math
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from conftest import ROOT, cli, command
from distributed import Client
from scipy import stats
from typer.testing import CliRunner

import airschool
from airschool.cli import main
from airschool.cli.options import parse_axes
from airschool.config import sources
from airschool.scoring.scores import across_seeds
from airschool.sweeps.plan import Plan, search_space
from airschool.sweeps.search import propose
from airschool.vehicles import catalogue

WELL = f"{ROOT / 'tests/wells.py'}:Well"


@pytest.fixture(autouse=True)
def spare_this_process(monkeypatch):
    monkeypatch.setenv("WELL_OWNER", str(os.getpid()))


def plan(task="hover", search=None, **fields):
    defaults = {
        "fixed": {},
        "seeds": 1,
        "size": 40,
        "points": [],
        "objective": "success_rate",
        "minimise": False,
    }
    return Plan(task=task, origin=None, space=search_space(search or {}), **defaults | fields)


def test_the_interquartile_mean_and_its_interval():
    generator = np.random.default_rng(0)
    for count in range(1, 14):
        values = generator.normal(size=count).tolist()
        assert across_seeds(values)["iqm"] == pytest.approx(stats.trim_mean(values, 0.25))
    assert across_seeds([1.0])["interval"] is None and across_seeds([1.0, None])["iqm"] is None
    intervals = np.array([across_seeds(generator.normal(size=20).tolist())["interval"] for _ in range(300)])
    assert 0.88 < np.mean((intervals[:, 0] < 0) & (intervals[:, 1] > 0)) < 0.99


def test_axes_are_read_as_typed():
    typed = ["a=1, 2.5", "b=ppo,bptt", "c=[8],[8,8]", "d=log:1e-3..0.1", "e=../v.toml", "f=x500,true"]
    assert [*parse_axes(typed, "--grid").values()] == [
        [1, 2.5],
        ["ppo", "bptt"],
        [[8], [8, 8]],
        "log:1e-3..0.1",
        ["../v.toml"],
        ["x500", True],
    ]


def test_a_search_closes_in_on_the_best_point():
    space = {"learner.learning_rate": "log:1e-5..1", "learner.envs": "1..9", "network.widths": [[8], [8, 8]]}
    searched, merits = plan(search=space).checked(sources.find("task", "hover"), {}), []
    for _ in range(searched.size):
        searched.points.append(point := propose(searched, merits))
        merits.append(
            -abs(math.log10(point["learner.learning_rate"]) + 4) if point["learner.envs"] > 1 else -math.inf
        )
    assert all(type(point["learner.envs"]) is int for point in searched.points)
    assert np.median(merits[-15:]) > -0.9  # Chance gives about -1.8.
    assert propose(searched, [*merits[:-1], None])["network.widths"] in space["network.widths"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--grid learner.env=8,16", "learner.envs"),
        ("--grid learner.envs=8,0", "cannot be 0"),
        ("--grid learner=bptt,dqn", "dqn"),
        ("--grid learner.envs=", "list of values"),
        ("--grid learner.envs=1..4", "for a search"),
        ("--grid seed=1,2", "--seeds"),
        ("--grid task.delay=0 --grid task.delay=0.01", "twice"),
        ("--search learner.learning_rate=0.1..2", "cannot be 2"),
        ("--search learner.learning_rate=log:0..1", "above zero"),
        ("--search learner.fade=0.9..1 --grid task.delay=0", "one of"),
        ("--minimise final_eror", "final_error"),
        ("--seeds 0", "1 or more"),
        ("--seeds 100000000", "limit"),
        ("--workers 0", "workers"),
        ("--cluster nonsense://127.0.0.1:1", "no Dask scheduler"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(airschool.InputError, match=message):
        CliRunner().invoke(main.app, ["sweep", "hover", *arguments.split()], catch_exceptions=False)
    assert not [*tmp_path.iterdir()]


def test_trials_use_the_sweeps_own_copies_of_files(tmp_path):
    (vehicle := tmp_path / "mine.toml").write_text(catalogue.find("x500").read_text())
    (path := tmp_path / "path.csv").write_text("x,y,z\n0,0,1\n1,0,1\n")
    points = [{"vehicle": str(vehicle)}, {"vehicle": "X500"}]
    track = sources.find("task", "track")
    checked = plan("track", fixed={"task.path": str(path)}, points=points).checked(track, {})
    (tmp_path / "files").mkdir()
    for file in checked.files:
        Path(file).rename(tmp_path / checked.copy_of(file))
    assert not vehicle.exists() and not path.exists()
    assert checked.config(track, {}, points[0], 0, tmp_path).vehicle.mass > 1


def test_a_grid_outlives_a_dead_worker_and_a_failing_trial(tmp_path, visit):
    (fuse := tmp_path / "fuse").write_text("once")
    grid = {"task.pull": [1.0, 3e38]}
    summary = airschool.sweep(
        WELL, seeds=2, grid=grid, settings={"task.fuse": fuse}, out=tmp_path / "s", workers=1
    )
    best, worst = summary["points"]
    assert not fuse.exists() and summary == json.loads((tmp_path / "s/summary.json").read_text())
    assert best["settings"] == {"task.pull": 1.0} and best["policy"]["success_rate"]["iqm"] > 0.9
    assert (
        not worst["runs"] and ["infinite" in reason for reason in summary["failures"].values()] == [True] * 2
    )
    # A trial is the run that `train` makes.
    trial = airschool.load(best["runs"][1], WELL)
    alone = airschool.train(WELL, seed=1, out=tmp_path / "alone")
    assert trial.pilot().predict([0.8]) == pytest.approx(alone.pilot().predict([0.8]), abs=1e-6)
    ranked_on = json.loads((trial.path / "selection.json").read_text())
    assert ranked_on["intervals"] != trial.kept("evaluation")["policy"]["intervals"]
    assert "2 runs compared" in visit(Path(summary["report"]).read_text("utf-8"), replays=0).title()
    with pytest.raises(airschool.InputError, match="never loads code"):
        airschool.resume_sweep(tmp_path / "s")


def test_a_trial_that_always_kills_its_worker_fails_and_can_be_tried_again(tmp_path, monkeypatch):
    monkeypatch.setattr("airschool.sweeps.workers.ATTEMPTS", 1)
    (fuse := tmp_path / "fuse").write_text("always")
    summary = airschool.sweep(WELL, seeds=1, settings={"task.fuse": fuse}, out=tmp_path / "s")
    assert not summary["report"] and "worker died" in next(iter(summary["failures"].values()))
    fuse.unlink()
    assert not airschool.resume_sweep(tmp_path / "s", WELL)["failures"]


@pytest.mark.slow
def test_one_worker_serves_seed_after_seed(tmp_path):
    done = cli("sweep", "hover", "--seeds", 2, "--workers", 1, cwd=tmp_path)
    assert done.returncode == 0 and "2 of 2 seeds" in done.stdout and "restarted" not in done.stderr


def test_a_sweep_never_runs_a_file_that_it_names(tmp_path):
    (tmp_path / "sweep.json").write_text(plan(WELL).model_dump_json())
    with pytest.raises(airschool.InputError, match="Unknown task"):
        airschool.resume_sweep(tmp_path)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["interrupted", "killed"])
@pytest.mark.slow
def test_a_stopped_search_resumes_and_keeps_its_finished_trials(stop, tmp_path):
    arguments = "--search task.offset=0..1 --points 4 --seeds 1 --minimise miss --workers 1 --out s"
    with subprocess.Popen(
        command("sweep", WELL, *arguments.split()), cwd=tmp_path, stderr=subprocess.PIPE, text=True
    ) as process:
        assert any("finished" in line for line in process.stderr)
        workers = psutil.Process(process.pid).children()
        process.send_signal(stop)
    assert process.returncode == {signal.SIGINT: 130, signal.SIGKILL: -9}[stop]
    alive = psutil.wait_procs(workers, timeout=20)[1]
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)
    first = tmp_path / "s/point-1-seed-0/selection.json"
    written = first.stat().st_mtime_ns
    assert not (tmp_path / "s/summary.json").exists()
    resumed = cli("resume", "s", "--task", WELL, "--workers", 1, cwd=tmp_path)
    assert (
        resumed.returncode == 0 and "ranked first" in resumed.stdout and first.stat().st_mtime_ns == written
    )
    points = json.loads((tmp_path / "s/summary.json").read_text())["points"]
    distances = [abs(point["settings"]["task.offset"] - 0.3) for point in points]
    assert len(set(distances)) == 4 and distances[0] < min(distances) + 0.01


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two workers, each a process in a folder of its own. A dead worker stays dead."""
    note = tmp_path / "scheduler.json"
    shared = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        note,
    ]
    roles = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * 2]
    processes = []
    for place, role in enumerate(roles):
        (home := tmp_path / f"node-{place}").mkdir()
        processes.append(subprocess.Popen([sys.executable, "-m", "dask", *role, *shared], cwd=home))
    try:
        with Client(scheduler_file=str(note), timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            yield client
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_needs_no_shared_disk_and_outlives_a_dead_worker(cluster, tmp_path):
    def forbid(folder):
        """From now on, this process cannot open anything below `folder`."""

        def audit(event, arguments):
            if event == "open" and str(arguments[0]).startswith(folder):
                raise PermissionError(f"{arguments[0]} is on another machine")

        sys.addaudithook(audit)

    (home := tmp_path / "home").mkdir()
    (home / "wells.py").write_text((ROOT / "tests/wells.py").read_text())
    (fuse := tmp_path / "fuse").write_text("once")
    cluster.run(forbid, str(home))
    summary = airschool.sweep(
        f"{home / 'wells.py'}:Well",
        seeds=3,
        settings={"task.fuse": fuse},
        out=home / "s",
        cluster=cluster.scheduler.address,
    )
    (point,) = summary["points"]
    assert not summary["failures"] and len(cluster.nthreads()) == 1
    assert len(point["runs"]) == 3 and point["policy"]["success_rate"]["interval"][0] > 0.9
    assert airschool.load(point["runs"][2], WELL).pilot().predict([0.8]) == pytest.approx(0.4, abs=0.05)
