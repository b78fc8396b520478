import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit

from airschool.nets.layers import Dense
from airschool.nets.normaliser import Whitener
from airschool.nets.policy import Architecture
from airschool.nets.recurrent import unroll
from airschool.nets.sets import BARRED, Items
from airschool.nets.spiking import Neurons, Spiking, fire


def network(kind, inputs=3, outputs=2, items=None):
    return (
        Architecture((8, 5), kind=kind).build(inputs, outputs, np.random.default_rng(0), items=items).network
    )


def test_the_gru_follows_its_equations():
    gru, (memory, inputs) = network("gru"), np.split(np.random.default_rng(1).normal(size=8), [5])
    seen = np.tanh(inputs @ gru.hidden[0].dense.weight) @ gru.gates.weight + gru.gates.bias
    recalled = memory @ gru.feedback
    reset, keep = expit(seen + recalled)[:10].reshape(2, 5)
    expected = keep * memory + (1 - keep) * np.tanh(seen[10:] + reset * recalled[10:])
    np.testing.assert_allclose(gru(memory, inputs)[0], expected, atol=1e-6)


@pytest.mark.parametrize("kind", ["gru", "spiking", "mlp"])
def test_unrolling_equals_stepping_and_forgets_at_a_restart(kind):
    net, inputs = network(kind), np.random.default_rng(1).normal(size=(1, 6, 3)).astype(np.float32)
    memory, stepped = net.initial_memory(), []
    for step, row in enumerate(inputs[0]):
        memory, output = net(net.initial_memory() if step == 4 else memory, row)
        stepped.append(output)
    first = jax.tree.map(lambda leaf: leaf[None], net.initial_memory())
    np.testing.assert_allclose(unroll(net, first, inputs, np.arange(6)[None] == 4)[0][0], stepped, atol=1e-6)


def test_a_neuron_integrates_leaks_and_fires_at_the_rate_of_its_closed_form():
    one = Dense(np.ones((1, 1), np.float32), np.zeros(1, np.float32))

    def spikes(leak, current, reset="zero"):
        neuron = Spiking((one,), one, Neurons(leak=leak, reset=reset, smoothing=0.0))
        return jax.lax.scan(
            lambda *both: neuron(*both), neuron.initial_memory(), jnp.full((1000, 1), current)
        )[1][:, 0]

    assert set(np.unique(spikes(1.0, 0.3))) == {0, 1} and spikes(1.0, 0.3).mean() == pytest.approx(1 / 4)
    assert spikes(1.0, 0.3, "subtract").mean() == pytest.approx(0.3, abs=0.002)
    # The potential is current * (1 - leak^n) / (1 - leak), which passes 1 at the third step, or never.
    assert spikes(0.5, 0.6).argmax() == 2 and not spikes(0.5, 0.49).any()


def test_only_spikes_pass_between_layers_and_they_are_counted():
    net, inputs = network("spiking"), np.float32([2, -1, 3])
    memory, _ = net(net.initial_memory(), inputs)
    first, second = memory.spikes
    np.testing.assert_allclose(
        memory.potentials[1], net.layers[1].weight[np.asarray(first) == 1].sum(axis=0), atol=1e-6
    )
    probes = net.probes(memory, {})
    assert first.any() and probes["synaptic_operations"].value == 5 * first.sum() + 2 * second.sum()
    assert jax.grad(fire)(1.0) > jax.grad(fire)(0.0) > 0


def test_a_set_network_ignores_the_order_and_the_absent():
    net = network("set", 4 * 3 + 2, 4 * 2 + 1, Items(4, 3, 2))
    items, order = np.random.default_rng(1).normal(size=(4, 3)), [2, 0, 3, 1]
    items[:, 0] = [1, 1, 0, 1]

    def outputs(items):
        flat = np.asarray(net((), np.hstack([items.ravel(), [0.5, -1]]))[1])
        return flat[:8].reshape(4, 2), flat[8]

    (each, shared), (shuffled, same) = outputs(items), outputs(items[order])
    np.testing.assert_allclose(np.append(shuffled, same), np.append(each[order], shared), atol=1e-7)
    items[2, 1:] = 9
    assert (each[2] == BARRED).all() and (outputs(items)[0] == each).all() and np.ptp(each[:2], axis=0).all()


def test_whitened_inputs_have_no_correlation_and_unit_variance():
    generator = np.random.default_rng(0)
    mixing, whitener = np.array([[100.0, 100.0, 0.0], [0.0, 5.0, 0.001], [0.0, 0.0, 0.01]]), Whitener.fresh(3)
    batches = np.float32(generator.normal(size=(6, 4000, 3)) @ mixing + [7.0, -3.0, 0.5])
    for batch in batches[1:]:
        whitener = whitener.updated(batch)
    np.testing.assert_allclose(np.cov(whitener(batches[0]).T), np.eye(3), atol=0.08)
    np.testing.assert_allclose(whitener(batches[0]).mean(axis=0), 0, atol=0.08)


def test_a_retina_gives_the_place_of_a_spot_and_remembers_it():
    shape = Architecture(kind="linear", channels=1)
    net = shape.build(81, 2, np.random.default_rng(0), image=(9, 9)).network
    passing = eqx.tree_at(lambda net: net.body.head.weight, net, np.eye(3, 5, dtype=np.float32))
    image = np.zeros((9, 9), np.float32)
    image[6, 1] = 50.0  # Rows and columns run from -1 to 1, and the body is given twice that.
    memory, place = passing(net.initial_memory(), image.ravel())
    np.testing.assert_allclose(place, [1.0, -1.5], atol=0.02)
    np.testing.assert_allclose(passing(memory, np.zeros(81, np.float32))[1], place, atol=0.02)
