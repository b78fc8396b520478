"""Columns of numbers from a text table, as people and spreadsheets save them."""

from __future__ import annotations

import array
import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from airschool.core.errors import InputError
from airschool.core.files import read_text

MAX_BYTES = 100_000_000
LOOK = 200  # lines in which the header and the first numbers must be found
_BLANKS = ("", "nan", "na", "n/a", "#n/a", "null", "none", "-")
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's error
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$", re.IGNORECASE)


class Sheet:
    """Any title, comments and empty rows are passed over. `names` are in lower case, or None without a
    header.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._lines = path, read_text(path, MAX_BYTES).splitlines()
        # A decimal comma splits numbers into more numbers, so a comma is the separator only if nothing else
        # is.
        for self._separator in ";", "\t", "|", ",", " ":
            rows = [*itertools.islice(self._rows(0), LOOK)]
            first = next((place for place, (_, cells) in enumerate(rows) if _is_data(cells)), None)
            if first is not None:
                break
        else:
            raise InputError(
                f"{path} has no rows of numbers, separated by commas, semicolons, tabs or spaces."
            )
        self._first, self.width = rows[first][0] - 1, len(_trimmed(rows[first][1]))
        header = rows[first - 1][1] if first else []
        header = header[1:] if header[:1] == ["#"] and self._separator == " " else header
        named = len(_trimmed(header)) >= max(2, self.width - 1)
        self.names = (
            [" ".join(cell.lstrip("#").lower().split()) for cell in _trimmed(header)] if named else None
        )
        if (
            named
            and first > 1
            and len(_trimmed(rows[first - 2][1])) == len(_trimmed(header))
            and self._separator != " "
        ):
            raise InputError(
                f"{path} has a second header in line {rows[first - 1][0]}, perhaps of units. Keep only "
                "the names, and give the numbers in the units that are asked for."
            )
        self._header = header if named else None

    def columns(self, wanted: Sequence[str | int]) -> np.ndarray:
        """By name or place, with NaN for a blank."""
        places = [each if isinstance(each, int) else self._place(each) for each in wanted]
        values, marks, cells, least, number = array.array("d"), set(), list[str](), self.width, 0
        for number, cells in self._rows(self._first):
            if cells == self._header or _COMMENT.match(cells[0]):
                continue
            if len(_trimmed(cells)) > max(len(self.names or ()), self.width):
                raise InputError(f"In {self._path}, line {number} has more values than there are columns.")
            for cell in (cells[place] if place < len(cells) else "" for place in places):
                marks.add("," if "," in cell else "." if "." in cell else "")
                values.append(self._value(cell, number))
        if marks >= {",", "."} or ("," in marks and self._separator == ","):
            raise InputError(
                f"The commas in the numbers of {self._path} may be decimals or thousands. Save them as "
                "1234.5."
            )
        if len(cells) < least and not _COMMENT.match(cells[0]):
            raise InputError(
                f"{self._path} is cut off in line {number}. Remove that line, or copy the file again."
            )
        return np.array(values).reshape(-1, len(places))

    def _place(self, name: str) -> int:
        count = (self.names or []).count(name)
        if count != 1:
            raise InputError(f"{self._path} has {count or 'no'} columns named {name!r}, and needs one.")
        return (self.names or []).index(name)

    def _value(self, cell: str, line: int) -> float:
        if cell.lower() in _BLANKS:
            return np.nan
        try:
            return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            raise InputError(
                f"In {self._path}, line {line} has {cell[:40]!r} where a number should be."
            ) from None

    def _rows(self, start: int) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not empty, with its line number."""
        lines = (line.strip(" ") for line in itertools.islice(self._lines, start, None))
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
        try:
            for row in reader:
                if any(cells := [cell.strip() for cell in row]):
                    yield start + reader.line_num, cells
        except csv.Error as error:
            raise InputError(
                f"Cannot read line {start + reader.line_num} of {self._path}: {error}."
            ) from None


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((place + 1 for place, cell in enumerate(cells) if cell), default=0)]


def _is_data(cells: list[str]) -> bool:
    numbers = sum(bool(_NUMBER.match(cell.replace("\N{MINUS SIGN}", "-"))) for cell in cells)
    return numbers >= 2 and 2 * numbers > sum(map(bool, cells))
