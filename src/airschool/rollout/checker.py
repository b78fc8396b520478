"""Finding the usual mistakes in a new task, and saying them in plain words."""

import contextlib
import sysconfig
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from airschool.core.actions import Actions
from airschool.core.errors import InputError
from airschool.core.measure import Measure
from airschool.core.random import Random, Seed
from airschool.core.trees import settled
from airschool.rollout import episode as episodes
from airschool.rollout.episode import Episode
from airschool.tasks.task import Task

EPISODES, STEPS = 32, 200  # flown under random actions, in search of numbers that are not finite

_LIBRARIES = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib")),
    str(Path(__file__).parents[1]),
    "<",
)
_COMPILED = "Your functions run once, on placeholders, to be compiled for many episodes."
_ADVICE: dict[type, str] = {
    jax.errors.TracerBoolConversionError: (
        f"it asks whether an array is true, with `if`, `while`, `and`, `or`, `not`, `min` or `max`. "
        f"{_COMPILED} Use `jnp.where(condition, a, b)`, the operators `&`, `|` and `~`, or `jnp.minimum`"
    ),
    jax.errors.TracerArrayConversionError: (
        f"it gives an array to NumPy. {_COMPILED} Use `jax.numpy` (`jnp`) in place of `numpy`"
    ),
    jax.errors.NonConcreteBooleanIndexError: (
        "it picks elements with a mask, so the result's shape would change. Use `jnp.where(mask, values, 0)`"
    ),
    jax.errors.TracerIntegerConversionError: (
        f"it uses an array as a count or a list index. {_COMPILED} Index a `jnp` array, and keep "
        "counts in `int` fields"
    ),
    jax.errors.ConcretizationTypeError: (
        f"it needs the value of an array, as `float()`, `int()` and the `math` module do. {_COMPILED} Use "
        "the `jnp` function of the same name"
    ),
}


