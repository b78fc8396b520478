"""Writing the files that commands make."""

import os
from pathlib import Path

from airschool.cli import printing
from airschool.core.errors import InputError
from airschool.core.files import write_atomically


def refuse_taken(path: Path) -> None:
    if os.path.isfile(path):  # noqa: PTH113 (`Path.is_file` can raise)
        raise InputError(
            f"{path} already exists, and is never overwritten. Remove it, or choose another name."
        )


def write(path: Path, content: bytes, quietly: bool = False) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.is_file():  # such as /dev/stdout
            path.write_bytes(content)
        else:
            write_atomically(path.resolve(), content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    if not quietly:
        printing.say(f"Wrote {path}.")
