"""What the columns of a path's file mean. One that is not understood is refused, never dropped."""

import itertools
import re
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from airschool.core.errors import InputError
from airschool.core.sheets import Sheet
from airschool.drones.routes.smoothing import Points, Times


def _units(spellings: dict[float, str]) -> dict[str, float]:
    return {word: scale for scale, words in spellings.items() for word in words.split()}


SECONDS = _units(
    {
        3600.0: "hr hour hours",
        60.0: "min mins minute minutes",
        1.0: "s sec secs second seconds",
        1e-3: "ms msec msecs millis millisec millisecond milliseconds",
        1e-6: "us \N{MICRO SIGN}s \N{GREEK SMALL LETTER MU}s usec usecs micros microsecond microseconds",
        1e-9: "ns nsec nsecs nanos nanosec nanosecond nanoseconds",
    }
)
METRES = _units(
    {
        1000.0: "km",
        1.0: "m metre metres meter meters",
        0.3048: "ft foot feet",
        0.0254: "in inch inches",
        0.01: "cm centimetre centimetres centimeter centimeters",
        0.001: "mm millimetre millimetres millimeter millimeters",
    }
)


def _any_of(words: str) -> str:
    """A pattern for one of these, which are separated by spaces."""
    return f"(?:{'|'.join(words.split())})"


# These patterns are matched against a name's letters and digits alone, so `sim_time` and `SimTime` are alike.
_SOURCE = "field header pose transform state estimate world local global map enu drone mocap gt"
_TARGET = "target ref reference des desired setpoint sp goal cmd"
_OF_PLACE = _any_of(
    f"{_SOURCE} {_TARGET} position pos p point translation t coord coordinate waypoint wp "
    "prsr"  # EuRoC's p_RS_R_x
)
_OF_TIME = _any_of(
    f"{_SOURCE} time stamp t clock elapsed epoch unix utc sim simulation ros system wall log boot flight "
    "mission run arrival abs absolute rel relative since from start in"
)
TIME = re.compile(f"(?P<stem>{_OF_TIME}*?)(?P<unit>{'|'.join(SECONDS)})?")
POSITION = re.compile(
    f"(?P<before>{_OF_PLACE}*)(?P<axis>[xyz])(?P<after>{_OF_PLACE}*?)(?:(?:in)?(?P<unit>{'|'.join(METRES)}))?"
)
TARGET = re.compile(_any_of(_TARGET))
TUM = ["timestamp", "tx", "ty", "tz", "qx", "qy", "qz", "qw"]

# What says nothing more about where the vehicle is to be, or when.
_ATTITUDE = (
    r".*(yaw|heading|roll|pitch|quat|orientation|rotation|euler).* q[wxyz0-3] (psi|phi|theta)(rad|deg)?"
)
_DERIVATIVES = (
    r"(vel|velocity|acc|[vajsw]|d+)(lin|rot|rs[rs]?)?[xyz](m.*|cm.*|rad.*)? [xyz](d+ot|vel|acc) (total)?acc "
    r"(body)?rates?[xyz].* .*(angular|omega|twist|accel|jerk|snap).*"
)
_LOGGED = r".*(thrust|motor|reward|covariance|batt).* (qrs[wxyz]|b[aw]rss[xyz].*) .*(frameid|headerseq)"
_COVARIANCES = r"p[rt][123][123]"  # as OpenVINS adds to a TUM trajectory
_LABELS = (
    r"(waypoint|wp|point|row)?(id|index|idx|no|number|name) waypoint wp point i n label description "
    r"(note|comment|remark)s?"
)
EXTRA = re.compile(_any_of(f"{_ATTITUDE} {_DERIVATIVES} {_LOGGED} {_COVARIANCES} {_LABELS}"))
# Beside a time these add nothing. Without one, they may be how the file means to set the pace.
PACE = re.compile(_any_of(r".*(speed|velocity).* (total)?vel v(ms|mps)? dt step frame tick seq sample"))
ABOUT_TIME = re.compile("time|stamp|duration|hold|wait|delay")

_STATED = r"\b(?:units?\b.*?|in +)\b"
STATED_LENGTH_UNIT = re.compile(rf"{_STATED}(mm|cm|km|ft|feet|inches|(?:milli|centi)met\w+)\b", re.IGNORECASE)
STATED_TIME_UNIT = re.compile(rf"{_STATED}(ms|minutes|milliseconds)\b", re.IGNORECASE)


class Rows(NamedTuple):
    times: Times | None  # s, from any origin
    points: Points


class _Column(NamedTuple):
    place: int
    name: str
    stem: str  # the name without its unit or axis
    scale: float | None  # to seconds or metres, if the name gives a unit


