import jax
import numpy as np
import pytest
from probes import Doomed, Endless, Mirror

from airschool.core import settings
from airschool.nets.policy import Architecture
from airschool.runs import compiler
from airschool.runs.names import LEARNERS, look_up

SMALL = {
    "bptt": {"iterations": 200, "window": 4},
    "ppo": {
        "iterations": 150,
        "envs": 64,
        "horizon": 8,
        "minibatches": 2,
        "discount": 0.8,
        "critic_widths": [16],
    },
}


def iterate(learner, task, state, progress):
    return learner.iterate(task, state, progress)[0]


def learned(name, task, **network):
    learner = settings.configure(look_up("learner", name, LEARNERS)(), SMALL[name], "learner")
    generator = np.random.default_rng(0)
    state = learner.init(task, Architecture(widths=(16,), **network).build(1, 1, generator), generator)
    for iteration in range(learner.iterations):
        state = compiler.jit(iterate, "least")(learner, task, state, iteration / learner.iterations)
    return jax.device_get(state)


@pytest.mark.parametrize("name", LEARNERS)
def test_the_best_action_is_found(name):
    task, observations = Mirror(), np.linspace(-0.9, 0.9, 7, dtype=np.float32)[:, None]
    policy = learned(name, task).policy
    actions = jax.vmap(lambda observation: task.actions.from_output(policy((), observation)[1]))(observations)
    np.testing.assert_allclose(actions, -observations / 2, atol=0.08)


@pytest.mark.parametrize(("task", "value"), [(Endless(), 5), (Doomed(), 1)])
def test_ppo_values_a_time_limit_and_a_termination_rightly(task, value):
    state = learned("ppo", task)
    assert state.returns.restored(state.critic((), np.zeros(1))[1][0]) == pytest.approx(value, rel=0.03)
