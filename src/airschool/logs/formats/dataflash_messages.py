"""Finds the messages of a DataFlash log, and gives each kind as columns.

pymavlink says what the log's formats mean. Its reader is not used to find the messages, because in a damaged
file it stops at the first unknown one, prints from C, and may end the process.
"""

import array
import re
import struct
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from airschool.core.files import read_bytes
from airschool.logs.formats import common

type Message = dict[str, np.ndarray]  # a column for each field

MAGIC = b"\xa3\x95"  # starts each message, and is followed by the number of its kind
MAX_BYTES = 2**30
_FMT = 128  # the kind of message that defines the others
_DEFINITION = struct.Struct("<3xBB4s16s64s")
_HEADER = 3
_PADDING = 1024  # bytes at the end of a log that may be left over from whatever the flash held before


class _Kind(NamedTuple):
    form: Any  # pymavlink's DFFormat
    starts: array.array


def load(path: Path, wanted: re.Pattern[str]) -> tuple[dict[str, Message], list[str]]:
    """The messages whose names are `wanted`, and notes on damage."""
    library = common.library("pymavlink.DFReader")
    content = read_bytes(path, MAX_BYTES)
    lengths = [0] * 256
    lengths[_FMT] = _DEFINITION.size
    kinds: dict[int, _Kind] = {}
    place, size, damaged = 0, len(content), False
    while 0 <= place <= size - _HEADER:
        number = content[place + 2]
        end = place + lengths[number]
        if end > size:
            break
        # There is no checksum. A message that has lost bytes is known by no other starting where it ends.
        if end == place or not (content.startswith(MAGIC, end) or _is_last(content, end)):
            damaged = damaged or size - place > _PADDING
            place = content.find(MAGIC, place + 1)
            continue
        if number in kinds:
            kinds[number].starts.append(place)
        elif number == _FMT:
            defined, length, *texts = _DEFINITION.unpack_from(content, place)
            if not lengths[defined] and length >= _HEADER:
                lengths[defined] = length
                name, letters, columns = (text.partition(b"\0")[0].decode("latin-1") for text in texts)
                if wanted.fullmatch(name):
                    form = _form(library, defined, name, length, letters, columns)
                    damaged = damaged or form is None
                    if form is not None:
                        kinds[defined] = _Kind(form, array.array("q"))
        place = end
    cut = 0 <= place < size and content.startswith(MAGIC[:1], place)
    notes = [common.DAMAGED] * damaged + [common.CUT_OFF] * cut
    data = np.frombuffer(content, np.uint8)
    return {kind.form.name: _columns(library, data, kind) for kind in kinds.values() if kind.starts}, notes


def _is_last(content: bytes, end: int) -> bool:
    """Whether nothing follows but the start of a message, or blank flash."""
    following = content[end : end + 256]
    return following in (b"", MAGIC[:1]) or (len(content) - end < _PADDING and not following.strip(b"\0\xff"))


def _form(library: Any, number: int, name: str, length: int, letters: str, columns: str) -> Any:
    """None if the definition contradicts itself."""
    if not set(letters) <= set(library.FORMAT_TO_STRUCT):
        return None
    form = library.DFFormat(number, name, length, letters, columns)
    fits = struct.calcsize(form.msg_struct) == length - _HEADER and len(form.columns) == len(letters)
    return form if fits else None


def _columns(library: Any, data: np.ndarray, kind: _Kind) -> Message:
    starts = np.frombuffer(kind.starts, np.int64)
    message, offset = {}, _HEADER
    for name, letter in zip(kind.form.columns, kind.form.format, strict=True):
        code, scale, _ = library.FORMAT_TO_STRUCT[letter]
        size = struct.calcsize(f"<{code}")
        fields = np.lib.stride_tricks.sliding_window_view(data, size)[starts + offset]
        column = fields.view(f"S{size}" if code.endswith("s") else f"<{code}")[:, 0]
        message[name] = column * scale if scale else column
        offset += size
    return message
