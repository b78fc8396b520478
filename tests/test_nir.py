"""The NIR export. Its README has the same check in snnTorch, which is too large to install for the tests."""

import dataclasses

import nir
import numpy as np
import pytest
from helpers import trained, untrained

from airschool import AirschoolError, InputError
from airschool.export import bundle
from airschool.export.formats.nir import graph, runner
from airschool.rollout import episode as episodes

SPIKING = {"network.kind": "spiking"}


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("lander-2d", {"network.features": False, "network.whiten": False}),
        ("herd-classic", {"network.spiking.recurrent": True, "network.spiking.learn_leak": True}),
        ("pursuit", {"task.camera.resolution": 8}),
    ],
)
def test_the_graph_gives_the_networks_outputs(task, settings, tmp_path):
    computer = untrained(task, SPIKING | settings, "ppo" if task == "herd-classic" else None)
    seen = np.random.default_rng(0).normal(1.0, 4.0, (99, episodes.sizes(computer.task).features))
    computer = dataclasses.replace(computer, policy=computer.policy.having_seen(np.float32(seen)))
    bundle.export(computer, "a test", "nir", tmp_path)
    example, written = np.load(tmp_path / "example.npz"), nir.read(tmp_path / "policy.nir")
    assert example["outputs"].std(axis=0).min() > 0
    np.testing.assert_allclose(runner.outputs_of(written, example["inputs"]), example["outputs"], atol=2e-3)
    assert "snntorch" in (tmp_path / "README.md").read_text()


def test_a_graph_that_differs_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(graph, "MOST_KEPT", 0.1)
    with pytest.raises(AirschoolError, match="differs from the policy"):
        bundle.export(untrained("lander-2d", SPIKING), "a test", "nir", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_what_nir_cannot_hold_is_refused(tmp_path):
    with pytest.raises(InputError, match="only spiking"):
        trained("land").export("nir", tmp_path)
    subtracting = untrained("lander-2d", SPIKING | {"network.spiking.reset": "subtract"})
    with pytest.raises(InputError, match="reset to zero"):
        bundle.export(subtracting, "a test", "nir", tmp_path)
    with pytest.raises(InputError, match="--int8"):
        bundle.export(untrained("lander-2d", SPIKING), "a test", "nir", tmp_path, int8=True)
