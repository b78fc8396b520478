"""Where compiled programs are kept between runs."""

import os
import shutil
import warnings
from pathlib import Path

import platformdirs


def location() -> Path:
    return Path(os.environ.get("AIRSCHOOL_CACHE") or platformdirs.user_cache_path("airschool")) / "compiled"


def private_folder() -> Path | None:
    """The cache, made if need be; nothing if it is turned off or unsafe.

    Whoever can write there can run code as this user, so it must be this user's alone.
    """
    if os.environ.get("AIRSCHOOL_CACHE") == "off":
        return None
    folder = location()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
        if hasattr(os, "getuid") and (status.st_uid != os.getuid() or status.st_mode & 0o022):
            raise PermissionError("other users can write to it")
    except OSError as error:
        warnings.warn(f"Not keeping compiled programs in {folder}: {error}", stacklevel=1)
        return None
    return folder


def clear() -> None:
    shutil.rmtree(location(), ignore_errors=True)
