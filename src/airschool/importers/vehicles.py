"""Importing a vehicle file of any of the formats."""

from pathlib import Path

from airschool.core.errors import InputError
from airschool.importers import gazebo, l2f, mjcf, urdf
from airschool.importers.documents import Documents
from airschool.importers.draft import Draft
from airschool.vehicles.file import MultirotorFile


def imported(path: Path) -> tuple[MultirotorFile, list[str]]:
    """The vehicle, and notes of what was read, what was assumed and what looks impossible."""
    path = path / "model.sdf" if path.is_dir() else path
    try:
        draft = _read(path)
        return draft.finished(str(path)), draft.notes
    except InputError:
        raise
    except RecursionError:
        raise InputError(
            f"The parts of {path} refer to each other in a cycle, or are nested hundreds deep."
        ) from None
    except KeyError as error:
        raise InputError(f"{path} lacks {error}.") from None
    except (ValueError, TypeError, IndexError, OverflowError) as error:
        raise InputError(f"{path} holds something that makes no sense: {error}.") from None


def _read(path: Path) -> Draft:
    if path.suffix.lower() == ".json":
        return l2f.read(path)
    documents = Documents(path)
    root = documents.root(path)
    if root.tag == "robot":
        return urdf.read(root, path)
    if root.tag == "sdf":
        return gazebo.read(root, path, documents)
    if root.tag == "mujoco":
        return mjcf.read(root, path, documents)
    raise InputError(f"{path} is not URDF, SDF, MJCF or l2f's JSON: it begins with <{root.tag}>.")
