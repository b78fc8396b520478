"""Each mistake in a user's task is caught before training, with its line and the remedy."""

import itertools
import math
import random as pythons_random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import make_config
from probes import Mirror

import airschool
from airschool import Controller, Guided, Hover, InputError, Scene, Shape, Target, Throw, Vector, rows
from airschool.gym import Env

LINE = r"test_checker.py, line \d+"
GENERATOR, COUNTER = np.random.default_rng(0), itertools.count()


@jax.jit
def jitted_draw():
    return np.random.uniform()


class Forgetful(Controller):
    def act(self, memory, readings):
        return jnp.zeros(1)


class Branching(Controller):
    def act(self, memory, readings):
        return memory, jnp.ones(1) if readings > 0 else jnp.zeros(1)


class TooMany(Controller):
    def act(self, memory, readings):
        return memory, jnp.zeros(3)


def in_a_loop(self, state, command, random):
    return jax.lax.scan(lambda total, _: (total + random.normal(), None), state, length=3)[0]


MISTAKES = [
    ({"step": lambda self, state, *_: state if state > 0 else -state}, rf"step fails at {LINE} .*jnp.where"),
    ({"step": lambda self, state, *_: np.sin(state)}, "in place of `numpy`"),
    ({"step": lambda self, state, *_: math.sin(state)}, "`math` module"),
    ({"step": lambda self, state, *_: stat}, "NameError"),  # noqa: F821
    ({"step": lambda self, state, command, _: state + command}, rf"shape \(\) .*shape \(1,\) .*{LINE}"),
    ({"step": lambda self, state, *_: (state, state)}, "different records"),
    ({"step": lambda self, state: state}, rf"{LINE}.*table of hooks"),
    ({"step": lambda *_: None}, "Add a `return`"),
    ({"step": lambda self, state, *_: state * 1e15}, "state becomes NaN or infinite at step 3|term 'miss'"),
    ({"reset": lambda *_: 0}, "Write 0.0, not 0"),
    ({"rewards": lambda *_: 1.0}, rf"{LINE}\) must return a dictionary"),
    ({"rewards": lambda self, before, command, after: {"push": command}}, "'push' the shape"),
    (
        {"rewards": lambda self, before, *_: {"root": jnp.sqrt(before)}},
        "'root' becomes NaN or infinite at step 1",
    ),
    ({"observation": lambda self, state, _: state}, "one flat array"),
    ({"endings": lambda self, state: {"low": state - 1}}, "other than true or false"),
    # Numbers that Python works out would be frozen when the task is compiled.
    ({"reset": lambda *_: np.random.uniform()}, rf"random numbers at {LINE}"),
    ({"reset": lambda *_: pythons_random.random()}, rf"random numbers at {LINE}"),
    ({"reset": lambda *_: GENERATOR.normal()}, "random numbers"),
    ({"reset": lambda *_: np.random.default_rng().normal()}, "random numbers"),
    ({"reset": lambda *_: 1.0 * (np.random.uniform() < 1e-6)}, "random numbers"),
    ({"reset": lambda *_: 1.0 * next(COUNTER)}, "frozen"),
    ({"reset": lambda *_: np.random.default_rng(1).normal()}, rf"random numbers at {LINE}"),
    ({"reset": lambda *_: jax.random.normal(jax.random.key(0))}, rf"random numbers at {LINE}"),
    ({"reset": lambda *_: jitted_draw()}, "random numbers"),
    ({"step": in_a_loop}, rf"{LINE} .*random.at\(index\)"),
    # Slips that would be ignored.
    ({"durration": 3.0}, "Did you mean `duration`"),
    ({"ending": lambda self, state: {}}, "Did you mean `endings`"),
    ({"is_done": lambda self, state: False}, "Did you mean `endings`"),
    ({"goal_endings": ("done",)}, "names from its `endings`"),
    ({"traces": {"Battery": ("charge",)}}, "no column to plot"),
    ({"recipes": {"PPO": {}}}, "Did you mean 'ppo'"),
    ({"hold": 9.0}, "can never succeed"),
    # The baseline, the pilot and the pictures.
    ({"baseline": lambda self: Forgetful()}, rf"Forgetful.act \(at {LINE}\) must return `memory, command`"),
    ({"baseline": lambda self: Branching()}, rf"Branching.act fails at {LINE}"),
    ({"baseline": lambda self: TooMany()}, "3 numbers, where `step` takes 1"),
    ({"baseline": lambda self: print}, "airschool.Controller"),
    ({"scene": lambda self, state, _: Scene((Shape(rows((state, 0))),))}, rf"{LINE}\) has 3 axes"),
    ({"scene": lambda self, state, _: Scene((Shape(rows((0, 0, 0)), colour="pink"),))}, "Use blue"),
    ({"measures": lambda self, before, *_: {"error": before}}, "Measure"),
    ({"columns": lambda self, state, _: {"place": Vector(state, state)}}, "each axis of a Vector"),
]
DRONE_MISTAKES = [
    ({"target": lambda self, state: Target(state.goal)}, rf"{LINE} .*no field 'goal'.*Add it"),
    ({"target": lambda self, state: Vector(0.0, 0.0, 5.0)}, rf"{LINE}.*Target\(Vector"),
    ({"observation": lambda self, readings, recall: readings.range}, "no field 'range'"),
    ({"remember": lambda self, recall, *_: recall | {"age": 1.0}}, "recall.age comes from `remember`"),
    ({"sense": lambda self, *given: Hover.sense(self, *given) | {"int": 1.0}}, "no name in C"),
    (
        {"initial_recall": lambda self: Hover.initial_recall(self) | {"age": 0.0}},
        "'age', which never changes",
    ),
    ({"filter_readings": lambda self, seen, _: seen | {"velocty": seen.velocity / 2}}, "meant 'velocity'"),
    (
        {"baseline": lambda self: Guided(self.drone.baseline(), lambda seen: seen | {"goal": seen.position})},
        rf"{LINE}.*'goal', which its controller never reads",
    ),
    ({"stray_distance": 10.0}, "must be a method"),
    ({"throw": Throw(tilt=30.0)}, "task.throw.tilt cannot be 30"),
]


