"""Run folders under interruption, damage and misuse."""

import errno
import json
import os
import shutil
import signal
import subprocess
import time

import jax.numpy as jnp
import numpy as np
import pytest
from conftest import ROUGH, cli, command
from helpers import make_config

import airschool
from airschool import InputError, TrainingError
from airschool.cli import outputs
from airschool.compiling import cache
from airschool.runs import driver
from airschool.runs.checkpoint import Checkpoint, Progress
from airschool.runs.run import Run

LONGER = {"learner.iterations": 650}


def weights(path):
    return {
        name: array.tobytes()
        for name, array in Checkpoint.decode((path / "checkpoint.safetensors").read_bytes()).arrays.items()
        if name.startswith("state")
    }


def started(*arguments, until):
    process = subprocess.Popen(command(*arguments), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    deadline = time.monotonic() + 120
    while not until():
        assert process.poll() is None and time.monotonic() < deadline, process.communicate()
        time.sleep(0.02)
    return process


def interrupted(process):
    process.send_signal(signal.SIGINT)
    _, errors = process.communicate(timeout=2)
    assert process.returncode == 130 and "Traceback" not in errors


@pytest.fixture
def copy(hover_run, tmp_path):
    return shutil.copytree(hover_run.path, tmp_path / "copy")


@pytest.mark.slow
def test_a_run_that_is_interrupted_killed_and_out_of_disk_ends_as_an_unbroken_one(tmp_path):
    unbroken, path = airschool.train("hover", settings=LONGER, out=tmp_path / "unbroken"), tmp_path / "broken"
    checkpoint = path / "checkpoint.safetensors"

    interrupted(
        started("train", "hover", "--set", "learner.iterations=650", "--out", path, until=path.exists)
    )
    process = started("resume", path, until=checkpoint.exists)
    with pytest.raises(InputError, match="Another process"):
        airschool.load(path).train()
    interrupted(process)

    kept = checkpoint.read_bytes()
    limited = ["sh", "-c", 'ulimit -f 10; exec "$@"', "sh", *command("resume", path)]
    full = subprocess.run(limited, capture_output=True, text=True, check=False)
    assert full.returncode == 1 and "Cannot save" in full.stderr and checkpoint.read_bytes() == kept

    process = started("resume", path, until=lambda: checkpoint.read_bytes() != kept)
    process.kill()
    process.communicate()
    with (path / "metrics.jsonl").open("a") as metrics:
        metrics.write('{"iteration": 99')
    assert airschool.load(path).progress.iterations < 650

    assert cli("resume", path).returncode == 0
    assert weights(path) == weights(unbroken.path)
    ours, theirs = (
        [row | {"seconds": 0} for row in run.metrics()] for run in (airschool.load(path), unbroken)
    )
    assert ours == theirs and len(ours) == 650


def test_divergence_stops_training_and_keeps_the_last_good_policy(tmp_path, monkeypatch):
    original = driver.iterate

    def poisoned(learner, task, replay, rest, share_done):
        state, metrics = original(learner, task, replay, rest, share_done)
        return state, metrics | {"finite": jnp.asarray(share_done < 0.495)}

    monkeypatch.setattr(driver, "iterate", poisoned)
    with pytest.raises(TrainingError, match="diverged in iteration 51"):
        airschool.train("hover", settings=ROUGH, out=tmp_path)
    assert airschool.load(tmp_path).progress.iterations == 50


def test_physics_that_blows_up_is_reported(tmp_path):
    with pytest.raises(TrainingError, match="finite"):
        airschool.train("hover", settings={"vehicle.drag.quadratic": [1e6] * 3}, out=tmp_path)
    assert all(
        np.isfinite(layer.dense.weight).all()
        for layer in airschool.load(tmp_path).controller().policy.network.hidden
    )


def test_an_existing_run_is_never_overwritten(copy, tmp_path, monkeypatch):
    before = weights(copy)
    with pytest.raises(InputError, match="never overwritten"):
        airschool.train("hover", seed=5, out=copy)
    assert weights(copy) == before
    monkeypatch.chdir(tmp_path)
    assert [Run.create(make_config(), None).path.name for _ in range(3)] == ["hover", "hover-2", "hover-3"]


def test_the_folder_records_how_it_was_made(hover_run):
    described = json.loads((hover_run.path / "run.json").read_text())
    assert (
        described["format"] == 2
        and described["versions"]["jax"]
        and described["settings"]["vehicle.mass"] == 0.0318
    )
    assert airschool.load(hover_run.path).config.table() == hover_run.config.table()
    rows = hover_run.metrics()
    assert rows[-1]["reward.position"] > rows[2]["reward.position"]
    assert (
        sum(row["ending.strayed"] for row in rows) > 0 and sum(row["ending.time_limit"] for row in rows) > 0
    )
    assert json.loads((hover_run.path / "evaluation.json").read_text()) == hover_run.evaluate() | {
        "iterations": 100
    }


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("run.json", lambda content: content[:100], "damaged, in run.json"),
        ("run.json", lambda content: b"[]", "no format number"),
        ("run.json", lambda content: content.replace(b'"format": 2', b'"format": 99'), "newer"),
        ("run.json", lambda content: content.replace(b'"hover"', b'"os:system"'), "Unknown task"),
        ("run.json", lambda content: content.replace(b'"mlp"', b'"linear"'), "does not match"),
        ("checkpoint.safetensors", lambda content: content[:-9], "damaged, in checkpoint"),
        (
            "checkpoint.safetensors",
            lambda content: content[:-500] + bytes([content[-500] ^ 1]) + content[-499:],
            "checksum",
        ),
    ],
)
def test_a_damaged_or_newer_folder_is_named_as_such(copy, name, damage, message):
    (copy / name).write_bytes(damage((copy / name).read_bytes()))
    with pytest.raises(InputError, match=message):
        airschool.load(copy).pilot()


def test_a_checkpoint_keeps_transposed_arrays_and_scalars():
    state = {"turned": np.arange(6.0).reshape(2, 3).T, "scalar": np.float32(2)}
    stored = Checkpoint.decode(Checkpoint.of(state, Progress(steps=2**40)).encode())
    np.testing.assert_equal(stored.restore(state, "state"), state)
    assert stored.progress.steps == 2**40


def test_the_compile_cache_is_private(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRSCHOOL_CACHE", str(tmp_path))
    folder = cache.private_folder()
    assert folder.stat().st_mode & 0o777 == 0o700
    folder.chmod(0o777)
    with pytest.warns(UserWarning, match="other users"):
        assert cache.private_folder() is None


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("metrics.jsonl", lambda content: content[:650] + b"\xff{" + content[902:]),
        ("metrics.jsonl", lambda content: content[:-5000]),
        ("evaluation.json", lambda content: b""),
        ("evaluation.json", lambda content: content.replace(b"intervals", b"interval")),
    ],
)
def test_a_damaged_record_does_not_block_an_intact_checkpoint(copy, name, damage):
    (copy / name).write_bytes(damage((copy / name).read_bytes()))
    run = airschool.load(copy)
    assert 80 < len(run.metrics()) <= 100 and (run.kept("evaluation") is None) == (name == "evaluation.json")
    assert run.train()["policy"]["success_rate"] >= 0.99


def test_a_write_that_fails_leaves_nothing_to_block_the_retry(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(InputError, match="No space"):
        patch.setattr(os, "fsync", full)
        outputs.write(tmp_path / "flight.csv", b"1,2")
    assert not any(tmp_path.iterdir())
