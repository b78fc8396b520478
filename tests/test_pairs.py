"""What holds for every task and learner. benchmarks/pairs.py goes further, and trains each pair."""

import itertools

import jax
import numpy as np
import pytest
from helpers import make_config

from airschool import InputError
from airschool.config.names import LEARNERS, TASKS
from airschool.config.resolving import resolve
from airschool.core import settings
from airschool.learners.replay import set_apart
from airschool.runs import driver

KINDS = "linear", "mlp", "gru", "spiking", "set"


def traced(config):
    arguments = config.learner, config.practice, *set_apart(config.initial_state())
    return jax.jit(driver.iterate).trace(*arguments, 0.0)


@pytest.mark.parametrize(("place", "task"), [*enumerate(TASKS)])
@pytest.mark.slow
def test_a_pair_is_refused_with_a_remedy_or_can_be_compiled(place, task):
    accepted = []
    for learner, kind in itertools.product([name for name in LEARNERS if name != "distill"], KINDS):
        try:
            accepted.append(make_config(task, {"network.kind": kind}, learner))
        except InputError as error:
            assert "Use " in str(error) or "such as" in str(error)
    config = accepted[7 * place % len(accepted)]  # A different pair for each task.
    (_, after), _ = traced(config).out_info
    before = set_apart(config.initial_state())[1]
    assert [*map(np.shape, jax.tree.leaves(before))] == [leaf.shape for leaf in jax.tree.leaves(after)]


@pytest.mark.parametrize("task", TASKS)
def test_other_numbers_need_no_other_program(task):
    """JAX compiles again exactly when the form of the arguments changes."""

    def form(config):
        leaves, structure = jax.tree.flatten(
            (
                config.learner,
                config.task,
                config.practice,
                config.task.baseline(),
                config.initial_state(),
            )
        )
        return structure, [jax.typeof(leaf) for leaf in leaves]

    usual = make_config(task)
    free = {
        f"{section}.{key}": 0.99 * value
        for section in ("task", "learner")
        for key, value in settings.values(getattr(usual, section)).items()
        if key.rpartition(".")[2] in ("learning_rate", "discount") or key.startswith("reward.")
    }
    if usual.vehicle:
        free |= {"vehicle.mass": 1.02 * usual.vehicle.mass, "vehicle.name": "another"}
    other = resolve(task, None, None, 5, free | {"learner.iterations": 7}, None)
    assert form(other) == form(usual)
