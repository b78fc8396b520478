"""Decodes a Blackbox log into columns of whole numbers. What they mean is in `blackbox.py`.

After a header of text come frames, each led by a letter. An I frame stands alone. The P frames after it hold
only the errors of a prediction from the frames before, so we call the I frame and those P frames a run.
Frames have neither a length nor a checksum: damage shows when one is not followed by another's letter.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from airschool.core.errors import InputError
from airschool.logs.formats import blackbox_encodings as encodings
from airschool.logs.formats.blackbox_encodings import Numbers, Octets
from airschool.logs.formats.common import CUT_OFF, in_order

MAGIC = b"H Product:Blackbox flight data recorder by Nicholas Sherlock\n"
MAX_FIELDS = 512
MAX_RUN = 4096  # frames; firmware writes at most 256

# Predictors
_PREVIOUS, _STRAIGHT_LINE, _MEAN_OF_TWO, _FIRST_MOTOR, _COUNT = 1, 2, 3, 5, 6
_FROM_HEADER = {4: "minthrottle", 9: "vbatref", 11: "motorOutput"}
_CONSTANTS = {0: 0, 8: 1500, _PREVIOUS: 0, _STRAIGHT_LINE: 0, _MEAN_OF_TWO: 0, _FIRST_MOTOR: 0, _COUNT: 0}

_LETTERS = b"IPESGH"
_HEADER_LINE = re.compile(rb"H ([^:\n]{1,100}):([^\n]*)\n")
_NUMBER = rb"[\x80-\xff]{0,4}[\x00-\x7f]"
_END, _RESUME = b"E\xffEnd of log", b"E\x0e"
_EVENT = re.compile(
    rb"E(?:[\x00\x0f\x28]%b" % _NUMBER  # the arming beep; disarming; INAV's failure of the IMU
    + rb"|[\x0e\x1e](?:%b){2}" % _NUMBER  # logging resumes; the flight mode changes
    + rb"|\x0d(?:[\x00-\x7f]%b|[\x80-\xff].{4}))" % _NUMBER,  # a setting is adjusted in flight
    re.DOTALL,
)
_WINDOW = 1 << 19  # bytes that are searched at once
_BATCH = 1 << 14  # frames that are unpacked at once


class BlackboxTable(NamedTuple):
    header: dict[str, str]
    columns: dict[str, Numbers]  # `time` is in microseconds
    notes: tuple[str, ...] = ()


class _Run(NamedTuple):
    starts: list[int]  # of its frames
    may_be_short: bool  # because logging paused or ended there


def decode(content: bytes, wanted: Callable[[str], object]) -> BlackboxTable:
    """The fields of one log whose names are `wanted`. An error's message reads on from the log's name."""
    header, place = _header(content)
    packing = _packing(header)
    names = header["Field I name"].split(",")
    data = np.frombuffer(content, np.uint8)
    runs, faults, whole = _walk(content, place, packing)
    runs, misfits = _of_usual_length(runs)
    if not runs:
        raise InputError("holds no frames that can be read.")
    lengths = np.array([len(run.starts) for run in runs])
    starts = np.concatenate([run.starts for run in runs])
    firsts = np.cumsum(lengths) - lengths
    kept = [name for name in dict.fromkeys(names) if name in ("time", "motor[0]") or wanted(name)]
    fields = [names.index(name) for name in kept]
    table = _residuals(data, starts, packing, fields)
    _add_predictions(table, header, fields, firsts, lengths)
    columns = dict(zip(kept, table.T, strict=True))
    columns["time"], sound = _clock(columns["time"], firsts, lengths)
    notes = [] if whole else [CUT_OFF]
    if faults or misfits or not sound.all():
        notes.append("The log is damaged in places. The frames around each fault were left out.")
        sound &= np.repeat(_joins_up(table, starts, firsts), lengths)
    if not sound.any():
        raise InputError("holds no frames that can be read.")
    return BlackboxTable(header, {name: column[sound] for name, column in columns.items()}, tuple(notes))


def numbers(header: dict[str, str], key: str) -> list[int]:
    """A header's list of whole numbers."""
    if not re.fullmatch(r"-?[0-9]{1,9}(, *-?[0-9]{1,9})*", header.get(key, "")):
        raise InputError(f"has a damaged header: its line {key!r} is missing or is not numbers.")
    return [int(number) for number in header[key].split(",")]


def _header(content: bytes) -> tuple[dict[str, str], int]:
    header, place = {}, 0
    while line := _HEADER_LINE.match(content, place):
        header[line[1].decode("latin-1")] = line[2].decode("latin-1").strip()
        place = line.end()
        # Lines that follow a damaged one are still of use.
        if not _HEADER_LINE.match(content, place):
            following = content.find(b"\nH ", place, place + 4096)
            if following >= 0 and _HEADER_LINE.match(content, following + 1):
                place = following + 1
    return header, place


