"""Whether each hook returns the kind and shape of thing that it must. Nothing here is run, only traced."""

import difflib
import fnmatch
import operator
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from airschool.checking.hooks import RANDOM, Hooks, require
from airschool.control.controller import Controller
from airschool.core import tracing
from airschool.core.arrays import Command, Recall, Sensed, State
from airschool.core.errors import InputError
from airschool.core.explain import explained
from airschool.core.measure import Measure
from airschool.core.observation import Observation, flat, settled_observation
from airschool.core.random import Seed
from airschool.core.records import MissingField, Record
from airschool.core.scene import Panel, Scene, Shape
from airschool.core.trees import settled
from airschool.core.vector import Vector
from airschool.export.inputs import declared_inputs
from airschool.pictures.charts import COLOURS
from airschool.rollout import episode as episodes
from airschool.rollout.computer import Percept
from airschool.rollout.evaluation import first_step
from airschool.tasks.drone_task import DroneTask, Flight
from airschool.tasks.task import Task

MAY_BE_NONE = ("initial_recall", "remember", "initial_memory", "act")
RESERVED_MEASURES = ("success", "success_rate", "mean_return", "endings", "intervals")


def check(task: Task, seed: Seed) -> None:
    hooks = Hooks(task)
    state = _arrays(hooks, "reset", hooks.call("reset", RANDOM))
    if isinstance(task, DroneTask):
        hooks.require(
            "reset", isinstance(state, Flight), "must return a `Flight(drone=self.drone.reset(…), …)`"
        )
        target = hooks.call("target", state)
        hooks.call("stray_distance")
        hooks.require(
            "target", len(getattr(target, "position", ())) == 3, "must return a `Target(Vector(x, y, z))`"
        )
    command = _check_flight_computer(task, hooks, state)
    after = _arrays(hooks, "step", hooks.call("step", state, command, RANDOM))
    _require_same(hooks, "state", "reset", state, "step", after)
    _check_judge(task, hooks, state, command, after)
    _flat(hooks, "privileged", hooks.call("privileged", state))
    _named_numbers(hooks, "dynamics", state)
    _check_pictures(task, hooks, state, command)


def check_baseline(task: Task) -> None:
    hooks = Hooks(task)
    with explained(f"{type(task).__name__}.baseline", hooks.place("baseline")):
        baseline = task.baseline()
    if baseline is None:
        return
    hooks.require(
        "baseline", isinstance(baseline, Controller), "must return an `airschool.Controller`, or None"
    )

    def step(task: Task, baseline: Controller) -> None:
        own, episode = Hooks(baseline), episodes.start(task, Seed())
        memory = _arrays(own, "initial_memory", own.call("initial_memory"))
        result = own.call("act", memory, episodes.sense(task, episode))
        own.require("act", isinstance(result, tuple) and len(result) == 2, "must return `memory, command`")
        _require_same(own, "memory", "initial_memory", memory, "act", _arrays(own, "act", result[0]))
        wanted, given = (flat(each).size for each in (first_step(task)[1], result[1]))
        hooks.require(
            "baseline",
            wanted == given,
            f"gives commands of {given} numbers, where `step` takes {wanted}. Make them alike, or return "
            "None",
        )
        after = settled(Hooks(task).call("step", episode.state, result[1], RANDOM))
        _require_same(Hooks(task), "state", "reset", episode.state, "baseline", after)

    try:
        with explained(f"The baseline of {type(task).__name__}", hooks.place("baseline")):
            jax.eval_shape(step, task, baseline)
    except InputError as error:
        message = str(error) if ", line " in str(error) else f"In {hooks.named('baseline')}, {error}"
        if isinstance(error.__cause__, MissingField) and hooks.is_users("filter_readings"):
            message += " If `filter_readings` adds it, return `Filtered(self, controller)`."
        raise InputError(message) from None


def check_interface(task: Task) -> None:
    """Whether `pilot.act` and the exports can name each of its inputs."""
    declared_inputs(task)


