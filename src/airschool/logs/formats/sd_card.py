"""The binary logs that a Crazyflie's SD-card deck writes."""

import re
import struct
import zlib
from collections.abc import Collection

import numpy as np
from jaxtyping import Float, Shaped

from airschool.core.errors import InputError
from airschool.logs.formats.common import in_order

MAGIC = b"\xbc"
FIXED_RATE = "fixedFrequency"  # the firmware's name for the event that it writes on a timer
_CLOCKS = {1: ("<u4", 1e-3), 2: ("<u8", 1e-6)}  # for each version, its type and its tick in seconds
_TYPE_LETTERS = "bBhHiIlLqQefd"  # those of `struct`


def decode(
    content: bytes, source: str, wanted: Collection[str] = ()
) -> tuple[dict[str, Float[np.ndarray, " rows"]], tuple[str, ...]]:
    """The columns of one event, with its `time` in seconds, and notes on damage.

    It is the one with the most `wanted` columns. Among equals, the fixed-rate one wins, then the commonest.
    """
    intact = len(content) > 4 and zlib.crc32(content[:-4]) == int.from_bytes(content[-4:], "little")
    try:
        (version,) = struct.unpack_from("<H", content, 1)
        clock, tick = _CLOCKS[version]
        events, left = _events(content[:-4] if intact else content, clock)
    except struct.error, ValueError, KeyError:
        if not intact:
            raise InputError(f"The SD-card log {source} is cut off or damaged within its header.") from None
        raise InputError(f"{source} is not a Crazyflie SD-card log of version 1 or 2.") from None
    if not events:
        cause = "" if intact else " It is cut off or damaged."
        raise InputError(f"The SD-card log {source} holds no records.{cause}")

    def merit(event: str) -> tuple[int, bool, int]:
        names = events[event].dtype.names or ()
        return sum(name in wanted for name in names), event == FIXED_RATE, len(events[event])

    records = events[max(events, key=merit)]
    with np.errstate(invalid="ignore"):
        columns = {name: records[name].astype(float) for name in records.dtype.names or ()}
    columns["time"] *= tick
    if intact and not left:
        return columns, ()
    note = (
        "The log is cut off or damaged, so its values could not be checked. Its whole records were read, "
        "up to any fault. Stop logging before switching off."
    )
    rows = in_order(columns["time"])
    return {name: column[rows] for name, column in columns.items()}, (note,)


def _events(content: bytes, clock: str) -> tuple[dict[str, Shaped[np.ndarray, " records"]], int]:
    """The records of each event that occurs, by its name, and the number of bytes that are left unread."""
    (count,) = struct.unpack_from("<H", content, 3)
    place, names, forms = 5, {}, {}
    for _ in range(count):
        (event,) = struct.unpack_from("<H", content, place)
        names[event], place = _text(content, place + 2)
        forms[event], place = _form(content, place, clock)
    records = {event: bytearray() for event in forms}
    while place + 2 <= len(content):
        (event,) = struct.unpack_from("<H", content, place)
        # Nothing marks the start of a record, so there is no reading on after a fault.
        if event not in forms or (end := place + 2 + forms[event].itemsize) > len(content):
            break
        records[event] += content[place + 2 : end]
        place = end
    events = {names[event]: np.frombuffer(data, forms[event]) for event, data in records.items() if data}
    return events, len(content) - place


def _form(content: bytes, place: int, clock: str) -> tuple[np.dtype, int]:
    """The type of an event's records, and the place after its description."""
    (variables,) = struct.unpack_from("<H", content, place)
    place += 2
    fields = [("time", clock)]
    for _ in range(variables):
        variable, place = _text(content, place)
        match = re.fullmatch(rf"(.+)\(([{_TYPE_LETTERS}])\)", variable)
        if not match:
            raise ValueError
        # A long has four bytes in the file, and perhaps eight in NumPy.
        letter = match[2].replace("l", "i").replace("L", "I")
        fields.append((match[1].lower(), f"<{letter}"))
    return np.dtype(fields), place


def _text(content: bytes, place: int) -> tuple[str, int]:
    """A string that ends with a zero, and the place after it."""
    end = content.index(0, place)
    return content[place:end].decode(), end + 1
