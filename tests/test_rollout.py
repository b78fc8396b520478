import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import array, make_config
from jax.flatten_util import ravel_pytree
from probes import Countdown, Endless, Mirror

import airschool
from airschool.compiling import compiler
from airschool.core.random import Seed
from airschool.core.vector import Vector
from airschool.learners.ppo import advantages
from airschool.nets.layers import MLP, Dense
from airschool.nets.policy import Policy
from airschool.rollout import episode as episodes
from airschool.rollout import evaluation
from airschool.rollout.adjoint import episode_gradient, reward_gradient
from airschool.rollout.fleet import Slot, Transition, collect, empty_fleet


def flown(task, size, steps, seed=0, action=0.0):
    def explore(memory, observation, random):
        return memory + 1, jnp.full(task.actions.low.shape, action), memory

    fleet = empty_fleet(task, 0, size, np.random.default_rng(seed))
    return jax.device_get(jax.jit(lambda fleet: collect(task, fleet, explore, 0, steps))(fleet))


def test_no_transition_spans_two_episodes_and_memory_starts_afresh():
    _, steps, metrics = flown(Countdown(), 8, 12)
    left, after = steps.features[..., 0], steps.next_features[..., 0]
    assert set(left[0]) == {3, 5}
    assert (after == left - 1).all() and (steps.terminated == (after == 0)).all()
    assert np.isin(left[1:][steps.terminated[:-1]], [3, 5]).all()
    assert (left[1:] == after[:-1])[~steps.terminated[:-1]].all()
    assert (steps.choice[1:] == np.where(steps.terminated[:-1], 0, steps.choice[:-1] + 1)).all()
    assert metrics["ending.over"] == steps.terminated.sum() and not steps.truncated.any()


def test_the_time_limit_truncates():
    _, steps, metrics = flown(Endless(), 2, 10)
    assert steps.truncated[:, 0].nonzero()[0].tolist() == [4, 9] and not steps.terminated.any()
    assert metrics["return"] == 5


def test_a_slot_never_repeats_a_start():
    _, steps, _ = flown(Mirror(), 4, 50)
    assert all(len(set(starts)) == 10 for starts in steps.features[::5, :, 0].T)


@pytest.mark.parametrize(("terminated", "target"), [(False, 10), (True, 1)])
def test_a_time_limit_looks_ahead_and_a_crash_does_not(terminated, target):
    steps = Transition(*[None] * 8)._replace(
        reward=np.array([1.0, 1000.0]),
        terminated=np.array([terminated, False]),
        truncated=np.array([not terminated, False]),
    )
    assert advantages(steps, jnp.zeros(2), np.array([10.0, 0.0]), 0.9, 0.95)[0] == pytest.approx(target)


def test_one_diverging_episode_ends_alone():
    class Fragile(Mirror):
        def step(self, state, command, random):
            return jnp.where(state > 0.9, jnp.nan, random.signed())

        def rewards(self, before, command, after):
            return {"state": after}

    _, steps, metrics = flown(Fragile(), 16, 20)
    assert metrics["ending.diverged"] == (steps.features > 0.9).sum() > 0
    assert all(np.isfinite(part).all() for part in steps)


def test_hover_starts_fill_the_stated_ranges():
    task = make_config().task
    body = jax.device_get(jax.jit(evaluation.begin)(task, evaluation.seeds(0, 5000)).state.body)
    for vector in (body.position - Vector(0, 0, 5), body.velocity, body.body_rate):
        assert abs(array(vector)).max() <= 1
        assert array(vector).min(axis=0).max() < -0.99 and array(vector).max(axis=0).min() > 0.99
    tilt = np.degrees(np.arccos(body.quaternion.vertical().z.clip(-1, 1)))
    assert 89.5 < tilt.max() <= 90.01
    forward = body.quaternion.axes()[0]
    assert np.histogram(np.arctan2(forward.y, forward.x), 8)[0].min() > 500