def _check_flight_computer(task: Task, hooks: Hooks, state: State) -> Command:
    recall = _arrays(hooks, "initial_recall", hooks.call("initial_recall"))
    readings = _arrays(hooks, "sense", hooks.call("sense", state, RANDOM))
    if isinstance(task, DroneTask) and isinstance(getattr(readings, "target", None), Vector):
        hooks.require("sense", False, "must give `target` as a `Target(position)`, and not as a bare Vector")
    readings = _arrays(hooks, "filter_readings", hooks.call("filter_readings", readings, recall))
    observation = _flat(hooks, "observation", hooks.call("observation", readings, recall))
    hooks.require("observation", flat(observation).size > 0, "must return at least one number")
    if type(task).features is not Task.features and not hooks.is_users("features"):
        hooks.require(
            "observation",
            isinstance(observation, Observation),
            'must keep the parts that `features` reads. Add yours with `super().observation(…) | {"name": '
            "value}`",
        )
    _flat(hooks, "features", hooks.call("features", observation))
    action = task.actions.from_output(jnp.zeros(task.actions.outputs))
    command = _arrays(hooks, "command", hooks.call("command", action, readings, recall))
    following = _arrays(hooks, "remember", hooks.call("remember", recall, readings, command))
    _require_same(hooks, "recall", "initial_recall", recall, "remember", following)
    _require_updated(hooks, recall, following)
    _require_no_slips(task, hooks, readings, recall)
    return command


def _require_updated(hooks: Hooks, before: Recall, after: Recall) -> None:
    if hooks.is_users("initial_recall") and isinstance(before, Record):
        for name, value in before._added().items():
            leaves = zip(jax.tree.leaves(value), jax.tree.leaves(getattr(after, name)), strict=True)
            hooks.require(
                "initial_recall",
                not all(old is new for old, new in leaves),
                f'adds {name!r}, which never changes. Update it in `remember`, with `| {{"{name}": value}}`',
            )


def _require_no_slips(task: Task, hooks: Hooks, readings: Sensed, recall: Recall) -> None:
    """A new reading that nothing uses, with nearly the name of another, was meant to replace that."""
    if not isinstance(readings, Record) or not readings._added():
        return

    def on_board(readings: Sensed) -> PyTree:
        percept = Percept(readings, recall)
        return percept.features(task), percept.answered(task, jnp.asarray(task.actions.low))

    usual = [*readings._declared, "target_velocity", "target_heading"]
    for name in tracing.unread(on_board, readings) & readings._added().keys():
        hook = "filter_readings" if hooks.is_users("filter_readings") else "sense"
        for meant in difflib.get_close_matches(name, usual, n=1, cutoff=0.85):
            meant = "target" if meant.startswith("target") else meant
            hooks.require(
                hook, False, f"adds the reading {name!r}, which nothing uses. Perhaps you meant {meant!r}"
            )


def _check_judge(task: Task, hooks: Hooks, state: State, command: Command, after: State) -> None:
    terms = _named_numbers(hooks, "rewards", state, command, after)
    hooks.require("rewards", bool(terms), "must return at least one term")
    endings = _named_numbers(hooks, "endings", after)
    require(
        isinstance(task.goal_endings, tuple | list) and {*task.goal_endings} <= endings.keys(),
        f"{type(task).__name__}.goal_endings must be a tuple of names from its `endings`: "
        f"{', '.join(endings)}.",
    )
    hooks.require("at_goal", _is_single(hooks.call("at_goal", after)), "must return one true or false")
    measures = hooks.call("measures", state, command, after)
    hooks.require(
        "measures",
        isinstance(measures, dict)
        and all(isinstance(one, Measure) and _is_single(one.value) for one in measures.values()),
        'must return a dictionary, such as {"error": Measure(one_number, "m")}',
    )
    for name, measure in measures.items():
        hooks.require(
            "measures", name not in RESERVED_MEASURES, f"names one {name!r}, as the scores do. Rename it"
        )
        hooks.require(
            "measures",
            measure.over_episode in ("last", "mean", "rms", "max", "min")
            and measure.over_episodes in ("median", "mean", "min"),
            f"must sum up {name!r} over an episode by last, mean, rms, max or min, and over episodes by "
            "median, mean or min",
        )


