"""Has pyulog read a ULog's topics, with bounds on what a damaged file can make it do."""

import io
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from airschool.core.errors import InputError
from airschool.logs.formats import common

type Topic = dict[str, np.ndarray]  # a column for each field

MAX_BYTES = 2 * 2**30
_MAX_SEEKS = 100_000
_MAX_FIELDS = 20_000  # of a topic; PX4's largest have under a thousand
_MAX_FLATTENED = 2_000_000  # fields, over all subscriptions
_MAX_NESTING = 8
_HEADER = 3  # bytes before each message: its size, and a letter


class UlogContent(NamedTuple):
    topics: dict[str, list[Topic]]  # the instances of each
    parameters: dict[str, float]  # as they were at the start
    changed: set[str]  # the parameters that changed later
    version: str
    hardware: str
    notes: list[str]


class _MeteredFile:
    """A file that comes to an early end if pyulog does not get on with it.

    pyulog steps back after each fault, which can go on for ever in a cut-off file. It also flattens a topic's
    format each time that the topic is subscribed to.
    """

    def __init__(self, file: io.BufferedReader, subscriptions: int) -> None:
        self.file, self.subscriptions, self.seeks = file, subscriptions, 0
        self.cut = False
        file.seek(0)

    @property
    def spent(self) -> bool:
        return self.seeks > _MAX_SEEKS or self.subscriptions < 0

    def read(self, size: int) -> bytes:
        data = self.file.read(size)
        if len(data) < size:
            self.cut = self.cut or bool(data) or size != _HEADER
        elif size == _HEADER and data[2] == ord("A"):
            self.subscriptions -= 1
            if self.spent:
                self.file.seek(0, io.SEEK_END)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.seeks += 1
        place = offset + (self.file.tell() if whence == io.SEEK_CUR else 0)
        return self.file.seek(0, io.SEEK_END) if self.spent or place < 0 else self.file.seek(place)

    def tell(self) -> int:
        return self.file.tell()

    def close(self) -> None:
        """The file is left to whoever opened it."""


def load(path: Path, names: Collection[str]) -> UlogContent:
    """Call it within `common.guarded`."""
    pyulog = common.library("pyulog")
    size = common.checked_size(path, MAX_BYTES)
    with path.open("rb") as file:
        formats = pyulog.ULog(_MeteredFile(file, 1), parse_header_only=True).message_formats
        counts: dict[str, int] = {}
        largest = max((_fields(name, formats, counts, 0) for name in formats), default=0)
        if largest > _MAX_FIELDS:
            raise InputError(f"{path} is damaged: it defines a topic of more than {_MAX_FIELDS:,} fields.")
        metered = _MeteredFile(file, _MAX_FLATTENED // max(largest, 100))
        log = pyulog.ULog(metered, list(names))
        stopped_early = metered.spent or file.tell() < size
    notes = []
    if log.file_corruption or stopped_early:
        notes.append(common.DAMAGED)
    elif metered.cut:
        notes.append(common.CUT_OFF)
    if log.dropouts:
        lost = sum(dropout.duration for dropout in log.dropouts) / 1000
        notes.append(f"The logger fell behind {len(log.dropouts)} time(s), and lost {lost:.2f} s in all.")
    topics: dict[str, list[Topic]] = {}
    for dataset in log.data_list:
        topics.setdefault(dataset.name, []).append(dataset.data)
    parameters = {
        name: value
        for name, value in log.initial_parameters.items()
        if isinstance(value, int | float) and np.isfinite(value)
    }
    changed = {name for _, name, value in log.changed_parameters if value != parameters.get(name)}
    release = log.msg_info_dict.get("ver_sw_release")
    version = ".".join(map(str, log.get_version_info()[:3])) if isinstance(release, int) and release else ""
    return UlogContent(topics, parameters, changed, version, str(log.msg_info_dict.get("ver_hw", "")), notes)


def _fields(name: str, formats: dict[str, Any], counts: dict[str, int], depth: int) -> int:
    """How many fields a type has when it is flattened. A type that holds itself has too many."""
    if name not in formats:
        return 1
    if depth > _MAX_NESTING:
        return _MAX_FIELDS + 1
    if name not in counts:
        total = 1
        for kind, length, _ in formats[name].fields:
            total += max(length, 1) * _fields(kind, formats, counts, depth + 1)
            if total > _MAX_FIELDS:
                break
        counts[name] = total
    return counts[name]
