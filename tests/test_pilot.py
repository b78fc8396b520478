import copy
import pickle

import jax
import numpy as np
import pytest
from helpers import IDEAL, array, hovering

from airschool import InputError
from airschool.core.vector import ZERO, Vector

STATE = {
    "position": [0.3, 0, 1],
    "quaternion": [1, 0, 0, 0],
    "velocity": [0, 0, 0],
    "body_rate": [0, 0.1, 0],
    "target": [0.2, 0, 1],
}


@pytest.fixture(scope="module")
def shared_pilot(hover_run):
    return hover_run.pilot()


@pytest.fixture
def pilot(shared_pilot):
    shared_pilot.reset()
    return shared_pilot


def test_the_pilot_gives_the_commands_that_were_evaluated(hover_run, pilot):
    flight = hover_run.fly(settings=IDEAL)

    def columns(pattern, axes="xyz"):
        return array(flight[pattern.format(axis)] for axis in axes)

    inputs = [
        columns("{}_m"),
        columns("q{}", "wxyz"),
        columns("v{}_m_per_s"),
        columns("rate_{}_rad_per_s"),
        columns("target_{}_m"),
    ]
    motors = [pilot.act(**dict(zip(STATE, row, strict=True))) for row in zip(*inputs, strict=True)]
    np.testing.assert_allclose(motors[:50], columns("motor_{}", "1234")[:50], atol=1e-3)


def test_the_pilot_flies_to_a_distant_target(hover_run, pilot):
    vehicle, target = hover_run.config.task.vehicle, [6.0, -4.0, 3.0]
    state, step = (
        hovering(vehicle),
        jax.jit(lambda state, motors: vehicle.step(state, Vector(*motors), ZERO, 0.01)),
    )
    for _ in range(1000):
        state = step(
            state,
            pilot.act(**{name: array(value) for name, value in state.body._asdict().items()}, target=target),
        )
    np.testing.assert_allclose(array(state.body.position), target, atol=0.01)


def test_a_batch_equals_its_vehicles_and_each_can_be_reset(pilot):
    first, second = pilot.act(**STATE), pilot.act(**STATE)
    assert first.shape == (4,) and abs(first - second).max() > 1e-3
    batch = STATE | {"position": [STATE["position"]] * 2}
    with pytest.raises(InputError, match="reset"):
        pilot.act(**batch)
    pilot.reset()
    pilot.act(**batch)
    pilot.reset([True, False])
    np.testing.assert_allclose(pilot.act(**batch), [first, second], atol=1e-5)


def test_far_coordinates_and_the_quaternions_sign_change_nothing(pilot):
    near = pilot.act(**STATE)
    pilot.reset()
    far = {name: np.add(STATE[name], 5e6) for name in ("position", "target")}
    np.testing.assert_allclose(pilot.act(**STATE | far | {"quaternion": [-1, 0, 0, 0]}), near, atol=1e-5)


@pytest.mark.parametrize(
    "bad",
    [
        {"position": [np.nan, 0, 0]},
        {"velocity": [0, np.inf, 0]},
        {"quaternion": [0, 0, 0, 0]},
        {"quaternion": [1, 0, 0]},
        {"target": "here"},
    ],
)
def test_bad_input_raises_and_leaves_the_memory(pilot, bad):
    expected = [pilot.act(**STATE) for _ in range(2)][1]
    pilot.reset()
    pilot.act(**STATE)
    with pytest.raises(InputError, match=next(iter(bad))):
        pilot.act(**STATE | bad)
    assert (pilot.act(**STATE) == expected).all()


@pytest.mark.parametrize(
    ("which", "picked"),
    [([0, 0, 1], [2]), ([False, True, False], [1]), ([2], [2]), ([0, 2], [0, 2]), (1, [1])],
)
def test_a_mask_or_indices_reset_the_vehicles_that_they_pick(pilot, which, picked):
    batch = STATE | {"position": [STATE["position"]] * 3}
    first = pilot.act(**batch)
    pilot.reset(which)
    assert np.flatnonzero((pilot.act(**batch) == first).all(axis=1)).tolist() == picked


@pytest.mark.parametrize("which", [[0, 1], [5], [True], [0.5, 1.0]])
def test_a_reset_that_is_unclear_is_refused(pilot, which):
    pilot.act(**STATE | {"position": [STATE["position"]] * 2})
    with pytest.raises(InputError, match="one True or False"):
        pilot.reset(which)


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda pilot: pickle.loads(pickle.dumps(pilot))]
)
def test_a_copy_carries_on_from_the_same_memory(pilot, duplicate):
    pilot.act(**STATE)
    twin = duplicate(pilot)
    assert [twin.act(**STATE).tolist() for _ in range(2)] == [pilot.act(**STATE).tolist() for _ in range(2)]


def test_the_host_programs_jax_options_are_left_as_they_were(hover_run):
    before = dict(jax.config.values)
    hover_run.pilot().act(**STATE)
    assert jax.config.values == before and not before["jax_compilation_cache_dir"]