def _packing(header: dict[str, str]) -> dict[int, list[int]]:
    """The encodings of the fields of each kind of frame, by its letter."""
    names = header.get("Field I name", "").split(",")
    if "time" not in names:
        raise InputError("has a damaged header: it names no field of time.")
    if numbers(header, "Data version") != [2]:
        raise InputError("is not of Blackbox's data version 2, which firmware has written since 2015.")
    for line in "I signed", "I predictor", "I encoding", "P predictor", "P encoding":
        if len(numbers(header, f"Field {line}")) != len(names):
            raise InputError(f"has a damaged header: its line 'Field {line}' does not match the names.")
    packing = {}
    for letter in "IPSGH":
        if f"Field {letter} encoding" in header:
            codes = numbers(header, f"Field {letter} encoding")
            if len(codes) > MAX_FIELDS:
                raise InputError(f"has more than the limit of {MAX_FIELDS} fields.")
            if unknown := set(codes) - set(encodings.GROUP_SIZES):
                raise InputError(f"uses the unknown encoding {min(unknown)}.")
            packing[ord(letter)] = codes
    return packing


def _lengths(data: Octets, start: int, packing: dict[int, list[int]]) -> list[int]:
    """For each byte of a window, the length of the frame that it would start, or 0 if it is no letter."""
    window = data[start : start + _WINDOW]
    lengths = np.zeros(len(window), np.int64)
    leads = {letter: np.flatnonzero(window == letter) for letter in packing}
    # Real logs have about one value for each byte. Without a limit, a file of letters would take minutes.
    if sum(len(leads[letter]) * len(packing[letter]) for letter in packing) > 16 * len(window) + 10_000:
        return lengths.tolist()
    for letter, found in leads.items():
        for first in range(0, len(found), _BATCH):
            places = start + found[first : first + _BATCH]
            _, ends = encodings.unpack(data, places + 1, packing[letter])
            lengths[places - start] = ends - places
    return lengths.tolist()


def _walk(content: bytes, place: int, packing: dict[int, list[int]]) -> tuple[list[_Run], int, bool]:
    """The runs that are intact, the number of those that are not, and whether the log's end was found."""
    end = content.find(_END, place)
    whole = end >= 0
    if not whole:
        end = max(place, len(content.rstrip(b"\xff")))  # Flash that was never written reads as 0xff.
    data = np.frombuffer(content, np.uint8)[:end]
    runs, faults = [], 0
    starts: list[int] = []
    window, lengths = place, _lengths(data, place, packing)
    while place < end:
        if place >= window + _WINDOW:
            window, lengths = place, _lengths(data, place, packing)
        letter, after = content[place], place + lengths[place - window]
        if letter == ord("E") and (event := _EVENT.match(content, place, end)):
            after = event.end()
        if not whole and starts and _is_cut(content, place, after, end):
            break
        if after == place or after > end or (after < end and content[after] not in _LETTERS):
            # The fault may lie some frames back, so the whole run goes. Only an I frame can start another.
            faults += 1
            if starts and letter == ord("I"):
                runs.append(_Run(starts, False))
            starts = []
            following = content.find(b"I", place + 1, end)
            place = end if following < 0 else following
            continue
        resumes = letter == ord("E") and content.startswith(_RESUME, place)
        if starts and (letter == ord("I") or resumes):
            runs.append(_Run(starts, resumes))
            starts = []
        if letter == ord("I") or (letter == ord("P") and starts):
            starts.append(place)
        elif letter == ord("P"):
            faults += 1
        place = after
    if starts:
        runs.append(_Run(starts, True))
    return runs, faults, whole


def _is_cut(content: bytes, place: int, after: int, end: int) -> bool:
    """Whether the file stops within this frame."""
    if content[place] == ord("E"):
        return after == place and end - place < len(_END)
    return after > end and end - place < 5 * MAX_FIELDS


def _of_usual_length(runs: list[_Run]) -> tuple[list[_Run], int]:
    """I frames come at a fixed interval, so a run of another length has lost frames, or gained false ones."""
    lengths = [len(run.starts) for run in runs if not run.may_be_short and len(run.starts) <= MAX_RUN]
    # Counting frames, not runs, keeps stray letters in a damaged stretch from outvoting the real runs.
    usual = np.bincount(lengths, weights=lengths).argmax() if lengths else MAX_RUN
    kept = [run for run in runs if len(run.starts) == usual or (run.may_be_short and len(run.starts) < usual)]
    return kept, len(runs) - len(kept)


