"""The tables that Blackbox Explorer exports: a line for each setting, then the fields as logged."""

import csv
import io
import re
import struct
from pathlib import Path

import numpy as np

from airschool.core.errors import InputError
from airschool.core.files import read_bytes
from airschool.logs.formats import blackbox, common
from airschool.logs.formats.blackbox_frames import BlackboxTable
from airschool.logs.raw import RawLog

MAGIC = b'"Product","Blackbox flight data recorder by Nicholas Sherlock"'


def read(path: Path) -> list[RawLog]:
    content = read_bytes(path, blackbox.MAX_BYTES)
    with common.guarded(path, "an export of Blackbox Explorer"):
        try:
            return [blackbox.interpret(_table(content), "as CSV")]
        except InputError as error:
            raise InputError(f"{path} {error}") from None


def _table(content: bytes) -> BlackboxTable:
    heading = re.search(rb'^"loopIteration",.*\n', content, re.MULTILINE)
    if heading is None:
        raise InputError("has no line that names the fields.")
    *settings, names = csv.reader(content[: heading.end()].decode("latin-1").splitlines())
    header = {row[0]: row[1] for row in settings if len(row) == 2}
    if "gyroScale" in header:  # Explorer turns the log's degrees a second into radians a microsecond.
        scale = np.degrees(float(header["gyroScale"]) * 1e6)
        header["gyro_scale"] = "0x" + struct.pack(">f", scale).hex()
    # The last line has no end, so only its number of commas tells whether it is whole.
    last = content.rfind(b"\n") + 1
    is_cut = last < len(content) and content.count(b",", last) != len(names) - 1
    rows = io.BytesIO(content[heading.end() : last if is_cut else None])
    kept = {name: index for index, name in enumerate(names) if name == "time" or blackbox.is_wanted(name)}
    table = np.loadtxt(rows, delimiter=",", usecols=list(kept.values()), ndmin=2)
    return BlackboxTable(header, dict(zip(kept, table.T, strict=True)), (common.CUT_OFF,) * is_cut)
