"""What earlier releases wrote still opens, whole, and gives the same commands. See data/README.md."""

import json
import shutil
import tomllib

import jax
import numpy as np
import pytest
from conftest import ROOT
from helpers import make_config, scored

import airschool
from airschool.runs.checkpoint import Checkpoint

DATA = ROOT / "tests/data"
COMMANDS = json.loads((DATA / "released-commands.json").read_text())
VECTORS = "position", "velocity", "body_rate", "target", "target_velocity"


@pytest.mark.parametrize("folder", COMMANDS)
def test_an_old_policy_gives_the_same_commands(folder):
    pilot, expected = airschool.load(DATA / folder).pilot(), COMMANDS[folder]
    generator = np.random.default_rng(0)
    if "act" in expected:
        for command in expected["act"]:
            state = {name: 0.1 * generator.normal(size=3) for name in VECTORS}
            found = pilot.act(**state, quaternion=[1, 0.1, 0.05, 0.2], target_heading=0.3)
            np.testing.assert_allclose(found, command, atol=2e-5)
    else:
        size = pilot._predict.interface.ports["observation"].size
        for action in expected["predict"]:
            found = pilot.predict(0.3 * generator.random(size))
            np.testing.assert_allclose(np.ravel(found), action, rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize("folder", [name for name in COMMANDS if name.startswith("released/")])
def test_all_of_an_old_checkpoint_is_restored_with_its_episodes_in_flight(folder):
    fresh = airschool.load(DATA / folder).taught().initial_state()
    restored = Checkpoint.decode((DATA / folder / "checkpoint.safetensors").read_bytes()).restore(
        fresh, "state"
    )
    pairs = zip(jax.tree.leaves(restored), jax.tree.leaves(fresh), strict=True)
    assert not any(kept is new for kept, new in pairs) and restored.fleet.episode.steps.any()


def test_a_folder_of_format_1_opens_flies_and_resumes(tmp_path):
    run = airschool.load(shutil.copytree(DATA / "format-1", tmp_path / "run"))
    assert len(run.metrics()) == run.progress.iterations < run.config.learner.iterations
    assert run.evaluate()["policy"]["final_error"] < 0.03
    assert run.train()["policy"]["success_rate"] >= 0.99
    assert json.loads((run.path / "run.json").read_text())["format"] == 2
    assert len(airschool.load(run.path).metrics()) == run.config.learner.iterations


def test_a_sweep_of_format_1_gives_the_same_summary(tmp_path):
    before = json.loads((DATA / "released/sweep/summary.json").read_text())
    after = airschool.resume_sweep(shutil.copytree(DATA / "released/sweep", tmp_path / "sweep"))
    for was, now in zip(before["points"], after["points"], strict=True):
        assert (was["settings"], was["policy"]) == (now["settings"], now["policy"])
    assert after["same_reward"] and not after["failures"]


def test_an_old_run_keeps_its_world_and_an_old_sweep_gives_it_to_new_trials(tmp_path):
    sweep = shutil.copytree(DATA / "released/sweep", tmp_path / "sweep")
    before = airschool.load(sweep / "point-2-seed-0").config
    assert (before.task.delay, before.task.drone.sensing, before.vehicle.mass) == ((0, 0.015), None, 0.029)
    shutil.rmtree(sweep / "point-2-seed-0")
    airschool.resume_sweep(sweep, workers=1)
    after = airschool.load(sweep / "point-2-seed-0").config.table()
    assert {key: after[key] for key in before.table()} == before.table()


def test_a_vehicle_file_opens_whole_and_flies():
    file = DATA / "vehicle-format-1.toml"
    config = make_config(vehicle=file)
    assert config.vehicle.model_dump(mode="json", exclude_unset=True) == tomllib.loads(file.read_text())
    assert scored(config.task, config.task.baseline())["success_rate"] >= 0.99


def test_a_vehicle_file_with_a_steadied_table_is_the_same_vehicle(tmp_path):
    text = (DATA / "vehicle-format-1.toml").read_text()
    (tmp_path / "old.toml").write_text(f"{text}\n[steadied]\ndamping = [40.0, 3.0]\ndrag_height = 0.02\n")
    old, plain = (
        make_config(vehicle=file) for file in (tmp_path / "old.toml", DATA / "vehicle-format-1.toml")
    )
    assert old.vehicle == plain.vehicle