def read(sheet: Sheet, path: Path) -> Rows:
    if not sheet.names or _is_comment_on_poses(sheet):
        return _unnamed(sheet, path)
    if sheet.width > len(sheet.names):
        raise InputError(f"{path} has {sheet.width} columns and {len(sheet.names)} names. Name each column.")
    axes, clocks = _axes(sheet.names, path), _clocks(sheet.names)
    used = [column.place for column in axes + clocks]
    for place, name in enumerate(sheet.names):
        if place not in used and not _adds_nothing(sheet, place, name, timed=bool(clocks)):
            raise InputError(
                f"{path} has a column that is not understood: {name or f'number {place + 1}'!r}. If it is "
                "the time since the start, name it t, or with its unit as in t_ms. If the path does not "
                "depend on it, remove it, or put ignore_ before its name."
            )
    if not axes[0].scale:
        _require_no_unit(STATED_LENGTH_UNIT, sheet, path)
    if clocks and not clocks[0].scale:
        _require_no_unit(STATED_TIME_UNIT, sheet, path)
    values = complete(sheet.columns(used), path)
    points = values[:, :3] * [column.scale or 1.0 for column in axes]
    if len(clocks) == 1:
        return Rows(_exact_times(sheet, clocks[0].place, values[:, 3], clocks[0].scale), points)
    return Rows(_times(clocks, values[:, 3:], path) if clocks else None, points)


def read_as_in_release_0_2(sheet: Sheet, path: Path) -> Rows | None:
    """That release knew these names, and dropped every other column."""
    if not sheet.names:
        return Rows(None, complete(sheet.columns(range(3)), path)) if sheet.width == 3 else None
    clocks = ("t", "time", "t_s", "time_s", "t (s)", "time (s)", "t [s]", "time [s]", "seconds")
    clock = [name for name in clocks if name in sheet.names][:1]
    for form in "{}", "p{}", "p_{}", "pos_{}", "position_{}", "{}_m", "{} (m)", "{} [m]":
        axes = [form.format(axis) for axis in "xyz"]
        if set(axes) <= set(sheet.names):
            values = complete(sheet.columns(axes + clock), path)
            return Rows(values[:, 3] if clock else None, values[:, :3])
    return None


def complete(values: Float[np.ndarray, "rows columns"], path: Path) -> Float[np.ndarray, "rows columns"]:
    whole = np.isfinite(values).all(axis=1)
    if not whole.all():
        raise InputError(
            f"In {path}, row {whole.argmin() + 1} of the numbers has a blank. Fill it in, or remove the row."
        )
    return values


def _unnamed(sheet: Sheet, path: Path) -> Rows:
    _require_no_unit(STATED_LENGTH_UNIT, sheet, path)
    if sheet.width == 3:
        return Rows(None, complete(sheet.columns(range(3)), path))
    if sheet.width in (8, 17):
        values = complete(sheet.columns(range(8)), path)
        # TUM's format is a time, a position and a quaternion. EuRoC's adds a velocity and two biases.
        if _are_quaternions(values[:, 4:]):
            return Rows(_exact_times(sheet, 0, values[:, 0], None), values[:, 1:4])
    raise InputError(
        f"{path} has {sheet.width} columns and no header. Name them in a first line, such as t,x,y,z."
    )


def _is_comment_on_poses(sheet: Sheet) -> bool:
    """Whether the line above a TUM trajectory is a remark, though it has words enough for a header."""
    names = sheet.names or []
    if sheet.width != 8 or STATED_LENGTH_UNIT.search(" ".join(names)):
        return False
    words = [_letters(name) for name in names]
    if words[-8:] == TUM:
        return len(words) > 8  # as in "# format: timestamp tx ty tz qx qy qz qw"
    if any(POSITION.fullmatch(word) or re.fullmatch("q[wxyz0-3]", word) for word in words):
        return False
    return _are_quaternions(sheet.columns(range(4, 8)))


def _are_quaternions(values: Float[np.ndarray, "rows 4"]) -> bool:
    return np.allclose(np.linalg.norm(values, axis=1), 1, atol=0.01)


def _letters(name: str) -> str:
    # No name that is known is this long, and the patterns would be slow to say so.
    return re.sub(r"[\W_]", "", name)[:60]


