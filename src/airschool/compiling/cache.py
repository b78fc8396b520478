"""Where compiled programs are kept between runs."""

import contextlib
import os
import shutil
import threading
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import platformdirs

MAX_BYTES = 2**30

_lock = threading.Lock()
_users = 0
_hosts_options: dict[str, Any] = {}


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


@contextlib.contextmanager
def in_use() -> Iterator[None]:
    """Point JAX at our cache while we compile, unless the host program has its own.

    JAX has one cache for the whole process, so the host's options are put back afterwards.
    """
    import jax

    global _users, _hosts_options
    with _lock:
        if not _users and not jax.config.values["jax_compilation_cache_dir"] and (folder := private_folder()):
            _hosts_options = _swap(
                {
                    "jax_compilation_cache_dir": str(folder),
                    "jax_compilation_cache_max_size": MAX_BYTES,
                    "jax_persistent_cache_min_compile_time_secs": 0.1,
                }
            )
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users and _hosts_options:
                _swap(_hosts_options)
                _hosts_options = {}


def _swap(options: dict[str, Any]) -> dict[str, Any]:
    """Set JAX's options, and return what they were."""
    import jax
    from jax.experimental.compilation_cache import compilation_cache

    before = {name: jax.config.values[name] for name in options}
    for name, value in options.items():
        jax.config.update(name, value)
    compilation_cache.reset_cache()
    return before
