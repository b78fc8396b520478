"""With `network.features=false`, nothing that a task works out for its network reaches it."""

import numpy as np
import pytest
from conftest import ROUGH
from helpers import make_config

import airschool
from airschool.config.names import TASKS
from airschool.core.random import Seed
from airschool.rollout import episode as episodes

PLAIN = {"network.features": False}


@pytest.mark.parametrize("name", TASKS)
def test_no_task_makes_features_in_training_or_in_scoring(name, monkeypatch):
    monkeypatch.setattr(
        type(make_config(name).task), "features", lambda *_: pytest.fail("features were made")
    )
    config = make_config(name, PLAIN)
    sizes = episodes.sizes(config.task)
    assert sizes == episodes.sizes(config.practice) and sizes.features <= sizes.observation
    assert (sizes.features < sizes.observation) == (
        bool(config.task.hand_made) and name not in ("adapt", "pursuit")
    )


@pytest.mark.parametrize(
    ("name", "settings", "size"),
    [("course", PLAIN, 18), ("lander-2d", PLAIN, 6), ("takeoff-classic", {}, 4), ("herd-classic", {}, 7)],
)
def test_the_published_tasks_give_their_own_numbers(name, settings, size):
    task = make_config(name, settings).task
    episode = episodes.start(task, Seed())
    features = episodes.perceive(task, episode).features(task)
    assert features.shape == (size,) and (features == episodes.observe(task, episode)).all()


def test_a_recipes_variant_needs_all_of_its_words_and_gives_way_to_the_user():
    def iterations(settings):
        return make_config("lander-2d", settings).learner.iterations

    spiking = {"network.kind": "spiking"}
    assert iterations(PLAIN) == iterations({}) < iterations(spiking) < iterations(spiking | PLAIN)
    assert iterations(spiking | PLAIN | {"learner.iterations": 3}) == 3


def test_a_run_keeps_its_plain_inputs(tmp_path):
    run = airschool.train("takeoff", settings=PLAIN | ROUGH | {"learner.iterations": 2}, out=tmp_path)
    again, observation = airschool.load(tmp_path), np.linspace(0.1, 0.9, 8)
    assert again.config.task.plain_inputs and again.config.world({"task.runway": 3000}).plain_inputs
    np.testing.assert_array_equal(again.pilot().predict(observation), run.pilot().predict(observation))
