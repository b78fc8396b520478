"""The binary logs that a Crazyflie's SD-card deck writes."""

import re
import struct
import zlib
from collections.abc import Collection

import numpy as np
from jaxtyping import Float, Shaped

from airschool.core.errors import InputError

MAGIC = b"\xbc"
FIXED_RATE = "fixedFrequency"  # the firmware's name for the event that it writes on a timer
_CLOCKS = {1: ("<u4", 1e-3), 2: ("<u8", 1e-6)}  # for each version, its type and its tick in seconds
_TYPE_LETTERS = "bBhHiIlLqQefd"  # those of `struct`


def decode(
    content: bytes, source: str, wanted: Collection[str] = ()
) -> dict[str, Float[np.ndarray, " rows"]]:
    """The columns of one event, with its `time` in seconds.

    It is the one with the most `wanted` columns. Among equals, the fixed-rate one wins, then the commonest.
    """
    if len(content) < 9 or zlib.crc32(content[:-4]) != int.from_bytes(content[-4:], "little"):
        raise InputError(
            f"{source} is cut off or damaged: its checksum does not match. Stop logging before switching off."
        )
    try:
        (version,) = struct.unpack_from("<H", content, 1)
        clock, tick = _CLOCKS[version]
        events = _events(content[:-4], clock)
    except struct.error, ValueError, KeyError:
        raise InputError(f"{source} is not a Crazyflie SD-card log of version 1 or 2.") from None
    if not events:
        raise InputError(f"The SD-card log {source} holds no records.")

    def merit(event: str) -> tuple[int, bool, int]:
        names = events[event].dtype.names or ()
        return sum(name in wanted for name in names), event == FIXED_RATE, len(events[event])

    records = events[max(events, key=merit)]
    with np.errstate(invalid="ignore"):
        columns = {name: records[name].astype(float) for name in records.dtype.names or ()}
    columns["time"] *= tick
    return columns


def _events(content: bytes, clock: str) -> dict[str, Shaped[np.ndarray, " records"]]:
    """The records of each event that occurs, by its name."""
    (count,) = struct.unpack_from("<H", content, 3)
    place, names, forms = 5, {}, {}
    for _ in range(count):
        (event,) = struct.unpack_from("<H", content, place)
        names[event], place = _text(content, place + 2)
        forms[event], place = _form(content, place, clock)
    records = {event: bytearray() for event in forms}
    while place < len(content):
        (event,) = struct.unpack_from("<H", content, place)
        end = place + 2 + forms[event].itemsize
        if end > len(content):
            raise ValueError
        records[event] += content[place + 2 : end]
        place = end
    return {names[event]: np.frombuffer(data, forms[event]) for event, data in records.items() if data}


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
