"""JAX's threads do not survive a fork, so a forked process that used them would wait for ever."""

import os
import sys

from airschool.core.errors import AirschoolError

_broken = False


def jax_is_lost() -> bool:
    """Whether this process was forked from one in which JAX had started."""
    return _broken


def require_jax() -> None:
    if _broken:
        raise AirschoolError(
            "This process was forked after JAX had started, and JAX cannot run in it. Start your processes "
            'with `multiprocessing.get_context("spawn")`.'
        )


def _note_fork() -> None:
    global _broken
    bridge = sys.modules.get("jax._src.xla_bridge")
    _broken = bool(getattr(bridge, "_backends", None))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)
