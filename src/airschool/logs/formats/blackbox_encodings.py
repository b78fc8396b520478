"""The ways in which Blackbox packs a frame's numbers into bytes.

Frames vary in length, but all of a kind have the same fields. So each function here reads one field, or one
group of fields, from many frames at once: it takes a place in each, and gives values and the next places.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Int, UInt8

type Octets = UInt8[np.ndarray, " size"]
type Numbers = Int[np.ndarray, " frames"]

SIGNED, UNSIGNED, NEGATED_14_BITS = 0, 1, 3
FLAGGED_EIGHT, TAGGED_THREE, TAGGED_FOUR, NOTHING, UNEVEN_THREE = 6, 7, 8, 9, 10
# For each encoding, the most fields that are packed together.
GROUP_SIZES = {
    SIGNED: 1,
    UNSIGNED: 1,
    NEGATED_14_BITS: 1,
    FLAGGED_EIGHT: 8,
    TAGGED_THREE: 3,
    TAGGED_FOUR: 4,
    NOTHING: 1,
    UNEVEN_THREE: 3,
}
# For the tags 0, 1 and 2, where each of three values starts, in bits, and how many it has.
_STARTS = {
    TAGGED_THREE: np.array([[2, 4, 6], [4, 8, 12], [2, 10, 18]]),
    UNEVEN_THREE: np.array([[2, 4, 6], [2, 7, 12], [2, 10, 17]]),
}
_WIDTHS = {
    TAGGED_THREE: np.array([[2, 2, 2], [4, 4, 4], [6, 6, 6]]),
    UNEVEN_THREE: np.array([[2, 2, 2], [5, 5, 4], [8, 7, 7]]),
}
_NOWHERE = 2**40  # Added to the place in a frame that is malformed, which puts its end beyond any file's.


def unpack(data: Octets, places: Numbers, encodings: Sequence[int]) -> tuple[list[Numbers], Numbers]:
    """Each field's value in the frames that start at `places`, and where those frames end."""
    fields: list[Numbers] = []
    for encoding, count in _groups(encodings):
        values, places = _group(data, places, encoding, count)
        fields += values[:count]
    return fields, places


def extend_sign(values: Numbers, bits: Numbers | int) -> Numbers:
    """The lowest `bits` of each value, read as two's complement."""
    whole = 1 << bits
    half = whole >> 1
    return ((values + half) & (whole - 1)) - half


def _groups(encodings: Sequence[int]) -> Iterator[tuple[int, int]]:
    first = 0
    while first < len(encodings):
        encoding, count = encodings[first], 1
        while count < GROUP_SIZES[encoding] and encodings[first + count : first + count + 1] == [encoding]:
            count += 1
        yield encoding, count
        first += count


def _group(data: Octets, places: Numbers, encoding: int, count: int) -> tuple[list[Numbers], Numbers]:
    if encoding == NOTHING:
        return [np.zeros_like(places)], places
    if encoding == TAGGED_FOUR:
        return _tagged_four(data, places)
    if encoding in (TAGGED_THREE, UNEVEN_THREE):
        return _tagged_three(data, places, encoding)
    if encoding == FLAGGED_EIGHT and count > 1:  # A field on its own needs no flags.
        return _flagged(data, places, count)
    value, places = _variable(data, places)
    if encoding == UNSIGNED:
        return [value], places
    if encoding == NEGATED_14_BITS:
        return [-extend_sign(value, 14)], places
    return [_unzigzag(value)], places


def _byte(data: Octets, places: Numbers) -> Numbers:
    # A frame that runs past the end reads nonsense, and is then known by where it ends.
    return data.take(places, mode="clip").astype(np.int64)


def _variable(data: Octets, places: Numbers) -> tuple[Numbers, Numbers]:
    """Seven bits to a byte, lowest first. The top bit says that another byte follows, up to five in all."""
    byte = _byte(data, places)
    values, places = byte & 127, places + 1
    going = np.flatnonzero(byte > 127)
    for shift in 7, 14, 21, 28:
        if len(going) == 0:
            break
        byte = _byte(data, places[going])
        values[going] |= (byte & 127) << shift
        places[going] += 1
        going = going[byte > 127]
    places[going] += _NOWHERE
    return values, places


def _unzigzag(values: Numbers) -> Numbers:
    """0, 1, 2, 3 stand for 0, -1, 1, -2."""
    return (values >> 1) ^ -(values & 1)


def _flagged(data: Octets, places: Numbers, count: int) -> tuple[list[Numbers], Numbers]:
    """A byte has a bit for each field that is not zero, and only those follow."""
    flags, places = _byte(data, places), places + 1
    fields = []
    for field in range(count):
        present = (flags >> field) & 1 == 1
        value, after = _variable(data, places)
        fields.append(np.where(present, _unzigzag(value), 0))
        places = np.where(present, after, places)
    return fields, places


def _bits(data: Octets, places: Numbers, start: Numbers, width: Numbers) -> Numbers:
    """A signed number of up to 16 bits, highest first, that starts some bits after each place."""
    first = places + start // 8
    window = _byte(data, first) << 16 | _byte(data, first + 1) << 8 | _byte(data, first + 2)
    return extend_sign(window >> (24 - start % 8 - width), width)


def _tagged_four(data: Octets, places: Numbers) -> tuple[list[Numbers], Numbers]:
    """A byte gives each of four fields 0, 4, 8 or 16 bits."""
    tags, start = _byte(data, places), np.full_like(places, 8)
    fields = []
    for field in range(4):
        width = np.array([0, 4, 8, 16])[(tags >> 2 * field) & 3]
        fields.append(_bits(data, places, start, width))
        start = start + width
    return fields, places + (start + 7) // 8


def _tagged_three(data: Octets, places: Numbers, encoding: int) -> tuple[list[Numbers], Numbers]:
    """Two bits choose a packing into one, two or three bytes, or else one to four whole bytes for each."""
    lead = _byte(data, places)
    tag = np.minimum(lead >> 6, 2)
    fields = [_bits(data, places, _STARTS[encoding][tag, n], _WIDTHS[encoding][tag, n]) for n in range(3)]
    ends = places + tag + 1
    wide = np.flatnonzero(lead >> 6 == 3)
    place = places[wide] + 1
    for field in range(3):
        size = ((lead[wide] >> 2 * field) & 3) + 1
        value = np.sum([_byte(data, place + n) << 8 * n for n in range(4)], axis=0)
        fields[field][wide] = extend_sign(value, 8 * size)
        place = place + size
    ends[wide] = place
    return fields, ends
