"""A Vector does what an array of its components would do, or says what to write instead."""

import operator

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airschool import Vector

triples = st.tuples(*[st.integers(1, 12).map(lambda quarters: quarters / 4)] * 3)
OPERATORS = "add", "sub", "mul", "truediv", "pow", "mod", "lt", "ge", "eq", "matmul"


@pytest.mark.parametrize("kind", [jnp.array, np.array, lambda values: Vector(*values)])
@settings(max_examples=10, deadline=None, derandomize=True)
@given(triples, triples)
def test_operators_go_component_by_component_from_either_side(kind, first, second):
    for name in OPERATORS:
        apply = getattr(operator, name)
        np.testing.assert_allclose(
            jnp.asarray(apply(Vector(*first), kind(second))), apply(np.array(first), np.array(second)), 1e-5
        )
        np.testing.assert_allclose(
            jnp.asarray(apply(kind(second), Vector(*first))), apply(np.array(second), np.array(first)), 1e-5
        )


@pytest.mark.parametrize(
    "function",
    [
        abs,
        lambda v: v**2,
        lambda v: v[:2],
        lambda v: v[::-1],
        lambda v: v[-1],
        lambda v: v[jnp.array([2, 0])],
        lambda v: v - np.array([1.0, 2.0, 3.0]),
        lambda v: v - jnp.ones((4, 3)),
        lambda v: jnp.ones((4, 3)) - v,
        lambda v: jnp.eye(3)[::-1] @ v,
        lambda v: v.sum() + v.mean() + v.max() - v.min(),
        lambda v: ~(v > 1),
        lambda v: v // 1,
        lambda v: v.at[v.argmax()].set(v.shape[0]),
        jnp.tanh,
        jnp.sum,
        jnp.linalg.norm,
        jnp.array,
        lambda v: jnp.clip(v, -1, 1),
        lambda v: jnp.maximum(v, 0),
        lambda v: jnp.where(v > 0, v, 0.0),
        lambda v: jnp.dot(v, v),
        lambda v: jnp.cross(v, jnp.ones(3)),
        lambda v: jnp.hstack([v, 1.0]),
        lambda v: jnp.concatenate([v, v]),
        lambda v: jnp.stack([v, v]),
    ],
)
def test_functions_treat_it_as_an_array_in_compiled_code(function):
    values = jnp.array([1.5, -2.0, 0.5])
    found = jax.jit(lambda values: jnp.asarray(function(Vector(*values))))(values)
    np.testing.assert_allclose(found, function(values), rtol=1e-6)


def test_one_array_gives_its_components():
    assert Vector(jnp.array([3.0, 0.0, 4.0])).norm() == Vector([3.0, 0.0, 4.0]).norm() == 5


@pytest.mark.parametrize("count", [2, 3, 6])
def test_many_points_are_shifted_by_an_array_and_scaled_one_by_one(count):
    table, offset = np.random.default_rng(0).normal(size=(count, 3)).astype("f"), jnp.array([1.0, 2.0, 3.0])
    points = Vector(*table.T)
    np.testing.assert_allclose((points - offset).array(), table - offset)
    np.testing.assert_allclose((offset + points).array(), table + offset)
    np.testing.assert_allclose((points / points.norm()).norm(), np.ones(count), rtol=1e-6)


def test_a_number_times_a_vector_is_still_a_vector():
    assert (jnp.float32(2) * Vector(1.0, 2.0)).y == (np.float32(2) * Vector(1.0, 2.0)).y == 4


@pytest.mark.parametrize(
    ("mistake", "remedy"),
    [
        (lambda v: v - jnp.ones(2), "slice"),
        (lambda v: v + Vector(1.0, 2.0), "slice"),
        (lambda v: bool(v > 0), r"\.all\(\)"),
    ],
)
def test_what_has_no_meaning_is_refused_with_the_remedy(mistake, remedy):
    with pytest.raises((TypeError, ValueError), match=remedy):
        mistake(Vector(1.0, 2.0, 3.0))
