import jax
import numpy as np
import pytest
from conftest import evaluated
from helpers import make_config, reference, scored, trained

from airschool.core.random import Seed
from airschool.core.trees import settled
from airschool.core.vector import Vector
from airschool.report.page import render
from airschool.rollout import episode as episodes

FLIGHTS = [f"lander2d_{name}" for name in ("crash", "miss", "out", "pid_a", "pid_b", "random")]
FLIGHTS += [f"lander3d_{name}" for name in ("pid", "random", "tilt")]
SPIKING = {"network.kind": "spiking"}


@jax.jit
def replay(task, position, actions):
    def step(episode, action):
        episode, outcome = episodes.advance(task, episode, Vector(*action))
        return episode, (episodes.observe(task, episode), outcome)

    return jax.lax.scan(
        step, settled(episodes.start(task, Seed())._replace(state=task.released(position))), actions
    )[1]


def replayed(name):
    rows = np.array(reference(name).tolist())
    flat = "2d" in name
    task, count = make_config(f"lander-{name[6:8]}").task, 2 if flat else 3
    expected = rows[:, 1 + count : 1 + count + (6 if flat else 10)]
    position = Vector(0.0, -expected[0, 0], 10.0) if flat else Vector(expected[0, 0], -expected[0, 2], 5.0)
    actions = np.zeros((400, count), np.float32)
    actions[: len(rows) - 1] = rows[1:, 1 : 1 + count]
    return expected[1:], rows[1:, -2:], *jax.device_get(replay(task, position, actions))


@pytest.mark.parametrize("name", FLIGHTS)
def test_the_originals_flights_replay_up_to_contact(name):
    expected, _, seen, _ = replayed(name)
    height = expected[:, 2] - 0.85 if "2d" in name else -expected[:, 4]
    # The original takes Euler rates for body rates, which is far off once it is rolled and pitched at once.
    steep = abs(expected[:, -2]) > 0.3 if "3d" in name else False
    steps = np.argmax(np.append((height < 0.3) | steep, True))
    # The original moves on the old rates and ours on the new, so ours runs about a step ahead.
    step = abs(np.diff(expected[:steps], axis=0)).max(axis=0)
    # Open loop, an attitude that leads by a step adds one more to the speed, and two to the position.
    allowed = 2.5 * step + 1e-3
    assert steps > 50 and (abs(seen[:steps] - expected[:steps]).max(axis=0) < allowed).all()


@pytest.mark.parametrize(
    ("name", "ending"),
    [("lander2d_crash", "crashed"), ("lander2d_out", "out_of_bounds"), ("lander3d_tilt", "tilted")],
)
def test_failures_end_when_and_as_the_originals_do(name, ending):
    _, rewards, _, outcome = replayed(name)
    last = outcome.terminated.argmax()
    assert outcome.endings[ending][last] and abs(last + 1 - len(rewards)) <= 2
    assert outcome.reward[: last + 1].sum() == pytest.approx(rewards[:, 0].sum(), rel=0.06)


@pytest.mark.parametrize(
    ("task", "offset", "ending", "bonus_step", "steps"),
    [
        ("lander-2d", 1.9, "landed", 1, 51),
        ("lander-2d", 2.1, "off_pad", None, 1),
        ("lander-3d", 1.9, "landed", 3, 3),
    ],
)
def test_a_soft_contact_pays_on_the_pad_and_ends_anywhere(task, offset, ending, bonus_step, steps):
    task = make_config(task).task
    actions = np.zeros((400, 1 + task.axes), np.float32)
    _, outcome = jax.device_get(replay(task, Vector(0.0, offset, task.floor), actions))
    assert outcome.terminated.argmax() + 1 == steps and outcome.endings[ending][steps - 1]
    assert (np.flatnonzero(outcome.rewards["landed"][:steps]) + 1).tolist() == [bonus_step] * bool(bonus_step)


@pytest.mark.parametrize(("task", "score", "within"), [("lander-2d", 204.5, 2), ("lander-3d", 187, 6)])
def test_the_pid_scores_what_the_originals_does(task, score, within):
    task = make_config(task).task
    assert scored(task, task.baseline(), 2000)["mean_return"] == pytest.approx(score, abs=within)


@pytest.mark.parametrize("vehicle", ["crazyflie", "x500"])
def test_the_pid_lands_realistic_vehicles(vehicle):
    task = make_config("lander-2d", vehicle=vehicle).task
    assert scored(task, task.baseline(), 2000)["success_rate"] > 0.9


def original_2d(predict, offsets):
    """The original's equations, in NumPy. Returns the offset and the speed of descent at contact."""
    state = np.zeros((len(offsets), 6))
    state[:, 0], state[:, 2] = offsets, 10
    for _ in range(1000):
        action = predict(state)
        left, right = (
            np.clip((action[:, 0] + 1) / 2 + sign * action[:, 1], 0, 1) ** 2 * 2 * 12.337 for sign in (1, -1)
        )
        lift, roll = (left + right) / 1.38, state[:, 4]
        rates = (
            state[:, 1],
            lift * np.sin(roll),
            state[:, 3],
            lift * np.cos(roll) - 9.80665,
            state[:, 5],
            0.175 * (left - right),
        )
        state += 0.02 * np.transpose(rates) * (state[:, 2:3] > 0.85)
    return state


def test_ppo_beats_the_paper_and_lands_in_the_originals_equations(brief):
    run = brief("lander-2d", 200)
    assert evaluated(run)["policy"]["mean_return"] > 207
    end = original_2d(run.pilot().predict, np.linspace(-4, 4, 17))
    assert (end[:, 2] <= 0.85).all() and (abs(end[:, 0]) < 2).all() and (end[:, 3] > -1).all()


def test_a_policy_lands_in_three_dimensions():
    score = scored(trained("lander-3d").config.task, trained("lander-3d").controller(), 2000)
    assert score["mean_return"] > 230 and score["success_rate"] > 0.99


@pytest.mark.slow
def test_a_spiking_policy_lands_with_few_spikes(brief):
    result = evaluated(brief("lander-2d", 400, **SPIKING))
    network = result["network"]
    assert result["policy"]["mean_return"] > 200 and 0.01 < network["firing_share"] < 0.2
    assert network["synaptic_operations"] < network["mlp_multiply_adds"] / 4


@pytest.mark.slow
def test_gradients_train_a_spiking_policy_too(brief):
    result = evaluated(brief("lander-2d", 400, "bptt", **SPIKING))
    assert result["policy"]["mean_return"] > 200 and 0.01 < result["network"]["firing_share"] < 0.2


@pytest.mark.slow
def test_the_reports_show_the_critic_and_the_spikes(brief, visit):
    assert "Critic" in visit(render([brief("lander-2d", 200)])).inner_text("body")
    assert "Spikes" in visit(render([brief("lander-2d", 400, **SPIKING)])).locator("h2").all_inner_texts()
    assert "z (m)" in visit(render([trained("lander-3d")])).text_content(".replay svg")