@contextlib.contextmanager
def explained(doing: str) -> Iterator[None]:
    """Turn an error in a user's code into a message that gives its line, and advice if there is any."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        theirs = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if not frame.filename.startswith(_LIBRARIES)
        ]
        place = (
            f" at {Path(theirs[-1].filename).name}, line {theirs[-1].lineno} (`{theirs[-1].line}`)"
            if theirs
            else ""
        )
        plain = f"{type(error).__name__}: {str(error).partition(chr(10))[0].rstrip('.')}"
        advice = next((text for kind, text in _ADVICE.items() if isinstance(error, kind)), plain)
        raise InputError(f"{doing} fails{place}: {advice}.") from error


def check_task(task: Task) -> None:
    """Raise `InputError` if the task cannot be trained on."""
    name = type(task).__name__
    _require(
        isinstance(task.actions, Actions),
        f"{name}.actions must be a `Continuous(low, high)` or a `Discrete(count)`.",
    )
    with explained(f"{name}'s `duration` or `period`"):
        _require(task.period > 0 and task.time_limit > 0, f"{name}.period must be above zero.")
    with explained(name):
        jax.eval_shape(_check_forms, task, Seed())
    _check_values(task)


def _check_forms(task: Task, seed: Seed) -> None:
    def call(method: str, *arguments: Any) -> Any:
        with explained(f"{type(task).__name__}.{method}"):
            result = getattr(task, method)(*arguments)
            # Dictionaries are left as they are, so that a wrong kind of result can be named.
            return result if isinstance(result, dict | Measure) else settled(result)

    state, recall = settled(call("reset", Random(seed))), settled(call("initial_recall"))
    readings = call("sense", state, Random(seed))
    observation = call("observation", readings, recall)
    _require_vector("observation", observation)
    _require_vector("features", call("features", observation))
    _require_vector("privileged", call("privileged", state))
    command = call("command", task.actions.from_output(jnp.zeros(task.actions.outputs)), readings, recall)
    after = settled(call("step", state, command, Random(seed)))
    _require_same("state", "reset", state, "step", after)
    _require_same(
        "recall", "initial_recall", recall, "remember", settled(call("remember", recall, readings, command))
    )
    for method, arguments in ("rewards", (state, command, after)), ("endings", (after,)):
        named = call(method, *arguments)
        _require(isinstance(named, dict), f'`{method}` must return a dictionary, such as {{"name": value}}.')
        for key, value in named.items():
            _require(
                jnp.shape(value) == (),
                f"`{method}` gives {key!r} the shape {jnp.shape(value)}. Make it one number.",
            )
    _require(jnp.shape(call("at_goal", after)) == (), "`at_goal` must return one true or false.")
    measures = call("measures", state, command, after)
    _require(
        isinstance(measures, dict)
        and all(isinstance(one, Measure) and jnp.shape(one.value) == () for one in measures.values()),
        '`measures` must return a dictionary, such as {"error": Measure(one_number, "m")}.',
    )
    call("columns", state, command)


def _check_values(task: Task) -> None:
    def finite(tree: Any) -> jax.Array:
        return jnp.array([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)]).all()

    def step(flying: tuple[Episode, Any], _: None) -> tuple[tuple[Episode, Any], Any]:
        episode, ended = flying
        readings = episodes.sense(task, episode)
        action = task.actions.from_output(episode.random("learner").signed((task.actions.outputs,)))
        command = task.command(action, readings, episode.recall)
        after, outcome = episodes.act(task, episode, action, readings)
        # In the order that they are worked out, so that the first to fail is the cause.
        pieces = [
            {"the state from `reset`": episode.state},
            {"the observation": task.features(task.observation(readings, episode.recall))},
            {"the state from `step`": after.state},
            *(
                {f"the reward term {name!r}": term}
                for name, term in task.rewards(episode.state, command, after.state).items()
            ),
        ]
        return (after, ended | outcome.ended), [
            {name: finite(value) | ended for name, value in piece.items()} for piece in pieces
        ]

    def fly(index: jax.Array) -> Any:
        flying = episodes.start(task, Seed().child(index)), jnp.asarray(False)
        return jax.lax.scan(step, flying, length=min(STEPS, task.time_limit))[1]

    with explained(type(task).__name__):
        pieces = jax.device_get(jax.jit(jax.vmap(fly))(np.arange(EPISODES)))
    failures = [
        (np.argmin(good.all(axis=0)), order, name)
        for order, piece in enumerate(pieces)
        for name, good in piece.items()
        if not good.all()
    ]
    if failures:
        when, _, name = min(failures)
        raise InputError(
            f"In {type(task).__name__}, {name} becomes NaN or infinite at step {when + 1}, under random "
            "actions. Look for a division by zero, the root or logarithm of a negative number, or a value "
            "that grows without limit."
        )


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise InputError(message)


def _require_vector(method: str, value: Any) -> None:
    _require(
        isinstance(value, jax.Array) and value.ndim == 1,
        f"`{method}` must return one flat array. Join the parts with `jnp.hstack([...])`.",
    )


def _require_same(what: str, first: str, before: Any, second: str, after: Any) -> None:
    rule = f"The {what} must keep one form through an episode"
    _require(
        str(jax.tree.structure(before)) == str(jax.tree.structure(after)),
        f"{rule}, but `{first}` and `{second}` return different records.",
    )
    for (path, old), new in zip(jax.tree.leaves_with_path(before), jax.tree.leaves(after), strict=True):
        hint = " Write 0.0, not 0, for a real number." * (old.dtype != new.dtype)
        _require(
            (old.shape, old.dtype) == (new.shape, new.dtype),
            f"{rule}, but {what}{jax.tree_util.keystr(path)} has shape {old.shape} and type {old.dtype} from "
            f"`{first}`, and shape {new.shape} and type {new.dtype} from `{second}`.{hint}",
        )
