"""Reading a user's file within a limit of size, and writing one whole or not at all."""

import os
import uuid
from pathlib import Path

from airschool.core.errors import InputError


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = b"" if path.stat().st_size > limit else file.read(limit + 1)
        if len(content) > limit or path.stat().st_size > limit:
            raise InputError(f"{path} is larger than the limit of {limit:,} bytes for such a file.")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    return content


def read_text(path: Path, limit: int) -> str:
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None


def write_atomically(path: Path, content: bytes) -> None:
    """Whatever goes wrong, `path` is either as it was or holds all of `content`."""
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
