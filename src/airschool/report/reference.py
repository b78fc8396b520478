"""The reference of tasks and settings, written from their declarations."""

import inspect
from collections.abc import Iterator
from typing import Any

import equinox as eqx

from airschool.core import settings
from airschool.nets.policy import Architecture
from airschool.runs.names import LEARNERS, TASKS, look_up

_SIGNS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def markdown() -> str:
    lines = [
        "# Reference",
        "",
        "Written by `airschool reference`. Change any key with `--set KEY=VALUE`. A task's recipe",
        "overrides some defaults, and a run's `run.json` has the values that it used.",
    ]
    for kind, entries in ("task", TASKS), ("learner", LEARNERS):
        earlier: dict[str, str] = {}
        for name, entry in entries.items():
            module = look_up(kind, name, entries)()
            about = inspect.cleandoc(vars(type(module)).get("__doc__") or "") if kind == "task" else ""
            lines += [
                "",
                f"## The {kind} `{name}`",
                "",
                f"{entry.summary[0].upper()}{entry.summary[1:]}. {about}".strip(),
            ]
            if kind == "task":
                best = next(iter(module.recipes))
                vehicle = f" Its vehicle is `{module.default_vehicle}`." * bool(module.default_vehicle)
                lines += [
                    "",
                    f"It acts every {module.period:g} s, and its learner is `{best}`.{vehicle}",
                ]
            rows = dict(_rows(kind, module))
            shared = sorted({earlier[row] for row in rows.values() if row in earlier})
            lines += _table([row for row in rows.values() if row not in earlier])
            if shared:
                keys = sorted({key.split(".")[0] for key, row in rows.items() if row in earlier})
                lines += [
                    "",
                    f"Other keys are as in {', '.join(f'`{each}`' for each in shared)}: {', '.join(keys)}.",
                ]
            earlier = dict.fromkeys(rows.values(), name) | earlier
    return "\n".join(
        [*lines, "", "## The network", *_table([row for _, row in _rows("network", Architecture())]), ""]
    )


def _table(rows: list[str]) -> list[str]:
    return ["", "| Key | Default | Range | Meaning |", "|---|---|---|---|", *rows] if rows else []


def _rows(section: str, module: eqx.Module) -> Iterator[tuple[str, str]]:
    for key, owner, field in settings.declared(module):
        value: Any = getattr(owner, field.name)
        limits = field.metadata["limits"]
        allowed = [f"{sign} {limits[name]:g}" for name, sign in _SIGNS.items() if name in limits]
        allowed += ["{:g} to {:g}".format(*limits["within"])] if "within" in limits else []
        allowed += [choice for choice in getattr(field.type, "__args__", ()) if isinstance(choice, str)]
        default = f"{value:.4g}" if isinstance(value, float) else str(value)
        cells = (
            f"`{section}.{key}`",
            f"{default} {field.metadata['unit']}".strip(),
            ", ".join(allowed),
            field.metadata["help"],
        )
        yield key, f"| {' | '.join(cells)} |"
