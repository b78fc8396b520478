"""Tells the formats of flight logs apart by their first bytes."""

from collections.abc import Callable
from pathlib import Path

from airschool.logs.formats import blackbox, blackbox_frames, ulog
from airschool.logs.raw import RawLog

_LOOK = 65_536  # bytes


def reader_for(path: Path) -> Callable[[Path], list[RawLog]] | None:
    """None for text tables, the Crazyflie's logs, and whatever cannot be opened."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            start = file.read(_LOOK)
    except OSError:
        return None
    if start.startswith(ulog.MAGIC):
        return ulog.read
    # A serial logger may write a greeting of its own before the first log.
    if blackbox_frames.MAGIC in start:
        return blackbox.read
    return None
