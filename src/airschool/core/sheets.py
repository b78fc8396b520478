"""Columns of numbers from a text table, as people and spreadsheets save them."""

import array
import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from airschool.core.errors import InputError
from airschool.core.files import read_text

MAX_BYTES = 100_000_000
LOOK = 200  # lines in which the header and the first numbers must be found
_BLANKS = ("", "nan", "na", "n/a", "#n/a", "null", "none", "-")
_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's error
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$", re.IGNORECASE)
_CLOCK = re.compile(r"\d:\d\d|\d{4}-\d\d-\d\d")
# A decimal comma splits numbers into more numbers, so a comma is the separator only if no other mark is.
_SEPARATORS = (";", "\t", "|", ",", " ")


class _Row(NamedTuple):
    line: int  # counted from 1
    cells: list[str]


class Sheet:
    """Any title, comments and empty rows are passed over.

    `names` are in lower case, or None without a header. `width` is the number of values in the first row,
    and `title` is whatever stands above the table.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines = read_text(path, MAX_BYTES).splitlines()
        self._separator, above, first = self._find_numbers()
        self._first_line = first.line
        self.width = len(_trimmed(first.cells))
        self.names = self._names(above)
        self._header = above[-1].cells if self.names else None
        title = above[:-1] if self.names else above
        self.title = "\n".join(self._lines[row.line - 1] for row in title)

    def columns(self, wanted: Sequence[str | int]) -> Float[np.ndarray, "rows columns"]:
        """By name or place, with NaN for a blank."""
        places = [each if isinstance(each, int) else self._place(each) for each in wanted]
        values = array.array("d")
        has_commas = has_points = False
        for line, cells in self._body():
            for place in places:
                cell = cells[place] if place < len(cells) else ""
                has_commas = has_commas or "," in cell
                has_points = has_points or "." in cell
                values.append(self._value(cell, line))
        if has_commas and (has_points or self._separator == ","):
            raise InputError(
                f"The commas in the numbers of {self._path} may be decimals or thousands. Save them as "
                "1234.5."
            )
        return np.array(values).reshape(-1, len(places))

    def cells(self, place: int) -> Iterator[str]:
        """One column, as text."""
        for row in self._body():
            yield row.cells[place] if place < len(row.cells) else ""

    def _find_numbers(self) -> tuple[str, list[_Row], _Row]:
        """The separator, the rows above the first row of numbers, and that row."""
        for separator in _SEPARATORS:
            above: list[_Row] = []
            for row in itertools.islice(self._rows(separator, first_line=1), LOOK):
                if _is_data(row.cells):
                    return separator, above, row
                above.append(row)
        raise InputError(
            f"{self._path} has no rows of numbers, separated by commas, semicolons, tabs or spaces."
        )

    def _names(self, above: list[_Row]) -> list[str] | None:
        if not above:
            return None
        header = _trimmed(above[-1].cells)
        if self._separator == " ":
            header = _rejoined(header)
        if len(header) < max(2, self.width - 1):
            return None
        # With spaces for separators, a title may have as many words as there are columns.
        if self._separator != " " and len(above) > 1 and len(_trimmed(above[-2].cells)) == len(header):
            raise InputError(
                f"{self._path} has a second header in line {above[-1].line}, perhaps of units. Keep only "
                "the names, and give the numbers in the units that are asked for."
            )
        return [" ".join(cell.lstrip("#").lower().split()) for cell in header]

    def _body(self) -> Iterator[_Row]:
        """The rows of numbers, without comments and repeats of the header."""
        most = max(len(self.names or ()), self.width)
        row = None
        for row in self._rows(self._separator, self._first_line):
            if row.cells == self._header or _COMMENT.match(row.cells[0]):
                continue
            if len(_trimmed(row.cells)) > most:
                raise InputError(f"In {self._path}, line {row.line} has more values than there are columns.")
            if row.cells[0].lower().rstrip(":") in _SUMMARIES:
                raise InputError(f"In {self._path}, line {row.line} sums up the others. Remove it.")
            yield row
        if row and len(row.cells) < self.width and not _COMMENT.match(row.cells[0]):
            raise InputError(
                f"{self._path} is cut off in line {row.line}. Remove that line, or copy the file again."
            )

    def _place(self, name: str) -> int:
        names = self.names or []
        count = names.count(name)
        if count != 1:
            raise InputError(f"{self._path} has {count or 'no'} columns named {name!r}, and needs one.")
        return names.index(name)

    def _value(self, cell: str, line: int) -> float:
        if cell.lower() in _BLANKS:
            return np.nan
        try:
            return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            remedy = " Give times as numbers of seconds." if _CLOCK.search(cell) else ""
            raise InputError(
                f"In {self._path}, line {line} has {cell[:40]!r} where a number should be.{remedy}"
            ) from None

    def _rows(self, separator: str, first_line: int) -> Iterator[_Row]:
        """Each row that is not empty."""
        skipped = first_line - 1
        lines = (line.strip(" ") for line in itertools.islice(self._lines, skipped, None))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                if any(cells):
                    yield _Row(skipped + reader.line_num, cells)
        except csv.Error as error:
            raise InputError(
                f"Cannot read line {skipped + reader.line_num} of {self._path}: {error}."
            ) from None


def _trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells at the end."""
    count = len(cells)
    while count and not cells[count - 1]:
        count -= 1
    return cells[:count]


def _rejoined(words: list[str]) -> list[str]:
    """The names in a header that was split at its spaces, as `# t (s) x (m)` is."""
    names: list[str] = []
    for word in words:
        if names and word.startswith(("(", "[")):
            names[-1] += f" {word}"
        elif names or word not in ("#", "%"):
            names.append(word)
    return names


def _is_data(cells: list[str]) -> bool:
    """Whether most of what the row holds is numbers."""
    filled = [cell for cell in cells if cell]
    numbers = [cell for cell in filled if _NUMBER.match(cell.replace("\N{MINUS SIGN}", "-"))]
    return len(numbers) >= 2 and 2 * len(numbers) > len(filled)
