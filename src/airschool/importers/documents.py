"""Reading a model's files, and the numbers in them, without trusting them."""

from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from jaxtyping import Float

from airschool.core.errors import InputError
from airschool.core.files import read_bytes
from airschool.importers import markup

MAX_BYTES = 5_000_000
MAX_TOTAL_BYTES = 20_000_000  # of XML
MAX_FILES = 64
MAX_ELEMENTS = 50_000


class Documents:
    """One model's files. They must lie in its folder, in a folder beside that, or in one of `packages`."""

    def __init__(self, first: Path, packages: Iterable[Path] = ()) -> None:
        self._first = first
        self._packages = list(packages)
        self._opened = self._elements = self._bytes = 0
        self.folder = first.resolve().parent

    def holds(self, path: Path) -> bool:
        place, parent = path.resolve(), self.folder.parent
        folders = [self.folder, *self._packages]
        if place.parent != parent:
            folders.append(parent)
        # For a model in ~/Downloads, the hidden folders beside it hold keys and passwords.
        return place == self._first.resolve() or any(
            not any(part.startswith(".") for part in place.relative_to(folder).parts)
            for folder in folders
            if place.is_relative_to(folder)
        )

    def content(self, path: Path, limit: int = MAX_BYTES) -> bytes:
        if not self.holds(path):
            raise InputError(
                f"{self._first} includes {path}, which is outside the model's folders. Copy it beside the "
                "model."
            )
        if path.exists() and not path.is_file():  # Reading a pipe would wait for ever.
            raise InputError(f"Cannot read {path}: it is not a plain file.")
        self._opened += 1
        self.count(0)
        return read_bytes(path, limit)

    def root(self, path: Path, including: tuple[Path, ...] = ()) -> Element:
        """`including` are the files that led to this one."""
        if path.resolve() in including:
            raise InputError(f"The includes of {self._first} go round in a cycle, back to {path.name}.")
        return self.parsed(self.content(path), path)

    def parsed(self, content: bytes, path: Path) -> Element:
        self._bytes += len(content)
        if self._bytes > MAX_TOTAL_BYTES:
            raise InputError(f"{self._first} is past the limit of {MAX_TOTAL_BYTES:,} bytes of XML in all.")
        try:
            root = markup.parse(content, MAX_ELEMENTS)
        except markup.MarkupError as error:
            raise InputError(f"{path} {error}.") from None
        self.count(sum(1 for _ in root.iter()))
        return root

    def count(self, elements: int) -> None:
        self._elements += elements
        if self._opened > MAX_FILES or self._elements > MAX_ELEMENTS:
            raise InputError(
                f"{self._first} is past the limit of {MAX_FILES} files or {MAX_ELEMENTS:,} elements."
            )


def numbers(text: str | None, what: str, count: int) -> Float[np.ndarray, " count"]:
    text = (text or "").strip()
    try:
        values = np.array(text.split(), float)
    except ValueError:
        values = np.zeros(0)
    if values.size != count or not np.isfinite(values).all():
        hint = " If it is a xacro file, end its name with .xacro." if "${" in text else ""
        raise InputError(f"The model's {what} should be {count} number(s), not {text[:60]!r}.{hint}")
    return values


def number(text: str | None, what: str) -> float:
    return float(numbers(text, what, 1)[0])


def listed(names: Iterable[str], most: int = 6) -> str:
    """Names from a model, for a message that stays short however many and long they are."""
    distinct = [repr(name[:60]) for name in dict.fromkeys(names)]
    return ", ".join(distinct[:most]) + (f" and {len(distinct) - most} more" if len(distinct) > most else "")
