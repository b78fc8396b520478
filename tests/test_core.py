import jax
import numpy as np
import pytest
from conftest import REAL_JITTED, REAL_OPTIONS, XLA_DEFAULTS
from helpers import array
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.transform import Rotation

from airschool.compiling import compiler
from airschool.core.actions import Continuous
from airschool.core.random import Random, Seed
from airschool.core.rotation import Quaternion
from airschool.core.vector import Vector
from airschool.nets.distributions import Gaussian
from airschool.nets.normaliser import Normaliser

triples = st.tuples(*[st.floats(-3, 3)] * 3)
quick = settings(max_examples=40, deadline=None, derandomize=True)


def ours(rotation):
    return Quaternion(*rotation.as_quat(scalar_first=True))


def theirs(quaternion):
    return Rotation.from_quat(array(quaternion), scalar_first=True)


@quick
@given(triples, triples, triples)
def test_rotations_agree_with_scipy(first, second, vector):
    first, second = Rotation.from_rotvec(first), Rotation.from_rotvec(second)
    np.testing.assert_allclose(array(ours(first).to_world(Vector(*vector))), first.apply(vector), atol=1e-9)
    np.testing.assert_allclose(
        array(ours(first).to_body(Vector(*vector))), first.inv().apply(vector), atol=1e-9
    )
    assert theirs(ours(first).compose(ours(second))).approx_equal(first * second)
    small = np.array(vector) / 10
    assert theirs(ours(first).turned(Vector(*small))).approx_equal(
        first * Rotation.from_rotvec(small), atol=1e-6
    )


def test_lengths_have_finite_slopes_at_rest():
    slopes = jax.grad(lambda vector: vector.norm() + vector.limit(1.0).x)(Vector(0.0, 0.0, 0.0))
    np.testing.assert_allclose(array(slopes), [1, 0, 0])


def draws(sample, count=200_000):
    return np.asarray(jax.vmap(lambda stream: sample(Random(Seed(), stream)))(np.arange(count)))


@pytest.mark.parametrize(
    ("sample", "distribution", "distance"),
    [
        (lambda random: random.uniform(2, 5), stats.uniform(2, 3), 0.004),
        (lambda random: random.normal(), stats.norm(), 0.004),
        (lambda random: random.noise_vector(1).x, stats.norm(), 0.006),
    ],
)
def test_random_numbers_have_their_distribution(sample, distribution, distance):
    values = draws(sample)
    assert stats.kstest(values, distribution.cdf).statistic < distance
    assert values.std() == pytest.approx(distribution.std(), rel=0.005)


def test_draws_streams_and_children_are_uncorrelated():
    values = draws(lambda random: random.noise_vector(6).array())
    children = jax.vmap(lambda index: Random(Seed().child(index)).signed())(np.arange(len(values)))
    columns = np.column_stack([values, np.roll(values, 1, axis=0), np.roll(values, 3, axis=0), children])
    for quantity in (columns, columns**2):
        assert abs(np.corrcoef(quantity.T) - np.eye(columns.shape[1])).max() < 0.01


def test_each_pass_of_a_compiled_loop_has_numbers_of_its_own():
    random = Random(Seed())
    first, second = (jax.lax.map(lambda index: random.at(index).signed(), np.arange(500)) for _ in range(2))
    assert len({*first.tolist(), *second.tolist()}) == 1000
    for loop in (
        lambda: jax.lax.scan(lambda *_: (None, random.signed()), None, length=3),
        lambda: jax.lax.fori_loop(0, 3, lambda _, total: total + random.signed(), 0.0),
        lambda: jax.vmap(lambda value: value + random.signed())(np.zeros(3)),
        lambda: jax.vmap(lambda value: value + random.at(0).signed())(np.zeros(3)),
        lambda: jax.vmap(jax.vmap(lambda index: random.at(index).signed()))(np.eye(2, dtype=int)),
    ):
        with pytest.raises(RuntimeError, match=r"\.at\(index\)"):
            loop()


def test_limits_that_are_arrays_get_a_number_each():
    values = draws(lambda random: random.uniform([0, 10], Vector(1.0, 12.0)), 2000)
    np.testing.assert_allclose([values.min(axis=0), values.max(axis=0)], [[0, 10], [1, 12]], atol=0.01)
    assert abs(np.corrcoef(values.T)[0, 1]) < 0.1


def test_actions_stay_inside_their_limits():
    spec = Continuous([0, -2], [900, 2])
    for output, action in [(-1.5, [0, -2]), (-1, [0, -2]), (0, [450, 0]), (1, [900, 2]), (1.5, [900, 2])]:
        np.testing.assert_allclose(spec.from_output(np.full(2, output, np.float32)), action)


def test_gaussian_agrees_with_scipy():
    mean, spread, sample = np.array([1.0, -2.0]), np.array([0.5, 3.0]), np.array([0.2, 0.7])
    gaussian, reference = Gaussian(mean, np.log(spread)), stats.norm(mean, spread)
    assert gaussian.log_probability(sample) == pytest.approx(reference.logpdf(sample).sum(), rel=1e-5)
    assert gaussian.entropy() == pytest.approx(reference.entropy().sum())


def test_normaliser_matches_the_moments_of_all_it_has_seen():
    batches = np.random.default_rng(0).normal([1000, -3], [2, 0.1], (5, 100, 2)) + np.arange(5)[:, None, None]
    normaliser = Normaliser.fresh((2,))
    for batch in batches:
        normaliser = normaliser.updated(batch)
    np.testing.assert_allclose(normaliser.mean, batches.mean(axis=(0, 1)), rtol=1e-5)
    np.testing.assert_allclose(normaliser.variance, batches.var(axis=(0, 1)), rtol=1e-4)


@pytest.mark.parametrize("effort", ["full", "less"])
def test_compiled_arctangents_are_right(effort, monkeypatch):
    """XLA has had them wrong with the 512-bit vectors that `prepare` asks for."""
    monkeypatch.setattr(compiler, "_options", lambda effort: XLA_DEFAULTS | REAL_OPTIONS(effort))
    monkeypatch.setattr(compiler, "_jitted", REAL_JITTED)
    values = np.linspace(-3, 3, 1024, dtype=np.float32)
    for compiled in (
        compiler.prepare(jax.numpy.arctan, values, effort=effort).result(),
        compiler.jit(jax.numpy.arctan, effort),
    ):
        np.testing.assert_allclose(compiled(values), np.arctan(values), atol=1e-6)
