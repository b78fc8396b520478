"""No GPU is at hand, so a second CPU device stands in for one. That tests placement, not the GPU itself."""

import json
import os
import subprocess
import sys

import pytest
from conftest import ROOT
from helpers import make_config

import airschool
from airschool.compiling import devices

ELSEWHERE = """
import json, sys, jax, numpy as np, airschool
from airschool.adapters.environments import VectorEnv
from airschool.compiling import devices
from airschool.runs import driver
# As on a machine with a GPU, which JAX lists first.
devices.gpu, devices.cpu = (lambda: jax.devices()[0]), (lambda: jax.devices()[1])
places, save = [], driver.Driver._save
def watched(self):
    places.append(jax.tree.leaves(self._now.state.policy)[0].device.id)
    save(self)
driver.Driver._save = watched
found = {}
for device in "gpu", "auto":
    run = airschool.train(sys.argv[1], settings={"learner.device": device})
    found[device] = [places[-1], run.kept("evaluation")["policy"], run.pilot().predict([0.5]).item()]
for size in 2, 4096:
    env = VectorEnv(sys.argv[1], size)
    env.reset(seed=0)
    [env.step(np.zeros((size, 1))) for _ in range(4)]
    found[size] = env._stepper._words.device.id
print(json.dumps(found))
"""


def test_each_job_runs_where_it_was_sent_with_the_same_result(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", ELSEWHERE, f"{ROOT / 'tests/wells.py'}:Well"],
        env=os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"},
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        check=True,
    )
    found = json.loads(done.stdout)
    assert (found["gpu"][0], found["auto"][0], found["4096"], found["2"]) == (0, 1, 0, 1)
    assert found["gpu"][1:] == found["auto"][1:]


def test_only_large_jobs_go_to_a_gpu_unasked(monkeypatch):
    monkeypatch.setattr(devices, "gpu", lambda: "gpu")
    asked = [
        ("auto", 64, 2000),
        ("auto", 4096, 2000),
        ("auto", 64, 10**6),
        ("cpu", 4096, 10**6),
        ("gpu", 1, 1),
    ]
    assert [devices.for_job(*job) == "gpu" for job in asked] == [False, True, True, False, True]
    usual, wide = (make_config("hover", {"learner.device": device}, "ppo") for device in ("auto", "gpu"))
    assert usual.learner.side_by_side < devices.WIDE_BATCH <= wide.learner.side_by_side


def test_a_missing_gpu_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "gpu", lambda: None)
    with pytest.raises(airschool.InputError, match="no GPU"):
        airschool.train("hover", settings={"learner.device": "gpu"}, out=tmp_path / "run")
    assert not [*tmp_path.iterdir()]