def _check_pictures(task: Task, hooks: Hooks, state: State, command: Command) -> None:
    columns = hooks.call("columns", state, command)
    hooks.require(
        "columns",
        isinstance(columns, dict) and all(map(_is_array, columns.values())),
        'must return a dictionary of numbers, such as {"height_m": state.height}. Give each axis of a Vector '
        "its own",
    )
    owner = next(base for base in type(task).__mro__ if "traces" in vars(base))
    names = [*columns, *(f"{name}.0" for name in columns)]
    for label, patterns in {} if owner.__module__.startswith("airschool.") else task.traces.items():
        require(
            any(fnmatch.filter(names, pattern) for pattern in patterns),
            f"{owner.__name__}.traces has no column to plot for {label!r}. Give it a tuple of some of: "
            f"{', '.join(columns)}.",
        )
    panels = hooks.call("panels", state)
    hooks.require(
        "panels",
        isinstance(panels, dict) and all(isinstance(panel, Panel) for panel in panels.values()),
        "must return a dictionary with a `Panel` for each title",
    )
    scene = hooks.call("scene", state, command)
    shapes = getattr(scene, "shapes", None)
    hooks.require(
        "scene",
        isinstance(scene, Scene)
        and isinstance(shapes, tuple | list)
        and all(isinstance(one, Shape) for one in shapes),
        'must return a `Scene` of a tuple of shapes, such as `Scene((Shape(rows(point), "dots"),))`',
    )
    axes = len(scene.axes)
    hooks.require("scene", axes in (2, 3), "must have two axes or three")
    for shape in scene.shapes:
        found = np.shape(shape.points) if _is_array(shape.points) else type(shape.points).__name__
        hooks.require(
            "scene",
            _is_array(shape.points) and found[1:] == (axes,),
            f"has {axes} axes, so each shape needs rows of {axes} numbers, and one has {found}. Make them "
            "with `rows(point, …)`, and name two `axes` for a flat scene",
        )
        hooks.require(
            "scene", shape.kind in ("line", "area", "dots"), f"has a {shape.kind!r}. Use line, area or dots"
        )
        hooks.require(
            "scene", shape.colour in COLOURS, f"has the colour {shape.colour!r}. Use {', '.join(COLOURS)}"
        )


def _is_array(value: object) -> bool:
    return isinstance(value, jax.Array | np.ndarray | np.generic | int | float)


def _is_single(value: Any) -> bool:
    return _is_array(value) and np.shape(value) == ()


def _arrays(hooks: Hooks, hook: str, result: PyTree) -> PyTree:
    hooks.require(hook, result is not None or hook in MAY_BE_NONE, "returns nothing. Add a `return`")
    for path, leaf in jax.tree.leaves_with_path(result):
        hooks.require(
            hook,
            _is_array(leaf),
            f"returns a {type(leaf).__name__} as its result{jax.tree_util.keystr(path)}. Compiled code can "
            "carry only numbers and arrays, in tuples, dictionaries, NamedTuples and `Record`s",
        )
    return settled(result)


def _flat(hooks: Hooks, hook: str, result: Any) -> Any:
    is_named = isinstance(result, Observation | Mapping)
    hooks.require(
        hook,
        is_named or (not isinstance(result, tuple | list) and result is not None and jnp.ndim(result) == 1),
        "must return one flat array, or a dictionary of named parts. Join them with `jnp.hstack([...])`",
    )
    return settled_observation(
        _arrays(hooks, hook, Observation(**result) if isinstance(result, Mapping) else result)
    )


def _named_numbers(hooks: Hooks, hook: str, *arguments: Any) -> dict[str, Any]:
    named = hooks.call(hook, *arguments)
    hooks.require(hook, isinstance(named, dict), 'must return a dictionary, such as {"name": value}')
    for name, value in named.items():
        found = f"the shape {np.shape(value)}" if _is_array(value) else f"a {type(value).__name__}"
        hooks.require(
            hook,
            _is_single(value),
            f"gives {name!r} {found}. Make it one number, as with `.sum()` or `.any()`",
        )
    return named


def _require_same(hooks: Hooks, what: str, first: str, before: PyTree, second: str, after: PyTree) -> None:
    rule = f"The {what} must keep one form through an episode"
    old, new = (
        {jax.tree_util.keystr(path): leaf for path, leaf in jax.tree.leaves_with_path(each)}
        for each in (before, after)
    )
    odd = [(name, first, second) for name in old if name not in new] + [
        (name, second, first) for name in new if name not in old
    ]
    detail = f": {what}{odd[0][0]} comes from `{odd[0][1]}` and not from `{odd[0][2]}`" if odd else ""
    require(
        operator.eq(jax.tree.structure(before), jax.tree.structure(after)),
        f"{rule}, but {hooks.named(first)} and {hooks.named(second)} return different records{detail}. "
        f"Give both the same fields, in the same kind of record.",
    )
    for name, leaf in old.items():
        other = new[name]
        hint = (
            "Write 0.0, not 0, for a real number." if leaf.dtype != other.dtype else "Make the shapes alike."
        )
        require(
            (leaf.shape, leaf.dtype) == (other.shape, other.dtype),
            f"{rule}, but {what}{name} has shape {leaf.shape} and type {leaf.dtype} from "
            f"{hooks.named(first)}, and shape {other.shape} and type {other.dtype} from "
            f"{hooks.named(second)}. {hint}",
        )
