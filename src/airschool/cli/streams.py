"""Standard output and error that never stop a command, whatever their encoding and whoever is reading."""

import contextlib
import io
import sys
from typing import Any, TextIO


class _Forgiving(io.FileIO):
    """Once the reader has gone, as after `| head`, the rest is thrown away and the work goes on."""

    def write(self, content: Any) -> int:
        with contextlib.suppress(BrokenPipeError):
            return super().write(content)
        return len(content)


def make_sturdy() -> None:
    sys.stdout, sys.stderr = _sturdy(sys.stdout), _sturdy(sys.stderr)


def write_document(text: str) -> None:
    """A document that is sent to a file is UTF-8, as our other files are."""
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")
    sys.stdout.write(text)


def _sturdy(stream: TextIO | None) -> TextIO:
    if stream is None:  # It was closed before we began.
        return io.StringIO()
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    if stream.isatty():
        stream.reconfigure(errors="replace")
        return stream
    raw = io.BufferedWriter(_Forgiving(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(raw, stream.encoding, errors="replace", line_buffering=True)
