"""Tells the formats of flight logs apart by their first bytes."""

from collections.abc import Callable
from pathlib import Path

from airschool.logs.formats import bags, blackbox, blackbox_csv, blackbox_frames, dataflash, ulog
from airschool.logs.raw import RawLog

_LOOK = 65_536  # bytes


def reader_for(path: Path) -> Callable[[Path], list[RawLog]] | None:
    """None for text tables, the Crazyflie's logs, and whatever cannot be opened."""
    try:
        if path.is_dir():
            return bags.read if bags.parts(path) else None
        if not path.is_file():  # Looking into a pipe would use up its first bytes.
            return None
        with path.open("rb") as file:
            start = file.read(_LOOK)
    except OSError:
        return None
    if start.startswith(ulog.MAGIC):
        return ulog.read
    if start.startswith(dataflash.MAGIC):
        return dataflash.read
    if start.startswith(dataflash.TEXT_MAGIC):
        return dataflash.refuse_text
    if start.startswith(bags.MAGICS):
        return bags.read
    if start.startswith(blackbox_csv.MAGIC):
        return blackbox_csv.read
    # A serial logger may write a greeting of its own before the first log.
    if blackbox_frames.MAGIC in start:
        return blackbox.read
    return None
