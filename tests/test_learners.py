import jax
import numpy as np
import pytest
from helpers import make_config
from probes import Chooser, Doomed, DoomedChoice, Echo, Endless, EndlessChoice, Mirror, Picker, Saver
from scipy import stats

from airschool import InputError
from airschool.compiling import compiler
from airschool.config.names import LEARNERS, look_up
from airschool.core import settings
from airschool.core.random import Random, Seed, generator_for
from airschool.learners.actor_critic import Actor
from airschool.learners.ddpg import DDPG
from airschool.learners.replay import Replay, set_apart
from airschool.nets.distributions import Gaussian
from airschool.nets.layers import Layers
from airschool.nets.policy import Architecture
from airschool.runs import driver

REPLAYED = {
    "iterations": 100,
    "envs": 16,
    "updates": 32,
    "batch": 64,
    "capacity": 4096,
    "discount": 0.8,
    "reward_scale": 1.0,
}
REPLAYED |= {"critic.widths": [32], "critic_learning_rate": 0.01, "learning_rate": 0.003, "target_rate": 0.05}
SMALL = {
    "bptt": {"iterations": 200, "window": 5, "restart": 1.0},
    "ppo": {
        "iterations": 150,
        "envs": 64,
        "horizon": 8,
        "minibatches": 2,
        "discount": 0.8,
        "critic_widths": [16],
    },
    "ddpg": REPLAYED,
    "td3": REPLAYED,
    "sac": REPLAYED | {"entropy": -2.0},
    "dqn": {
        "iterations": 150,
        "envs": 16,
        "batch": 64,
        "capacity": 4096,
        "discount": 0.8,
        "target_rate": 0.1,
        "learning_rate": 0.01,
    },
    "hill-climb": {},
    "es": {},
}


def iterate(learner, task, state, progress):
    return learner.iterate(task, state, progress)[0]


CONTINUOUS = [name for name in LEARNERS if name not in ("dqn", "extractor", "distill")]


def learned(name, task, kind="mlp", **changes):
    learner = settings.configure(look_up("learner", name, LEARNERS)(), SMALL[name] | changes, "learner")
    generator = generator_for("training", 0)
    state = learner.init(task, learner.untrained(task, Architecture((16,), kind=kind), generator), generator)
    for iteration in range(learner.iterations):
        state = compiler.jit(iterate, "less")(learner, task, state, iteration / learner.iterations)
    return state


def actions(task, policy, observations):
    return jax.vmap(lambda observation: task.actions.from_output(policy((), observation)[1]))(observations)


@pytest.mark.parametrize("name", CONTINUOUS)
def test_the_best_action_is_found(name):
    observations = np.linspace(-0.9, 0.9, 7, dtype=np.float32)[:, None]
    np.testing.assert_allclose(
        actions(Mirror(), learned(name, Mirror()).policy, observations), -observations / 2, atol=0.08
    )


def test_ppo_can_learn_from_one_episode_at_a_time():
    policy = learned("ppo", Mirror(), envs=1, horizon=256, minibatches=4).policy
    assert actions(Mirror(), policy, np.full((1, 1), 0.8, np.float32)) == pytest.approx(-0.4, abs=0.08)


@pytest.mark.parametrize("name", CONTINUOUS)
def test_a_cost_now_is_paid_for_a_reward_later(name):
    assert actions(Saver(), learned(name, Saver()).policy, np.ones((1, 1), np.float32)) > 0.7


@pytest.mark.parametrize("name", ["ppo", "ddpg", "td3", "sac"])
@pytest.mark.parametrize(
    ("task", "value"), [(Endless(), 5), (Doomed(), 1)], ids=["time limit", "termination"]
)
def test_critics_value_an_ending_rightly(name, task, value):
    state, nothing = learned(name, task), np.zeros(1)
    found = (
        state.returns.restored(state.critic((), nothing)[1][0])
        if name == "ppo"
        else state.critics[0](nothing, nothing)[0]
    )
    assert float(found) == pytest.approx(value, rel=0.03)


@pytest.mark.parametrize("name", ["ppo", "dqn", "es"])
def test_the_best_choices_are_found(name):
    observations = np.float32([[-0.8], [-0.3], [0.3], [0.8]])
    assert actions(Chooser(), learned(name, Chooser()).policy, observations).tolist() == [
        [0, 2],
        [0, 2],
        [1, 0],
        [1, 0],
    ]


@pytest.mark.parametrize(("task", "repeat", "value"), [(EndlessChoice(), 1, 5), (DoomedChoice(), 3, 1)])
def test_dqn_values_an_ending_rightly_however_far_it_looks_or_holds(task, repeat, value):
    policy = learned("dqn", task, repeat=repeat).policy
    np.testing.assert_allclose(policy.network.values(np.zeros(1)), value, rtol=0.03)


