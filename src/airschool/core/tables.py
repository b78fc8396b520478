"""Reading the TOML files that users write, and moving between nested and dotted keys."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from airschool.core.errors import InputError
from airschool.core.files import read_text

MAX_BYTES = 100_000
MAX_DEPTH = 8


def read_toml(path: Path) -> dict[str, Any]:
    """The file's values by dotted key, whatever the letter case of its keys."""
    text = read_text(path, MAX_BYTES)
    try:
        return flatten(_lowered(tomllib.loads(text), MAX_DEPTH))
    except (ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {path}, which should be TOML: {error}.") from None


def flatten(tables: Mapping[str, Any]) -> dict[str, Any]:
    """Nested tables as one, with dotted keys."""
    flat = {}
    for key, value in tables.items():
        if isinstance(value, Mapping):
            flat.update({f"{key}.{inner}": leaf for inner, leaf in flatten(value).items()})
        else:
            flat[key] = value
    return flat


def section(flat: Mapping[str, Any], name: str) -> dict[str, Any]:
    """The values below `name`, without that first part of their keys."""
    return {key.removeprefix(f"{name}."): value for key, value in flat.items() if key.startswith(f"{name}.")}


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Undo `flatten`."""
    names = dict.fromkeys(key.partition(".")[0] for key in flat)
    inner = {name: section(flat, name) for name in names}
    for name in names:
        if inner[name] and name in flat:
            raise InputError(f"{name!r} is set both as a whole and in parts. Set it one way only.")
    return {name: nest(inner[name]) if inner[name] else flat[name] for name in names}


def _lowered(value: Any, depth: int) -> Any:
    if depth < 0:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
    if isinstance(value, list):
        return [_lowered(item, depth - 1) for item in value]
    if not isinstance(value, dict):
        return value
    lowered = {key.lower(): _lowered(item, depth - 1) for key, item in value.items()}
    if len(lowered) < len(value):
        raise ValueError(f"two of the keys {', '.join(value)} differ only in letter case")
    return lowered
