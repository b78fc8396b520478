"""The binary logs that a Crazyflie's SD-card deck writes."""

import re
import struct
import zlib

import numpy as np

from airschool.core.errors import InputError

MAGIC = b"\xbc"
_TYPES = dict(
    zip(
        "bBhHiIlLqQefd",
        ("i1", "u1", "i2", "u2", "i4", "u4", "i4", "u4", "i8", "u8", "f2", "f4", "f8"),
        strict=True,
    )
)


def decode(content: bytes, source: str) -> dict[str, np.ndarray]:
    """The columns of the event that occurs most, with its `time` in seconds."""
    if len(content) < 9 or zlib.crc32(content[:-4]) != int.from_bytes(content[-4:], "little"):
        raise InputError(
            f"{source} is cut off or damaged: its checksum does not match. Stop logging before switching off."
        )
    try:
        return _columns(content[:-4])
    except (struct.error, ValueError, KeyError):
        raise InputError(f"{source} is not a Crazyflie SD-card log of version 1 or 2.") from None


def _columns(content: bytes) -> dict[str, np.ndarray]:
    version, count = struct.unpack_from("<HH", content, 1)
    clock, tick = {1: ("<u4", 1e-3), 2: ("<u8", 1e-6)}[version]
    place, forms = 5, {}
    for _ in range(count):
        (event,) = struct.unpack_from("<H", content, place)
        place = content.index(0, place + 2) + 1
        (variables,), fields = struct.unpack_from("<H", content, place), [("time", clock)]
        place += 2
        for _ in range(variables):
            end = content.index(0, place)
            if not (named := re.fullmatch(r"(.+)\((.)\)", content[place:end].decode())):
                raise ValueError
            fields.append((named[1].lower(), "<" + _TYPES[named[2]]))
            place = end + 1
        forms[event] = np.dtype(fields)
    records: dict[int, bytearray] = {event: bytearray() for event in forms}
    while place < len(content):
        (event,) = struct.unpack_from("<H", content, place)
        end = place + 2 + forms[event].itemsize
        if end > len(content):
            raise ValueError
        records[event] += content[place + 2 : end]
        place = end
    rows = max((np.frombuffer(records[event], form) for event, form in forms.items()), key=len)
    with np.errstate(invalid="ignore"):
        return {name: rows[name].astype(float) for name in rows.dtype.names or ()} | {
            "time": rows["time"] * tick
        }