def test_sensor_noise_has_the_stated_size():
    task = make_config(
        settings={"task.estimator": "ideal", "task.noise.position": 0.1, "task.noise.attitude": 0.02}
    ).task
    episode = episodes.start(task, Seed())
    readings = jax.vmap(lambda step: episodes.sense(task, episode._replace(steps=step)))(np.arange(5000))
    for vector, size in [(readings.position, 0.1), (readings.velocity, 0.02), (readings.body_rate, 0.07)]:
        np.testing.assert_allclose(array(vector).std(axis=0), size, rtol=0.05)
    up = episode.state.body.quaternion.to_body(readings.quaternion.axes()[2])
    assert up.x.std() == pytest.approx(0.02, rel=0.05)


def test_nearer_scores_more_and_the_terms_add_up():
    task = make_config().task
    episode = episodes.start(task, Seed())

    def outcome(height):
        body = episode.state.body._replace(position=Vector(0.0, 0.0, height))
        return episodes.advance(
            task, episode._replace(state=episode.state._replace(body=body)), task.drone.handling.hover_speeds
        )

    (after, near), (_, far), (_, gone) = outcome(5.1), outcome(6.0), outcome(9.5)
    assert near.reward > far.reward
    assert after.total_reward == pytest.approx(sum(near.rewards.values()))
    assert gone.terminated and not gone.truncated and not gone.success


def test_the_gradient_through_the_physics_matches_finite_differences():
    # Starts stay outside the integrator's reach, where its gate is deliberately not differentiated.
    config = make_config(settings={"network.widths": [8]})
    task, policy = config.task, config.untrained_policy()
    starts = jax.jit(evaluation.begin)(task, evaluation.seeds(0, 4))
    assert task.error(starts.state).norm().min() > 0.6
    weights, unflatten = ravel_pytree(policy.network)

    def reward_and_gradient(weights):
        fleet = Slot(starts, (), np.zeros(4, bool))
        _, gradient, _, metrics = reward_gradient(task, Policy(unflatten(weights), None), fleet, 20, 1.0)
        costs = [
            value for name, value in metrics.items() if name.startswith("reward.") and "alive" not in name
        ]
        return sum(costs), ravel_pytree(gradient)[0]

    program = compiler.jit(reward_and_gradient, "less")
    gradient = program(weights)[1]
    for direction in np.random.default_rng(0).standard_normal((4, len(weights)), np.float32):
        difference = (program(weights + 1e-3 * direction)[0] - program(weights - 1e-3 * direction)[0]) / 2e-3
        assert float(difference) == pytest.approx(float(gradient @ direction), rel=0.02, abs=1e-3)


class Dash(airschool.Task):
    """Cover 1 m, at a speed that is the action. Only time is paid for, so no reward has a gradient."""

    actions = airschool.Continuous([0.0], [4.0])
    period, duration, differentiable = 0.02, 2.0, True

    def reset(self, random):
        return {"place": 0.0}

    def step(self, state, command, random):
        return {"place": state["place"] + command[0] * self.period}

    def observation(self, readings, recall):
        return jnp.ones(1)

    def rewards(self, before, command, after):
        return {"time": -self.period}

    def endings(self, state):
        return {"there": state["place"] >= 1.0}

    def whereabouts(self, state):
        return state["place"]


def test_the_time_gain_gives_the_gradient_of_the_time_to_finish():
    task, network = Dash(), MLP((), Dense(np.zeros((1, 1), np.float32), np.zeros(1, np.float32)))
    seeds = Seed.drawn(np.random.default_rng(0), (2,))
    fleet = jax.vmap(lambda seed: Slot(episodes.start(task, seed), (), jnp.asarray(False)))(seeds)
    flown = jax.jit(lambda gain: episode_gradient(task, Policy(network, None), fleet, 1.0, 0.0, gain))
    _, gradient, _, metrics = flown(1.0)
    # The time is 1 / v, where v is 2 plus twice the output. The last step has no gradient yet.
    assert gradient.head.bias[0] == pytest.approx(2 / 2**2, rel=0.1)
    assert metrics["episodes"] == 2 and metrics["return"] == pytest.approx(-0.5, abs=0.021)
    assert flown(0.0)[1].head.bias[0] == 0
