"""Reading XML models, with their includes, without trusting them."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import DefusedXmlException, ElementTree
from scipy.spatial.transform import Rotation

from airschool.core.errors import InputError
from airschool.core.files import read_bytes
from airschool.importers.draft import at

MAX_BYTES, MAX_FILES, MAX_ELEMENTS = 5_000_000, 64, 50_000


class Documents:
    """One model's files. They must lie in its folder, or in a folder beside that."""

    def __init__(self, first: Path) -> None:
        self._first, self._opened, self._elements = first, 0, 0
        self.folder = first.resolve().parent

    def root(self, path: Path, including: tuple[Path, ...] = ()) -> Element:
        """`including` are the files that led to this one."""
        place = path.resolve()
        if place in including:
            raise InputError(f"The includes of {self._first} go round in a cycle, back to {path.name}.")
        if not (
            place.is_relative_to(self.folder)
            or (place.parent != self.folder.parent and place.is_relative_to(self.folder.parent))
        ):
            raise InputError(
                f"{self._first} includes {path}, which is outside the model's folders. Copy it beside the "
                "model."
            )
        try:
            root = ElementTree.fromstring(read_bytes(path, MAX_BYTES).lstrip())
        except DefusedXmlException:
            raise InputError(
                f"{path} declares XML entities, which are refused: they can grow without limit."
            ) from None
        except ParseError as error:
            raise InputError(f"{path} is not well-formed XML: {error}.") from None
        self._opened, self._elements = self._opened + 1, self._elements + sum(1 for _ in root.iter())
        if self._opened > MAX_FILES or self._elements > MAX_ELEMENTS:
            raise InputError(
                f"{self._first} is past the limit of {MAX_FILES} files or {MAX_ELEMENTS:,} elements."
            )
        return root


def numbers(text: str | None, what: str, count: int | None = None) -> np.ndarray:
    try:
        values = np.array((text or "").split(), float)
    except ValueError:
        values = np.zeros(0)
    if not values.size or values.size != (count or values.size) or not np.isfinite(values).all():
        hint = " Expand xacro first." * ("${" in (text or ""))
        raise InputError(
            f"The model's {what} should be {count or 'some'} number(s), not {(text or '')[:60]!r}.{hint}"
        )
    return values


def number(text: str | None, what: str) -> float:
    return float(numbers(text, what, 1)[0])


def pose(position: np.ndarray, roll_pitch_yaw: np.ndarray) -> np.ndarray:
    return at(position, Rotation.from_euler("xyz", roll_pitch_yaw).as_matrix())


def tensor(xx: float, yy: float, zz: float, xy: float, xz: float, yz: float) -> np.ndarray:
    return np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])


MOMENTS = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")
