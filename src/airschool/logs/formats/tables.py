"""Logs whose columns a layout names: text tables, and the Crazyflie's SD card."""

from pathlib import Path

import numpy as np

from airschool.core.errors import InputError
from airschool.core.files import read_bytes
from airschool.core.sheets import MAX_BYTES, Sheet
from airschool.logs import layouts
from airschool.logs.formats import sd_card
from airschool.logs.layouts import Layout
from airschool.logs.raw import RawLog, Stream


def read(path: Path, rotors: int, layout: Layout | None) -> RawLog:
    """Without a `layout`, the columns must be in a known one for this many rotors."""
    content = read_bytes(path, MAX_BYTES)
    notes: tuple[str, ...] = ()
    if content.startswith(sd_card.MAGIC):
        expected = layout or layouts.known(rotors)[layouts.SD_CARD]
        decoded, notes = sd_card.decode(content, str(path), layouts.column_names(expected))
        title, layout = _matched(layout, list(decoded), rotors, path)
        table = np.column_stack([decoded[name] for name in layouts.column_names(layout)])
    elif b"\0" in content[:4096] and not content.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise InputError(
            f"{path} is no text, and no known kind of log. The kinds are PX4's ULog, Betaflight's Blackbox, "
            "ArduPilot's DataFlash, ROS bags, the Crazyflie's SD card and CSV."
        )
    else:
        sheet = Sheet(path)
        title, layout = _matched(layout, sheet.names or [], rotors, path)
        table = sheet.columns(layouts.column_names(layout))
    signals, first = {}, 0
    for quantity, columns in layout.items():
        signals[quantity] = columns.converted(table[:, first : first + len(columns.names)])
        first += len(columns.names)
    times = signals.pop("time")[:, 0]
    return RawLog(
        title,
        {name: Stream(times, values) for name, values in signals.items()},
        faster="Log the motors and the gyro 100 times a second or more.",
        notes=notes,
        every_command=title in (layouts.OURS, layouts.GIVEN),
        described=False,
    )


def _matched(layout: Layout | None, names: list[str], rotors: int, path: Path) -> tuple[str, Layout]:
    if layout is None:
        return layouts.recognised(names, rotors, str(path))
    for name in layouts.column_names(layout):
        if name not in names:
            raise InputError(f"{path} has no column {name!r}. It has: {', '.join(names)[:300]}.")
    return layouts.GIVEN, layout