def _axes(names: list[str], path: Path) -> list[_Column]:
    """The columns of x, y and z. Those of a target serve only if there are no others."""
    found: dict[str, list[_Column]] = {axis: [] for axis in "xyz"}
    for place, name in enumerate(names):
        if match := POSITION.fullmatch(_letters(name)):
            stem = match["before"] + match["after"]
            found[match["axis"]].append(_Column(place, name, stem, METRES.get(match["unit"])))
    axes = []
    for axis, columns in found.items():
        actual = [column for column in columns if not TARGET.search(column.stem)] or columns
        if len(actual) > 1:
            raise InputError(
                f"{path} gives {axis} both as {actual[0].name!r} and as {actual[1].name!r}. Remove one, or "
                "put ignore_ before its name."
            )
        axes += actual
    if len(axes) < 3 or len({column.stem for column in axes}) > 1:
        raise InputError(
            f"{path} needs columns named x, y and z, with z up, in metres or with a unit as in x_mm. It "
            f"has: {', '.join(names)[:200]}."
        )
    scales = {column.scale for column in axes}
    if None in scales and scales - {None, 1.0}:
        raise InputError(f"{path} gives a unit for only some of x, y and z. Give each its own, as in z_cm.")
    return axes


def _clocks(names: list[str]) -> list[_Column]:
    found = []
    for place, name in enumerate(names):
        if match := TIME.fullmatch(_letters(name)):
            stem, unit = match["stem"], match["unit"] or ""
            says_time = re.search("time|stamp|clock|elapsed|epoch|unix|utc", stem)
            says_t = stem == "t" or "t" in re.split(r"[\W_]", name)
            says_unit = len(unit) > 1  # Alone, `s` may be the distance along the path.
            if says_time or says_t or says_unit:
                found.append(_Column(place, name, stem, SECONDS.get(unit)))
    return found


def _adds_nothing(sheet: Sheet, place: int, name: str, timed: bool) -> bool:
    letters = _letters(name)
    is_target = POSITION.fullmatch(letters)  # beside the position that was flown
    if letters.startswith("ignore") or is_target:
        return True
    if timed and (EXTRA.fullmatch(letters) or PACE.fullmatch(letters)):
        return True
    if EXTRA.fullmatch(letters) and not ABOUT_TIME.search(letters):
        return True
    if letters in ("", "unnamed0") and _counts_rows(sheet, place):
        return True
    return not any(sheet.cells(place))


def _counts_rows(sheet: Sheet, place: int) -> bool:
    """As the first column does in what pandas writes, from 0, and in what R writes, from 1."""
    return any(
        all(cell == str(row) for row, cell in enumerate(sheet.cells(place), start)) for start in (0, 1)
    )


def _require_no_unit(pattern: re.Pattern[str], sheet: Sheet, path: Path) -> None:
    if match := pattern.search(sheet.title):
        raise InputError(
            f"The text above the table in {path} speaks of {match[1]}. Put the units in the names of the "
            "columns, as in t_ms,x_mm,y_mm,z_mm."
        )


def _times(clocks: list[_Column], values: Float[np.ndarray, "rows clocks"], path: Path) -> Times:
    stamps = dict(zip(clocks, values.T, strict=True))
    # ROS splits a stamp into whole seconds and the nanoseconds since.
    for whole, part in itertools.permutations(clocks, 2):
        named_so = whole.stem == part.stem and (whole.scale, part.scale) == (1.0, 1e-9)
        if named_so and {whole, part} <= stamps.keys() and stamps[part].max() < 1e9:
            stamps[whole] = np.floor(stamps[whole]) + stamps.pop(part) * 1e-9

    # A message's own stamp is more exact than the time at which it was logged.
    own = [column for column in stamps if "header" in column.stem]
    plain = [column for column in stamps if column.stem in ("t", "time") or column.scale]
    best = (own or plain or list(stamps))[0]
    times = _in_seconds(stamps.pop(best), best.scale)
    for other, readings in stamps.items():
        scales = [other.scale] if other.scale else [1.0, 1e-3, 1e-6, 1e-9]
        if not any(np.allclose(_in_seconds(readings, scale), times, rtol=0.01, atol=0.1) for scale in scales):
            raise InputError(
                f"The times in the columns {best.name!r} and {other.name!r} of {path} differ. Remove one, "
                "or put ignore_ before its name."
            )
    return times


def _exact_times(sheet: Sheet, place: int, stamps: Float[np.ndarray, " rows"], scale: float | None) -> Times:
    """A float rounds a Unix time in nanoseconds to 256 of them, so the first is subtracted in decimal."""
    if stamps[0] < 2**53:
        return _in_seconds(stamps, scale)
    exact = [Decimal(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")) for cell in sheet.cells(place)]
    return np.array([float(stamp - exact[0]) for stamp in exact]) * (scale or _unit_of(stamps[0]))


def _in_seconds(stamps: Float[np.ndarray, " rows"], scale: float | None) -> Times:
    """From the first of them."""
    return (stamps - stamps[0]) * (scale or _unit_of(stamps[0]))


def _unit_of(stamp: float) -> float:
    """A Unix time shows its unit by its size: it is about 10⁹ s."""
    return next((unit for unit in (1e-3, 1e-6, 1e-9) if 1e9 < stamp * unit < 4e9), 1.0)
