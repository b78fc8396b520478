import csv
import json
import os
import subprocess
import sys

import pytest
from conftest import ROOT, cli, command

from airschool import TrainingError
from airschool.cli import printing
from airschool.core.errors import shortage_explained


def test_list_and_help_do_not_load_jax():
    program = "import sys, airschool.cli.main; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
    listed = json.loads(cli("list", "--json").stdout)
    assert "hover" in listed["tasks"] and "bptt" in listed["learners"] and "x500" in listed["vehicles"]
    assert "crazyflie-brushless" in cli("list").stdout


def test_train_evaluate_and_fly(tmp_path):
    trained = cli(
        "train", "hover", "--set", "vehicle.name=[red]mine", "--set", "network.widths=32,32", cwd=tmp_path
    )
    assert trained.returncode == 0 and "baseline" in trained.stdout and "[red]mine" in trained.stderr

    result = json.loads(cli("evaluate", "runs/hover", "--episodes", 1500, "--json", cwd=tmp_path).stdout)
    for score in result["policy"], result["baseline"]:
        assert (
            score["success_rate"] > 0.91
            and score["mean_return"] > 0
            and sum(score["endings"].values()) == 1500
        )

    assert cli("fly", "runs/hover", "--csv", "new/flight.csv", cwd=tmp_path).returncode == 0
    rows = list(csv.DictReader((tmp_path / "new/flight.csv").read_text().splitlines()))
    assert len(rows) == 500 and float(rows[-1]["z_m"]) == pytest.approx(5, abs=0.05)
    assert cli("fly", "runs/hover", "--csv", "new/flight.csv", cwd=tmp_path).returncode == 2


def test_vehicle_show():
    shown = json.loads(cli("vehicle", "show", "crazyflie", "--json").stdout)
    assert shown["thrust_to_weight"] == pytest.approx(1.54, abs=0.005)
    assert "hover command" in cli("vehicle", "show", "x500").stdout


@pytest.mark.parametrize(
    "arguments",
    [
        ("train", "hover", "--set", "task.delay=nan"),
        ("train", "hover", "--set", "delay"),
        ("evaluate", "nowhere"),
    ],
)
def test_bad_input_is_one_line_and_status_2(arguments, tmp_path):
    result = cli(*arguments, cwd=tmp_path)
    assert result.returncode == 2 and not result.stdout and len(result.stderr.splitlines()) == 1
    assert not any(tmp_path.iterdir())


def test_a_closed_pipe_does_not_end_training(tmp_path):
    arguments = command("train", f"{ROOT}/tests/wells.py:Well", "--out", tmp_path / "run")
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.close()
    assert process.returncode == 0 and (tmp_path / "run/evaluation.json").exists()


@pytest.mark.parametrize("arguments", [("reference", "hover"), ("vehicle", "show", "x500")])
def test_output_survives_a_windows_code_page(arguments):
    environment = os.environ | {"PYTHONIOENCODING": "cp437" if "vehicle" in arguments else "cp1252"}
    done = subprocess.run(command(*arguments), env=environment, capture_output=True, check=False)
    assert done.returncode == 0 and b"hover" in done.stdout


def test_progress_is_shown_in_lines_when_there_is_no_terminal(monkeypatch, capsys):
    monkeypatch.setattr(printing, "LOG_SECONDS", 0.0)
    with printing.progress_of_episodes() as watch:
        watch(1024, 4096)
    assert "25%  1,024 of 4,096 episodes" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("shell", "message"),
    [('ulimit -v 1500000; exec "$@"', "ulimit -v"), ('exec "$@" >/dev/full', "No space")],
)
def test_a_limit_of_the_system_is_one_line(shell, message):
    arguments = ("train", "hover") if "ulimit" in shell else ("list",)
    done = subprocess.run(
        ["sh", "-c", shell, "sh", *command(*arguments)], capture_output=True, text=True, check=False
    )
    assert done.returncode in (1, 2) and message in done.stderr and len(done.stderr.splitlines()) == 1


def test_running_out_of_memory_is_explained():
    for error in MemoryError(), RuntimeError("RESOURCE_EXHAUSTED: Out of memory allocating 9 bytes."):
        with pytest.raises(TrainingError, match="ulimit -v"), shortage_explained():
            raise error
