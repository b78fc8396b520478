"""Writing a vehicle file as a person would: short numbers, one line for each key, and units beside them."""

import math
import textwrap
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import pydantic
import tomli_w

DIGITS = 5
WIDTH = 110
MOST_INDENT = 48  # for the comments of a table, so that one long line does not push them all away
NOISE = 1e-13  # below the least that any key allows, apart from zero


def toml(file: pydantic.BaseModel, notes: Iterable[str] = (), examples: Collection[str] = ()) -> str:
    """The tables named in `examples` are written as comments, for the reader to correct and take up."""
    keys, *tables = _blocks(file, "", "", examples)
    heading = [line for note in notes for line in _comment(note)]
    return "\n\n".join("\n".join(block) for block in [heading + keys, *tables] if block) + "\n"


def _blocks(table: pydantic.BaseModel, path: str, header: str, examples: Collection[str]) -> list[list[str]]:
    """The lines of this table's own keys, and then those of each table within it."""
    lines, blocks = [], []
    for name, field in type(table).model_fields.items():
        value, inner = getattr(table, name), []
        if value is None or value == field.default or _rounded(value) == field.default:
            continue
        if isinstance(value, pydantic.BaseModel):
            inner = _blocks(value, f"{path}{name}.", f"[{path}{name}]", ())
        elif isinstance(value, list | tuple) and value and isinstance(value[0], pydantic.BaseModel):
            for each in value:
                inner += _blocks(each, f"{path}{name}.", f"[[{path}{name}]]", ())
        else:
            lines.append((f"{name} = {_text(_rounded(value))}", field.description))
        blocks += [[f"# {line}" for line in block] for block in inner] if name in examples else inner
    indent = max((len(line) for line, _ in lines if len(line) <= MOST_INDENT), default=0)
    own = [f"{line:{indent}}  # {unit}" if unit else line for line, unit in lines]
    return [[header, *own] if header else own, *blocks]


def _rounded(value: Any) -> Any:
    if isinstance(value, list | tuple):
        largest = max((abs(part) for part in value if isinstance(part, float)), default=0.0)
        is_noise = [isinstance(part, float) and abs(part) < 1e-9 * largest for part in value]
        return tuple(0.0 if noise else _rounded(part) for part, noise in zip(value, is_noise, strict=True))
    if not isinstance(value, float):
        return value
    if abs(value) < NOISE:
        return 0.0
    # A number that ends after one more digit was given so, as 8.54858 is, and is kept whole.
    longer = float(f"{value:.{DIGITS + 1}g}")
    is_given = abs(value) > 0.1 and math.isclose(value, longer, rel_tol=1e-12)
    return longer if is_given else float(f"{value:.{DIGITS}g}")


def _text(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_text, value))}]"
    if isinstance(value, Mapping):
        pairs = (f"{_text(key)} = {_text(_rounded(part))}" for key, part in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, float):
        return repr(value).replace("e-0", "e-")
    if isinstance(value, str):
        value = value.encode(errors="replace").decode()  # A file's name may not be Unicode.
    return tomli_w.dumps({"key": value}).removeprefix("key = ").strip()


def _comment(note: str) -> list[str]:
    printable = "".join(letter if letter.isprintable() else " " for letter in note)
    return textwrap.wrap(
        printable, WIDTH, initial_indent="# ", subsequent_indent="#   ", break_on_hyphens=False
    )