def _residuals(data: Octets, starts: Numbers, packing: dict[int, list[int]], fields: list[int]) -> np.ndarray:
    """What was written for each frame and field."""
    table = np.zeros((len(starts), len(fields)), np.int64)
    for letter in b"IP":
        found = np.flatnonzero(data[starts] == letter)
        for first in range(0, len(found), _BATCH):
            rows = found[first : first + _BATCH]
            values, _ = encodings.unpack(data, starts[rows] + 1, packing[letter])
            table[rows] = np.column_stack([values[field] for field in fields])
    return table


def _add_predictions(
    table: np.ndarray, header: dict[str, str], fields: list[int], firsts: Numbers, lengths: Numbers
) -> None:
    """Runs do not depend on each other, so this takes the nth frame of all of them at once."""
    names = [header["Field I name"].split(",")[field] for field in fields]
    signed = np.array(numbers(header, "Field I signed"))[fields] != 0
    predictors = {kind: np.array(numbers(header, f"Field {kind} predictor"))[fields] for kind in "IP"}
    constants = {kind: [_constant(header, code) for code in predictors[kind]] for kind in "IP"}
    for step in range(lengths.max()):
        rows = firsts[lengths > step] + step
        kind = "P" if step else "I"
        codes = predictors[kind]
        values = table[rows] + constants[kind]
        if step:
            last, before = table[rows - 1], table[rows - min(step, 2)]
            total = last + before
            values += (codes == _PREVIOUS) * last
            values += (codes == _STRAIGHT_LINE) * (2 * last - before)
            values += (codes == _MEAN_OF_TWO) * np.sign(total) * (np.abs(total) // 2)  # C rounds towards 0.
            values += (codes == _COUNT) * (last + _loops_per_frame(header))
        if _FIRST_MOTOR in codes:
            if "motor[0]" not in names:
                raise InputError("has a damaged header: it predicts from a first motor, and has none.")
            values += (codes == _FIRST_MOTOR) * values[:, [names.index("motor[0]")]]
        table[rows] = np.where(signed, encodings.extend_sign(values, 32), values % 2**32)


def _constant(header: dict[str, str], predictor: int) -> int:
    if predictor in _FROM_HEADER:
        return numbers(header, _FROM_HEADER[predictor])[0]
    if predictor not in _CONSTANTS:
        raise InputError(f"uses the unknown predictor {predictor}.")
    return _CONSTANTS[predictor]


def _loops_per_frame(header: dict[str, str]) -> int:
    """Older firmware gives a fraction, such as 1/4. Only the count of loops needs it, which we ignore."""
    interval = re.fullmatch(r"(?:1/)?([0-9]{1,5})", header.get("P interval", ""))
    return int(interval[1]) if interval else 1


def _clock(ticks: Numbers, firsts: Numbers, lengths: Numbers) -> tuple[Numbers, Bool[np.ndarray, " frames"]]:
    """Times that do not wrap at 32 bits, and the frames of the runs whose times make sense."""
    steps = encodings.extend_sign(np.diff(ticks, prepend=ticks[0]), 32)
    middle = ticks[len(ticks) // 2]
    times = middle + encodings.extend_sign(ticks - middle, 32)
    if np.abs(steps).max() < 2**30:  # A log without wild times may be longer than the 71 minutes of a wrap.
        times = ticks[0] + np.cumsum(steps)
    within = np.ones(len(ticks), bool)
    within[firsts] = False
    usual = np.median(steps[within]) if within.any() else 0
    sound = ~within | ((steps > 0) & (steps < 10 * usual + 10_000))
    ordered = np.zeros(len(ticks), bool)
    ordered[in_order(times * 1e-6)] = True
    return times, np.repeat(np.logical_and.reduceat(sound & ordered, firsts), lengths)


def _joins_up(table: np.ndarray, starts: Numbers, firsts: Numbers) -> Bool[np.ndarray, " runs"]:
    """A wrong byte that leaves the frames in step shifts a field until the next I frame, where it jumps back.

    A crash can look the same, so this is only asked of a log that is known to be damaged.
    """
    joined = np.ones(len(firsts), bool)
    if len(firsts) > 1:
        jumps = np.abs(table[firsts[1:]] - table[firsts[1:] - 1])
        distances = starts[firsts[1:]] - starts[firsts[1:] - 1]
        adjacent = distances <= 3 * np.quantile(distances, 0.25)  # No run between them was left out.
        limits = 2 * np.quantile(jumps[adjacent], 0.98, axis=0) + 2
        joined[:-1] = ~adjacent | (jumps <= limits).all(axis=1)
    return joined
