"""The reference of tasks and settings, written from their declarations."""

import inspect
from collections.abc import Iterator

import equinox as eqx

from airschool.config.names import LEARNERS, TASKS, look_up
from airschool.config.resolving import resolve
from airschool.core import settings
from airschool.export.interface import ByObservation, interface_of
from airschool.nets.policy import Architecture
from airschool.rollout.computer import FlightComputer
from airschool.vehicles.slot import empty_slots

_SIGNS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def markdown() -> str:
    lines = [
        "# Reference",
        "",
        "Written by `airschool reference`. Change any key with `--set KEY=VALUE`. A task's recipe",
        "overrides some defaults, and a run's `run.json` has the values that it used. Any `task.KEY` that",
        "a policy does not depend on can also be set as `practice.KEY`, which changes it in training alone.",
    ]
    earlier: dict[str, str] = {}
    for name in TASKS:
        lines += task_section(name, earlier)
    for name, entry in LEARNERS.items():
        lines += ["", f"## The learner `{name}`", "", _sentence(entry.summary)]
        lines += _settings("learner", name, look_up("learner", name, LEARNERS)(), earlier)
    return "\n".join([*lines, "", "## The network", *_settings("network", "", Architecture(), earlier), ""])


def task_section(given: str, earlier: dict[str, str]) -> list[str]:
    """`earlier` says which task first had each row, so that it is not repeated."""
    config = resolve(given)
    if config.code.task.origin:
        config.check()
    task, name = config.task, config.code.task.name
    about = inspect.cleandoc(vars(type(task)).get("__doc__") or "")
    about = "" if about.startswith(f"{name}(") else about  # A dataclass's own docstring is its signature.
    summary = _sentence(TASKS[name].summary) if name in TASKS else ""
    vehicle = "".join(
        f" Its vehicle is `{slot.default}`." for slot in empty_slots(config.code.task.template)[:1]
    )
    computer = FlightComputer(task, config.untrained_policy())
    inputs, observed = interface_of(computer), ByObservation(computer)
    lines = ["", f"## The task `{name}`", "", f"{summary} {about}".strip(), ""]
    lines += [
        f"It acts every {task.period:g} s, and its learner is `{config.code.learner.name}`.{vehicle}",
        "",
    ]
    lines += [f"Its observation is {observed.parts}."]
    if observed.features != observed.parts:
        lines += [f"From that, the network is given {observed.features}."]
    rows = [f"| `{key}` | {port.shape} | {port.channel} |" for key, port in inputs.ports.items()]
    if isinstance(inputs, ByObservation):
        lines += ["The observation is the one input of `pilot.act`, and of the exports to C and ONNX."]
    elif (first := earlier.setdefault(repr(rows), name)) != name:
        lines += [f"Its named inputs are those of `{first}`."]
    else:
        lines += ["", "| Input | Shape | Meaning |", "|---|---|---|", *rows]
    return lines + _settings("task", name, config.code.task.template, earlier)


def _sentence(summary: str) -> str:
    return f"{summary[0].upper()}{summary[1:]}."


def _settings(section: str, name: str, module: eqx.Module, earlier: dict[str, str]) -> list[str]:
    rows = dict(_rows(section, module))
    lines = _table([row for row in rows.values() if row not in earlier])
    if shared := sorted({earlier[row] for row in rows.values() if row in earlier}):
        keys = sorted({key.split(".")[0] for key, row in rows.items() if row in earlier})
        lines += ["", f"Other keys are as in {', '.join(f'`{each}`' for each in shared)}: {', '.join(keys)}."]
    for row in rows.values():
        earlier.setdefault(row, name)
    return lines


def _table(rows: list[str]) -> list[str]:
    return ["", "| Key | Default | Range | Meaning |", "|---|---|---|---|", *rows] if rows else []


def _rows(section: str, module: eqx.Module) -> Iterator[tuple[str, str]]:
    for each in settings.declared(module):
        key, value, field = each.key, each.value, each.field
        limits = field.metadata["limits"]
        allowed = [f"{sign} {limits[name]:g}" for name, sign in _SIGNS.items() if name in limits]
        if "within" in limits:
            allowed.append("{:g} to {:g}".format(*limits["within"]))
        allowed += [choice for choice in getattr(field.type, "__args__", ()) if isinstance(choice, str)]
        default = f"{value:.4g}" if isinstance(value, float) else str(value)
        cells = (
            f"`{section}.{key}`",
            f"{default} {field.metadata['unit']}".strip(),
            ", ".join(allowed),
            field.metadata["help"],
        )
        yield key, f"| {' | '.join(cells)} |"
