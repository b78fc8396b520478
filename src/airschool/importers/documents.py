"""Reading XML models, with their includes, without trusting them."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import DefusedXmlException, ElementTree
from jaxtyping import Float
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from airschool.core.errors import InputError
from airschool.core.files import read_bytes
from airschool.importers.draft import Matrix, Transform, transform

MAX_BYTES = 5_000_000
MAX_FILES = 64
MAX_ELEMENTS = 50_000
MOMENTS = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")  # in the order that `tensor` takes them


class Documents:
    """One model's files. They must lie in its folder, or in a folder beside that."""

    def __init__(self, first: Path) -> None:
        self._first = first
        self._opened = 0
        self._elements = 0
        self.folder = first.resolve().parent

    def root(self, path: Path, including: tuple[Path, ...] = ()) -> Element:
        """`including` are the files that led to this one."""
        place = path.resolve()
        if place in including:
            raise InputError(f"The includes of {self._first} go round in a cycle, back to {path.name}.")
        parent = self.folder.parent
        in_folder_beside = place.is_relative_to(parent) and place.parent != parent
        if not (place.is_relative_to(self.folder) or in_folder_beside):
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
        self._opened += 1
        self._elements += sum(1 for _ in root.iter())
        if self._opened > MAX_FILES or self._elements > MAX_ELEMENTS:
            raise InputError(
                f"{self._first} is past the limit of {MAX_FILES} files or {MAX_ELEMENTS:,} elements."
            )
        return root


def numbers(text: str | None, what: str, count: int | None = None) -> Float[np.ndarray, " count"]:
    text = text or ""
    try:
        values = np.array(text.split(), float)
    except ValueError:
        values = np.zeros(0)
    right_count = values.size == count if count else values.size > 0
    if not right_count or not np.isfinite(values).all():
        hint = " Expand xacro first." if "${" in text else ""
        raise InputError(
            f"The model's {what} should be {count or 'some'} number(s), not {text[:60]!r}.{hint}"
        )
    return values


def number(text: str | None, what: str) -> float:
    return float(numbers(text, what, 1)[0])


def pose(position: Float[np.ndarray, "3"], roll_pitch_yaw: Float[np.ndarray, "3"]) -> Transform:
    return transform(position, Rotation.from_euler("xyz", roll_pitch_yaw).as_matrix())


def z_along(direction: ArrayLike) -> Matrix:
    """The shortest rotation that takes z to this direction."""
    rotation, _ = Rotation.align_vectors([direction], [[0, 0, 1]])
    return rotation.as_matrix()


def tensor(xx: float, yy: float, zz: float, xy: float, xz: float, yz: float) -> Matrix:
    return np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