@pytest.mark.parametrize("name", ["ppo", "dqn"])
def test_a_set_network_learns_to_pick_the_best_of_what_is_there(name):
    observations = np.float32([[0, 0.9, 1, 0.4, 1, -0.4, 1], [0, 0.9, 1, -0.7, 1, -0.2, 1]])
    assert actions(Picker(), learned(name, Picker(), "set").policy, observations).tolist() == [1, 2]


@pytest.mark.parametrize("name", ["bptt", "ppo"])
def test_a_gru_learns_to_remember(name):
    policy, first = learned(name, Echo(), "gru", iterations=400).policy, np.float32([-0.8, 0.1, 0.7])
    shown = np.pad(first[:, None, None], ((0, 0), (0, 4), (0, 0)))
    outputs = jax.vmap(
        lambda inputs: jax.lax.scan(lambda *both: policy(*both), policy.network.initial_memory(), inputs)[1]
    )(shown)
    np.testing.assert_allclose(outputs[:, -1, 0], first / 2, atol=0.08)


@pytest.mark.parametrize(
    ("task", "learner", "kind", "cause"),
    [
        ("hover", "dqn", "mlp", "continuous"),
        ("herd", "sac", "mlp", "discrete"),
        ("hover", "td3", "gru", "memory"),
        ("herd-one", "dqn", "spiking", "memory"),
        ("hover", "ppo", "set", "alike"),
    ],
)
def test_a_pair_that_cannot_work_is_refused_with_the_reason(task, learner, kind, cause):
    with pytest.raises(InputError, match=cause):
        make_config(task, {"network.kind": kind}, learner)


def test_the_replay_is_written_in_place():
    config = make_config(EndlessChoice, {"learner.capacity": 10**6}, "dqn")
    arguments = config.learner, config.task, *jax.device_put(set_apart(config.initial_state())), 0.0
    use = compiler.prepare(driver.iterate, *arguments, effort="less", donate=(2,)).result().memory_analysis()
    assert use.alias_size_in_bytes >= 20 * 10**6 and use.temp_size_in_bytes < 10**6


def test_replay_keeps_the_newest_steps_and_draws_only_those():
    replay = jax.device_put(Replay.empty(np.float32(0), 5)).added(np.float32([1, 2, 3]))
    assert set(replay.sample(Random(Seed()), 200).tolist()) == {1, 2, 3}
    assert set(replay.added(np.float32([4, 5, 6, 7])).sample(Random(Seed()), 200).tolist()) == {3, 4, 5, 6, 7}


@pytest.mark.parametrize(("noise", "correlation"), [("gaussian", 0), ("ornstein-uhlenbeck", 0.85)])
def test_exploration_noise_has_its_size_and_memory(noise, correlation):
    learner, actor = DDPG(noise=noise), Actor(Layers(()).mlp(1, 1, np.random.default_rng(0)))
    outputs = jax.lax.scan(
        lambda kept, step: learner.explore(actor, kept, np.zeros(1), Random(Seed(), step)),
        np.zeros(1, np.float32),
        np.arange(20_000),
    )[1][:, 0]
    assert float(outputs.std()) == pytest.approx(0.2, rel=0.05)
    assert np.corrcoef(outputs[1:], outputs[:-1])[0, 1] == pytest.approx(correlation, abs=0.02)


def test_the_squashed_density_follows_the_change_of_variables():
    samples, densities = Gaussian(np.full((50, 1), 0.3), np.log(0.7)).squashed_sample(Random(Seed()))
    expected = stats.norm(0.3, 0.7).logpdf(np.arctanh(samples)) - np.log(1 - samples**2)
    np.testing.assert_allclose(densities, expected[:, 0], atol=1e-3)


def test_dropout_and_batch_statistics_belong_to_training():
    network = Layers((200,), "relu", "batch", dropout=0.4).mlp(3, 1, np.random.default_rng(0))
    inputs = np.random.default_rng(1).normal(50, 3, (256, 3)).astype(np.float32)
    layer = network.hidden[0]
    values, _ = layer(inputs, Random(Seed()))
    assert float((values > 0).mean()) == pytest.approx(0.5 * 0.6, abs=0.02)
    settled = jax.lax.fori_loop(0, 1500, lambda step, layer: layer(inputs, Random(Seed(), step))[1], layer)
    assert float(settled(inputs, None)[0].mean()) == pytest.approx(float(values.mean()), rel=0.03)
