"""For any task, the pilot, Gymnasium, the C and the ONNX all give what the scored policy gives."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from conftest import EXAMPLES, slow_but
from exports import Exports
from gymnasium.utils import seeding
from helpers import ring, untrained

import airschool
from airschool import Hover, Input, Seed
from airschool.compiling import compiler
from airschool.config.names import TASKS
from airschool.core.observation import flat
from airschool.core.trees import settled
from airschool.export.pilot import Pilot
from airschool.gym import Env
from airschool.rollout import episode as episodes
from airschool.rollout.evaluation import controlled_step

STEPS = 20


class KnowsItsHeight(Hover):
    """Appends to the observation as an array, and reads the position apart from the target."""

    def observation(self, readings, recall):
        return jnp.append(super().observation(readings, recall), readings.position.z - 5)


class Busy(Hover):
    """Sorts, indexes, branches and loops on board, and has inputs that are a table and a whole number."""

    def sense(self, state, random):
        beacons = Input(random.uniform(-3, 3, (4, 2)), "m", "x and y of each", "world")
        return super().sense(state, random) | {"beacons": beacons, "chosen": random.uniform(0, 4).astype(int)}

    def observation(self, readings, recall):
        offsets = readings.beacons - readings.position[:2]
        distances = jnp.linalg.norm(offsets, axis=1)
        return super().observation(readings, recall) | {
            "nearest": offsets[jnp.argsort(distances)[:2]],
            "chosen": offsets[readings.chosen],
            "branch": jax.lax.cond(distances.min() < 1, jnp.arccos, jnp.tan, jnp.tanh(distances[0]) / 2),
            "loop": jax.lax.fori_loop(0, 3, lambda index, total: total / 2 + distances[index], 0.0),
            "running": jnp.cumsum(distances.round()) / 10,
        }


# Each built-in task has another kind of network or of learner, so that those are covered too.
CASES = {name: (name, {}, None) for name in TASKS} | {
    "hover": ("hover", {"network.scale_inputs": True, "network.normalisation": "layer"}, None),
    "goto": ("goto", {"network.kind": "linear", "task.control": "rates"}, None),
    "land": ("land", {"network.features": False}, None),
    "offboard": ("liftoff", {"task.control": "offboard", "task.rate": 250}, None),
    "autopilot": ("autopilot", {"vehicle.rotor": ring(6, 0.05), "task.mission": "far"}, None),
    "adapt": ("adapt", {}, "extractor"),
    "lander-3d": ("lander-3d", {"network.kind": "spiking"}, None),
    "course": ("course", {"network.activation": "leaky-relu"}, "td3"),
    "takeoff": ("takeoff", {"task.control": "discrete"}, "dqn"),
    "pursuit": ("pursuit", {"task.camera.resolution": 8}, None),
    "spikes from events": ("pursuit", {"task.camera.resolution": 6, "network.kind": "spiking"}, None),
    "tracker": ("pursuit", {"task.camera.resolution": 8, "task.inputs": "spot"}, None),
    "height": (KnowsItsHeight, {}, None),
    "busy": (Busy, {}, None),
    "pillars": (f"{EXAMPLES}/pillars.py:Pillars", {}, None),
    "flip": (f"{EXAMPLES}/flip.py:Flip", {}, None),
    "two drones": (f"{EXAMPLES}/two_drones.py:TwoDrones", {}, None),
    "slung load": (f"{EXAMPLES}/slung_load.py:SlungLoad", {}, None),
    "balloon": (
        f"{EXAMPLES}/balloon.py:Balloon",
        {"network.kind": f"{EXAMPLES}/own_learner.py:Residual"},
        None,
    ),
}


def scored_flight(computer, interface, seed):
    """For each step that `evaluate` would fly: the interface's inputs, the command, and the reward."""
    task = computer.task

    def step(flying, _):
        episode, memory = flying
        now = controlled_step(task, computer, episode, memory)
        given = interface.given(episodes.sense(task, episode), memory.recall)
        return (now.episode, now.memory), (given, flat(now.command), now.outcome.reward, now.outcome.ended)

    def fly(seed):
        return jax.lax.scan(
            step, (episodes.start(task, seed), settled(computer.initial_memory())), length=STEPS
        )

    *flown, ended = jax.device_get(compiler.jit(fly, "none")(seed)[1])
    steps = range(ended.argmax() + 1 if ended.any() else STEPS)
    return [jax.tree.map(lambda values, step=step: values[step], flown) for step in steps]


@pytest.mark.parametrize(
    "case", slow_but(CASES, ("hover", "lander-3d", "takeoff", "course", "adapt", "balloon"))
)
def test_every_interface_equals_the_scored_policy(case, monkeypatch):
    task, settings, _ = CASES[case]
    computer = untrained(*CASES[case])
    exports, pilot = Exports(computer), Pilot(computer)
    seed = Seed.drawn(seeding.np_random(3)[0]).child(0)  # of the episode that `reset(seed=3)` begins
    flight = scored_flight(computer, exports.step.interface, seed)
    scale = max(1, np.max(computer.task.actions.high))

    def piloted(given):
        return np.ravel(
            pilot.act(**{name: given[name].reshape(port.shape) for name, port in pilot.inputs.items()})
        )

    for given, command, _ in flight:
        answer = piloted(given)
        np.testing.assert_allclose(exports(given)[0], [answer, answer], atol=2e-4 * scale)
        if exports.step.by_name:  # Otherwise the answer is an action, which Gymnasium turns into a command.
            np.testing.assert_allclose(answer, command, atol=2e-4)

    monkeypatch.setattr("airschool.checking.checker.check_task", lambda task: None)  # It has its own tests.
    env, _ = Env(task, settings=settings), pilot.reset()
    observation = env.reset(seed=3)[0]
    for _, _, reward in flight:
        observation, earned, *_ = env.step(pilot.predict(observation))
        assert earned == pytest.approx(reward, rel=2e-3, abs=2e-3)

    # Single steps, with zeros and with values far beyond any that were seen.
    ports = exports.step.inputs
    for (given, _, _), factor in zip(flight, [0, 30, 30], strict=False):
        given = {name: given[name] * (1 if port.is_quaternion else factor) for name, port in ports.items()}
        exports.reset(), pilot.reset()
        np.testing.assert_allclose(exports(given)[0] - piloted(given), 0, atol=1e-5 * scale * max(1, factor))

    before, (given, _, _) = [memory.copy() for memory in exports.memories], flight[0]
    for name in ports:
        for bad in np.nan, -np.inf, 1e20:
            commands, failed = exports(given | {name: np.append(given[name][:-1], [bad])})
            assert failed and (commands == exports.step.fallback).all()
    assert all((now == was).all() for now, was in zip(exports.memories, before, strict=True))


def test_the_inputs_have_the_same_names_and_units_everywhere():
    computer = untrained(f"{EXAMPLES}/pillars.py:Pillars")
    exports, inputs = Exports(computer), Pilot(computer).inputs
    assert [*inputs][-1] == "pillars" and inputs["pillars"].shape == (6, 2)
    assert [port.name for port in exports.session.get_inputs()] == [*inputs, "memory"]
    assert (
        "pillars[12];" in exports.source.files["policy.h"]
        and "each pillar; m" in exports.source.files["policy.h"]
    )
    with pytest.raises(airschool.InputError, match="`pillars` is missing"):
        Pilot(computer).act(**{name: np.ones(port.shape) / 2 for name, port in [*inputs.items()][:-1]})
