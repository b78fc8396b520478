"""Finding the file that an SDF model's folder or an include stands for."""

import re
from pathlib import Path

from airschool.core.errors import InputError
from airschool.importers.documents import Documents

NEWEST = (1, 12)  # of SDF's versions


def version(text: str | None, default: tuple[int, ...] = NEWEST) -> tuple[int, ...]:
    """As numbers, since 1.10 comes after 1.9."""
    return tuple(int(part) for part in re.findall(r"[0-9]{1,4}", text or "")[:2]) or default


def model_file(folder: Path, documents: Documents) -> Path:
    """Of the files that the folder's `model.config` lists, the one in the newest version of SDF."""
    config = folder / "model.config"
    if not config.exists():
        return folder / "model.sdf"
    entries = [entry for entry in documents.root(config).findall("sdf") if (entry.text or "").strip()]
    if not entries:
        raise InputError(f"{config} names no file. It needs a line such as <sdf>model.sdf</sdf>.")
    known = [entry for entry in entries if version(entry.get("version")) <= NEWEST] or entries
    newest = max(known, key=lambda entry: version(entry.get("version"), default=(0, 0)))
    return folder / (newest.text or "").strip()


def included_file(uri: str, including: Path, documents: Documents) -> Path:
    scheme, _, rest = uri.rpartition("://")
    if scheme not in ("", "file", "model", "package") or not rest:
        raise InputError(
            f"{including} includes {uri[:200]!r}, and nothing is downloaded. Put that model in a folder "
            "beside this one, and name it as model://FOLDER."
        )
    near, beside = including.parent / rest, documents.folder.parent / rest
    places = [near, beside] if scheme in ("", "file") else [beside, including.parent.parent / rest, near]
    for place in places:
        if place.is_dir() and any((place / name).exists() for name in ("model.config", "model.sdf")):
            return model_file(place, documents)
        if place.exists() and not place.is_dir():
            return place
    raise InputError(
        f"{including} includes {uri[:200]!r}, which is not there. Put that model's folder beside this one."
    )
