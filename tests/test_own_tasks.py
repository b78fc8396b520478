"""Users' tasks: the examples, their settings, and runs that never load code by themselves."""

import json
import shutil
import subprocess
import sys

import jax.numpy as jnp
import pytest
from conftest import EXAMPLES, ROUGH, cli
from helpers import make_config
from probes import Mirror

import airschool
from airschool import InputError
from airschool.runs.run import recorded
from airschool.tasks.hover import Hover


@pytest.mark.slow
def test_the_high_hover_example(tmp_path):
    run = airschool.train(
        f"{EXAMPLES / 'high_hover.py'}:HighHover", settings=ROUGH | {"task.height": 6.5}, out=tmp_path
    )
    flight = run.fly()
    assert len(flight["z_m"]) == 600 and flight["z_m"][-1] == pytest.approx(6.5, abs=0.05)
    assert run.metrics()[0]["reward.speeding"] < 0


def test_the_balloon_example_and_its_run_load_code_only_when_told_to(tmp_path):
    file = shutil.copy(EXAMPLES / "balloon.py", tmp_path)
    assert (
        cli(
            "train", "balloon.py:Balloon", "--set", "learner.quick_compile=true", "--out", "run", cwd=tmp_path
        ).returncode
        == 0
    )
    with open(file, "a") as source:  # noqa: PTH123
        source.write("open('ran', 'w').close()\n")

    refused = cli("evaluate", "run", cwd=tmp_path)
    assert refused.returncode == 2 and "--task" in refused.stderr and not (tmp_path / "ran").exists()
    allowed = cli("evaluate", "run", "--task", "balloon.py:Balloon", "--json", cwd=tmp_path)
    result = json.loads(allowed.stdout)
    assert result["policy"]["success_rate"] > 0.95 and result["baseline"] is None
    assert "has changed" in allowed.stderr


@pytest.mark.slow
def test_the_own_loop_example(tmp_path):
    finished = subprocess.run(
        [sys.executable, EXAMPLES / "own_loop.py"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert finished.stdout == "success\n"


@pytest.mark.slow
def test_the_write_up_example_has_its_networks(tmp_path):
    brief = {"learner.iterations": 2, "learner.updates": 2, "learner.capacity": 1024}
    run = airschool.train("course", config=EXAMPLES / "write_up.toml", settings=brief, out=tmp_path)
    actor, (critic,) = (
        airschool.load(tmp_path).controller().policy.network,
        run.config.initial_state().critics,
    )

    def widths(layers):
        return [len(layer.dense.bias) for layer in layers]

    assert widths(actor.hidden) == [32, 1024] and actor.hidden[0].norm.mean.any()
    assert widths(critic.state_branch) == widths(critic.action_branch) == [32, 64]
    assert widths(critic.trunk.hidden) == [256, 16]


def test_a_task_objects_values_win_over_the_recipe_and_lose_to_the_settings():
    task = Hover(duration=7.0, tolerance=0.2, reward=type(Hover().reward)(jitter=0.9))
    config = make_config(task, {"task.tolerance": 0.3}, learner="ppo")
    assert (config.code.task.name, config.task.duration, config.task.tolerance) == ("hover", 7, 0.3)
    assert (config.practice.reward.jitter, config.practice.reward.near) == (0.9, 2)


def test_plain_assignment_changes_an_inherited_default():
    class Longer(Hover):
        duration = 9.0

    assert (make_config(Longer).task.time_limit, make_config(Hover).task.time_limit) == (900, 500)


def test_plain_fields_are_settings():
    class Plain(Mirror):
        duration: float = 3.0
        rocks: int = 2
        mode: str = "calm"
        goal: tuple[float, float] = (1.0, 2.0)

        def observation(self, readings, recall):
            return jnp.full(self.rocks * (self.mode == "wild"), readings + self.goal[0])

    config = make_config(
        Plain, {"task.duration": 7, "task.rocks": 3, "task.mode": "wild", "task.goal": [0, 1]}
    )
    config.check()
    assert config.task.time_limit == 7 and config.untrained_policy().normaliser.mean.shape == (3,)


@pytest.mark.parametrize(
    ("example", "objects"),
    [
        ("pillars.py:Pillars", 6),
        ("slung_load.py:SlungLoad", 2),
        ("flip.py:Flip", 0),
        ("two_drones.py:TwoDrones", 2),
    ],
)
@pytest.mark.slow
def test_a_drone_example_passes_the_checker_and_replays_with_its_objects(example, objects):
    config = make_config(f"{EXAMPLES}/{example}")
    config.check()
    flight = recorded(config.task, config.task.baseline(), 0, 0)
    assert len(flight.scenes.shapes) == 4 + objects and flight.ending == "time_limit"


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("missing.py:Task", "no file"),
        (f"{EXAMPLES}/balloon.py:Baloon", "Did you mean 'Balloon'"),
        (f"{EXAMPLES}/balloon.py", "Name the task's class"),
        (dict, "not an airschool task"),
    ],
)
def test_a_task_that_cannot_be_found(task, message):
    with pytest.raises(InputError, match=message):
        make_config(task)
