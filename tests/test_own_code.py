"""Users' own networks and learners, and what happens when their code changes."""

import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from conftest import EXAMPLES, ROOT
from helpers import make_config
from probes import Mirror
from wells import Well

import airschool
from airschool import InputError
from airschool.core import own_code
from airschool.runs.run import Run

OWN = EXAMPLES / "own_learner.py"
SMALL = {"learner.iterations": 40, "learner.population": 32, "learner.elite": 6}


@pytest.fixture(scope="module")
def own_run(tmp_path_factory):
    settings = SMALL | {"network.kind": f"{OWN}:Residual"}
    out = tmp_path_factory.mktemp("own")
    return airschool.train(Mirror, learner=f"{OWN}:CrossEntropy", settings=settings, out=out)


def test_a_users_learner_trains_a_users_network(own_run):
    observations = np.linspace(-0.8, 0.8, 5)[:, None]
    np.testing.assert_allclose(own_run.pilot().predict(observations), -observations / 2, atol=0.08)


def test_their_run_loads_no_code_by_itself(own_run):
    with pytest.raises(InputError, match=r"never loads code.*--learner \S*own_learner.py:CrossEntropy"):
        airschool.load(own_run.path, Mirror)
    again = airschool.load(own_run.path, Mirror, learner=f"{OWN}:CrossEntropy")
    assert again.pilot().predict([0.5]) == own_run.pilot().predict([0.5])


@pytest.mark.parametrize("learner", ["bptt", "ppo", "sac", "es"])
def test_a_users_network_suits_the_built_in_learners(learner):
    config = make_config(Mirror, {"network.kind": own_code.load(OWN).Residual}, learner)
    state = config.initial_state()
    after, _ = jax.eval_shape(config.learner.iterate, config.task, state, 0.0)
    assert after.policy.network.weights.hidden.weight.shape == (config.network.widths[0], 1)


def test_a_network_that_returns_the_wrong_thing_is_told_so():
    class Bare(own_code.load(OWN).Residual):
        def __call__(self, memory, inputs):
            return self.direct(inputs)

    with pytest.raises(InputError, match="must return `memory, output`"):
        make_config(Mirror, {"network.kind": Bare}).untrained_policy()


@pytest.mark.parametrize("changed", ["wells.py", "depth.py"])
def test_a_run_whose_code_has_changed_is_neither_resumed_nor_exported(changed, tmp_path):
    (tmp_path / "depth.py").write_text("DEPTH = 1\n")
    (tmp_path / "wells.py").write_text((ROOT / "tests/wells.py").read_text() + "from depth import DEPTH\n")
    task = f"{tmp_path}/wells.py:Well"
    path = airschool.train(task, out=tmp_path / "run").path
    with (tmp_path / changed).open("a") as file:
        file.write("DEPTH = 22\n")

    with pytest.warns(UserWarning, match="has changed"):
        run = airschool.load(path, task)
    for action in (
        run.train,
        run.pilot,
        lambda: run.export("c", tmp_path / "c"),
        lambda: airschool.distill(run),
    ):
        with pytest.raises(InputError, match="--accept-changes"):
            action()
    assert run.kept("evaluation") is None and run.evaluate(10)["policy"]["success_rate"] > 0.9
    assert airschool.load(path, task, accept_changes=True).pilot().predict([0.8]) == pytest.approx(
        0.4, abs=0.05
    )


def test_an_unfinished_run_says_so_wherever_it_is_scored(tmp_path):
    run = airschool.load(shutil.copytree(ROOT / "tests/data/format-1", tmp_path / "run"))
    done, wanted = run.progress.iterations, run.config.learner.iterations
    assert run.evaluate(10)["unfinished"] == {"iterations": done, "of": wanted} and done < wanted
    with pytest.warns(UserWarning, match="Unfinished"):
        run.pilot()
    assert Run.create(make_config(), tmp_path / "new").unfinished == {"iterations": 0, "of": 100}


def test_a_change_that_no_file_shows_is_noticed_too(tmp_path):
    def scaled_by(gain):
        class Made(Well):
            def observation(self, readings, recall):
                return jnp.stack([readings * gain])

        return Made

    path = airschool.train(scaled_by(1.0), out=tmp_path).path
    assert airschool.load(path, scaled_by(1.0)).kept("evaluation")
    with pytest.warns(UserWarning, match="has changed"), pytest.raises(InputError, match="--accept-changes"):
        airschool.load(path, scaled_by(-1.0)).pilot()
    with pytest.raises(InputError, match=r"trained with task.pull = 1.0, not 2.0"):
        airschool.load(path, scaled_by(1.0)(pull=2.0))


def test_a_class_is_noted_as_it_was_when_it_was_defined(tmp_path):
    (file := tmp_path / "mine.py").write_text("import airschool\nclass Mine(airschool.Hover): pass\n")
    earlier = own_code.load(file).Mine
    file.write_text("import airschool\nclass Mine(airschool.Hover): duration = 7.0\n")
    assert own_code.origin_of(own_code.load(file).Mine).differs_from(own_code.origin_of(earlier))
