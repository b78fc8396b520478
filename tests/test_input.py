"""Bad input gets one clear error, and nothing is written."""

import pytest
from conftest import ROUGH
from helpers import make_config, ring

import airschool
from airschool import InputError
from airschool.config.resolving import resolve
from airschool.core import tables
from airschool.tasks.hover import Hover
from airschool.vehicles import catalogue

CRAZYFLIE = catalogue.find("crazyflie").read_text()
SAME_SIDE_SPINS = [
    rotor | {"spin": spin} for rotor, spin in zip(ring(4), ["cw", "cw", "ccw", "ccw"], strict=True)
]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"task": "hovre"}, "Did you mean 'hover'"),
        ({"learner": "pop"}, "Did you mean 'ppo'"),
        ({"vehicle": "crazyfly"}, "Did you mean 'crazyflie'"),
        ({"vehicle": "missing.toml"}, "Cannot read missing.toml"),
        ({"seed": -1}, "seed must be"),
        ({"seed": 2**32}, "seed must be"),
        ({"settings": {"task.reward.postion": 1}}, "Did you mean 'task.reward.position'"),
        ({"settings": {"learning_rate": 1}}, "Did you mean 'learner.learning_rate'"),
        ({"settings": {"vehicle.mas": 1}}, "Did you mean 'mass'"),
        ({"settings": {"learner.learning_rate": float("nan")}}, "learner.learning_rate cannot be nan"),
        ({"settings": {"learner.envs": 0}}, "greater than or equal to 1"),
        ({"settings": {"network.kind": "cnn"}}, "'linear'"),
        ({"learner": "ppo", "settings": {"learner.envs": 100}}, "must divide"),
        ({"settings": {"network.dropout": 0.4}}, "work with ddpg, td3 and sac"),
        ({"settings": {"vehicle.mass": -1}}, "vehicle.mass"),
        ({"settings": {"vehicle.inertia": [1e-5, float("nan"), 1e-5]}}, r"vehicle.inertia\[2\]"),
        ({"settings": {"vehicle.mass": 0.1}}, "cannot lift itself"),
        ({"settings": {"vehicle.rotor": SAME_SIDE_SPINS}}, "roll and yaw cannot be controlled separately"),
        ({"settings": {"vehicle.rotor": ring(3)}}, "cannot be controlled"),
        ({"settings": {"vehicle.motor.torque_per_thrust": 0}}, "yaw cannot be controlled"),
        ({"settings": {"vehicle.centre_of_mass": [0.03, 0, 0]}}, "cannot hover level"),
        ({"settings": ROUGH | {"learner.envs": 2**16, "learner.window": 10**5}}, "GB of memory"),
    ],
)
def test_refused_with_nothing_written(arguments, message, tmp_path):
    with pytest.raises(InputError, match=message):
        airschool.train(**{"task": "hover"} | arguments, out=tmp_path / "new" / "run")
    assert not any(tmp_path.iterdir())


def test_a_learner_that_does_not_suit_the_task(monkeypatch):
    monkeypatch.setattr(Hover, "differentiable", False)
    with pytest.raises(InputError, match="needs gradients"):
        make_config(learner="bptt")


@pytest.mark.parametrize(
    "saved",
    [
        CRAZYFLIE.replace("\n", "\r\n").encode("utf-8-sig"),
        CRAZYFLIE.replace("mass =", "Mass =")
        .replace("[motor]", "[MOTOR]")
        .replace('"ccw"', '"CCW"')
        .encode(),
        CRAZYFLIE.replace("0.0, 0.0, 0.12", "0, 0, 0.12").encode(),
    ],
)
def test_a_vehicle_file_as_people_save_it(saved, tmp_path):
    (tmp_path / "mine.toml").write_bytes(saved)
    assert make_config(vehicle=tmp_path / "mine.toml").vehicle == make_config().vehicle


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"mass = 0,03", "line 1"),
        ("mass = 1".encode("utf-16"), "UTF-8"),
        (b"#" * 200_000, "larger than"),
        (b"a = " + b"[" * 5000 + b"]" * 5000, "should be TOML"),
        (b"mass = 1\nMass = 2", "letter case"),
    ],
    ids=["comma", "utf-16", "size", "depth", "twice"],
)
def test_an_unreadable_file_names_the_cause(content, message, tmp_path):
    (tmp_path / "bad.toml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        tables.read_toml(tmp_path / "bad.toml")


def test_arguments_win_over_a_config_file_which_wins_over_the_recipe(tmp_path):
    file = tmp_path / "config.toml"
    file.write_text('seed = 3\n[learner]\nname = "ppo"\nenvs = 48\nepochs = 7\n[task.noise]\nposition = 0.5')
    config = resolve("hover", None, None, None, {"learner.epochs": 9}, file)
    assert (config.code.learner.name, config.seed, config.task.noise.position) == ("ppo", 3, 0.5)
    assert (config.learner.envs, config.learner.epochs, config.learner.horizon) == (48, 9, 64)