@pytest.mark.parametrize(
    ("base", "members", "message"),
    [(Mirror, *mistake) for mistake in MISTAKES] + [(Hover, *mistake) for mistake in DRONE_MISTAKES],
)
def test_the_checker_explains(base, members, message, tmp_path):
    broken = type("Broken", (base,), members | {"__module__": __name__})
    with pytest.raises(InputError, match=message):
        airschool.train(broken, out=tmp_path / "run")
    assert not any(tmp_path.iterdir())


def test_gymnasium_checks_a_task_too():
    with pytest.raises(InputError, match="random numbers"):
        Env(type("Broken", (Mirror,), {"reset": lambda *_: np.random.uniform()}))


def test_random_numbers_drawn_as_a_file_loads_are_refused_unless_seeded(tmp_path):
    text = (
        "import numpy as np, airschool\n{}\nHIGH = np.random.uniform()\nclass Mine(airschool.Hover): pass\n"
    )
    (tmp_path / "loose.py").write_text(text.format(""))
    (tmp_path / "seeded.py").write_text(text.format("np.random.seed(0)"))
    with pytest.raises(InputError, match="as it is loaded"):
        make_config(f"{tmp_path}/loose.py:Mine")
    assert make_config(f"{tmp_path}/seeded.py:Mine").code.task.name == "Mine"


def test_a_field_that_takes_the_name_of_a_group_of_settings_is_refused():
    for name in "reward", "wind":
        with pytest.raises(TypeError, match="group of settings"):
            type("Clash", (Hover,), {name: 2.0, "__annotations__": {name: float}})


def test_helpers_with_names_near_ours_are_left_alone():
    class Helped(Mirror):
        def measure(self, state):
            return abs(state)

        def endings(self, state):
            return {"high": self.measure(state) > 0.99}

    assert make_config(Helped).check() is None
