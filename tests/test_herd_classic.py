"""Ascend's own task, against what its program gives."""

import equinox as eqx
import jax.numpy as jnp
import pytest
from conftest import evaluated
from helpers import make_config, scored

from airschool import Controller
from airschool.tasks.herding.classic_rules import FRONT, GOTO, TOP


class Always(Controller):
    action: int = eqx.field(static=True)

    def act(self, memory, duel):
        return memory, jnp.int32(self.action)


# The original's figures are from 200 episodes each.
@pytest.mark.parametrize(
    ("action", "green", "other", "mean_return", "slack"),
    [(GOTO, 0.0, 0.0, -0.239, 0.01), (FRONT, 0.0, 0.0, -0.227, 0.01), (TOP, 0.31, 0.69, -0.449, 0.12)],
)
def test_a_fixed_action_scores_as_in_the_original(action, green, other, mean_return, slack):
    score = scored(make_config("herd-classic").task, Always(action), 1000)
    assert [score["success_rate"], score["other_exits"]] == pytest.approx([green, other], abs=slack / 2)
    assert score["mean_return"] == pytest.approx(mean_return, abs=slack)


@pytest.mark.slow
def test_dqn_and_the_rule_both_win_most_games(brief):
    result = evaluated(brief("herd-classic", 1000))
    assert result["policy"]["success_rate"] > 0.85 and result["baseline"]["success_rate"] > 0.9
