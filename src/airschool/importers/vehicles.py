"""Importing a vehicle file of any of the formats."""

import importlib.util
import re
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element

import numpy as np

from airschool.core.errors import InputError
from airschool.importers import isolated, l2f, markup, mjcf, sdf, urdf
from airschool.importers.documents import Documents
from airschool.importers.draft import Draft
from airschool.importers.sdf_files import model_file

if TYPE_CHECKING:
    from airschool.vehicles.file import MultirotorFile

FORMATS = "URDF, xacro, Gazebo's SDF, MuJoCo's MJCF or l2f's JSON"


def imported(path: Path) -> tuple["MultirotorFile", list[str]]:
    """The vehicle, and notes of what was read, what was assumed and what looks impossible."""
    draft = read(path)
    return draft.finished(str(path)), draft.notes


def read(path: Path, arguments: dict[str, str] | None = None) -> Draft:
    """What the model holds, which may be a body with no rotors. `arguments` are for xacro."""
    try:
        with np.errstate(over="raise", invalid="raise"):
            return _read(path, arguments or {})
    except InputError:
        raise
    except RecursionError:
        raise InputError(
            f"The parts of {path} refer to each other in a cycle, or are nested hundreds deep."
        ) from None
    except KeyError as error:
        raise InputError(f"{path} lacks {error}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path} or a file that it names: {error.strerror}.") from None
    except (ValueError, TypeError, IndexError, ArithmeticError) as error:
        raise InputError(f"{path} holds something that makes no sense: {error}.") from None


def _read(path: Path, arguments: dict[str, str]) -> Draft:
    if path.suffix.lower() == ".json":
        return l2f.read(path)
    if path.is_dir() or path.name == "model.config":
        folder = path if path.is_dir() else path.parent
        documents = Documents(folder / "model.config")
        path = model_file(folder, documents)
    else:
        documents = Documents(path)
    content = documents.content(path)
    if not markup.is_markup(content):
        raise InputError(
            f"{path} is not {FORMATS}. To type its numbers in, start from `airschool vehicle new`."
        )
    root, notes = documents.parsed(content, path), []
    if _is_xacro(root, path):
        if not importlib.util.find_spec("xacro"):
            raise InputError("This needs the xacro extra. In a clone: pip install '.[xacro]'")
        text, notes = isolated.answer_of("airschool.importers.xacro_files", path, "xacro", arguments)
        root = documents.parsed(text.encode(), path)
    elif root.tag == "mujoco":
        return mjcf.read(path)
    if root.tag == "robot":
        draft = urdf.read(root, path)
    elif root.tag == "sdf":
        draft = sdf.read(root, path, documents)
    elif root.tag == "mujoco":
        raise InputError(f"{path} is MJCF written in xacro. Expand it with `xacro`, and import the result.")
    else:
        raise InputError(f"{path} is not {FORMATS}: it begins with <{root.tag[:60]}>.")
    draft.notes += notes
    return draft


def _is_xacro(root: Element, path: Path) -> bool:
    """Many plain files declare xacro's prefix and never use it."""
    if any(element.tag.startswith("xacro:") for element in root.iter()):
        return True
    texts = (text for element in root.iter() for text in (element.text or "", *element.attrib.values()))
    is_declared = path.suffix.lower() == ".xacro" or "xmlns:xacro" in root.attrib
    return is_declared and any(re.search(r"\$\{|\$\((?!find )", text) for text in texts)
